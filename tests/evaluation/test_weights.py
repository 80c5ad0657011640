"""A weight acts as scikit-learn's `sample_weight`, and a whole one as that many copies."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from ehrkit import Examples
from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.evaluation.comparison import paired_differences
from ehrkit.core.evaluation.summary import summarise
from ehrkit.metrics import mean_auroc, scores_by_split
from tests.evaluation.frames import BINARY, cohort_of, simulated, summary_of


def arrays(rows):
    return (rows[name].to_numpy() for name in ("label", "score", "probability", "weight"))


def weighted(size, seed=0, **columns):
    weight = np.random.default_rng(seed + 99).uniform(0.1, 9, size)
    return simulated(size, seed, weight=weight, **columns)


@pytest.mark.parametrize("seed", range(3))
def test_weighted_metrics_equal_scikit_learns(seed):
    rows = weighted(300, seed).with_columns(pl.col("score").round(seed))
    label, score, risk, weight = arrays(rows)
    given = {"sample_weight": weight}
    summary = summary_of(rows, thresholds={"label": 0.3})
    expected = {
        "auroc": sk.roc_auc_score(label, score, **given),
        "auprc": sk.average_precision_score(label, score, **given),
        "brier": sk.brier_score_loss(label, risk, **given),
        "sensitivity": sk.recall_score(label, risk >= 0.5, **given),
        "specificity": sk.recall_score(label, risk >= 0.5, pos_label=0, **given),
        "precision_at_threshold": sk.precision_score(label, risk >= 0.3, **given),
        "macro_f1": sk.f1_score(label, risk >= 0.5, average="macro", **given),
        "micro_f1": sk.accuracy_score(label, risk >= 0.5, **given),
    }
    found = {name: interval["value"] for name, interval in summary["metrics"].items()}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    log_odds = np.log(risk / (1 - risk))[:, None]
    slope = LogisticRegression(C=np.inf, tol=1e-10).fit(log_odds, label, **given).coef_.item()
    assert found["calibration_slope"] == pytest.approx(slope, abs=1e-5)
    confusion = sk.confusion_matrix(label, risk >= 0.5, **given).round()
    assert summary["details"]["label"]["confusion"] == confusion.tolist()
    assert scores_by_split(rows)["auprc"] == pytest.approx([expected["auprc"]])


def test_subgroups_comparisons_and_a_models_own_tables_are_weighted():
    rows = weighted(300)
    label, score, _, weight = arrays(rows)
    auroc = sk.roc_auc_score(label, score, sample_weight=weight)

    women = summarise(rows, cohort_of(rows, sex=["F", "M"] * 150), BINARY, seed=0)["subgroups"][0]
    expected = sk.roc_auc_score(label[::2], score[::2], sample_weight=weight[::2])
    assert women["metrics"]["auroc"]["value"] == pytest.approx(expected)
    assert women["prevalence"] == pytest.approx(np.average(label[::2], weights=weight[::2]))

    format_1 = rows.drop("weight").with_columns(score=-pl.col("score"))
    found = paired_differences({"old": format_1, "new": rows}, BINARY, seed=0)[0]
    assert found["difference"] == pytest.approx(auroc - (1 - auroc))

    snapshot = Examples.from_frames(pl.DataFrame({"patient": range(300), "cutoff": None})).snapshot
    examples = Examples(snapshot, np.arange(300), label[:, None], weight)
    assert mean_auroc(score[:, None], examples, BINARY).value == pytest.approx(auroc)


def test_curves_and_thresholds_take_a_whole_weight_as_that_many_copies():
    rows = simulated(60, shift=0, split=["test", "validation"] * 30)
    weight = np.where((rows["label"] == 1) & (rows["score"] < 0), 9, 1 + np.arange(60) % 3)
    heavy = summary_of(rows.with_columns(weight=weight))
    copied = summary_of(rows[np.repeat(range(60), weight)])
    assert (
        heavy["details"]["label"]["threshold"] != summary_of(rows)["details"]["label"]["threshold"]
    )
    first, second = (summary["details"]["label"] for summary in (heavy, copied))
    curves, twins = first.pop("curves")["1"], second.pop("curves")["1"]
    assert first == second
    assert curves.pop("calibration") == [pytest.approx(one) for one in twins.pop("calibration")]
    for name in ("roc", "precision_recall", "net_benefit"):
        assert np.allclose([*curves[name].values()], [*twins[name].values()], atol=2e-6)


@pytest.mark.parametrize("size", [600, 30_000])
def test_calibration_recovers_the_risk_when_one_negative_stands_for_three(size):
    label, score, risk, _ = arrays(weighted(size, shift=-2.0))
    kept = (label == 1) | (np.arange(size) % 3 == 0)
    weights = np.where(label == 1, 1.0, 3.0)[kept]
    calibration = Calibration.fit(score[kept, None], label[kept, None], weights, BINARY)
    assert np.abs(calibration.apply(score[:, None])[:, 0] - risk).mean() < 0.03
