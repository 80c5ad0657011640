"""Checking the records that a design declares, and stopping where a negative would be unearned."""

from collections.abc import Iterator, Sequence

from ehrkit.core.base.errors import NoData
from ehrkit.core.cohorts.checks.coverage import coverage_gaps, sample_patients
from ehrkit.core.cohorts.checks.deaths import no_deaths_inside, no_deaths_outside
from ehrkit.core.cohorts.checks.finding import Finding
from ehrkit.core.cohorts.checks.recognition import is_matched, kinds_of, unmatched_rows
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.cohorts.task import Design, Records, Source
from ehrkit.core.vocabulary.drug_classes import class_hint
from ehrkit.core.vocabulary.misses import too_narrow
from ehrkit.core.vocabulary.used import count_codes

_OUTCOME = ("patients with the outcome would count as negative", "The outcome may be missed")
_CONDITION = ("the wrong patients would be chosen", "Patients may be wrongly chosen or left out")


def check_outcome(source: Source, design: Design, selection: Selection) -> list[str]:
    """Stop at a gap that the user has not allowed. Return the caveats for the others."""
    if any(records.table == "events" for records in _declared(design)):
        count_codes(source)
    if design.outcome_records:
        sample_patients(source.db)
    caveats = check_choice(source, design, selection)
    covered: set[str] = set()
    caveats += [
        _allowed(source, selection, finding, records.remedy)
        for records in design.outcome_records
        for finding in _findings(source, records, covered)
    ]
    return list(dict.fromkeys(caveats + _unmatched(source, _declared(design), selection)))


def check_choice(source: Source, design: Design, selection: Selection) -> list[str]:
    """The same for what chooses the patients, which `predict` needs too."""
    caveats = [
        _allowed(source, selection, Finding(*gap), effects=effects)
        for gaps, effects in ((design.condition_gaps, _CONDITION), (design.gaps, _OUTCOME))
        for gap in gaps
    ]
    if design.condition_records:
        count_codes(source)
    return caveats + [
        _allowed(source, selection, finding, effects=_CONDITION)
        for records in design.condition_records
        if records not in design.outcome_records
        for finding in unmatched_rows(source, records, kinds_of(source, records))
    ]


def check_conditions(source: Source, design: Design, selection: Selection) -> None:
    """Stop at a fault of the user's sets, which would explain why a cohort is empty."""
    check_choice(source, design, selection)
    if source.labelled:
        _unmatched(source, design.condition_records, selection)


def _declared(design: Design) -> list[Records]:
    return [*design.outcome_records, *design.condition_records]


def _unmatched(source: Source, declared: Sequence[Records], selection: Selection) -> list[str]:
    caveats = []
    for option in dict.fromkeys(records.option for records in declared if records.option):
        lists = [one for one in declared if one.option == option]
        entries = [entry for one in lists for entry in one.codes]
        if not any(is_matched(source, one) for one in lists):
            usual = "Check its spelling and its code systems against `ehrkit codes WORD`."
            what, hint = option, class_hint(source, entries) or usual
        elif narrow := too_narrow(source, entries):
            what = f"drug:{narrow} in {option}, although the drug itself is there"
            hint = "An order must have each further word in its name: see `ehrkit codes WORD`."
        else:
            continue
        caveats.append(f"Nothing in source {source.name} matches {what}.")
        if not selection.allow_unmatched:
            raise NoData(f"{caveats[-1]} {hint} If it is right, give --allow-unmatched.")
    return caveats


def _allowed(
    source: Source,
    selection: Selection,
    finding: Finding,
    remedy: str = "",
    effects: tuple[str, str] = _OUTCOME,
) -> str:
    """`effects` are the words for an error, and those for a caveat."""
    if finding.stops and not selection.allow_gaps:
        remedies = ", or ".join(filter(None, [finding.remedy, remedy]))
        raise NoData(
            f"In source {source.name}, {finding.what}, so {effects[0]}. {remedies}. "
            "If the data is right as it is, give --allow-gaps."
        )
    return f"{effects[1]}, since {finding.what}."


def _findings(source: Source, records: Records, covered: set[str]) -> Iterator[Finding]:
    """`covered` has the kinds of record that have been searched for gaps: each search is slow."""
    if records.table == "events":
        kinds = kinds_of(source, records)
        yield from unmatched_rows(source, records, kinds)
    else:
        kinds = [records.table]
    if records.table == "deaths outside hospital":
        yield from no_deaths_outside(source)
    elif records.table == "deaths in hospital":
        yield from no_deaths_inside(source)
    for kind in [kind for kind in kinds if kind not in covered]:
        covered.add(kind)
        yield from coverage_gaps(source, kind)
