"""Phenotyping scores, on cases small enough to work out on paper."""

import polars as pl
import pytest

from ehrkit.core.targets import Target, Targets
from tests.evaluation.frames import judgments, summary_of


def scored(**diseases):
    """Each disease is its gold judgments and the predicted ones, a letter per record."""
    targets = Targets(tuple(Target(name, ("N", "Q", "Y")) for name in diseases))
    rows = pl.concat(judgments(target, *diseases[target.name]) for target in targets)
    return summary_of(rows, targets)


def f1_scores(gold, decided):
    metrics = scored(gout=(gold, decided))["metrics"]
    names = ("macro_precision", "macro_recall", "macro_f1", "micro_f1")
    return pytest.approx([metrics[name]["value"] for name in names])


def test_a_class_absent_from_gold_and_predictions_is_ignored():
    # Y: precision 1, recall 1/2, F1 2/3.  N: precision 3/4, recall 1, F1 6/7.
    assert f1_scores("YYNNN", "YNNNN") == [7 / 8, 3 / 4, (2 / 3 + 6 / 7) / 2, 4 / 5]


def test_a_class_that_is_only_predicted_scores_zero():
    # Y: all 1.  N: precision 1, recall 1/2, F1 2/3.  Q: all 0.
    assert f1_scores("YNN", "YNQ") == [2 / 3, 1 / 2, 5 / 9, 2 / 3]


def test_a_missed_lone_q_costs_a_third():
    # Y: all 1.  N: precision 4/5, recall 1, F1 8/9.  Q: all 0.
    assert f1_scores("YYNNNNQ", "YYNNNNN") == [3 / 5, 2 / 3, 17 / 27, 6 / 7]


def test_a_missing_judgment_counts_nowhere():
    assert f1_scores("YN--", "YNQY") == [1, 1, 1, 1]


def test_the_two_overall_scores_differ_and_are_named():
    summary = scored(gout=("YNNQ", "YNNN"), asthma=("YYN-", "YYNY"))
    overall = {name: interval["value"] for name, interval in summary["metrics"].items()}
    assert summary["targets"]["gout"]["macro_f1"]["value"] == pytest.approx((1 + 4 / 5 + 0) / 3)
    assert summary["targets"]["asthma"]["macro_f1"]["value"] == 1
    assert overall["macro_f1"] == pytest.approx((3 / 5 + 1) / 2)
    assert overall["micro_f1"] == pytest.approx((3 / 4 + 1) / 2)
    # Pooled: Y has 3 of 3, N has 3 of 3 with one false, and Q is missed.
    assert overall["pooled_macro_f1"] == pytest.approx((1 + 6 / 7 + 0) / 3)
    assert overall["pooled_micro_f1"] == pytest.approx(6 / 7)


def test_a_disease_without_judgments_is_undefined_and_left_out_of_the_mean():
    summary = scored(gout=("YN", "YN"), asthma=("--", "YY"))
    assert summary["targets"]["asthma"]["macro_f1"]["value"] is None
    assert summary["metrics"]["macro_f1"]["value"] == 1


def test_one_missed_q_does_not_prove_that_q_is_always_missed():
    many = "Y" * 200 + "N" * 200
    macro_f1 = scored(gout=(many + "Q", many + "N"))["metrics"]["macro_f1"]
    assert macro_f1["low"] < 0.66 < macro_f1["value"] < 2 / 3
    assert macro_f1["high"] > 0.85
