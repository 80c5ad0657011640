import re

import numpy as np
import pytest
import torch

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import resources_from, using
from ehrkit.core.networks import batches, recurrence
from tests.networks.toys import Interrupted, Toy, fit_toy, points, weights
from tests.networks.twins import assert_same_with_gradients, one_by_one


def within(memory):
    return using(resources_from(None, memory, "cpu", 1, None))


def test_steps_and_scoring_are_divided_to_fit_and_give_the_same_weights(tmp_path):
    network, sizes = Toy(), []
    network.bytes_per_cost = 60_000_000
    network.register_forward_hook(lambda _, __, scores: sizes.append(len(scores)))
    with within("1GB"):
        fit_toy(tmp_path, network, steps=5)
        batches.predict(network, points(20, 0).inputs)
    assert max(sizes) == 3
    with within(None):
        torch.testing.assert_close(weights(network), weights(fit_toy(tmp_path, steps=5)[0]))


@pytest.mark.parametrize("cause", ["weights", "longest example"])
def test_a_fit_that_cannot_keep_to_the_limit_says_first_what_it_needs(tmp_path, cause):
    network = Interrupted()
    if cause == "weights":
        network.table = torch.nn.Parameter(torch.zeros(20_000_000), requires_grad=False)
    else:
        network.bytes_per_cost, network.costs = 10**6, lambda inputs: np.arange(len(inputs)) * 5
    with within("1GB"), pytest.raises(EhrkitError, match=rf"{cause} (take )?4\d\dMB") as refusal:
        fit_toy(tmp_path, network, steps=1)
    assert network.steps == 0
    with within(re.search(r"Give --memory (\S+)", str(refusal.value))[1]):
        assert fit_toy(tmp_path, network, steps=1)[1].steps == [1]


@pytest.mark.parametrize("layer", [recurrence.GRU, recurrence.BiLSTM])
def test_a_tight_limit_changes_no_number(layer):
    torch.manual_seed(0)
    layer, lengths = layer(60, 96), np.arange(48)
    inputs = torch.randn(lengths.sum(), 60, requires_grad=True)
    expected = torch.cat(one_by_one(layer.stock, inputs, lengths.tolist()))
    with within("1GB"):
        assert_same_with_gradients(layer(inputs, lengths), expected, [inputs, *layer.parameters()])
