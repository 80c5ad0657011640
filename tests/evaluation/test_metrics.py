import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from ehrkit.core.evaluation.summary import summarise
from ehrkit.core.targets import Target, Targets
from tests.evaluation.frames import BINARY, cohort_of, frame, simulated, summary_of


def values(metrics):
    return {name: interval["value"] for name, interval in metrics.items()}


@pytest.mark.parametrize("seed", range(4))
def test_binary_metrics_equal_scikit_learns(seed):
    rows = simulated(300, seed).with_columns(pl.col("score").round(seed))
    label, score, risk = (rows[name].to_numpy() for name in ("label", "score", "probability"))
    summary = summary_of(rows, thresholds={"label": 0.3})
    log_odds = np.log(risk / (1 - risk))
    expected = {
        "auroc": sk.roc_auc_score(label, score),
        "auprc": sk.average_precision_score(label, score),
        "brier": sk.brier_score_loss(label, risk),
        "sensitivity": sk.recall_score(label, risk >= 0.5),
        "specificity": sk.recall_score(label, risk >= 0.5, pos_label=0),
        "precision": sk.precision_score(label, risk >= 0.5),
        "sensitivity_at_threshold": sk.recall_score(label, risk >= 0.3),
        "f1": sk.f1_score(label, risk >= 0.5),
        "accuracy": sk.accuracy_score(label, risk >= 0.5),
        "macro_f1": sk.f1_score(label, risk >= 0.5, average="macro"),
        "micro_f1": sk.f1_score(label, risk >= 0.5, average="micro"),
    }
    found = values(summary["metrics"])
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    slope = LogisticRegression(C=np.inf, tol=1e-10).fit(log_odds[:, None], label).coef_.item()
    assert found["calibration_slope"] == pytest.approx(slope, abs=1e-5)
    shifted = 1 / (1 + np.exp(-log_odds - found["calibration_intercept"]))
    assert shifted.mean() == pytest.approx(label.mean())
    assert (
        summary["details"]["label"]["confusion"] == sk.confusion_matrix(label, risk >= 0.5).tolist()
    )


def test_multi_class_metrics_equal_scikit_learns():
    random = np.random.default_rng(0)
    label = random.integers(3, size=200)
    risk = np.exp(random.normal(size=(200, 3)) + np.eye(3)[label])
    risk /= risk.sum(axis=1, keepdims=True)
    rows = pl.concat(
        frame(label == index, risk[:, index], probability=risk[:, index], cls=name)
        for index, name in enumerate("NQY")
    )
    found = values(summary_of(rows, Targets((Target("label", tuple("NQY")),)))["metrics"])
    decided = risk.argmax(axis=1)
    assert found == pytest.approx(
        {
            "auroc": sk.roc_auc_score(label, risk, multi_class="ovr"),
            "auprc": sk.average_precision_score(label, risk),
            "brier": sk.brier_score_loss(label, risk),
            "accuracy": sk.accuracy_score(label, decided),
            "macro_precision": sk.precision_score(label, decided, average="macro"),
            "macro_recall": sk.recall_score(label, decided, average="macro"),
            "macro_f1": sk.f1_score(label, decided, average="macro"),
            "micro_f1": sk.f1_score(label, decided, average="micro"),
        }
    )


