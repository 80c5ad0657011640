import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.coverage import Scenario, coverage
from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.ranking import areas
from tests.evaluation.frames import frame, simulated, summary_of


def width(summary, metric="auroc"):
    return summary["metrics"][metric]["high"] - summary["metrics"][metric]["low"]


def test_each_round_equals_scikit_learn_under_that_rounds_weights():
    random = np.random.default_rng(0)
    score, events = random.integers(12, size=80).astype(float), random.random(80) < 0.3
    patients = random.integers(30, size=80)
    bootstrap = Bootstrap(30, seed=0, rounds=10)
    weights = bootstrap.evaluate(lambda drawn: drawn, patients)
    expected = [
        [metric(events, score, sample_weight=drawn) for drawn in weights.T]
        for metric in (roc_auc_score, average_precision_score)
    ]
    assert np.allclose(areas(score, events, patients, np.ones(80), bootstrap), expected)
    assert np.allclose(bootstrap.sums(score, patients), score @ weights)


@pytest.mark.parametrize("examples_each", [1, 3])
def test_intervals_hold_the_truth_about_95_times_in_100(examples_each):
    scenario = Scenario(150, -0.8, examples_each=examples_each)
    for metric, share in coverage(scenario, trials=400, population=50_000).items():
        assert 0.92 <= share <= 0.98, metric


def test_copies_of_a_patient_add_no_certainty():
    rows = simulated(300)
    repeated = pl.concat(rows.with_columns(repeat=repeat) for repeat in range(4))
    copied = pl.concat([rows] * 4).with_columns(example_id=pl.int_range(1200))
    once = width(summary_of(rows))
    assert width(summary_of(repeated)) == pytest.approx(once)
    assert width(summary_of(copied)) == pytest.approx(once)


def test_a_perfect_score_on_18_patients_still_has_a_wide_interval():
    metrics = summary_of(frame([1] * 5 + [0] * 13, 4.5 - np.arange(18)))["metrics"]
    for name in ("auroc", "auprc", "sensitivity"):
        assert metrics[name]["value"] == metrics[name]["high"] == 1
        assert 0.4 < metrics[name]["low"] < 0.75
    assert metrics["calibration_slope"]["value"] is None


def test_a_proportion_gets_the_mid_p_interval():
    found = summary_of(frame([1] * 20, [1] * 17 + [-1] * 3))["metrics"]["sensitivity"]
    mid_p = [
        binom.cdf(16, 20, found[end]) + binom.pmf(17, 20, found[end]) / 2 for end in ("low", "high")
    ]
    assert mid_p == pytest.approx([0.975, 0.025], abs=0.012)


def test_the_calibration_slopes_interval_matches_its_spread_over_samples():
    slopes = [
        summary_of(simulated(500, seed))["metrics"]["calibration_slope"] for seed in range(30)
    ]
    claimed = np.mean([slope["high"] - slope["low"] for slope in slopes]) / 3.92
    assert claimed == pytest.approx(np.std([slope["value"] for slope in slopes]), rel=0.3)


def test_memory_stays_far_below_a_matrix_of_patients_by_rounds():
    random = np.random.default_rng(0)
    score, events = random.normal(size=20_000), random.random(20_000) < 0.1
    tracemalloc.start()
    areas(score, events, np.arange(20_000), np.ones(20_000), Bootstrap(20_000, seed=0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000 * 1000 * 8 / 10
