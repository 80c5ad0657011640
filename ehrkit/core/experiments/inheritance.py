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
    model: Model, prepared: Prepared, tested: Sequence[pl.Series], test_after: date | None
) -> SeenPatients:
    """`tested` has the `patient_id`s of each split's test patients."""
    inherited = SeenPatients()
    for run in map(open_run, model.earlier_runs()):
        seen = run.seen_patients
        seen.doubts(prepared.ingested_at)  # A refusal should come before the training.
        known = seen.among(prepared.identities)
        if overlap := max((each.is_in(known.implode()).sum() for each in tested), default=0):
            raise EhrkitError(
                f"{overlap:,} of the test patients were used to train {run.folder}, so the score "
                f"would flatter the model. {_remedy(run, len(tested))}"
            )
        until = run.record.pretraining and run.record.pretraining.read_until
        is_this_source = len(known) or run.record.ingested_at == prepared.ingested_at
        if test_after and until and until > test_after and is_this_source:
            raise EhrkitError(
                f"{run.folder} has read this source's records from after {test_after}, which "
                "--test-after keeps from a model. Pre-train with --for TASK and this --test-after."
            )
        inherited |= seen
    return inherited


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
