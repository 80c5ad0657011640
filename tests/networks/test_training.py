import copy
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import Resources, using
from ehrkit.core.networks import batches
from ehrkit.core.networks.checkpoints import Checkpoint
from ehrkit.core.networks.training import Labelled
from ehrkit.core.targets import MISSING, RegressionTarget, SurvivalTarget, Target, Targets
from tests.networks.toys import Coded, Interrupted, Points, Toy, fit_toy, points, weights


@pytest.fixture(autouse=True)
def on_the_cpu():
    with using(Resources(device="cpu")):
        yield


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(Checkpoint, "due", True)


def test_steps_equal_those_of_a_plain_loop(tmp_path):
    train, twin = points(20, 1), Toy()
    settings = {"learning_rate_decay": 0.5, "weight_decay": 0.1, "max_gradient_norm": 0.2}
    network, _ = fit_toy(tmp_path, copy.deepcopy(twin), train, steps=5, batch_size=20, **settings)

    matrices, biases = ([p for p in twin.parameters() if p.ndim == ndim] for ndim in (2, 1))
    adam = torch.optim.Adam([{"params": matrices, "weight_decay": 0.1}, {"params": biases}], 0.02)
    decay = torch.optim.lr_scheduler.ExponentialLR(adam, 0.5)
    for _ in range(5):
        scores = twin(twin.collate(train.inputs))
        loss = total = 0
        for row, (sign, largest), weight in zip(scores, train.labels, train.weights, strict=True):
            if sign != MISSING:
                loss, total = loss - weight * F.logsigmoid(row[0] * (2 * sign - 1)), total + weight
            if largest != MISSING:
                loss, total = loss - weight * row[1:].log_softmax(0)[largest], total + weight
        adam.zero_grad()
        (loss / total).backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 0.2)
        adam.step()
        decay.step()
    torch.testing.assert_close(weights(network), weights(twin))


def test_missing_labels_of_a_multi_label_task_count_for_nothing():
    network = Toy(targets=Targets((Target("a"), Target("b"))))
    batch = network.collate(points(2, 0).inputs)
    scores = network(batch)
    loss = network.loss(batch, torch.tensor([[1, MISSING], [MISSING, 0]]))
    torch.testing.assert_close(loss, F.softplus(-scores[0, 0]) + F.softplus(scores[1, 1]))


def test_a_weight_counts_as_that_many_copies_of_an_example(tmp_path):
    weighted, copied = [], []
    for examples in (points(20, 1), points(15, 2)):
        copies = examples.weights.astype(int)
        weighted.append(examples._replace(weights=copies))
        copied.append(
            examples.take(np.repeat(np.arange(len(copies)), copies))._replace(weights=None)
        )
    settings = {"batch_size": 100, "weight_decay": 0.1, "budget": 7}
    (first, one), (second, other) = (
        fit_toy(tmp_path, None, *pair, **settings) for pair in (weighted, copied)
    )
    torch.testing.assert_close(weights(first), weights(second))
    np.testing.assert_allclose(one.training_loss, other.training_loss, rtol=1e-5)
    np.testing.assert_allclose(one.validation_loss, other.validation_loss, rtol=1e-5)


def test_weights_count_in_full_however_small_the_batch(tmp_path):
    """A fifth of the examples are positive, and have half of the weight."""
    labels = (np.arange(100) % 5 == 0).astype(int)[:, None]
    train = Labelled(Points(np.zeros((100, 4))), labels, 1.0 + 3 * labels[:, 0])
    network = Toy(targets=Targets((Target("a"),)))
    settings = {"batch_size": 2, "steps": 500, "learning_rate_decay": 0.6, "check_every": 500}
    fit_toy(tmp_path, network, train, train, **settings)
    assert abs(batches.predict(network, train.inputs)[0, 0]) < 0.1


def test_a_budget_changes_no_weight(tmp_path):
    network, sizes = Toy(), []
    network.register_forward_hook(lambda _, __, scores: sizes.append(len(scores)))
    fit_toy(tmp_path, network, budget=2)
    assert max(sizes) == 2
    torch.testing.assert_close(weights(network), weights(fit_toy(tmp_path)[0]))


def test_an_example_beyond_the_budget_comes_alone():
    parts = batches.within_budget(np.arange(6), np.array([1, 2, 9, 0, 3, 1]), 3)
    assert [part.tolist() for part in parts] == [[0, 1], [2], [3, 4], [5]]


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    inputs, labels, _ = points(41, 2)
    labels[::3, 0] = np.arange(14) % 2
    validation = Labelled(inputs, labels)
    network, history = fit_toy(tmp_path, validation=validation, steps=999, patience=21)
    assert history.steps[-1] == history.best_step + 21 < 999
    loss = network.loss(network.collate(inputs), torch.from_numpy(labels)).item()
    assert loss / (labels != MISSING).sum() == pytest.approx(min(history.validation_loss))


def test_averaging_keeps_the_moving_average_and_does_not_steer_training(tmp_path):
    settings = {"validation": points(0, 0), "check_every": 1}
    path = [weights(fit_toy(tmp_path, steps=steps, **settings)[0]) for steps in (1, 2, 3)]
    averaged, _ = fit_toy(tmp_path, steps=3, averaging=0.05, **settings)
    expected = path[0].lerp(path[1], 0.95).lerp(path[2], 0.95)
    torch.testing.assert_close(weights(averaged), expected)


