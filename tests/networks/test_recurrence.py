import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ehrkit.core.networks import products, recurrence
from ehrkit.core.networks.buffers import buffer, release_buffers
from ehrkit.core.networks.products import fast_linear
from tests.networks.twins import assert_same_with_gradients, one_by_one

LENGTHS = [[1], [1, 1, 0], [7], [3, 3], [0, 2, 9, 0, 1, 9, 4], [*range(48)]]


@pytest.fixture(params=["scan", "stock"], autouse=True)
def route(request, monkeypatch):
    """`stock` takes a GPU's route through the code."""
    monkeypatch.setattr(recurrence, "_uses_scans", lambda _: request.param == "scan")
    monkeypatch.setattr(products, "_FEWEST_MULTIPLICATIONS", 600_000)  # Small tests reach oneDNN.
    torch.manual_seed(0)


@pytest.mark.parametrize("lengths", LENGTHS)
def test_gru_equals_torch_on_each_sequence(lengths):
    gru, inputs = recurrence.GRU(60, 96), torch.randn(sum(lengths), 60, requires_grad=True)
    leaves = [inputs, *gru.parameters()]
    expected = one_by_one(gru.stock, inputs, lengths)
    assert_same_with_gradients(gru(inputs, torch.tensor(lengths)), torch.cat(expected), leaves)
    last = torch.stack([states[-1] if len(states) else torch.zeros(96) for states in expected])
    assert_same_with_gradients(gru.final(inputs, np.array(lengths)), last, leaves)


@pytest.mark.parametrize("lengths", LENGTHS)
def test_a_reversed_gru_starts_from_the_last_position(lengths):
    gru, inputs = recurrence.GRU(3, 4, reverse=True), torch.randn(sum(lengths), 3)
    latest_first = torch.cat([sequence.flip(0) for sequence in inputs.split(lengths)])
    expected = one_by_one(gru.stock, latest_first, lengths)
    in_order = torch.cat([states.flip(0) for states in expected])
    assert_same_with_gradients(gru(inputs, np.array(lengths)), in_order, [*gru.parameters()])
    last = torch.stack([states[-1] if len(states) else torch.zeros(4) for states in expected])
    torch.testing.assert_close(gru.final(inputs, np.array(lengths)), last)


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("lengths", LENGTHS)
def test_bilstm_equals_torch_on_each_sequence(lengths, indexed):
    lstm = recurrence.BiLSTM(60, 96)
    inputs = torch.randn(50 if indexed else sum(lengths), 60, requires_grad=True)
    index = torch.randint(50, (sum(lengths),)) if indexed else None
    expected = torch.cat(one_by_one(lstm.stock, inputs[index] if indexed else inputs, lengths))
    states = lstm(inputs, torch.tensor(lengths), index)
    assert_same_with_gradients(states, expected, [inputs, *lstm.parameters()])
    with torch.no_grad():
        torch.testing.assert_close(lstm(inputs, torch.tensor(lengths), index), expected)


def test_gradients_agree_with_finite_differences():
    inputs, lengths = torch.randn(6, 2).double().requires_grad_(), np.array([2, 0, 3, 1])
    for layer in (recurrence.GRU(2, 3), recurrence.BiLSTM(2, 3)):
        assert torch.autograd.gradcheck(layer.double(), (inputs, lengths), fast_mode=True)


def test_a_batch_of_empty_sequences():
    nothing, lengths = torch.zeros(0, 2), np.zeros(3, int)
    assert torch.equal(recurrence.GRU(2, 4).final(nothing, lengths), torch.zeros(3, 4))
    assert recurrence.BiLSTM(2, 4)(nothing, lengths).shape == (0, 8)


@pytest.mark.parametrize("shape", [(3, 90), (2111, 90), (7, 33, 90)])
def test_linear_equals_torch(shape):
    leaves = [torch.randn(size).mul(0.1).requires_grad_() for size in (shape, (90, 240), (120,))]
    inputs, weight, bias = leaves[0], leaves[1][:, ::2].T, leaves[2]
    ours, theirs = (layer(inputs, weight, bias).relu_() for layer in (fast_linear, F.linear))
    assert_same_with_gradients(ours, theirs, leaves)


def test_a_buffer_is_used_again_only_once_its_last_view_is_gone():
    release_buffers()
    like = torch.zeros(1)
    view = buffer(like, 1000, 1000)[0].detach()
    address = view.data_ptr()
    other = buffer(like, 1000, 1000)
    assert other.data_ptr() != address
    del view
    assert buffer(like, 900, 1000).data_ptr() == address
