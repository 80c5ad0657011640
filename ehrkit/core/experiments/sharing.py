"""A copy of a run that predicts, and holds nothing that only a few patients have."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.files import new_folder, private_folder, require_unused
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.evaluation.outcomes import held_out, numbered, read_outcomes
from ehrkit.core.examples.examples import Examples
from ehrkit.core.experiments.application import LEAST_KNOWN_SHARE
from ehrkit.core.experiments.predictions import prediction_rows
from ehrkit.core.experiments.share_examples import first_split, other_data, own_examples
from ehrkit.core.experiments.share_record import has_query, require_known_settings, shared_record
from ehrkit.core.features.blurring import blurred
from ehrkit.core.models.model import Model
from ehrkit.core.models.redaction import redact, unshareable
from ehrkit.core.models.scoring import checked_scores
from ehrkit.core.runs.folder import WEIGHTS, write_record
from ehrkit.core.runs.identity import SeenPatients
from ehrkit.core.runs.origin import ingest_times, is_current
from ehrkit.core.runs.population import is_common, is_plain
from ehrkit.core.runs.record import Sharing
from ehrkit.core.runs.saved import SavedRun
from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.estimates import Estimate
from ehrkit.core.store.connection import reading

_ROUNDING = 1e-3
"""How far another machine's arithmetic may move a score."""
_MOST_STEPS = 200


def share(run: SavedRun, store: Path, folder: Path) -> Path:
    folder, record = require_unused(folder), run.record
    if record.trained_in or record.shared:
        kind = "an external validation" if record.trained_in else "a shared copy already"
        raise unshareable(f"it is {kind}. Share the run in which the model was trained.")
    _require_common_classes(run)
    require_known_settings(run)
    with reading(store) as db:
        ingested = ingest_times(db)
        if record.source not in ingested:
            raise other_data(run, store)
        common = partial(is_common, db, record.source)
        hidden = record.population and not is_plain(record.population, common)
    hidden = hidden or getattr(run.task, "has_sql", False)
    withheld = ["population"] * bool(hidden) + ["query"] * has_query(run)

    with own_examples(run, store) as prepared, new_folder(folder) as draft:
        examples, parts = prepared.examples, run.cohort["split"].to_numpy()
        stored = first_split(run)["score"].to_numpy()
        scores = stored.reshape(len(examples), -1)
        # The predictions of a time to an event hold only a summary of the model's scores.
        if scores.shape[1] != run.targets.width or not is_current(record, store, ingested):
            scores = checked_scores(run.model, examples)
            again = _rows(run, scores, run.calibration)["score"].to_numpy()
            final = first_split(run).select(_is_final(run)).to_series().to_numpy()
            if not np.allclose(again[final], stored[final], _ROUNDING, _ROUNDING):
                raise other_data(run, store)

        copy = _redacted_model(run, examples.take(parts == "train"), draft / "model" / WEIGHTS)
        patients = examples.table["patient"].to_numpy()
        held = parts == "validation"
        _redacted_calibration(run.calibration, scores[held], patients[held]).save(draft / "model")
        unlisted = (*run.seen_patients.unlisted, prepared.ingested_at.isoformat())
        SeenPatients(unlisted=unlisted).save(draft / "model")

        calibration = Calibration.load(draft / "model", run.targets)
        shared = _movement(run, _rows(run, checked_scores(copy, examples), calibration), withheld)
        write_record(draft, shared_record(run, shared), _results(run, shared))
    return folder


def _require_common_classes(run: SavedRun) -> None:
    """What is learned from a few patients is a sketch of their records, under their label."""
    labels = run.targets.labels_of(run.cohort)
    is_training = (run.cohort["split"] == "train").to_numpy()
    for target, own in run.targets.each(labels):
        known = target.known(own)
        classes = {
            f"{target.name} = {name}": known & (target.strata(own) == number)
            for number, name in enumerate(target.stratum_names)
        }
        for name, has in (classes or {f"a value of {target.name}": known}).items():
            patients = run.cohort["source_id"].filter(has & is_training).n_unique()
            if has.any() and patients < MIN_PATIENTS:
                raise unshareable(
                    f"fewer than {MIN_PATIENTS} training patients have {name}, and a copy would "
                    "give those few away. Use more patients, or merge rare classes."
                )