def test_without_validation_labels_the_last_weights_are_kept(tmp_path):
    _, history = fit_toy(tmp_path, validation=points(0, 0), patience=7)
    assert history.best_step == 30


@pytest.mark.parametrize("step", [3, 17])
def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, frequent_checkpoints, step):
    whole, history = fit_toy(tmp_path / "whole", Interrupted(), averaging=0.5)
    with pytest.raises(KeyboardInterrupt):
        fit_toy(tmp_path, Interrupted(at=step), averaging=0.5)
    resumed, resumed_history = fit_toy(tmp_path, Interrupted(), averaging=0.5)
    assert resumed.steps == 30 - step + 1
    assert torch.equal(weights(resumed), weights(whole))
    assert resumed_history == history


@pytest.mark.parametrize("target", [RegressionTarget("cost"), SurvivalTarget("death", 9, True)])
def test_numbers_and_times_resume_too_and_end_in_a_plain_layer(
    tmp_path, frequent_checkpoints, target
):
    targets, train = Targets((target,)), points(100, 1)
    amounts = np.exp(train.inputs.values[:, :1])
    causes = [np.arange(100)[:, None] % 3] * (target.kind == "survival")
    train = train._replace(labels=np.hstack([amounts, *causes]))
    whole, _ = fit_toy(tmp_path / "whole", Interrupted(None, targets), train, train, averaging=0.5)
    with pytest.raises(KeyboardInterrupt):
        fit_toy(tmp_path, Interrupted(12, targets), train, train, averaging=0.5)
    resumed, _ = fit_toy(tmp_path, Interrupted(None, targets), train, train, averaging=0.5)
    assert resumed.steps == 19 and torch.equal(weights(resumed), weights(whole))
    assert resumed.state_dict().keys() == Toy().state_dict().keys()


def test_a_foreign_or_damaged_checkpoint_is_not_resumed(tmp_path, frequent_checkpoints):
    fit_toy(tmp_path, Interrupted(), steps=3, learning_rate=0.1)
    assert fit_toy(tmp_path, Interrupted(), steps=3)[0].steps == 3
    assert fit_toy(tmp_path, Interrupted(), steps=3)[0].steps == 0
    unweighted = points(100, 1)._replace(weights=None)
    assert fit_toy(tmp_path, Interrupted(), unweighted, steps=3)[0].steps == 3
    fit_toy(tmp_path, Interrupted(), steps=3)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-10])
    assert fit_toy(tmp_path, Interrupted(), steps=3)[0].steps == 3


def test_a_watcher_hears_each_validation_loss_and_can_end_the_fit(tmp_path):
    def watch(step, loss):
        heard.append((step, loss))
        if step == 14:
            raise TimeoutError

    heard, (_, history) = [], fit_toy(tmp_path / "whole")
    with pytest.raises(TimeoutError):
        fit_toy(tmp_path, on_validation=watch)
    assert heard == list(zip(history.steps, history.validation_loss, strict=True))[:2]


def test_a_diverged_fit_is_an_error(tmp_path):
    inputs, labels, _ = points(20, 1)
    with pytest.raises(EhrkitError, match=r"diverged.*learning_rate"):
        fit_toy(tmp_path, train=Labelled(Points(inputs.values * np.nan), labels))


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_an_absent_device_is_named(tmp_path, device):
    with using(Resources(device=device)), pytest.raises(EhrkitError, match=f"no device {device}"):
        fit_toy(tmp_path)


def test_threads_are_limited_and_global_state_is_put_back(tmp_path):
    network, threads = Toy(dropout=0.5), set()
    network.register_forward_hook(lambda *_: threads.add(torch.get_num_threads()))
    before, random_state = torch.get_num_threads(), torch.get_rng_state()
    with using(Resources(threads=before + 1)):
        fit_toy(tmp_path, network, steps=1)
    assert threads == {before + 1}
    assert torch.get_num_threads() == before
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.slow
def test_two_processes_under_torchrun_reach_the_weights_of_one(tmp_path):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
    ]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    interface = "lo0" if sys.platform == "darwin" else "lo"
    subprocess.run(
        [*launcher, *loopback, "-m", "tests.networks.parallel_fit", tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": interface, "CUDA_VISIBLE_DEVICES": ""},
        check=True,
        timeout=300,
    )
    alone, history = fit_toy(tmp_path / "alone", weight_decay=0.01)
    first, second = (np.load(tmp_path / f"{rank}.npz") for rank in range(2))
    np.testing.assert_array_equal(first["weights"], second["weights"])
    np.testing.assert_allclose(first["weights"], weights(alone), atol=1e-5)
    np.testing.assert_allclose(first["losses"], history.validation_loss, atol=1e-5)
    assert first["largest_batch"] == 5
    assert second["steps"] == 30 - 9
    lazy, _ = fit_toy(tmp_path / "lazy", Coded(), weight_decay=0.01, sparse_updates=True)
    np.testing.assert_allclose(second["lazy"], weights(lazy), atol=1e-5)
