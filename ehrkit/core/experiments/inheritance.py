"""Whom a model knows from earlier runs, and the refusal to test it on them."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.experiments.preparation import Prepared
from ehrkit.core.models.model import Model
from ehrkit.core.runs.identity import SeenPatients
from ehrkit.core.runs.saved import SavedRun, open_run


def inherited_patients(
    model: Model,
    prepared: Prepared,
    test_after: date | None,
    tested: Sequence[pl.Series] = (),
    validated: Sequence[pl.Series] = (),
    split_seed: int | None = None,
) -> SeenPatients:
    """`tested` has the `patient_id`s of each split's test patients, and `validated` those that
    stop, calibrate or tune the model. `split_seed` is that of one plain split.
    """
    inherited, cohort = SeenPatients(), prepared.cohort
    for run in map(open_run, model.earlier_runs()):
        seen = run.seen_patients
        seen.doubts(prepared.ingested_at)  # A refusal should come before the training.
        known = seen.among(prepared.identities)
        if overlap := _most_among(tested, known):
            raise EhrkitError(
                f"{overlap:,} of the test patients were used to train {run.folder}, so the score "
                f"would flatter the model. {_remedy(run, len(tested))}"
            )
        record = run.record
        is_this_source = len(known) or record.ingested_at == prepared.ingested_at
        if test_after and is_this_source and (record.read_until or test_after) > test_after:
            remedy = "Pre-train with --for TASK and" if record.pretraining else "Train it with"
            raise EhrkitError(
                f"{run.folder} has read this source's records from after {test_after}, which "
                f"--test-after keeps from a model. {remedy} this --test-after."
            )
        has_labels = not record.pretraining and record.task == cohort.task
        has_labels &= [t.name for t in record.targets] == [t.name for t in cohort.targets]
        # On the same split, the validation patients were the earlier run's too.
        is_same_split = (record.seed, record.data_fingerprint) == (split_seed, prepared.fingerprint)
        overlap = _most_among(validated, known)
        if overlap and has_labels and not is_same_split:
            raise EhrkitError(
                f"{run.folder} has learned this outcome from {overlap:,} of the patients who would "
                "tune, stop or calibrate the model. Start from a run of `ehrkit pretrain`, or "
                "from one on other patients."
            )
        inherited |= seen
    return inherited


def _most_among(parts: Sequence[pl.Series], known: pl.Series) -> int:
    return max((int(each.is_in(known.implode()).sum()) for each in parts), default=0)


def _remedy(run: SavedRun, splits: int) -> str:
    if not run.record.pretraining:
        return (
            "Use another --source, leave them out with --population, or pre-train on other "
            "patients."
        )
    if splits > 1:
        return (
            "With --folds or --repeats, any patient of the cohort may be tested. Pre-train on "
            "other patients, or use one split and `ehrkit pretrain --for TASK`."
        )
    return "Pre-train with `ehrkit pretrain --for TASK`, and the same task options and --seed."