def _redacted_model(run: SavedRun, train: Examples, folder: Path) -> Model:
    """Write it, and return it as it will be read."""
    model = run.load_model()
    redact(model, train)
    model.save(private_folder(folder))
    copy = type(model)(**run.record.model_options)
    copy.targets = run.targets
    copy.load(folder)
    coverage = copy.coverage(train)
    shares = [known / total for known, total in coverage.values() if total]
    if shares and np.mean(shares) < LEAST_KNOWN_SHARE:
        raise unshareable(
            f"almost all that the model reads is found in fewer than {MIN_PATIENTS} training "
            "patients, so a copy would know too little. Train on more patients."
        )
    return copy


def _redacted_calibration(
    calibration: Calibration, scores: np.ndarray, patients: np.ndarray
) -> Calibration:
    """From the validation examples, on whose own scores steps and thresholds may lie."""
    calibration = calibration.redacted()
    targets, risks, curves = calibration.targets, calibration.apply(scores), []
    thresholds: dict[str, float] = {}
    for target, own, columns in zip(targets, calibration.curves, targets.columns, strict=True):
        each = zip(own, scores[:, columns].T, strict=False)
        curves.append([_pooled(curve, column, patients) for curve, column in each])
        if target.name in calibration.thresholds:
            # A risk on the threshold counts as positive, hence the change of sign.
            threshold = calibration.thresholds[target.name]
            [cut] = -blurred([-threshold], -risks[:, columns.start], patients)
            thresholds |= {} if np.isnan(cut) else {target.name: float(cut)}
    return replace(calibration, curves=curves, thresholds=thresholds)


def _pooled(curve: dict[str, Any], scores: np.ndarray, patients: np.ndarray) -> dict[str, Any]:
    """Microaggregation: each point of an isotonic curve becomes a mean over enough patients."""
    if not curve.get("step_scores"):
        return curve
    order = np.argsort(scores, kind="stable")
    scores, patients, starts = scores[order], patients[order], [0]
    while len(firsts := np.unique(patients[starts[-1] :], return_index=True)[1]) >= MIN_PATIENTS:
        enough = np.sort(firsts)[MIN_PATIENTS - 1] + 1
        starts.append(starts[-1] + max(enough, len(scores) // _MOST_STEPS))
    if len(starts) == 1:
        raise unshareable(f"its risks were calibrated on fewer than {MIN_PATIENTS} patients.")
    # The few who are left join the last step.
    steps = np.split(scores, starts[1:-1])
    at, firsts = np.unique([step.mean() for step in steps], return_index=True)
    rates = [np.interp(steps[i], curve["step_scores"], curve["step_rates"]).mean() for i in firsts]
    return curve | {"step_scores": at.tolist(), "step_rates": np.array(rates).tolist()}


def _rows(run: SavedRun, scores: np.ndarray, calibration: Calibration) -> pl.DataFrame:
    """The run's predictions in its first split, with these scores in place of its own."""
    rows = prediction_rows(run.cohort, run.targets, scores, calibration.apply(scores))
    return first_split(run).with_columns(rows)


def _is_final(run: SavedRun) -> pl.Expr:
    """Whether a row's score is the saved model's, and not that of one of its folds."""
    return (pl.col("split") != "validation") | (not run.record.out_of_fold)


def _movement(run: SavedRun, after: pl.DataFrame, withheld: list[str]) -> Sharing:
    before, targets = first_split(run), run.targets
    changes = np.abs((after[targets.predicted] - before[targets.predicted]).to_numpy())
    changes = changes[before.select(_is_final(run)).to_series().to_numpy()]
    part, metric = held_out(before), targets.ranking_metric

    def score(rows: pl.DataFrame) -> float | None:
        held = numbered(rows, part)
        plain = Bootstrap(held["patient"].n_unique(), seed=0, rounds=0)
        each = [target.headline_metrics(own, plain) for target, own in read_outcomes(held, targets)]
        value = Estimate.mean([metrics[metric] for metrics in each]).value
        # All its digits would tell how many test patients had the outcome.
        return None if value is None else round(value, 3)

    return Sharing(
        run=run.record.id,
        mean_change=round(changes.mean(), 4),
        largest_change=round(changes.max(), 4),
        scored_on=part,
        metric=metric,
        score_before=score(before),
        score_after=score(after),
        withheld=withheld,
    )


def _results(run: SavedRun, shared: Sharing) -> dict[str, Any]:
    """The run's own warnings may quote its data, but must not vanish."""
    warning = "The original run's report has warnings about its score. Ask its author for them."
    return {
        "metrics": {shared.metric: {"value": shared.score_after, "low": None, "high": None}},
        "flags": [warning] if run.results["flags"] else [],
    }
