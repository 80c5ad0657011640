"""Numeric targets: their loss, and the line that is fitted to validation patients."""

import numpy as np
import pytest
import torch

from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.targets import RegressionTarget, Targets

ONE = Targets((RegressionTarget("days"),))


def test_several_numbers_are_learned_from_the_labels_that_are_present():
    targets = Targets((RegressionTarget("days"), RegressionTarget("cost")))
    labels, weights = np.array([[1, 100], [np.nan, 300], [4, np.nan]]), np.array([1.0, 1, 2])
    assert targets.prior(labels, weights).tolist() == [3, 200]
    assert targets.spread(labels, weights) == pytest.approx([2**0.5, 100])
    scores = torch.tensor([[3.0, 200]] * 3, requires_grad=True)
    loss = targets.loss(scores, torch.tensor(labels), torch.tensor(weights))
    loss.backward()
    assert loss.item() == (4 + 2 + 2 * 100**2) / 2 and scores.grad.sum(0).tolist() == [0, 0]


def test_a_line_is_fitted_only_to_scores_that_need_it():
    random, methods = np.random.default_rng(0), []
    for _ in range(100):
        # Each of 60 patients has ten examples, which share one error.
        patients = np.arange(60).repeat(10)
        mean = random.uniform(5, 15, (60, 1))[patients]
        labels = mean + random.normal(0, 2, (60, 1))[patients]
        methods.append(Calibration.fit(mean, labels, np.ones(600), ONE, patients=patients).method)
    assert methods.count("none") >= 85
    skewed = Calibration.fit(mean / 20 + 3, labels, np.ones(600), ONE, patients=patients)
    assert np.abs(skewed.apply(mean / 20 + 3) - mean).mean() < 0.6


@pytest.mark.parametrize(("lowest", "expected"), [(0.0, 0.0), (-1.0, -2.0)])
def test_a_label_that_is_never_negative_is_never_predicted_to_be(lowest, expected):
    labels = np.array([[lowest], [3.0]])
    assert Calibration.fit(labels, labels, np.ones(2), ONE).apply(np.array([[-2.0]])) == expected
