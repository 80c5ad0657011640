import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.targets import MISSING, Target, Targets
from tests.evaluation.frames import BINARY, simulated

GRID = np.linspace(-4, 4, 200)[:, None]


def arrays(size, seed=0):
    rows = simulated(size, seed)
    return rows["score"].to_numpy()[:, None], rows["label"].to_numpy()[:, None]


def fit(scores, labels):
    column = np.array(scores, dtype=float).reshape(-1, 1)
    return Calibration.fit(
        column, np.array(labels, dtype=int).reshape(-1, 1), np.ones(len(column)), BINARY
    )


@pytest.mark.parametrize(("size", "tolerance"), [(250, 0.05), (20_000, 0.01)])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-4, 0.5), (1e6, -3e7)])
def test_recovers_the_true_risk_from_scores_on_any_scale(size, tolerance, scale, shift):
    scores, labels = arrays(size)
    calibration = fit(scores * scale + shift, labels)
    fresh, _ = arrays(1000, seed=1)
    error = calibration.apply(fresh * scale + shift) - 1 / (1 + np.exp(-fresh))
    assert calibration.method == "sigmoid"
    assert np.abs(error).mean() < tolerance


def test_isotonic_follows_a_curve_that_no_sigmoid_fits():
    random = np.random.default_rng(0)
    scores = random.uniform(-4, 4, 20_000)
    labels = random.random(20_000) < np.select([scores < -2, scores < 2], [0.05, 0.4], 0.6)
    twin = IsotonicRegression(out_of_bounds="clip").fit(scores, labels).predict(GRID)
    # Platt's targets stand in for 0 and 1.
    lowest, highest = 1 / ((~labels).sum() + 2), 1 - 1 / (labels.sum() + 2)
    calibration = fit(scores, labels)
    assert calibration.method == "isotonic"
    assert calibration.apply(GRID)[:, 0] == pytest.approx(lowest + (highest - lowest) * twin)


def test_an_isotonic_curve_of_format_1_gives_its_old_risks():
    steps = {"step_scores": [-1, 1], "step_rates": [0.2, 0.6]}
    old = Calibration(BINARY, [[{"method": "isotonic", "slope": 2, "intercept": 0} | steps]], {})
    assert old.apply(np.zeros((1, 1))).item() == pytest.approx(0.999 * 0.4 + 0.001 * 0.5)


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        ([], []),
        ([1, 2], [MISSING, MISSING]),
        ([0.3], [1]),
        ([1, 2, 3], [0, 0, 0]),
        ([1, 1, 1, 1], [0, 1, 0, 1]),
        ([-2, -1, 1, 2], [0, 0, 1, 1]),
        ([-2, -1, 1, 2], [1, 1, 0, 0]),
        (np.linspace(-3, 3, 600), np.arange(600) >= 300),
        (np.linspace(-3, 3, 600), np.arange(600) < 300),
        (np.zeros(600), np.arange(600) % 2),
    ],
)
def test_keeps_the_order_and_is_never_certain(scores, labels):
    calibration = fit(scores, labels)
    steps = np.diff(calibration.apply(GRID / 2)[:, 0])
    assert (steps >= 0 if calibration.method == "isotonic" else steps > 0).all()
    lowest, highest = calibration.apply(np.array([[-1e30], [1e30]]))[:, 0]
    assert 0 < lowest < highest < 1


def test_masked_labels_and_the_order_of_rows_change_nothing():
    scores, labels = arrays(1000)
    padded = fit([*scores[::-1, 0], 99], [*labels[::-1, 0], MISSING])
    assert padded == fit(scores, labels)


def test_classes_sum_to_one_and_survive_saving(tmp_path):
    targets = Targets((Target("gout", ("N", "Q", "Y")), Target("asthma")))
    random = np.random.default_rng(0)
    scores = random.normal(size=(600, 4))
    labels = np.column_stack([2 * (scores[:, 2] > scores[:, 0]), scores[:, 3] > 0])
    calibration = Calibration.fit(scores, labels, np.ones(600), targets)
    calibration.save(tmp_path)
    loaded = Calibration.load(tmp_path, targets)
    risks = loaded.apply(scores)
    assert np.array_equal(risks, calibration.apply(scores))
    assert np.allclose(risks[:, :3].sum(axis=1), 1)
    assert risks[:, 1].max() < 0.05
    assert np.array_equal(risks[:, 3] >= loaded.thresholds["asthma"], labels[:, 1] == 1)


@pytest.mark.parametrize("positives", [[], [0.4]])
def test_a_handful_of_patients_leaves_the_models_own_boundary(positives):
    negatives = np.linspace(-1.3, -0.7, 12)
    calibration = fit([*negatives, *positives], [0] * 12 + [1] * len(positives))
    no, yes = calibration.apply(np.array([[-0.2], [0.2]]))[:, 0]
    assert calibration.method == "temperature" and no < 0.5 < yes


@pytest.mark.parametrize("scores", [np.linspace(0.1, 0.9, 12), np.linspace(-0.3, 0.3, 12)])
def test_a_handful_can_still_refute_a_boundary_that_says_yes_far_too_often(scores):
    risks = fit(scores, np.arange(12) == 8).apply(scores[:, None])
    assert risks.max() < 0.5 and risks.mean() == pytest.approx(1 / 12, abs=0.05)
