"""What targets say of their labels, against plain loops and other libraries."""

import subprocess
import sys

import duckdb
import numpy as np
import polars as pl
import pytest
import torch
from sklearn.metrics import log_loss

from ehrkit import MISSING, Target, Targets

MIXED = Targets((Target("gout"), Target("smoking", ("never", "former", "current"))))
LABELS = np.array([[0, 0], [1, MISSING], [MISSING, 2], [1, 0], [0, 1], [1, 1]])
WEIGHTS = np.array([1, 2, 3, 1.5, 1, 4])


def test_importing_targets_loads_no_array_library():
    code = "import sys, ehrkit.core.targets; assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_outcomes_follow_the_score_columns():
    assert MIXED.column_names == ["gout", *(f"smoking = {c}" for c in MIXED.items[1].classes)]
    expected = [[0, 1, 0, 0], [1, np.nan, np.nan, np.nan], [np.nan, 0, 0, 1]]
    np.testing.assert_array_equal(MIXED.outcomes(LABELS[:3]), expected)


def test_an_example_falls_in_the_stratum_of_its_rarest_outcome():
    none, gout, current, gout_again, former, both = MIXED.strata(LABELS)
    assert current < former == both < gout == gout_again < none


def test_sql_and_arrays_agree():
    lists = [[None if label == MISSING else int(label) for label in row] for row in LABELS]
    cohort = pl.DataFrame({"label": lists})
    np.testing.assert_array_equal(MIXED.read_labels(cohort["label"]), LABELS)
    found = duckdb.from_arrow(cohort.to_arrow()).select(MIXED.positive_sql()).fetchall()
    assert [row[0] for row in found] == MIXED.positive(LABELS).tolist() == [False] + [True] * 5


@pytest.mark.parametrize("targets", [MIXED, Targets((Target("a"), Target("b")))])
def test_losses_are_scikit_learns_with_sample_weight(targets):
    labels = LABELS.clip(max=[len(target.classes) - 1 for target in targets])
    scores = torch.randn(len(labels), targets.width, generator=torch.Generator().manual_seed(0))
    joint = apart = 0.0
    for target, columns, column in zip(targets, targets.columns, labels.T, strict=True):
        known = column != MISSING
        score, given = scores[known, columns], {"sample_weight": WEIGHTS[known], "normalize": False}
        risk = score.sigmoid() if target.is_binary else score.softmax(1)
        joint += log_loss(column[known], risk.numpy(), **given)
        for index, one in zip(target.scored_classes, score.T, strict=True):
            apart += log_loss(column[known] == index, one.sigmoid().numpy(), **given)
    loss = targets.loss(scores, torch.tensor(labels), torch.tensor(WEIGHTS).float())
    assert loss.item() == pytest.approx(joint, rel=1e-5)
    assert targets.log_loss(scores.numpy(), labels, WEIGHTS) == pytest.approx(apart, rel=1e-5)


def test_the_prior_minimises_the_loss():
    weights = WEIGHTS * 1e6
    prior = torch.tensor(MIXED.prior(LABELS, weights), requires_grad=True)
    MIXED.loss(prior.expand(6, -1), torch.tensor(LABELS), torch.tensor(WEIGHTS)).backward()
    assert prior.grad.abs().max() < 1e-5


def test_labels_are_translated_by_the_names_of_their_classes():
    theirs, ours = Target("gout", ("N", "U", "Y")), Target("gout", ("N", "Y"))
    assert ours.translate(np.array([2, 1, 0, MISSING]), theirs).tolist() == [1, MISSING, 0, MISSING]
