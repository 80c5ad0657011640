"""The GPU paths. These need only torch, numpy, safetensors and rich."""

import copy

import numpy as np
import pytest
import torch

from ehrkit.core.base.resources import Resources, using
from ehrkit.core.networks import batches, recurrence
from ehrkit.core.networks.checkpoints import Checkpoint
from ehrkit.core.networks.devices import current_device, running_on
from tests.hcet.dense import MODALITIES, has_first_code, network_for, random_visits
from tests.networks.toys import Interrupted, Toy, fit_toy, weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def assert_same_on_the_gpu(module, run):
    """`run(module, device)` gives the CPU's outputs and gradients."""
    results = []
    for device in (torch.device("cpu"), current_device()):
        moved = copy.deepcopy(module).to(device).eval()
        with running_on(device):
            output = run(moved, device)
            gradients = torch.autograd.grad(output.sin().sum(), list(moved.parameters()))
        results.append([tensor.to_dense().cpu() for tensor in (output, *gradients)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def test_bilstm():
    words, index, lengths = torch.randn(9, 30), torch.randint(9, (19,)), torch.tensor([4, 0, 14, 1])
    assert_same_on_the_gpu(
        recurrence.BiLSTM(30, 20),
        lambda lstm, device: lstm(words.to(device), lengths.to(device), index.to(device)),
    )


@pytest.mark.parametrize("modalities", [MODALITIES, ["demographics"]])
def test_hcet(modalities):
    visits = random_visits(modalities, 20)
    assert_same_on_the_gpu(network_for(modalities, visits), lambda hcet, _: hcet(visits))


def test_hcet_learns_in_mixed_precision_and_repeatably(tmp_path):
    train, validation = has_first_code(1000, 1), has_first_code(200, 2)
    settings = {"steps": 200, "batch_size": 50, "learning_rate": 3e-3, "averaging": 0.9}
    fits, types = [], set()
    for name in "ab":
        network = network_for(MODALITIES, train.inputs)
        network.register_forward_hook(lambda net, _, out: types.add((net.training, out.dtype)))
        fits.append(fit_toy(tmp_path / name, network, train, validation, **settings)[0])
    assert types == {(True, torch.float16), (False, torch.float32)}
    assert torch.equal(*map(weights, fits))

    scores = batches.predict(network, validation.inputs)
    assert ((scores > 0) == validation.labels).mean() > 0.95
    np.testing.assert_allclose(batches.predict(network, validation.inputs, 1), scores, atol=1e-4)
    np.testing.assert_allclose(batches.predict(network.cpu(), validation.inputs), scores, atol=1e-4)


def test_mixed_precision_follows_the_cpu(tmp_path):
    _, on_gpu = fit_toy(tmp_path / "gpu", budget=4)
    with using(Resources(device="cpu")):
        _, on_cpu = fit_toy(tmp_path / "cpu")
    np.testing.assert_allclose(on_gpu.validation_loss, on_cpu.validation_loss, atol=5e-3)


def test_an_overflowing_gradient_lowers_the_scale(tmp_path):
    class Steep(Toy):
        def loss(self, batch, labels, weights):
            return 1000 * super().loss(batch, labels, weights)

    _, steep = fit_toy(tmp_path / "steep", Steep(), steps=60)
    _, plain = fit_toy(tmp_path / "plain")
    assert steep.validation_loss[-1] / 1000 < plain.validation_loss[-1]


def test_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "due", True)
    whole, _ = fit_toy(tmp_path / "whole", Interrupted())
    with pytest.raises(KeyboardInterrupt):
        fit_toy(tmp_path, Interrupted(at=17))
    resumed, _ = fit_toy(tmp_path, Interrupted())
    assert resumed.device.type == "cuda"
    assert resumed.steps < whole.steps
    assert torch.equal(weights(resumed), weights(whole))
