"""What counts as a record of a condition, and where a source holds such records."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ehrkit import Source, TaskOptions, Withheld, progress
from ehrkit.plugins.tasks.onset.drugs import drug_codes, drug_names, name_pattern, squeezed
from ehrkit.sql import literal, load_sql
from ehrkit.tasks import Records, code_condition, code_groups, matching_events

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
    lists_brands: bool = False
    """The drugs come with all their names, which spares loading the dictionary of drugs."""

    @property
    def drug_set(self) -> tuple[str, ...]:
        """The drugs as a code set."""
        drugs = self.ordered_drugs or self.named_drugs
        # Athena puts both parts of a combination beneath its ATC code.
        codes = [re.sub(r"^(?=ATC:\w{7}$)", "exact:", code) for code in drug_codes(drugs)]
        names = () if self.lists_brands else dict.fromkeys(drug_names(drugs).values())
        return (*codes, *(f"drug:{name}" for name in names))


def find_evidence(source: Source, definition: Definition, paper: bool) -> Withheld:
    """Make the tables `evidence` and `onsets`; return the inputs that would give the label away.

    The paper counts negated and family mentions too, and dates a diagnosis by its onset.
    """
    drugs = definition.ordered_drugs or definition.named_drugs
    pattern = name_pattern(drugs)
    names = {squeezed(name): drug for name, drug in drug_names(drugs).items()}
    coded = code_condition(source, definition.codes)
    scores = code_condition(source, [f"exact:LOINC:{_PHQ9}"] if definition.phq9 else [])
    scored = f"({scores} AND value BETWEEN 10 AND 27)"
    ordered = f"""kind = 'medication' AND ({code_condition(source, definition.drug_set)}
        OR (system, code) IN (SELECT system, code FROM listed_drugs))"""
    # One cheap pass finds the notes that name a drug, and only those are read.
    naming = f"""SELECT patient_id, visit_id, time, known_at, text FROM notes
        WHERE {bool(definition.named_drugs)} AND regexp_matches(text, {literal(pattern)}, 'i')"""
    every_mention = f"SELECT * EXCLUDE (text), drug_in(lower(text)) AS drug FROM ({naming})"
    has_notes = source.db.execute("SELECT 1 FROM notes LIMIT 1").fetchall() != []
    reads_context = has_notes and bool(definition.named_drugs) and not paper
    statements = load_sql(__package__, "evidence").format(
        names=_map(names),
        drug_codes=_map(drug_codes(drugs)),
        ingredients=_ingredient_names(source, definition),
        pattern=literal(pattern),
        any_drugs=bool(drugs),
        orders_count=bool(definition.ordered_drugs),
        coded=matching_events(source, definition.codes),
        ordered=ordered,
        scored=scored,
        mentions="FROM affirming_notes" if reads_context else every_mention,
        by_recording=not paper,
    )
    with progress(f"Finding records of {definition.name}"):
        if reads_context:
            from ehrkit.plugins.tasks.onset.notes import affirming_notes

            affirming = affirming_notes(source.db, naming, drugs)
            source.db.register("affirming_notes", affirming)
        source.db.execute(statements)
    return Withheld(
        events=f"{coded} OR coalesce({scored}, false) OR {ordered}",
        words=pattern if drugs else None,
    )


def outcome_records(definition: Definition, options: TaskOptions) -> Iterator[Records]:
    """Where the evidence is found."""
    own_codes = "--codes" if getattr(options, "codes", None) else ""
    own_drugs = "--drug-list" if getattr(options, "drug_list", None) else ""
    if definition.codes:
        amend = "" if own_codes else "name codes with --add-codes (a leading - leaves one out)"
        yield Records("events", definition.codes, option=own_codes, remedy=amend)
    if definition.phq9:
        yield Records("events", (f"LOINC:{_PHQ9}",))
    without = "define the outcome without"
    if drugs := definition.ordered_drugs:
        remedy = f"{without} drugs (for depression, --criteria code,note)"
        yield Records("events", definition.drug_set, name_pattern(drugs), own_drugs, remedy)
    if drugs := definition.named_drugs:
        remedy = f"{without} notes (--criteria code,drug)"
        yield Records("notes", (), name_pattern(drugs), own_drugs, remedy)


def _ingredient_names(source: Source, definition: Definition) -> str:
    """A query for the `ingredient` by which to count each product: a listed one, if it has any."""
    if definition.lists_brands or not definition.ordered_drugs:
        return "SELECT NULL::VARCHAR AS system, NULL::VARCHAR AS code, NULL::VARCHAR AS ingredient"
    listed = ", ".join(map(literal, drug_names(definition.ordered_drugs)))
    return f"""SELECT system, code, arg_min(name, (name NOT IN ({listed}), name)) AS ingredient
        FROM ({code_groups(source, "drug")}) GROUP BY system, code"""


def _map(pairs: Mapping[str, str]) -> str:
    listed = ", ".join(f"{literal(key)}: {literal(value)}" for key, value in pairs.items())
    return f"(MAP {{{listed}}}::MAP(VARCHAR, VARCHAR))"
