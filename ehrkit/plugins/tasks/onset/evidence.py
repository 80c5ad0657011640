"""What counts as a record of a condition, and where a source holds such records."""

from collections.abc import Mapping
from dataclasses import dataclass

from ehrkit import EhrkitError, Source, Withheld, progress
from ehrkit.plugins.tasks.onset.drugs import drug_codes, drug_names, name_pattern, squeezed
from ehrkit.sql import literal, load_sql
from ehrkit.tasks import Code, code_condition
from ehrkit.text import DENIED, OTHERS, sql_without

_FEWEST_UNREADABLE_ORDERS = 100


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
    coded = code_condition(definition.codes)
    scored = "(system = 'LOINC' AND code = '44261-6' AND value BETWEEN 10 AND 27)"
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


def blind_spots(source: Source, definition: Definition) -> list[str]:
    """Sentences on the source's records that the definition has no way to recognise."""
    covered = {Code.parse(entry).system for entry in definition.codes}
    covered |= {"ICD10"} if "ICD10CM" in covered else set()
    found = source.db.execute(load_sql(__package__, "blind_spots")).fetchall()
    sentences = []
    for kind, system, count in found:
        if kind == "diagnosis" and definition.codes and system not in covered:
            sentences.append(
                f"The code list has no {system} entry, so {definition.name} is missed in the "
                f"diagnoses coded that way ({count:,}). Add such codes with --codes."
            )
        elif kind == "medication" and definition.ordered_drugs:
            _refuse_unreadable_orders(source, definition, system, count)
            sentences.append(
                f"Listed drugs may be missed in the orders whose {system} code has no name "
                f"({count:,}). Describe those codes in the table `codes`."
            )
    return sentences


def _refuse_unreadable_orders(
    source: Source, definition: Definition, system: str, nameless: int
) -> None:
    """Where most orders cannot be read, treated patients would pass for negatives."""
    if nameless < _FEWEST_UNREADABLE_ORDERS:
        return
    # Ingredient codes need no name, and one match shows that this system has them.
    [(orders, matched)] = source.db.execute(
        f"SELECT count(*), EXISTS (FROM listed_drugs WHERE system = {literal(system)}) "
        "FROM events WHERE kind = 'medication'"
    ).fetchall()
    if 2 * nameless > orders and not matched:
        raise EhrkitError(
            f"In source {source.name}, {nameless:,} of {orders:,} drug orders have a code of "
            f"{system} and no name, so patients treated for {definition.name} would count as "
            "negative. Ingest the names too (OMOP's CONCEPT.csv, or a `codes` table), or define "
            "the outcome without drugs (for depression, --criteria code,note)."
        )


def _map(pairs: Mapping[str, str]) -> str:
    listed = ", ".join(f"{literal(key)}: {literal(value)}" for key, value in pairs.items())
    return f"(MAP {{{listed}}}::MAP(VARCHAR, VARCHAR))"