def test_multi_label_metrics_equal_scikit_learns():
    random = np.random.default_rng(0)
    label = random.random((200, 4)) < [0.4, 0.2, 0.1, 0.05]
    score = random.normal(size=label.shape) + 2 * label - [1, 1, 2, 9]  # The last is never given.
    weight, decided = random.uniform(1, 3, 200), score >= 0
    rows = pl.concat(
        frame(label[:, index], score[:, index], target=name, weight=weight)
        for index, name in enumerate("abcd")
    )
    found = values(summary_of(rows, Targets(tuple(map(Target, "abcd"))))["metrics"])
    given = {"sample_weight": weight}
    macro = {"average": "macro", "zero_division": 0, **given}
    expected = {
        "auroc": sk.roc_auc_score(label, score, **given),
        "auprc": sk.average_precision_score(label, score, **given),
        "accuracy": sk.accuracy_score(label, decided, **given),
        "micro_f1": sk.f1_score(label, decided, average="micro", **given),
        "macro_f1": sk.f1_score(label, decided, **macro),
        "macro_precision": sk.precision_score(label, decided, **macro),
        "macro_recall": sk.recall_score(label, decided, **macro),
        "mean_macro_f1": np.mean(
            [sk.f1_score(*pair, **macro) for pair in zip(label.T, decided.T, strict=True)]
        ),
        "pooled_micro_f1": np.average(label == decided, axis=0, weights=weight).mean(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_raw_scores_of_different_fits_are_never_pooled():
    rows = frame([0, 1, 0, 1, 0, 1], [1, 2, 11, 12, 22, 21], fold=[0, 0, 1, 1, 2, 2])
    summary = summary_of(rows)
    assert [split["auroc"] for split in summary["splits"]] == [1, 1, 0]
    assert summary["metrics"]["auroc"]["value"] == pytest.approx(2 / 3)
    assert summary["metrics"]["auroc"]["sd"] == pytest.approx(np.std([1, 1, 0], ddof=1))


def test_each_split_takes_its_threshold_from_its_own_validation_patients():
    risks = [0.1, 0.3, 0.15, 0.25, 0.6, 0.8, 0.65, 0.75]
    rows = frame(
        [0, 1] * 4,
        risks,
        probability=risks,
        split=["validation", "validation", "test", "test"] * 2,
        fold=[0] * 4 + [1] * 4,
    )
    details = summary_of(rows)["details"]["label"]
    assert details["confusion"] == [[1, 1], [1, 1]]
    assert details["confusion_at_threshold"] == [[2, 0], [0, 2]]
    assert details["threshold"] == pytest.approx((0.2 + 0.7) / 2)


def test_net_benefit_weighs_false_alarms_by_the_odds_of_the_threshold():
    risks = [0.9, 0.3, 0.1, 0.6, 0.1]
    curves = summary_of(frame([1, 1, 1, 0, 0], risks, probability=risks))["details"]["label"][
        "curves"
    ]
    benefit = curves["1"]["net_benefit"]
    at = benefit["threshold"].index(0.2)
    assert benefit["model"][at] == pytest.approx(2 / 5 - 1 / 5 * 0.25)
    assert benefit["treat_all"][at] == pytest.approx(3 / 5 - 2 / 5 * 0.25)


def test_the_plotted_curves_enclose_the_reported_areas():
    summary = summary_of(simulated(3000))
    curves, found = summary["details"]["label"]["curves"]["1"], values(summary["metrics"])
    roc, precision = curves["roc"]["sensitivity"], curves["precision_recall"]["precision"]
    assert np.trapezoid(roc, dx=0.01) == pytest.approx(found["auroc"], abs=0.003)
    assert np.trapezoid(precision, dx=0.01) == pytest.approx(found["auprc"], abs=0.005)


def test_what_is_undefined_is_none():
    summary = summary_of(frame([0, 0, 0], [-3, -2, -1]))
    found = values(summary["metrics"])
    for name in ("auroc", "auprc", "sensitivity", "precision", "calibration_slope"):
        assert found[name] is None
    assert found["specificity"] == 1
    assert "undefined" in summary["flags"][0]


def test_a_run_without_test_patients_is_scored_on_validation_and_says_so():
    rows = simulated(200, split=["train", "validation"] * 100)
    summary = summary_of(rows)
    assert (summary["scored_on"], summary["counts"]["examples"]) == ("validation", 100)
    assert "optimistic" in summary["flags"][0]


def test_flags():
    def flags(rows):
        return summary_of(rows, thresholds={"label": 0.3})["flags"]

    assert flags(simulated(2000)) == []
    too_good, calibration, too_few = flags(frame([1] * 5 + [0] * 13, -np.arange(18)))
    assert "too good to be true" in too_good
    assert "too low on average" in calibration and "Brier" not in calibration
    overstated = simulated(2000).with_columns(probability=pl.col("probability") ** 0.1)
    [calibration] = flags(overstated)
    assert "too high on average" in calibration and "worse Brier score" in calibration
    assert "fewer than 100 test patients have the outcome" in too_few
    assert "leave out 1 of 2 splits" in flags(frame([0, 1, 0, 0], range(4), fold=[0, 0, 1, 1]))[-1]


def test_validation_patients_of_one_outcome_are_flagged():
    rows = frame([0, 0, 0, 1], range(4), split=["validation"] * 2 + ["test"] * 2)
    assert "could not calibrate label" in summary_of(rows)["flags"][-1]


def test_subgroups_are_scored_on_their_own_examples():
    rows = simulated(300)
    cohort = cohort_of(
        rows,
        groups=[["cancer"], ["cancer", "cirrhosis"], []] * 100,
        sex=["F", "M", None] * 100,
        age=[44.9, 45.0] * 150,
        town=["Leeds"] * 290 + ["Muker"] * 5 + ["Keld"] * 5,
    )
    strata = summarise(rows, cohort, BINARY, subgroups=["town"], seed=0)["subgroups"]
    assert [(own["by"], own["name"], own["patients"]) for own in strata] == [
        ("group", "cancer", 200),
        ("group", "cirrhosis", 100),
        ("sex", "F", 100),
        ("sex", "M", 100),
        ("sex", "unknown", 100),
        ("age", "18 to 44", 150),
        ("age", "45 to 64", 150),
        ("town", "Leeds", 290),
        ("town", "rare values, pooled", 10),
    ]
    own = rows[1::3]
    expected = sk.roc_auc_score(own["label"], own["score"])
    assert strata[1]["metrics"]["auroc"]["value"] == pytest.approx(expected)


def test_a_subgroup_differs_from_the_largest_only_where_the_model_fails_it():
    rows, sex = simulated(3000, shift=-0.5), np.array(["F", "F", "M"] * 1000)
    risk = 1 / (1 + np.exp((sex == "M") - rows["score"].to_numpy()))
    rows = rows.with_columns(probability=risk)
    women, men = summarise(rows, cohort_of(rows, sex=sex), BINARY, seed=0)["subgroups"]
    assert (men["reference"], women["differences"]) == ("F", {})
    found, label = men["differences"], rows["label"].to_numpy()
    for name, metric in (("sensitivity", sk.recall_score), ("precision", sk.precision_score)):
        theirs, others = (metric(label[sex == one], risk[sex == one] >= 0.5) for one in "MF")
        assert found[name]["difference"] == pytest.approx(theirs - others)
    assert found["sensitivity"]["high"] < 0 < found["precision"]["low"]
    assert 0.5 < found["calibration_intercept"]["low"] < 1 < found["calibration_intercept"]["high"]
    for name in ("auroc", "calibration_slope"):
        assert found[name]["low"] < 0 < found[name]["high"]


def test_neither_row_order_nor_store_ids_change_the_summary():
    rows = simulated(200, patient=np.arange(200) // 2)
    moved = rows.with_columns(patient_id=999 - pl.col("patient_id")).sample(
        200, shuffle=True, seed=1
    )
    assert summary_of(moved) == summary_of(rows)
