"""Survival metrics and risks, against slow and obvious twins and against planted hazards."""

import numpy as np
import pytest
import torch

from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.statistics.survival import aalen_johansen, c_index
from ehrkit.core.targets import SurvivalTarget, Targets
from tests import hazards

TARGET = SurvivalTarget("event", 10.0, competing=True)
PLANTED = Targets((SurvivalTarget("event", 1500.0, competing=True),))
DAYS = [30, 365, 730, 1500]


def tied(seed, size=80):
    """Days, scores and risks all have ties, and some days lie past the horizon."""
    random = np.random.default_rng(seed)
    label = np.column_stack([random.integers(0, 13, size), random.integers(0, 2 + seed % 2, size)])
    risks = np.sort(random.integers(0, 9, (size, 20)) / 8)
    score = random.integers(0, 12, (size, 1))
    rows, weights = np.arange(size), random.integers(1, 4, size) ** (seed % 3 > 0) * 1.0
    return Outcomes(rows, rows, 0 * rows, label * 1.0, score, risks, score, weights, weights)


def twin_c(label, score, weights):
    won = pairs = 0
    for (day, cause), mine, weight in zip(label, score, weights, strict=True):
        for (later, how), theirs, other in zip(label, score, weights, strict=True):
            if cause == 1 and (later > day or how == 2 or (later == day and how == 0)):
                pairs += weight * other
                won += weight * other * ((mine > theirs) + (mine == theirs) / 2)
    return won / pairs


def twin_weights(label, weights, time):
    """Gerds and Schumacher's, with each known outcome at that time."""
    days, cause = label.T
    days = np.where((cause == 0) & (days >= TARGET.horizon), np.inf, days)

    def followed(until):
        share = 1.0
        for day in np.unique(days[days <= until]):
            lost = weights[(days == day) & (cause == 0)].sum()
            share *= 1 - lost / (lost + weights[days > day].sum())
        return share

    each = zip(days, cause, strict=True)
    known = [
        1 / followed(time) if day > time else bool(how) / followed(day - 0.5) for day, how in each
    ]
    return weights * known, (days <= time) & (cause == 1)


def twin_incidence(label, weights, time):
    (days, cause), risk, free = label.T, 0.0, 1.0
    for day in np.unique(days[days <= time]):
        at_risk = weights[days >= day].sum()
        risk += free * weights[(days == day) & (cause == 1)].sum() / at_risk
        free *= 1 - weights[(days == day) & (cause > 0)].sum() / at_risk
    return risk


@pytest.mark.parametrize("seed", range(6))
def test_metrics_equal_their_twins_under_ties_weights_and_competing_deaths(seed):
    rows = tied(seed)
    label, weights, risk = rows.label, rows.weight, rows.probability[:, -1]
    briers = []
    for time, risks in zip(TARGET.times, rows.probability.T, strict=True):
        known, cases = twin_weights(label, weights, time)
        briers.append(known @ (risks - cases) ** 2 / weights.sum())
    pairs = np.outer(known * cases, known * ~cases)
    observed = twin_incidence(label, weights, 10)
    expected = {
        "c_index": twin_c(label, rows.score[:, 0], weights),
        "integrated_brier": np.trapezoid(briers, TARGET.times) / 9.5,
        "auroc_at_horizon": np.average(np.sign(risk[:, None] - risk) / 2 + 0.5, weights=pairs),
        "brier_at_horizon": briers[-1],
        "observed_to_expected": observed / np.average(risk, weights=weights),
    }
    metrics = TARGET.metrics(rows, Bootstrap(80, seed, rounds=20))
    assert {name: each.value for name, each in metrics.items()} == pytest.approx(expected)
    assert aalen_johansen(*label.T, np.array([10]), weights)[0] == pytest.approx(observed)


def test_censoring_in_whole_years_leaves_the_brier_score_as_without_any():
    random, rows = np.random.default_rng(0), tied(0, size=20_000)
    event, lost = np.ceil(random.exponential(8, (2, 20_000)) / 5) * 5
    rows.label[:] = np.column_stack([np.minimum(event, lost), event <= lost])
    found = TARGET.metrics(rows, Bootstrap(20_000, 0, rounds=0))["brier_at_horizon"]
    expected = ((rows.probability[:, -1] - (event <= 10)) ** 2).mean()
    assert found.value == pytest.approx(expected, abs=0.005)


def test_standard_errors_agree_with_a_plain_bootstrap():
    rows, random = tied(3, size=400), np.random.default_rng(0)
    drawn = [rows.take(random.integers(0, 400, 400)) for _ in range(400)]
    plain, at = Bootstrap(400, 0, rounds=0), np.array([8])
    spread = np.std([c_index(each, plain).value for each in drawn])
    assert c_index(rows, Bootstrap(400, 0)).values[1:].std() == pytest.approx(spread, rel=0.12)
    spread = np.std([aalen_johansen(*each.label.T, at)[0] for each in drawn])
    _, low, high = aalen_johansen(*rows.label.T, at)
    assert (high - low) / 2 / 1.96 == pytest.approx(spread, rel=0.12)


