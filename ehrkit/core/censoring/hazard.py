"""Who is lost to follow-up: a discrete-time hazard model, by boosted trees on the inputs.

The model only sorts examples into strata. Kaplan-Meier within each then gives the probabilities,
so that the shrinkage which any tuned model has does not pull the weights towards each other.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.censoring.kaplan_meier import FollowUp, Strata
from ehrkit.core.examples.examples import Examples
from ehrkit.core.examples.snapshot import Snapshot
from ehrkit.core.features.options import ALL_MODALITIES
from ehrkit.core.features.summaries import SummaryFeatures
from ehrkit.core.learning.boosting import Boosting
from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.models.model import FitContext

MOST_PERIODS = 4
LOSSES_PER_PERIOD = 100
MOST_ROWS = 60_000
"""The model learns from a sample of about this many pairs of example and period."""
MOST_STRATA = 10
SMALLEST_STRATUM = 50
CONVINCING_Z = 2.0
CONVINCING_CHI_SQUARE = 4.0


def hazard_strata(follow_up: FollowUp, training: np.ndarray, snapshot: Snapshot) -> Strata | None:
    """None unless the inputs predict loss in training patients whom the model has not seen."""
    edges, exposure, lost = _periods(follow_up, training)
    if (inputs := _inputs(snapshot, training)) is None:
        return None
    at_risk = np.argwhere((exposure > 0) & training)
    period, example = at_risk.T
    every = Problem(
        at_risk, lost[period, example], follow_up.patient[example], exposure[period, example]
    )
    sample = every.sample(MOST_ROWS)
    period, example = sample.matrix.T
    problem = replace(sample, matrix=_with_period(inputs[example], period))
    if not problem.folds(2):
        return None
    options = TuningOptions(folds=3, tuning_examples=max(len(problem), 100))
    model = Boosting(options, rate=0.2).fit(problem)
    if not _beats_time_alone(problem, period, model.out_of_fold):
        return None

    scores = np.stack([model.score(_with_period(inputs, number)) for number in range(len(lost))])
    # An example that the model learned from must not be placed by its own fate.
    scores[period, example] = model.out_of_fold
    numbers = [_stratify(*each) for each in zip(scores, lost, exposure * training, strict=True)]
    return Strata(edges, np.stack(numbers))


def _periods(follow_up: FollowUp, training: np.ndarray) -> tuple[np.ndarray, ...]:
    """Edges that divide the losses evenly; then, by period and example, exposure and loss.

    As in a life table, an example that is settled within a period is exposed for a part of it.
    """
    losses = np.sort(follow_up.days[follow_up.lost & training])
    count = np.clip(len(losses) // LOSSES_PER_PERIOD, 1, MOST_PERIODS)
    starts = np.unique(losses[np.arange(count) * len(losses) // count])
    edges = np.array([0, *starts[1:], np.inf])
    lost = (
        follow_up.lost & (follow_up.days >= edges[:-1, None]) & (follow_up.days < edges[1:, None])
    )
    before = np.searchsorted(losses, edges)[:, None]
    exposure = (np.searchsorted(losses, follow_up.days) - before[:-1]) / np.diff(before, axis=0)
    return edges, np.where(lost, 1, exposure.clip(0, 1)), lost


def _inputs(snapshot: Snapshot, training: np.ndarray) -> Any:
    """Codes, results and demographics, and the cutoff's date. None if the examples have none."""
    examples = Examples(snapshot, np.arange(len(training)))
    features = SummaryFeatures([name for name in ALL_MODALITIES if name != "topics"])
    with TemporaryDirectory(dir=snapshot.folder) as folder:
        try:
            features.fit(examples.take(training), FitContext(0, Path(folder), Path(folder)))
        except EhrkitError:
            return None
        matrix = features.transform(examples).matrix
    day = examples.table["cutoff"].dt.date().rank("dense").fill_null(0).to_numpy()
    return sparse.hstack([matrix, sparse.csr_array(day[:, None])], format="csr", dtype=np.float32)


def _with_period(inputs: Any, period: np.ndarray | int) -> Any:
    column = np.broadcast_to(period, inputs.shape[0])[:, None] + 1
    return sparse.hstack([inputs, sparse.csr_array(column)], format="csr", dtype=np.float32)


def _beats_time_alone(problem: Problem, period: np.ndarray, scores: np.ndarray) -> bool:
    """A score test, with errors clustered by patient, of the held-out scores within periods."""

    def centred(values: np.ndarray) -> np.ndarray:
        totals = np.bincount(period, problem.weights * values)
        return values - totals[period] / np.bincount(period, problem.weights)[period]

    terms = np.bincount(
        problem.patients, problem.weights * centred(problem.outcome) * centred(scores)
    )
    return bool(terms.sum() > CONVINCING_Z * np.linalg.norm(terms))


def _stratify(scores: np.ndarray, lost: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Cut the scores where the rate of loss steps up. Quantiles would mix distinct groups."""
    rows = exposure > 0
    tree = DecisionTreeRegressor(
        min_impurity_decrease=CONVINCING_CHI_SQUARE * lost[rows].var() / exposure.sum(),
        max_leaf_nodes=MOST_STRATA,
        min_samples_leaf=SMALLEST_STRATUM,
        monotonic_cst=[1],
    )
    return tree.fit(scores[rows, None], lost[rows], exposure[rows]).apply(scores[:, None])
