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
from ehrkit.core.features.flat import FlatFeatures
from ehrkit.core.features.options import ALL_MODALITIES
from ehrkit.core.features.summaries import Summaries
from ehrkit.core.features.totals import Totals
from ehrkit.core.learning.boosting import Boosting
from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.models.model import FitContext
from ehrkit.core.statistics.logistic import fit_logistic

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
    if (inputs := _inputs(snapshot, training)) is None:
        return None
    edges, exposure, lost = _periods(follow_up, training)
    hazard = _held_out_scores(inputs, lost, exposure, follow_up.patient)
    # What the hazard model misses biases a risk only as far as it goes with the outcome. So the
    # score is corrected by a prognostic one, which is learned from other information: the labels.
    # The lost join its folds at no real weight, so that they are scored just as the others are.
    labelled = training * np.where(follow_up.lost, 1e-6, 1)
    risk = _held_out_scores(inputs, follow_up.positive[None], labelled[None], follow_up.patient)
    scores = np.stack(np.broadcast_arrays(hazard, risk))
    if not any(_beats_time_alone(each, lost, exposure, follow_up.patient) for each in scores):
        return None
    numbers = map(_stratify, scores.swapaxes(0, 1), lost, exposure)
    return Strata(edges, np.stack(list(numbers)))


def _held_out_scores(
    inputs: Any, outcome: np.ndarray, exposure: np.ndarray, patient: np.ndarray
) -> np.ndarray:
    """Log-odds by period and example, each from a model that did not learn from that pair."""
    pairs = np.argwhere(exposure)
    rows = exposure > 0
    sample = Problem(pairs, outcome[rows], patient[pairs[:, 1]], exposure[rows]).sample(MOST_ROWS)
    if not sample.folds(2):
        return np.zeros(outcome.shape)
    period, example = sample.matrix.T
    options = TuningOptions(folds=3, tuning_examples=2 * MOST_ROWS)
    problem = replace(sample, matrix=_with_period(inputs[example], period))
    model = Boosting(options, rate=0.2).fit(problem)
    scores = np.stack([model.score(_with_period(inputs, number)) for number in range(len(outcome))])
    scores[period, example] = model.out_of_fold
    return scores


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
    return edges, np.where(lost, 1, exposure.clip(0, 1)) * training, lost


def _inputs(snapshot: Snapshot, training: np.ndarray) -> Any:
    """Codes, results and demographics, and the cutoff's year. None if the examples have none."""
    examples = Examples(snapshot, np.arange(len(training)))
    features = FlatFeatures(
        [name for name in ALL_MODALITIES if name != "topics"], groups=[Summaries(), Totals()]
    )
    with TemporaryDirectory(dir=snapshot.folder) as folder:
        try:
            features.fit(examples.take(training), FitContext(0, Path(folder), Path(folder)))
        except EhrkitError:
            return None
        matrix = features.transform(examples).matrix
    year = examples.table["cutoff"].dt.year().fill_null(0).to_numpy()
    return sparse.hstack([matrix, sparse.csr_array(year[:, None])], format="csr", dtype=np.float32)


def _with_period(inputs: Any, period: np.ndarray | int) -> Any:
    column = np.broadcast_to(period, inputs.shape[0])[:, None] + 1
    return sparse.hstack([inputs, sparse.csr_array(column)], format="csr", dtype=np.float32)


def _beats_time_alone(
    scores: np.ndarray, lost: np.ndarray, exposure: np.ndarray, patient: np.ndarray
) -> bool:
    """A score test within periods, with errors clustered by patient."""

    def centred(values: np.ndarray) -> np.ndarray:
        return values - np.average(values, axis=1, weights=exposure, keepdims=True)

    terms = np.bincount(patient, (exposure * centred(lost) * centred(scores)).sum(axis=0))
    return bool(abs(terms.sum()) > CONVINCING_Z * np.linalg.norm(terms))


def _stratify(scores: np.ndarray, lost: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Within one period, join the scores and cut them where the rate of loss steps up."""
    rows = exposure > 0
    columns = np.vstack([scores, np.ones(len(lost))])
    coefficients, _ = fit_logistic(columns[:, rows], lost[rows], exposure[rows])
    joined = (coefficients @ columns)[:, None]
    tree = DecisionTreeRegressor(
        min_impurity_decrease=CONVINCING_CHI_SQUARE * lost[rows].var() / exposure.sum(),
        max_leaf_nodes=MOST_STRATA,
        min_samples_leaf=SMALLEST_STRATUM,
        monotonic_cst=[1],
    )
    return tree.fit(joined[rows], lost[rows], exposure[rows]).apply(joined)