def test_what_nobody_was_followed_for_is_undefined():
    rows, bootstrap = tied(0), Bootstrap(80, 0, rounds=20)
    early = rows.take((rows.label[:, 0] < 5) | ((rows.label == [5, 0]).all(axis=1)))
    defined = [name for name, one in TARGET.metrics(early, bootstrap).items() if one.is_defined]
    assert defined == ["c_index"]
    assert np.isnan(aalen_johansen(*early.label.T, np.array([5, 6]))[0]).tolist() == [False, True]
    nobody = TARGET.metrics(rows.take(np.arange(0)), bootstrap)
    assert not any(one.is_defined for one in nobody.values())


def calibrated(targets, scores, labels, checked=0):
    """The first `checked` rows are for validation."""
    arrays = targets.widen(scores), labels, np.ones(len(labels))
    training = tuple(array[checked:] for array in arrays)
    return Calibration.fit(*(array[:checked] for array in arrays), targets, training)


def test_proportional_hazards_get_exactly_breslows_risks():
    codes, labels = hazards.followed(300)
    labels[:, 1] = labels[:, 1] == 1
    targets, ratios = Targets((SurvivalTarget("event", 1500.0),)), hazards.log_ratios(codes)[:, :1]
    events = labels[labels[:, 1] == 1, 0]
    steps = np.array([1 / np.exp(ratios[labels[:, 0] >= day]).sum() for day in events])
    days = [0, *np.sort(events)[[0, 7]], *DAYS]
    expected = 1 - np.exp(-np.exp(ratios) * [steps[events <= day].sum() for day in days])
    risks = calibrated(targets, ratios, labels).risks_by(days, targets.widen(ratios))
    np.testing.assert_allclose(risks, expected, atol=1e-12)


def test_durations_in_whole_years_give_the_observed_risk():
    _, labels = hazards.followed(4000)
    labels[:, 0] = np.ceil(labels[:, 0] / 365) * 365
    scores = PLANTED.widen(np.zeros((4000, 1)))
    risks = calibrated(PLANTED, scores, labels).risks_by(DAYS, scores[:1])[0]
    np.testing.assert_allclose(risks, aalen_johansen(*labels.T, np.array(DAYS))[0], atol=1e-3)


@pytest.mark.parametrize(("scale", "checked"), [(1, 0), (1, 2000), (25, 4000), (0.1, 4000)])
def test_risks_are_the_true_cumulative_incidence_on_any_scale_of_scores(scale, checked):
    codes, labels = hazards.followed(20_000)
    scores = PLANTED.widen(scale * hazards.log_ratios(codes) - 7)
    calibration = calibrated(PLANTED, scores, labels, checked)
    risks, truth = calibration.risks_by(DAYS, scores[:500]), hazards.true_risks(codes[:500], DAYS)
    assert np.abs(risks - truth).mean(axis=0).max() < (0.008 if scale == 1 else 0.02)
    np.testing.assert_array_equal(calibration.risks_by([730], scores[:9])[:, 0], risks[:9, 2])

    shared = calibration.redacted()
    assert not {*shared.curves[0][0]["days"]} & {*labels[:, 0]}
    np.testing.assert_allclose(shared.risks_by(DAYS, scores[:500]), risks, atol=0.005)


def test_a_model_that_has_memorised_its_training_patients_is_recalibrated():
    codes, labels = hazards.followed(8000)
    scores = hazards.log_ratios(codes)
    scores[2000:, 0] += 1.5 * (labels[2000:, 1] == 1) - 1
    risks = calibrated(PLANTED, scores, labels, 2000).risks_by(DAYS, PLANTED.widen(scores[:500]))
    assert np.abs(risks - hazards.true_risks(codes[:500], DAYS)).mean(axis=0).max() < 0.025


def test_the_loss_is_least_near_the_prior_and_the_same_for_arrays_and_tensors():
    targets, rows = Targets((TARGET,)), tied(1, size=5000)
    rows.label[:, 0] *= np.random.default_rng(0).random(5000) ** 2
    prior = torch.tensor(targets.prior(rows.label, rows.weight), requires_grad=True)
    loss = targets.loss(prior.expand(5000, -1), *map(torch.tensor, (rows.label, rows.weight)))
    loss.backward()
    assert prior.grad.abs().max() <= 0.5  # The half event that keeps a prior finite.
    scores = prior.detach().expand(5000, -1).numpy()
    assert loss.item() == pytest.approx(targets.log_loss(scores, rows.label, rows.weight))
