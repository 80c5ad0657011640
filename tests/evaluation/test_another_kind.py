"""A kind of target that the core has never met goes through it as one class."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
import torch

from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.evaluation.comparison import paired_differences
from ehrkit.core.experiments.predictions import prediction_rows, with_outcomes
from ehrkit.core.experiments.splits import Split
from ehrkit.core.reports.run import run_report
from ehrkit.core.statistics.bootstrap import Estimate
from ehrkit.core.targets import BaseTarget, Targets
from tests.evaluation.frames import cohort_of, simulated
from tests.reports.pages import Page, metrics_of, record_of


@dataclass(frozen=True)
class Number(BaseTarget):
    kind, sql_type, missing = "regression", "DOUBLE", float("nan")
    score_names, stratum_names, headlines = ("value",), ("any",), ("mae",)

    def invalid_sql(self, label):
        return f"NOT isfinite({label})", "finite"

    def positive_sql(self, label):
        return "false"

    def known(self, labels):
        return ~np.isnan(labels)

    def outcomes(self, labels):
        return labels[:, None]

    def labels(self, outcomes):
        return outcomes[:, 0]

    def strata(self, labels):
        return np.zeros(len(labels), int)

    def prior(self, labels, weights):
        return np.average(labels, weights=weights, keepdims=True)

    def loss(self, scores, labels, weights):
        known = ~labels.isnan()
        return weights[known] @ (scores[known, 0] - labels[known]) ** 2

    def log_loss(self, scores, labels, weights):
        return weights @ (scores[:, 0] - labels) ** 2 / 2

    def fit_calibration(self, scores, labels, weights):
        return [{"method": "shift", "by": np.average(labels - scores[:, 0], weights=weights)}]

    def calibrate(self, curves, scores):
        return scores + curves[0]["by"]

    def headline_metrics(self, outcomes, bootstrap):
        errors = np.abs(outcomes.probability - outcomes.truth)[:, 0]
        return {"mae": Estimate(outcomes.mean(errors, bootstrap))}


def test_a_number_is_learned_calibrated_scored_compared_and_reported(tmp_path):
    targets, ones = Targets((Number("days"),)), np.ones(200)
    days = np.random.default_rng(0).normal(-1, 3, 200)
    cohort = cohort_of(simulated(200), label=[None, *days[1:]], sex=["F", "M"] * 100)
    labels = targets.read_labels(cohort["label"])
    prior = torch.tensor(targets.prior(labels, ones)).expand(200, 1)
    loss = targets.loss(prior, torch.tensor(labels), torch.tensor(ones))
    assert loss.item() == pytest.approx(199 * days[1:].var())
    assert targets.varies(labels) and len(set(targets.strata(labels))) == 1

    def predictions(scores):
        Calibration.fit(scores[:100], labels[:100], ones[:100], targets).save(tmp_path)
        predicted = Calibration.load(tmp_path, targets).apply(scores)
        rows = prediction_rows(cohort, targets, scores, predicted)
        return with_outcomes(rows, targets, labels, Split(0, 0, np.repeat([1, 2], 100)))

    runs = {"exact": predictions(days[:, None] + 7), "constant": predictions(ones[:, None])}
    error = np.abs(days[100:] - days[1:100].mean()).mean()
    (difference,) = paired_differences(runs, targets, seed=0)
    assert (difference["metric"], difference["difference"]) == ("mae", pytest.approx(error))

    record = record_of(cohort.with_columns(label=pl.lit(0))).model_copy(
        update={"targets": targets.items}
    )
    page = Page(run_report(record, metrics_of(runs["constant"], cohort, targets), []))
    assert f"mae {error:.3f}" in page.text
