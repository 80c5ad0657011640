import numpy as np
import pytest
import torch

from ehrkit.core.base.resources import Resources, using
from ehrkit.core.networks.checkpoints import Checkpoint
from ehrkit.core.networks.optimiser import Adam
from tests.networks.toys import Coded, fit_toy, weights


@pytest.fixture(autouse=True)
def on_the_cpu():
    with using(Resources(device="cpu")):
        yield


def test_each_row_follows_adam_over_the_steps_that_read_it():
    network, random, decay = Coded(), np.random.default_rng(0), 0.05
    optimiser = Adam(network, decay, sparse_updates=True)
    table = network.layers.weight.detach().numpy().astype(float)
    mean, square, last = np.zeros_like(table), np.zeros_like(table), np.zeros(len(table))
    for step in range(1, 9):
        codes, direction = random.integers(12, size=5 * (step != 4)), random.normal(size=16)
        optimiser.zero_grad()
        if len(codes):
            vector = network.layers(torch.from_numpy(codes)[None])[0]
            (vector @ torch.from_numpy(direction).float()).backward()
        optimiser.step(0.1, step)
        for row, count in zip(*np.unique(codes, return_counts=True), strict=True):
            gradient = direction * count / 5 + decay * (step - last[row]) * table[row]
            mean[row] = 0.9 * mean[row] + 0.1 * gradient
            square[row] = 0.999 * square[row] + 0.001 * gradient**2
            spread = np.sqrt(square[row] / (1 - 0.999**step)) + 1e-8
            table[row] -= 0.1 * mean[row] / (1 - 0.9**step) / spread
            last[row] = step
    np.testing.assert_allclose(network.layers.weight.detach(), table, atol=1e-4)


def test_where_every_batch_reads_the_same_rows_it_is_plain_adam(tmp_path):
    settings = {"batch_size": 100, "budget": 30, "max_gradient_norm": 0.05, "steps": 8}
    (lazy, history), (plain, plain_history) = (
        fit_toy(tmp_path, Coded(), sparse_updates=each, **settings) for each in (True, False)
    )
    torch.testing.assert_close(weights(lazy), weights(plain))
    assert history.lazy_updates and not plain_history.lazy_updates


def test_it_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "due", True)
    settings = {"sparse_updates": True, "weight_decay": 0.1, "averaging": 0.5, "steps": 12}
    whole, _ = fit_toy(tmp_path / "whole", Coded(), **settings)
    with pytest.raises(KeyboardInterrupt):
        fit_toy(tmp_path, Coded(at=9), **settings)
    resumed, _ = fit_toy(tmp_path, Coded(), **settings)
    assert resumed.steps == 4 and torch.equal(weights(resumed), weights(whole))
