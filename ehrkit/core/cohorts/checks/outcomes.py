"""Checking the records that a design declares, and stopping where a negative would be unearned."""

from collections.abc import Iterator

from ehrkit.core.base.errors import NoData
from ehrkit.core.cohorts.checks.coverage import coverage_gaps, sample_patients
from ehrkit.core.cohorts.checks.deaths import no_deaths_inside, no_deaths_outside
from ehrkit.core.cohorts.checks.finding import Finding
from ehrkit.core.cohorts.checks.recognition import is_matched, kinds_of, unmatched_rows
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.cohorts.task import Design, Records, Source
from ehrkit.core.vocabulary.used import count_codes


def check_outcome(source: Source, design: Design, selection: Selection) -> list[str]:
    """Stop at a gap that the user has not allowed. Return the caveats for the others."""
    declared = [*design.outcome_records, *design.condition_records]
    if any(records.table == "events" for records in declared):
        count_codes(source)
    if design.outcome_records:
        sample_patients(source.db)
    caveats = [_allowed(source, selection, Finding(*gap)) for gap in design.gaps]
    covered: set[str] = set()
    caveats += [
        _allowed(source, selection, finding, records.remedy)
        for records in design.outcome_records
        for finding in _findings(source, records, covered)
    ]
    for option in dict.fromkeys(records.option for records in declared if records.option):
        if not any(is_matched(source, one) for one in declared if one.option == option):
            caveats.append(f"Nothing in source {source.name} matches {option}.")
            if not selection.allow_unmatched:
                raise NoData(
                    f"{caveats[-1]} Check its spelling and its code systems against "
                    "`ehrkit codes WORD`. If it is right, give --allow-unmatched."
                )
    return list(dict.fromkeys(caveats))


def _allowed(source: Source, selection: Selection, finding: Finding, remedy: str = "") -> str:
    if finding.stops and not selection.allow_gaps:
        remedies = ", or ".join(filter(None, [finding.remedy, remedy]))
        raise NoData(
            f"In source {source.name}, {finding.what}, so patients with the outcome would count as "
            f"negative. {remedies}. If the data is right as it is, give --allow-gaps."
        )
    return f"The outcome may be missed, since {finding.what}."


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
