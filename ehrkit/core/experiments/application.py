"""Taking a finished run to other patients: scoring, embedding and explaining them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import current_resources
from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.attrition import EmptyCohort
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Cohort, Selection
from ehrkit.core.examples.examples import Examples
from ehrkit.core.experiments.histories import shortfall
from ehrkit.core.experiments.missing_predictors import missing_predictors
from ehrkit.core.experiments.predictions import Times, asked_days, prediction_rows, with_risks_by
from ehrkit.core.experiments.preparation import Prepared, prepare, require_inputs
from ehrkit.core.experiments.workers import run_all
from ehrkit.core.models.scoring import checked_scores
from ehrkit.core.runs.saved import SavedRun, open_run
from ehrkit.core.store.connection import reading

log = logging.getLogger(__name__)

LEAST_KNOWN_SHARE = 0.1
_EXAMPLES_PER_WORKER_BATCH = 10_000
_COUNTED = {"labs": "lab results"}


def predict(
    run: SavedRun,
    store: Path,
    selection: Selection,
    at: datetime | None,
    allow_short: bool,
    within: Times | None = None,
) -> pl.DataFrame:
    days = asked_days(run.targets, within)
    with eligible(run, store, selection, at, allow_short) as prepared:
        scores = score(run, prepared.examples)
        return risk_rows(run, with_trained_on(run, prepared), scores, days)


def risk_rows(
    run: SavedRun, cohort: pl.DataFrame, scores: np.ndarray, days: Sequence[float]
) -> pl.DataFrame:
    """What `predict` returns, for rows of a cohort that have `trained_on`."""
    rows = prediction_rows(cohort, run.targets, scores, run.calibration.apply(scores))
    if days:
        rows = with_risks_by(rows, days, run.calibration.risks_by(days, scores))
    trained_on = cohort["trained_on"].gather(np.arange(len(rows)) // (len(rows) // len(cohort)))
    return rows.select("source_id", pl.exclude("source_id", "example_id"), trained_on)


def with_trained_on(run: SavedRun, prepared: Prepared) -> pl.DataFrame:
    seen = run.seen_patients.among(prepared.identities)
    if len(seen):
        log.info(f"The model has learned from {len(seen):,} of these patients (`trained_on`).")
    trained_on = pl.col("patient_id").is_in(seen.implode())
    if run.seen_patients.unlisted:
        log.info("A shared copy cannot recognise its training patients: `trained_on` is unknown.")
        trained_on = pl.when(trained_on).then(True)
    return prepared.cohort.table.with_columns(trained_on=trained_on)


def embed(
    run: SavedRun, store: Path, selection: Selection, at: datetime | None, allow_short: bool
) -> pl.DataFrame:
    with eligible(run, store, selection, at, allow_short) as prepared:
        vectors = run.model.embed(prepared.examples)
    patients = prepared.cohort.table.select("source_id", "patient_id", "cutoff")
    return patients.with_columns(vector=pl.Series(np.asarray(vectors, np.float32)))


def explain(
    run: SavedRun, store: Path, patient: str, source: str | None, at: datetime | None
) -> str:
    """The page for the prediction that `predict` makes, else for the last labelled example."""
    from ehrkit.core.reports.explanation import explain as page

    selection = Selection(
        _source_of(store, patient, source),
        f"source_id = {literal(patient)}",
        allow_gaps=True,
        allow_unmatched=True,
    )
    reason = None
    for labelled in (False, True) if at is None else (False,):
        try:
            with prepare(
                store, CohortRequest(run.task, selection, labelled, at, frozen=run.frozen)
            ) as prepared:
                check_coverage(run, prepared, f"the record of patient {patient}")
                return page(run, prepared.examples.unlabelled().take([-1]), patient)
        except EmptyCohort as error:
            reason = reason or error.rule
    raise EhrkitError(f"This model does not score patient {patient}: {reason}. Try --at.")


def score(run: SavedRun, examples: Examples) -> np.ndarray:
    """The model's scores, from workers if there are any."""
    resources = current_resources()
    if not (resources.scheduler or resources.jobs > 1):
        return checked_scores(run.model, examples)
    count = max(-(-len(examples) // _EXAMPLES_PER_WORKER_BATCH), min(resources.jobs, len(examples)))
    parts = np.array_split(np.arange(len(examples)), count)
    work = [_Scoring(run.folder, examples.take(rows)) for rows in parts]
    return np.concatenate(run_all("Scoring", work, examples.snapshot.folder))


@dataclass(frozen=True)
class _Scoring:
    run: Path
    examples: Examples

    def __call__(self) -> np.ndarray:
        return checked_scores(open_run(self.run).model, self.examples)


def check_coverage(
    run: SavedRun, prepared: Prepared, data: str = ""
) -> tuple[list[str], list[str]]:
    """Say how much of the data the model knows, and refuse if that is almost none of it.

    It returns those sentences, and one for each kind of input of which the data has none.
    """
    require_inputs(run.model, prepared)
    coverage = run.model.coverage(prepared.examples)
    remarks = [
        f"The model knows {known / total:.0%} of the {total:,} "
        f"{_COUNTED.get(kind, kind)} in this data."
        for kind, (known, total) in coverage.items()
        if total
    ]
    absent = [
        f"The model uses {kind}, and this data has none."
        for kind, (_, total) in coverage.items()
        if not total
    ]
    # Each kind weighs the same, or a mass of familiar words would hide unknown codes.
    shares = [known / total for known, total in coverage.values() if total]
    if coverage and (not shares or np.mean(shares) < LEAST_KNOWN_SHARE):
        raise EhrkitError(
            f"The model knows almost none of {data or f'source {prepared.cohort.source}'}, so its "
            f"scores would mean nothing. {' '.join(remarks + absent)} "
            "Train a model on data like this."
        )
    for remark in remarks:
        log.info(remark)
    return remarks, absent


def left_out(cohort: Cohort) -> str:
    steps = [f"{step.step} ({step.excluded:,})" for step in cohort.attrition if step.excluded]
    return f"Left out: {'; '.join(steps) or 'nobody'}."


@contextmanager
def eligible(
    run: SavedRun, store: Path, selection: Selection, at: datetime | None, allow_short: bool
) -> Iterator[Prepared]:
    request = CohortRequest(run.task, selection, labelled=False, at=at, frozen=run.frozen)
    with prepare(store, request) as prepared:
        cohort = prepared.cohort
        log.info(
            f"Scoring {cohort.patients:,} patients of source {cohort.source} with the run "
            f"{run.record.id} ({cohort.protocol} protocol). {left_out(cohort)}"
        )
        if run.record.synthetic:
            log.warning(
                "This model was trained on synthetic data: it says nothing of real patients."
            )
        if run.record.hindsight or run.record.cohort.get("hindsight"):
            log.warning("This model's training patients were chosen with hindsight.")
        _, absent = check_coverage(run, prepared)
        for sentence in absent + missing_predictors(run, prepared.examples):
            log.warning(sentence)
        if not allow_short and (short := shortfall(prepared.examples, run.record.history_reach)):
            raise EhrkitError(
                f"{short} The model would take what is missing for health. Ingest the earlier "
                "records too or, if these patients really have none, give --allow-short-histories."
            )
        yield prepared


def _source_of(store: Path, patient: str, source: str | None) -> str:
    with reading(store) as db:
        found = db.execute("SELECT source FROM patients WHERE source_id = ?", [patient]).fetchall()
    sources = sorted(name for (name,) in found if source in (None, name))
    if not sources:
        place = f"Source {source}" if source else "The store"
        raise EhrkitError(f"{place} has no patient whose source_id is {patient!r}.")
    if len(sources) > 1:
        raise EhrkitError(
            f"Patient {patient} is in the sources {', '.join(sources)}. Choose one with --source."
        )
    return sources[0]
