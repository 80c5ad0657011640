import numpy as np
import polars as pl
import pytest

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.evaluation.comparison import paired_differences
from ehrkit.core.targets import Target, Targets
from tests.evaluation.frames import BINARY, frame, judgments, simulated, summary_of


def noisy(rows, spread, seed):
    noise = np.random.default_rng(1000 + seed).normal(0, spread, rows.height)
    return rows.with_columns(pl.col("score") + pl.Series(noise))


def auroc_difference(first, second):
    return paired_differences({"first": first, "second": second}, BINARY, seed=0)[0]


def test_pairing_finds_a_gap_that_the_separate_intervals_hide():
    good = simulated(1500)
    worse = noisy(good, 0.6, seed=0)
    first, second = (summary_of(rows)["metrics"]["auroc"] for rows in (good, worse))
    found = auroc_difference(good, worse)
    assert second["high"] > first["low"]
    assert found["difference"] == pytest.approx(second["value"] - first["value"])
    assert found["high"] < 0 and found["p_value"] < 0.01


def test_a_run_does_not_differ_from_itself_in_another_order():
    rows = simulated(100)
    found = auroc_difference(rows, rows.reverse())
    assert (found["difference"], found["p_value"]) == (0, 1) and found["low"] < 0 < found["high"]


def test_two_events_cannot_make_a_difference_significant():
    label = [1, 1] + [0] * 16
    found = auroc_difference(frame(label, np.arange(18)), frame(label, -np.arange(18)))
    assert found["difference"] == 1 and found["p_value"] > 0.05


def test_a_lone_rare_judgment_does_not_hide_a_plain_difference():
    gout, gold = Target("gout", ("N", "Q", "Y")), "Y" * 100 + "N" * 100 + "Q"
    runs = {"guess": judgments(gout, gold, "YN" * 100 + "N"), "right": judgments(gout, gold, gold)}
    found = paired_differences(runs, Targets((gout,)), seed=0)
    assert all(row["p_value"] < 0.05 for row in found if row["metric"] in ("auroc", "macro_f1"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (pl.col("source_id").replace("p3", "other"), "test patients"),
        ((pl.col("patient_id") % 2).cast(pl.Int32).alias("fold"), "splits"),
        (pl.col("cutoff").dt.offset_by("1d"), "test examples"),
        ((1 - pl.col("label")).alias("label"), "labels"),
    ],
)
def test_refuses_runs_that_were_not_tested_alike(change, cause):
    rows = simulated(30)
    with pytest.raises(EhrkitError, match=f"first and second .* their {cause} differ"):
        auroc_difference(rows, rows.with_columns(change))


def test_any_metric_can_be_compared_by_name():
    rows = simulated(400, split=["validation", "test"] * 200)
    runs = {"first": rows, "second": rows.with_columns(pl.col("probability").reverse())}
    first, second = (summary_of(run)["metrics"] for run in runs.values())
    for row in paired_differences(runs, BINARY, seed=0, metrics=list(first)):
        name = row["metric"]
        assert row["difference"] == pytest.approx(second[name]["value"] - first[name]["value"])
        assert row["low"] < row["high"]
        assert (row["p_value"] < 0.05) == (row["low"] > 0 or row["high"] < 0)
    with pytest.raises(EhrkitError, match=r"no metric ppv.*precision"):
        paired_differences(runs, BINARY, seed=0, metrics=["auroc", "ppv"])
