"""A step must never wait for a GPU, which is what reading a number or a blocking copy does."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from ehrkit.core.networks import training
from ehrkit.core.networks.schedule import Schedule
from ehrkit.core.targets import Target, Targets
from ehrkit.plugins.models.han import network as han
from tests.han.test_network import DIMENSIONS, WORDS, random_notes
from tests.hcet.dense import MODALITIES, network_for, random_visits
from tests.networks.toys import Toy, points

READS = {"item", "tolist", "numpy", "cpu", "nonzero", "__bool__", "__int__", "__float__"}


class Waits(TorchFunctionMode):
    """Lists the calls that would wait, if tensors on `device` were on a GPU."""

    def __init__(self, device):
        super().__init__()
        self.device, self.calls = device, []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        is_there = bool(args) and getattr(args[0], "device", None) == self.device
        if name in READS and is_there:
            self.calls.append(name)
        if name == "_fused_adam_" and self.device.type == "meta":
            return None
        result = function(*args, **kwargs)
        arrives = getattr(result, "device", None) == self.device
        copies = (name in {"to", "tensor", "as_tensor"} and not is_there) or name == "new_tensor"
        if arrives and copies and self.device.type == "meta" and not kwargs.get("non_blocking"):
            self.calls.append(name)
        return result


def hcet():
    visits = random_visits(MODALITIES, 6)
    return network_for(MODALITIES, visits, embedding_size=4, hidden_size=4), visits


def hierarchy(encoders):
    network = han.HierarchicalNetwork(WORDS, DIMENSIONS, encoders, Targets((Target("label"),)))
    return network, random_notes(network, examples=6)


NETWORKS = {
    "hcet": hcet,
    "han": lambda: hierarchy(han.attention_encoders(DIMENSIONS, 3, hidden_size=4)),
    "cnn": lambda: hierarchy(han.convolution_encoders(DIMENSIONS, 3)),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_runs_on_a_device_that_holds_no_numbers(name, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    network, inputs = NETWORKS[name]()
    network.dropout = 0  # This device has no random numbers, nor autocast.
    train = training.Labelled(inputs, np.arange(len(inputs))[:, None] % 2)
    schedule = Schedule(9, max_gradient_norm=1, averaging=0.9, sparse_updates=True)
    trainer = training.Trainer(network.to("meta"), train, train, schedule, seed=0)
    with Waits(torch.device("meta")) as waits:
        trainer.step()
        assert waits.calls == []
        torch.ones(1).to("meta")
    assert waits.calls == ["to"]


def test_loss_scaling_reads_no_number(monkeypatch):
    monkeypatch.setattr(training, "_uses_float16", lambda _: True)
    trainer = training.Trainer(Toy(), points(9, 0), points(9, 0), Schedule(9), seed=0)
    with Waits(torch.device("cpu")) as waits:
        trainer.step()
    assert waits.calls == ["__float__"]  # The loss, which is read only on a CPU.
