"""Turning a task's design into the temporary table `cohort`, and into a `Cohort`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError, NoData
from ehrkit.core.base.sql import identifier, literal, load_sql
from ehrkit.core.cohorts import format1
from ehrkit.core.cohorts.attrition import Attrition, EmptyCohort
from ehrkit.core.cohorts.candidates import check_examples, make_candidates, split_by_date
from ehrkit.core.cohorts.checks.outcomes import check_choice, check_conditions, check_outcome
from ehrkit.core.cohorts.cohort import Cohort, Selection
from ehrkit.core.cohorts.faults import faulty_records, rejected_rows
from ehrkit.core.cohorts.follow_up import ASSUMED, CENSORED, unobserved
from ehrkit.core.cohorts.holding_out import (
    SPLIT_GROUP,
    add_split_groups,
    attribute_key,
    split_on_values,
)
from ehrkit.core.cohorts.population import (
    HINDSIGHT,
    is_dated,
    outside_population,
    population_query,
    refuse_later_cohorts,
)
from ehrkit.core.cohorts.sources import (
    keep_patients,
    open_source,
    refuse_stale_cohorts,
    source_names,
)
from ehrkit.core.cohorts.survival import (
    add_durations,
    censor_training_after,
    check_durations,
    settle_target,
)
from ehrkit.core.cohorts.task import Design, Exclusion, Source, Task, frozen_rules
from ehrkit.core.store.queries import blaming, query_progress
from ehrkit.core.targets import SurvivalTarget, Targets

log = logging.getLogger(__name__)

_EVERYONE = Exclusion("patients in the source")
_POPULATION = Exclusion("outside --population", remedy="widen --population")
_NO_CUTOFF = Exclusion("no cutoff", "cutoff IS NULL")
_NO_WINDOW = (
    "The task's query returns no window_end, so --test-after went by cutoffs, and a training label "
    "may have been settled after its date."
)


@dataclass(frozen=True)
class CohortRequest:
    task: Task
    selection: Selection
    labelled: bool = True
    at: datetime | None = None
    """For an unlabelled cohort: when to predict."""
    last_exclusion: Callable[[DuckDBPyConnection], Exclusion] | None = None
    frozen: Mapping[str, Any] | None = None
    """To apply a finished run: the `frozen` of its cohort."""


def build_cohort(
    db: DuckDBPyConnection, request: CohortRequest, scratch: Path
) -> tuple[Cohort, Design]:
    """Build the cohort on the one source that has examples for it."""
    with query_progress(db, f"Building the {request.task.name} cohort"):
        names = source_names(db, request.selection.source)
        if len(names) > 1:
            names = [_only_source_with_examples(db, request, names)]
        source, design, attrition = _apply_design(db, request, names[0])
        if request.labelled:
            caveats = check_outcome(source, design, request.selection)
            caveats += format1.check_source(source, request.selection.allow_gaps)
        else:
            caveats = check_choice(source, design, request.selection)
            for caveat in caveats:
                log.warning(caveat)
        design = replace(design, caveats=(*design.caveats, *caveats))
        _make_cohort_table(db, design, request.selection.subgroups)
        db.execute("DELETE FROM candidates WHERE censored")
        return _summarise(db, request, design, attrition, source.name, scratch), design


def _only_source_with_examples(
    db: DuckDBPyConnection, request: CohortRequest, names: Sequence[str]
) -> str:
    counts, failures = {}, []
    for name in names:
        try:
            counts[name] = _apply_design(db, request, name)[2].steps[-1].examples
        except NoData as error:
            failures.append(str(error))
    if not counts:
        raise NoData("\n".join(dict.fromkeys(failures)))
    if len(counts) > 1:
        listed = ", ".join(f"{name} ({count:,} examples)" for name, count in counts.items())
        raise EhrkitError(
            f"More than one source has examples for {request.task.name}: {listed}. "
            "Sources are never mixed, so choose one with --source."
        )
    return next(iter(counts))


def _apply_design(
    db: DuckDBPyConnection, request: CohortRequest, name: str
) -> tuple[Source, Design, Attrition]:
    """Leave the examples, censored ones included, in the table `candidates`."""
    task, selection, labelled = request.task, request.selection, request.labelled
    source = replace(
        open_source(db, name),
        frozen=request.frozen,
        test_after=selection.test_after,
        tests_by_attribute=selection.test_on is not None or selection.split_by is not None,
    )
    attrition = Attrition(db, f"The {task.name} cohort of source {name}")
    attrition.count_patients(_EVERYONE)
    population, at_cutoffs = selection.population, False
    if population:
        at_cutoffs = is_dated(population) and not selection.hindsight
        population = population_query(source, population, at_cutoffs)
        if not at_cutoffs:
            with blaming("--population"):
                keep_patients(db, population)
            attrition.count_patients(_POPULATION)
    with blaming(f"The query of the task {task.name}"):
        refuse_stale_cohorts(db, " ".join(str(value) for _, value in task.options))
        design = task.design(source) if labelled else task.design_unlabelled(source, request.at)
        targets, given = Targets(tuple(design.targets)), make_candidates(source, design, labelled)
        has_window, survival = "window_end" in given, labelled and targets.kind == "survival"
        if survival:
            add_durations(source, design, given)
        rules = [rule for rule in design.exclusions if rule.applies != "predict" or not labelled]
        rules += unobserved(source, design) if labelled and has_window else []
        try:
            attrition.exclude(design.entry, rules)
        except EmptyCohort:
            check_conditions(source, design, selection)
            raise
    if not design.whole_record:
        attrition.apply(_NO_CUTOFF)
    if population and at_cutoffs:
        outside = outside_population(db, population, design.whole_record)
        attrition.apply(replace(_POPULATION, when=outside), always_listed=True)
    if selection.population and labelled and not (selection.hindsight or design.whole_record):
        refuse_later_cohorts(db, selection.population)
    if labelled:
        attrition.apply(Exclusion("no label", targets.missing_sql()))
        check_examples(db, targets)
    if survival:
        attrition.apply(check_durations(source))
    if selection.test_after:
        attrition.apply(split_by_date(source, selection.test_after, whole_window=not survival))
        if survival:
            censor_training_after(source, selection.test_after)
    if selection.test_on is not None:
        attrition.apply(split_on_values(db, selection.test_on))
    if selection.split_by is not None:
        attrition.apply(add_split_groups(db, selection.split_by))
        design = replace(design, details=(*design.details, SPLIT_GROUP))
    if request.last_exclusion:
        attrition.apply(request.last_exclusion(db))
    if labelled and isinstance(target := design.targets[0], SurvivalTarget):
        design = settle_target(source, design, target)
    elif labelled and design.follow_up:
        if task.options.protocol == "paper":
            # The published designs keep every positive, and let nobody stand for the lost.
            db.execute(f"UPDATE candidates SET censored = false WHERE {targets.positive_sql()}")
            db.execute("DELETE FROM candidates WHERE censored")
        attrition.count_examples(CENSORED, "NOT censored")
    caveats = {
        ASSUMED: labelled and design.follow_up and source.data_until is None,
        HINDSIGHT: population and selection.hindsight,
        _NO_WINDOW: selection.test_after and not (has_window or survival or design.whole_record),
    }
    stated = [caveat for caveat, holds in caveats.items() if holds]
    return source, replace(design, caveats=(*design.caveats, *stated)), attrition


def _make_cohort_table(db: DuckDBPyConnection, design: Design, subgroups: Sequence[str]) -> None:
    # It gives an alarm its lead time.
    timed = ["outcome_time"] * ("outcome_time" in db.table("candidates").columns)
    names = dict.fromkeys([*design.targets[0].further_columns, *design.details, *timed])
    columns = [f"candidates.{identifier(name)}" for name in names]
    for name in subgroups:
        key = attribute_key(db, name, "--subgroups", "Sex and age band are always reported.")
        columns.append(f"patients.attributes[{literal(key)}] AS {identifier(name)}")
    extra = "".join(f", {column}" for column in columns)
    db.execute(load_sql(__package__, "cohort").format(extra_columns=extra))
    taken = {name.lower() for name in db.table("cohort").columns}
    if clashes := [name for name in subgroups if f"{name.lower()}_1" in taken]:
        raise EhrkitError(
            f"--subgroups {clashes[0]} has the name of a cohort column. Rename it at ingest."
        )


def _summarise(
    db: DuckDBPyConnection,
    request: CohortRequest,
    design: Design,
    attrition: Attrition,
    source: str,
    scratch: Path,
) -> Cohort:
    def count(condition: str) -> int:
        return db.execute(f"SELECT count(*) FROM candidates WHERE {condition}").fetchall()[0][0]

    def positives_by(column: str) -> dict[str, int]:
        value = f"{identifier(column)}::VARCHAR"
        query = (
            f"SELECT {value}, count(*) FROM candidates WHERE {positive} AND {value} IS NOT NULL "
            "GROUP BY 1 ORDER BY 2 DESC, 1"
        )
        return dict(db.execute(query).fetchall())

    targets = Targets(tuple(design.targets))
    positive = targets.positive_sql() if request.labelled else "false"
    tallies = {phrase: count(condition) for phrase, condition in design.tallies.items()}
    if request.labelled:
        tallies |= faulty_records(db, design)
    summary = targets.items[0].summary_sql("candidates") if len(targets) == 1 else None
    file = scratch / "cohort.parquet"
    db.execute(f"COPY (FROM cohort ORDER BY example_id) TO {literal(file)}")
    query = f"SELECT synthetic FROM sources WHERE source = {literal(source)}"
    return Cohort(
        task=request.task.name,
        protocol=request.task.options.protocol,
        question=design.question,
        source=source,
        synthetic=db.execute(query).fetchall()[0][0],
        targets=targets,
        examples=count("true"),
        patients=attrition.steps[-1].patients,
        positives=count(positive),
        label_summary=db.execute(summary).fetchall()[0][0] if summary and request.labelled else {},
        description=list(design.description),
        timeline=dict(design.timeline),
        hindsight=design.hindsight
        or bool(request.selection.population and request.selection.hindsight),
        attrition=attrition.steps,
        breakdowns={column: positives_by(column) for column in design.breakdowns},
        tallies=tallies,
        caveats=[*design.caveats, *rejected_rows(db, source)],
        split_shares=design.split_shares,
        note_span=design.note_span,
        frozen=frozen_rules(db, design),
        parquet=file.read_bytes(),
    )
