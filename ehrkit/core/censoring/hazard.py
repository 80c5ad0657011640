"""Who is lost to follow-up: a discrete-time hazard model, by boosted trees on the inputs.

It only sorts examples into strata. Kaplan-Meier within each then gives the probabilities,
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
from ehrkit.core.features.summaries import Indicators, Summaries
from ehrkit.core.features.totals import Totals, Utilisation
from ehrkit.core.learning.boosting import Boosting
from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.linear import Ridge
from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.models.model import FitContext
from ehrkit.core.statistics.logistic import fit_logistic

MOST_PERIODS = 4
LOSSES_PER_PERIOD = 100
MOST_ROWS = 40_000
"""A model learns from a sample of about this many pairs of example and period."""
MOST_STRATA = 20
"""Ten left a quarter of a point of bias in a simulated prevalence."""
SMALLEST_STRATUM = 100
CONVINCING_Z = 2.0
_TUNING = TuningOptions(folds=3, tuning_examples=2 * MOST_ROWS)


class _Unreported(FitContext):
    def remark(self, sentence: str) -> None:
        """Remarks on absent inputs would read as if they were about the user's model."""


def hazard_strata(follow_up: FollowUp, training: np.ndarray, snapshot: Snapshot) -> Strata | None:
    """None unless the inputs predict loss in training patients whom the models have not seen."""
    try:
        for_trees, for_ridge = _inputs(snapshot, training)
    except EhrkitError:  # The examples have no codes, results or demographics.
        return None
    edges, exposure, lost = _periods(follow_up, training)
    patient = follow_up.patient
    hazard = _held_out_scores(
        Boosting(_TUNING, rate=0.3, tune_leaves=False), for_trees, lost, exposure, patient
    )
    # What the trees miss biases a risk only as far as it goes with the outcome, so a prognostic
    # score corrects theirs. The lost join its folds at no real weight, to be scored like the rest.
    labelled = training * np.where(follow_up.lost, 1e-6, 1)
    risk = _held_out_scores(
        Ridge(_TUNING), for_ridge, follow_up.positive[None], labelled[None], patient
    )
    scores = np.stack(np.broadcast_arrays(hazard, risk))
    by_hazard, by_risk = (_score_test(each, lost, exposure, patient) for each in scores)
    if max(by_hazard, abs(by_risk)) < CONVINCING_Z:
        return None
    return Strata(edges, np.stack([*map(_stratify, scores.swapaxes(0, 1), lost, exposure)]))


def _held_out_scores(
    model: Learner, inputs: Any, outcome: np.ndarray, exposure: np.ndarray, patient: np.ndarray
) -> np.ndarray:
    """Scores by period and example, each from a fit that did not learn from that pair."""
    rows = exposure > 0
    pairs = np.argwhere(rows)
    sample = Problem(pairs, outcome[rows], patient[pairs[:, 1]], exposure[rows]).sample(MOST_ROWS)
    if not sample.folds(2):
        return np.zeros(outcome.shape)
    period, example = sample.matrix.T
    model.fit(replace(sample, matrix=_with_column(inputs[example], period)))
    scores = np.stack([model.score(_with_column(inputs, n)) for n in range(len(outcome))])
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


def _inputs(snapshot: Snapshot, training: np.ndarray) -> tuple[Any, Any]:
    """All but the notes. Ridge gets categories; trees also get whole codes, values and years."""
    examples = Examples(snapshot, np.arange(len(training)))
    modalities = [name for name in ALL_MODALITIES if name != "topics"]
    featurisers = (
        FlatFeatures(modalities, groups=[Indicators(), Utilisation()], code_level="category"),
        FlatFeatures(modalities, groups=[Summaries(), Totals()], code_level="code"),
    )
    with TemporaryDirectory(dir=snapshot.folder) as folder:
        train, context = examples.take(training), _Unreported(0, Path(folder), Path(folder))
        coarse, fine = (each.fit(train, context).transform(examples).matrix for each in featurisers)
    row_length = np.sqrt((coarse[training] ** 2).sum() / training.sum())
    year = examples.table["cutoff"].dt.year().fill_null(0).to_numpy()
    return _with_column(sparse.hstack([coarse, fine]), year), coarse / max(row_length, 1)


def _with_column(matrix: Any, values: np.ndarray | int) -> Any:
    column = sparse.csr_array(np.broadcast_to(values, matrix.shape[0])[:, None])
    return sparse.hstack([matrix, column], format="csr", dtype=np.float32)


def _score_test(
    scores: np.ndarray, lost: np.ndarray, exposure: np.ndarray, patient: np.ndarray
) -> float:
    """The z for whether scores go with loss within periods, with errors clustered by patient."""

    def centred(values: np.ndarray) -> np.ndarray:
        return values - np.average(values, axis=1, weights=exposure, keepdims=True)

    terms = np.bincount(patient, (exposure * centred(lost) * centred(scores)).sum(axis=0))
    return float(terms.sum() / max(np.linalg.norm(terms), 1e-9))


def _stratify(scores: np.ndarray, lost: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Within one period, join the scores and cut them where the rate of loss steps up."""
    rows = exposure > 0
    columns = np.vstack([scores, np.ones(len(lost))])
    coefficients, _ = fit_logistic(columns[:, rows], lost[rows], exposure[rows])
    joined = (coefficients @ columns)[:, None]
    tree = DecisionTreeRegressor(
        max_leaf_nodes=MOST_STRATA, min_samples_leaf=SMALLEST_STRATUM, monotonic_cst=[1]
    )
    return tree.fit(joined[rows], lost[rows], exposure[rows]).apply(joined)
