"""Torch's oneDNN call is private, so a later release may drop or change it."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ehrkit.core.networks import products, recurrence
from tests.networks.twins import assert_same_with_gradients, one_by_one

LATER_RELEASES = {
    "dropped": None,
    "fewer arguments": lambda inputs, weight: F.linear(inputs, weight),
    "another schema": torch.ops.aten.mm.default,
    "weight transposed": lambda inputs, weight, bias, *_: F.linear(inputs, weight.T, bias),
    "bias ignored": lambda inputs, weight, *_: F.linear(inputs, weight),
}


@pytest.fixture(autouse=True)
def probing_anew(monkeypatch):
    monkeypatch.setattr(products, "_HAS_AVX512", True)
    monkeypatch.setattr(products, "_FEWEST_MULTIPLICATIONS", 600_000)
    products._has_onednn.cache_clear()
    yield
    products._has_onednn.cache_clear()


def assert_equals_stock(kind):
    torch.manual_seed(0)
    layer, lengths = kind(60, 96), [3] * 40
    inputs = torch.randn(sum(lengths), 60, requires_grad=True)
    states = layer(inputs, np.array(lengths))
    assert products._has_onednn.cache_info().misses == 1
    expected = torch.cat(one_by_one(layer.stock, inputs, lengths))
    assert_same_with_gradients(states, expected, [inputs, *layer.parameters()])


@pytest.mark.parametrize("release", LATER_RELEASES)
@pytest.mark.parametrize("layer", [recurrence.GRU, recurrence.BiLSTM])
def test_recurrent_layers_give_the_same_numbers(monkeypatch, release, layer):
    call = LATER_RELEASES[release]
    operators = {"_linear_pointwise": SimpleNamespace(default=call)} if call else {}
    operators["_reorder_linear_weight"] = SimpleNamespace(default=lambda weight, _: weight)
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**operators))
    assert_equals_stock(layer)


@pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX")
    or not torch.backends.mkldnn.is_available(),
    reason="oneDNN is used on x86 alone",
)
@pytest.mark.parametrize("layer", [recurrence.GRU, recurrence.BiLSTM])
def test_this_torch_still_has_the_call(layer):
    assert_equals_stock(layer)
    assert products._has_onednn()
