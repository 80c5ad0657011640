import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.coverage import outcomes, study
from benchmarks.populations import NUMBER
from benchmarks.populations import simulated as populations
from ehrkit.core.evaluation.comparison import paired_differences
from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.ranking import areas
from tests.evaluation.frames import BINARY, frame, simulated, summary_of


def ends(interval):
    return interval["low"], interval["high"]


def noisy(rows, seed):
    return rows.with_columns(pl.col("score") + np.random.default_rng(seed).normal(size=len(rows)))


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


def test_delongs_interval_and_test_equal_the_papers_formulas():
    first = simulated(300).with_columns(pl.col("score").round(1))
    runs = {"first": first, "second": noisy(first, 1)}
    label, scores = (
        first["label"].to_numpy() == 1,
        np.array([run["score"] for run in runs.values()]),
    )
    won = (np.sign(scores[:, label, None] - scores[:, None, ~label]) + 1) / 2
    area = won.mean(axis=(1, 2))
    variance = np.cov(won.mean(axis=2)) / label.sum() + np.cov(won.mean(axis=1)) / (~label).sum()
    margins = stats.norm.ppf([0.025, 0.975]) * np.sqrt(variance[0, 0]) / (area[0] * (1 - area[0]))
    summary = summary_of(first)
    assert ends(summary["metrics"]["auroc"]) == pytest.approx(expit(logit(area[0]) + margins))
    assert "Biometrics" in summary["statistics"]["methods"]["delong"]["citations"][0]
    z = (area[1] - area[0]) / np.sqrt([1, -1] @ variance @ [1, -1])
    found = paired_differences(runs, BINARY, seed=0)[0]
    assert found["p_value"] == pytest.approx(2 * stats.norm.sf(abs(z)))


@pytest.mark.parametrize(("design", "ratio"), [("repeat", 60 / 210), ("fold", 1 / 4)])
def test_several_splits_get_the_corrected_t(design, ratio):
    parts, rows = np.repeat(["test", "validation", "train"], [60, 30, 210]), simulated(300)
    splits = [
        rows.with_columns(pl.lit(n).alias(design), split=np.roll(parts, 60 * n)) for n in range(5)
    ]
    runs = {name: noisy(pl.concat(splits), seed) for seed, name in enumerate("ab")}
    first, second = (
        np.array([roc_auc_score(one["label"], one["score"]) for one in tested])
        for tested in (run.filter(split="test").partition_by(design) for run in runs.values())
    )
    factor, t = np.sqrt(1 / 5 + ratio), stats.t(4)
    found, gaps = paired_differences(runs, BINARY, seed=0)[0], second - first
    error = factor * gaps.std(ddof=1)
    assert found["p_value"] == pytest.approx(2 * t.sf(abs(gaps.mean()) / error))
    assert ends(found) == pytest.approx(gaps.mean() + t.ppf([0.025, 0.975]) * error)
    summary, mean = summary_of(runs["a"]), first.mean()
    margins = t.ppf([0.025, 0.975]) * factor * first.std(ddof=1) / (mean * (1 - mean))
    assert ends(summary["metrics"]["auroc"]) == pytest.approx(expit(logit(mean) + margins))
    assert (summary["statistics"]["about"], found["method"]) == ("method", "nadeau-bengio")


@pytest.mark.parametrize("design", ["One split", "10 repeats"])
def test_refitted_models_intervals_hold_the_truth_despite_repeated_visits(design):
    *_, population = populations()
    shares = study(population, design, trials=100)
    assert min(*shares["covers"], *shares["covers difference"]) >= 0.88
    assert max(shares["false p < 0.05"]) <= 0.11 < min(shares["power"])


def test_splits_with_equal_outcome_counts_still_show_the_luck_of_the_prevalence():
    # The Brier score of a constant risk depends on nothing but the prevalence, 20% in every fold.
    label, fold = np.arange(1000) < 200, np.arange(1000) % 5
    varied = 0.1 + np.random.default_rng(0).normal(0, 1e-6, 1000)
    summary = summary_of(frame(label, varied, probability=varied, fold=fold))
    assert width(summary, "brier") == pytest.approx(3.92 * 0.8 * np.sqrt(0.16 / 1000), rel=0.02)


@pytest.mark.parametrize(("stratified", "patients"), [(True, 1000), (False, 200)])
def test_one_stratified_split_has_the_whole_cohorts_luck_in_the_prevalence(stratified, patients):
    label, split = np.arange(1000) < 200, np.where(np.arange(1000) % 5, "train", "test")
    rows = frame(label, np.zeros(1000), probability=0.1, split=split)
    summary = summary_of(rows, stratified=stratified)
    assert width(summary, "brier") == pytest.approx(3.136 * np.sqrt(0.16 / patients), rel=0.06)
    assert ("two-phase" in summary["statistics"]["methods"]) == stratified


def test_the_ends_of_the_rmse_solve_halls_equation():
    errors = np.random.default_rng(0).lognormal(0, 0.5, 300)
    rows = outcomes(NUMBER, errors, 0 * errors, np.arange(300), np.zeros(300, int))
    rmse = NUMBER.metrics(rows, Bootstrap(300, seed=0))["rmse"]
    error, skewness = 2 * rmse.value * rmse.values[1:].std(ddof=1), stats.skew(errors**2) / 300**0.5
    t = (rmse.value**2 - np.square(ends(rmse.interval()))) / error
    transformed = t + skewness * t**2 / 3 + skewness**2 * t**3 / 27 + skewness / 6
    assert transformed == pytest.approx(stats.norm.ppf([0.975, 0.025]))


def test_copies_of_a_patient_add_no_certainty():
    rows = simulated(300)
    repeated = summary_of(pl.concat(rows.with_columns(repeat=repeat) for repeat in range(4)))
    copied = summary_of(pl.concat([rows] * 4).with_columns(example_id=pl.int_range(1200)))
    for summary, method in ((repeated, "multi-bootstrap"), (copied, "bootstrap")):
        assert summary["metrics"]["auroc"]["method"] == method
        assert width(summary) == pytest.approx(width(summary_of(rows)), rel=0.06)


@pytest.mark.parametrize("found", [5, 3, 0])
def test_a_handful_of_positives_gets_wilsons_interval(found):
    score = np.r_[np.where(np.arange(5) < found, 9, -0.5), -1 - np.arange(13)]
    metrics = summary_of(frame([1] * 5 + [0] * 13, score))["metrics"]
    for name, hits in (("auroc", 5), ("auprc", 5), ("sensitivity", found)):
        expected = stats.binomtest(hits, 5).proportion_ci(method="wilson")
        assert ends(metrics[name]) == pytest.approx(tuple(expected))
    assert metrics["calibration_slope"]["value"] is None


@pytest.mark.parametrize("seed", range(12))
def test_no_interval_has_zero_width_or_leaves_its_scale(seed):
    random = np.random.default_rng(seed)
    size = random.choice([3, 12, 80])
    label = random.random(size) < random.choice([0.05, 0.5])
    score = [label * 8.0 - 4, np.zeros(size), random.normal(size=size)][seed % 3]
    rows = frame(label, score, fold=np.arange(size) % (1 + seed % 4))
    for name, found in summary_of(rows)["metrics"].items():
        if found["value"] is not None and not name.startswith("calibration"):
            assert 0 <= found["low"] <= found["value"] <= found["high"] <= 1, name
            assert found["high"] - found["low"] > 1e-6, name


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
