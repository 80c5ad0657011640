"""A cohort's inputs as arrays, for models that are fitted outside ehrkit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import private_folder
from ehrkit.core.base.resources import using
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.experiments.preparation import prepare
from ehrkit.core.experiments.splits import PARTS, TRAIN, make_splits
from ehrkit.core.models.model import Featuriser, FitContext
from ehrkit.core.store.file import StoreFile


@dataclass(frozen=True, eq=False)
class Dataset:
    """All but `names` have an entry for each example, in the order of the cohort's table."""

    X: Any
    y: np.ndarray
    """One label per example or, with several targets, a row of them.

    For survival, the row is days and cause: 0 censored, 1 the event, 2 a competing death.
    """
    names: list[str]
    """Of the matrix's columns, the feature ids or the word ids."""
    split: np.ndarray
    """`train`, `validation` or `test`, as in a run with the same seed."""
    source_id: np.ndarray
    weights: np.ndarray
    """Inverse probabilities of censoring: pass them to fits and metrics as sample weights."""


def dataset(
    store: StoreFile,
    request: CohortRequest,
    cohort: Cohort,
    featuriser: Featuriser,
    seed: int,
    finish: Callable[[Any], tuple[Any, list[str]]],
) -> Dataset:
    """Fit the featuriser on the training patients. `finish` turns its output into `X` and names."""
    with using(store.resources), prepare(store.path, request) as prepared:
        if not prepared.cohort.table.equals(cohort.table):
            raise EhrkitError("The store has changed since this cohort was built. Build it again.")
        examples = prepared.examples
        split = make_splits(cohort, seed, 1, None)[0].weighted(cohort, examples.snapshot)
        scratch = private_folder(examples.snapshot.folder / "features")
        context = FitContext(seed, scratch, scratch, note_span=cohort.note_span)
        featuriser.fit(examples.take(split.parts == TRAIN), context)
        inputs, names = finish(featuriser.transform(examples))
    return Dataset(
        X=inputs,
        y=cohort.labels[:, 0] if cohort.labels.shape[1] == 1 else cohort.labels,
        names=names,
        split=pl.Series(PARTS).gather(split.parts).to_numpy(),
        source_id=cohort.table["source_id"].to_numpy(),
        weights=examples.weights if split.weights is None else split.weights,
    )
