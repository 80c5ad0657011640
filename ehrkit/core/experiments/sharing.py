"""A copy of a run that predicts, and holds nothing that only a few patients have."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from ehrkit.core.base.files import new_folder, private_folder, require_unused
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.examples.examples import Examples
from ehrkit.core.experiments.application import LEAST_KNOWN_SHARE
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
    withheld = ["population"] * bool(hidden) + ["query"] * has_query(run)

    with own_examples(run, store) as prepared, new_folder(folder) as draft:
        examples, parts = prepared.examples, run.cohort["split"].to_numpy()
        scores = first_split(run)["score"].to_numpy().reshape(len(examples), -1)
        if not is_current(record, store, ingested):
            again = checked_scores(run.model, examples)
            if not np.allclose(again, scores, _ROUNDING, _ROUNDING):
                raise other_data(run, store)

        copy = _redacted_model(run, examples.take(parts == "train"), draft / "model" / WEIGHTS)
        patients = examples.table["patient"].to_numpy()
        held = parts == "validation"
        _redacted_calibration(run.calibration, scores[held], patients[held]).save(draft / "model")
        unlisted = (*run.seen_patients.unlisted, prepared.ingested_at.isoformat())
        SeenPatients(unlisted=unlisted).save(draft / "model")

        calibration = Calibration.load(draft / "model", run.targets)
        shared = _movement(run, calibration.apply(checked_scores(copy, examples)), withheld)
        write_record(draft, shared_record(run, shared), _results(run, shared))
    return folder


def _require_common_classes(run: SavedRun) -> None:
    """What is learned from a few patients is a sketch of their records, under their label."""
    labels = run.targets.labels_of(run.cohort)
    is_training = (run.cohort["split"] == "train").to_numpy()
    for target, own in zip(run.targets, labels.T, strict=True):
        for number, name in enumerate(target.classes):
            has = own == number
            patients = run.cohort["source_id"].filter(has & is_training).n_unique()
            if has.any() and patients < MIN_PATIENTS:
                raise unshareable(
                    f"fewer than {MIN_PATIENTS} training patients have {target.name} = {name}, and "
                    "a copy would give those few away. Use more patients, or merge rare classes."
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
    targets, risks, curves = calibration.targets, calibration.apply(scores), []
    thresholds: dict[str, float] = {}
    for target, own, columns in zip(targets, calibration.curves, targets.columns, strict=True):
        each = zip(own, scores[:, columns].T, strict=True)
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


def _movement(run: SavedRun, risks: np.ndarray, withheld: list[str]) -> Sharing:
    rows = first_split(run).with_columns(shared=risks.ravel())
    rows = rows if "weight" in rows else rows.with_columns(weight=1.0)
    changes = np.abs((rows["shared"] - rows["probability"]).to_numpy())
    part = "test" if (rows["split"] == "test").any() else "validation"
    held = rows.filter(split=part).drop_nulls("label").partition_by("target", "class")
    scored = [column for column in held if column["label"].n_unique() == 2]

    def auroc(risk: str) -> float | None:
        areas = [
            roc_auc_score(own["label"], own[risk], sample_weight=own["weight"]) for own in scored
        ]
        return float(np.mean(areas)) if areas else None

    return Sharing(
        run=run.record.id,
        mean_change=round(changes.mean(), 4),
        largest_change=round(changes.max(), 4),
        scored_on=part,
        auroc_before=auroc("probability"),
        auroc_after=auroc("shared"),
        withheld=withheld,
    )


def _results(run: SavedRun, shared: Sharing) -> dict[str, Any]:
    """The run's own warnings may quote its data, but must not vanish."""
    warning = "The original run's report has warnings about its score. Ask its author for them."
    return {
        "metrics": {"auroc": {"value": shared.auroc_after, "low": None, "high": None}},
        "flags": [warning] if run.results["flags"] else [],
    }
