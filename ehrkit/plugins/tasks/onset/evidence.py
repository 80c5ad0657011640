"""What counts as a record of a condition, and where a source holds such records."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ehrkit import Source, TaskOptions, Withheld, progress
from ehrkit.plugins.tasks.onset.drugs import drug_codes, drug_names, name_pattern, squeezed
from ehrkit.sql import literal, load_sql
from ehrkit.tasks import Records, code_condition
from ehrkit.text import DENIED, OTHERS, sql_without

_PHQ9 = "44261-6"


@dataclass(frozen=True)
class Definition:
    """A condition, by the records that show it."""

    name: str
    codes: tuple[str, ...] = ()
    ordered_drugs: tuple[str, ...] = ()
    named_drugs: tuple[str, ...] = ()
    """Drugs whose name in a note is evidence."""
    phq9: bool = False


def find_evidence(source: Source, definition: Definition, paper: bool) -> Withheld:
    """Make the tables `evidence` and `onsets`; return the inputs that would give the label away.

    The paper counts negated and family mentions too, and dates a diagnosis by its onset.
    """
    drugs = definition.ordered_drugs or definition.named_drugs
    pattern = name_pattern(drugs)
    names = {squeezed(name): drug for name, drug in drug_names(drugs).items()}
    coded = code_condition(source, definition.codes)
    scored = f"(system = 'LOINC' AND code = '{_PHQ9}' AND value BETWEEN 10 AND 27)"
    scored = scored if definition.phq9 else "false"
    text = "passages" if paper else sql_without("passages", OTHERS, DENIED)
    statements = load_sql(__package__, "evidence").format(
        names=_map(names),
        drug_codes=_map(drug_codes(drugs)),
        pattern=literal(pattern),
        any_drugs=bool(drugs),
        orders_count=bool(definition.ordered_drugs),
        notes_count=bool(definition.named_drugs),
        coded=coded,
        scored=scored,
        text=text,
        by_recording=not paper,
    )
    with progress(f"Finding records of {definition.name}"):
        source.db.execute(statements)
    ordered = "(system, code) IN (SELECT system, code FROM listed_drugs)"
    return Withheld(
        events=f"{coded} OR coalesce({scored}, false) OR kind = 'medication' AND {ordered}",
        words=pattern if drugs else None,
    )


def outcome_records(definition: Definition, options: TaskOptions) -> Iterator[Records]:
    """Where the evidence is found."""
    own_codes = "--codes" if getattr(options, "codes", None) else ""
    own_drugs = "--drug-list" if getattr(options, "drug_list", None) else ""
    if definition.codes:
        yield Records("events", definition.codes, option=own_codes)
    if definition.phq9:
        yield Records("events", (f"LOINC:{_PHQ9}",))
    without = "define the outcome without"
    if drugs := definition.ordered_drugs:
        remedy = f"{without} drugs (for depression, --criteria code,note)"
        yield Records("events", tuple(drug_codes(drugs)), name_pattern(drugs), own_drugs, remedy)
    if drugs := definition.named_drugs:
        remedy = f"{without} notes (--criteria code,drug)"
        yield Records("notes", (), name_pattern(drugs), own_drugs, remedy)


def _map(pairs: Mapping[str, str]) -> str:
    listed = ", ".join(f"{literal(key)}: {literal(value)}" for key, value in pairs.items())
    return f"(MAP {{{listed}}}::MAP(VARCHAR, VARCHAR))"
