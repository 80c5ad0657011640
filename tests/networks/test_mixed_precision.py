"""A GPU's float16 steps and loss scaling, run on the CPU; and a CPU's bfloat16 products."""

import numpy as np
import pytest
import torch

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import Resources, using
from ehrkit.core.networks import batches, products, recurrence, training
from ehrkit.core.networks.checkpoints import Checkpoint
from tests.hcet.dense import MODALITIES, has_first_code, network_for
from tests.networks.toys import Interrupted, Toy, fit_toy, weights


@pytest.fixture
def in_float32(tmp_path, monkeypatch):
    """The history of a plain fit. Later fits are in mixed precision."""
    with using(Resources(device="cpu")):
        _, history = fit_toy(tmp_path / "float32")
        monkeypatch.setattr(training, "_uses_float16", lambda _: True)
        yield history


class Steep(Interrupted):
    def loss(self, batch, labels, weights):
        return 1000 * super().loss(batch, labels, weights)


def test_only_training_steps_are_in_float16_and_they_follow_float32(tmp_path, in_float32):
    network, types = Toy(), set()
    network.register_forward_hook(lambda net, _, out: types.add((net.training, out.dtype)))
    _, history = fit_toy(tmp_path, network, budget=4)
    assert types == {(True, torch.float16), (False, torch.float32)}
    np.testing.assert_allclose(history.validation_loss, in_float32.validation_loss, atol=5e-3)


def test_the_gradient_is_clipped_at_its_true_size(tmp_path, in_float32):
    """No true gradient here is as long as 100, and every scaled one is."""
    _, history = fit_toy(tmp_path, max_gradient_norm=100, weight_decay=0.1)
    assert history == fit_toy(tmp_path / "unclipped", weight_decay=0.1)[1]


def test_a_step_that_overflows_is_skipped_and_the_scale_falls(tmp_path, in_float32):
    assert torch.equal(weights(fit_toy(tmp_path / "one", Steep(), steps=1)[0]), weights(Steep()))
    _, steep = fit_toy(tmp_path / "steep", Steep(), steps=60)
    _, plain = fit_toy(tmp_path / "plain", Interrupted())
    assert steep.validation_loss[-1] / 1000 < plain.validation_loss[-1]


def test_mixed_precision_can_be_switched_off(tmp_path, in_float32):
    assert fit_toy(tmp_path, mixed_precision=False)[1] == in_float32


def test_a_gradient_that_overflows_at_any_scale_is_an_error(tmp_path, in_float32):
    network = Toy()
    network.head.bias.register_hook(lambda gradient: gradient * torch.inf)
    with pytest.raises(EhrkitError, match="diverged by step 22:"):
        fit_toy(tmp_path, network)


def test_a_resumed_fit_keeps_its_loss_scale(tmp_path, in_float32, monkeypatch):
    monkeypatch.setattr(Checkpoint, "due", True)
    whole, _ = fit_toy(tmp_path / "whole", Steep(), averaging=0.5)
    with pytest.raises(KeyboardInterrupt):
        fit_toy(tmp_path, Steep(at=25), averaging=0.5)
    resumed, _ = fit_toy(tmp_path, Steep(), averaging=0.5)
    assert resumed.steps == whole.steps - 24
    assert torch.equal(weights(resumed), weights(whole))


def test_hcet_learns_by_a_gpus_route(tmp_path, in_float32, monkeypatch):
    monkeypatch.setattr(recurrence, "_uses_scans", lambda _: False)
    train, validation = has_first_code(500, 1), has_first_code(100, 2)
    network = network_for(MODALITIES, train.inputs, embedding_size=16, hidden_size=16)
    fit_toy(tmp_path, network, train, validation, steps=100, batch_size=50, averaging=0.9)
    assert ((batches.predict(network, validation.inputs) > 0) == validation.labels).mean() > 0.95


@pytest.mark.skipif(not products.has_bfloat16(), reason="this processor has no bfloat16")
@pytest.mark.parametrize("layer", [recurrence.GRU, recurrence.BiLSTM])
def test_bfloat16_products_give_nearly_the_same_gradients(layer):
    torch.manual_seed(0)
    layer, lengths = layer(96, 96), np.array([*range(48), 70])
    inputs, results = torch.randn(lengths.sum(), 96, requires_grad=True), []
    for allowed in (False, True):
        with products.bfloat16_products(allowed):
            states = layer(inputs, lengths)
            gradients = torch.autograd.grad(states.sin().sum(), [inputs, *layer.parameters()])
        results.append([states, *gradients])
    for exact, rounded in zip(*results, strict=True):
        assert rounded.dtype == torch.float32
        assert 0 < (rounded - exact).norm() < 0.01 * exact.norm()


def test_scores_are_the_same_on_a_processor_without_bfloat16(tmp_path, monkeypatch):
    train = has_first_code(100, 1)
    network = network_for(MODALITIES, train.inputs, embedding_size=96, hidden_size=96)
    with using(Resources(device="cpu")):
        fit_toy(tmp_path, network, train, train, steps=2, batch_size=50)
    scores = batches.predict(network, train.inputs)
    monkeypatch.setattr(products, "has_bfloat16", lambda: False)
    np.testing.assert_array_equal(batches.predict(network, train.inputs), scores)
