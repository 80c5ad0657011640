"""The training loop of every network."""

import copy
import logging
import math
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest
from ehrkit.core.base.progress import progress
from ehrkit.core.networks.batches import scoring_batches, within_budget
from ehrkit.core.networks.causal import sequence_bounds
from ehrkit.core.networks.checkpoints import Checkpoint, copy_of
from ehrkit.core.networks.devices import ProcessGroup, current_device, running_on, seeded
from ehrkit.core.networks.heads import in_training
from ehrkit.core.networks.memory import affordable, require_memory
from ehrkit.core.networks.network import Inputs, Network, as_tensors
from ehrkit.core.networks.optimiser import Adam
from ehrkit.core.networks.products import bfloat16_products, has_bfloat16
from ehrkit.core.networks.schedule import History, Schedule
from ehrkit.core.text.ragged import ranges

log = logging.getLogger(__name__)


class Labelled(NamedTuple):
    """What a featuriser made of some examples, with their labels."""

    inputs: Inputs
    labels: np.ndarray
    """As `Examples.labels`."""
    weights: np.ndarray | None = None
    """As `Examples.weights`. Without them, every example counts the same."""

    def take(self, rows: np.ndarray) -> "Labelled":
        """The examples at these ascending positions."""
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.inputs.take(rows), self.labels[rows], weights)


@dataclass
class _Counters:
    """How far a fit has come. Its random numbers follow from `step`."""

    step: int = 0
    labels_since_check: int = 0


def fit_network(
    network: Network,
    train: Labelled,
    validation: Labelled,
    schedule: Schedule,
    *,
    seed: int,
    scratch: Path,
    description: str = "Training",
    on_validation: Callable[[int, float], object] | None = None,
) -> History:
    """Train on the current device, and leave the network with its best weights on validation.

    Called again after an interruption, it continues from a checkpoint in `scratch`.
    `on_validation` is told the step and loss of each check, and may raise to abandon the fit.
    """
    device = current_device()
    head = network.to(device).head
    require_memory(network, train.inputs, validation.inputs)
    schedule = replace(schedule, budget=affordable(network, schedule.budget))
    with running_on(device), in_training(head, network.targets, *train[1:]) as relabelled:
        train, validation = (
            each._replace(labels=relabelled(each.labels)) for each in (train, validation)
        )
        trainer = Trainer(network, train, validation, schedule, seed)
        name = f"checkpoint-{digest(type(network).__name__, description)}.safetensors"
        fingerprint = trainer.fingerprint()
        if trainer.processes.broadcast(fingerprint) != fingerprint:
            raise EhrkitError(
                "The processes under torchrun do not start from the same examples and weights. "
                "Give them all the same store, options and version of ehrkit."
            )
        checkpoint = Checkpoint(scratch / name, fingerprint, trainer.processes)
        if trainer.restore(checkpoint):
            log.info("Resuming training from step %d.", trainer.counters.step)
        with progress(description, schedule.steps) as advance:
            advance(trainer.counters.step)
            while not trainer.finished:
                trainer.step()
                if trainer.check_due:
                    loss = trainer.check()
                    if on_validation and loss is not None:
                        on_validation(trainer.counters.step, loss)
                if checkpoint.due or (trainer.finished and checkpoint.exists):
                    trainer.save(checkpoint)
                advance(1, trainer.status)
        network.load_state_dict(trainer.best_weights)
    network.zero_grad()
    network.eval()
    return trainer.history


def _uses_float16(device: torch.device) -> bool:
    return device.type == "cuda"


class Trainer:
    """One fit, a step at a time. A step never waits for a GPU: only checks and saves read it."""

    def __init__(
        self, network: Network, train: Labelled, validation: Labelled, schedule: Schedule, seed: int
    ) -> None:
        self.network, self.schedule, self.seed = network.train(), schedule, seed
        self.train = _with_mean_weight_one(train, network)
        self.validation = _with_mean_weight_one(validation, network)
        device = network.device
        self.processes = ProcessGroup(device)
        self.average = copy.deepcopy(network).to(device) if schedule.averaging else None
        self.optimiser = Adam(network, schedule.weight_decay, schedule.sparse_updates)
        self.float16 = schedule.mixed_precision and _uses_float16(device)
        self.bfloat16 = schedule.mixed_precision and device.type == "cpu" and has_bfloat16()
        self.scaler = torch.amp.GradScaler(device.type, 2.0**14, enabled=self.float16)
        self.loss_since_check = torch.zeros((), dtype=torch.float64, device=device)
        self.counters, self.history = _Counters(), History(lazy_updates=bool(self.optimiser.lazy))
        self.best_weights: dict[str, Tensor] = {}
        self._costs, self._bounds = network.costs(train.inputs), sequence_bounds(train.inputs)
        self._labels_per_example = network.targets.known(train.labels).sum(axis=1)
        self._epoch, self._order = -1, np.arange(0)

    @property
    def check_due(self) -> bool:
        step = self.counters.step
        return step % self.schedule.check_every == 0 or step == self.schedule.steps

    @property
    def finished(self) -> bool:
        checked = self.history.steps[-1] if self.history.steps else 0
        waited = checked - self.history.best_step
        return self.counters.step >= self.schedule.steps or waited >= self.schedule.patience

    @property
    def status(self) -> str:
        losses = self.history.validation_loss
        return f"validation loss {losses[-1]:.4f}" if losses and losses[-1] is not None else ""

    def step(self) -> None:
        """Update the weights from the next batch."""
        rows = self._next_rows()
        if labels := int(self._labels_per_example[rows].sum()):
            with bfloat16_products(self.bfloat16):
                loss = self._backpropagate(rows, labels)
            if loss.is_cpu:
                self._finite(loss)
            self._update()
            self.loss_since_check += loss
            self.counters.labels_since_check += labels
        self.counters.step += 1

    def _next_rows(self) -> np.ndarray:
        count = len(self._bounds) - 1
        batches = math.ceil(count / self.schedule.batch_size)
        epoch, batch = divmod(self.counters.step, batches)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = np.random.default_rng([self.seed, epoch]).permutation(count)
        # Batches of near-equal size: a last one of two patients would jolt the weights.
        drawn = np.sort(self._order[batch * count // batches : (batch + 1) * count // batches])
        return ranges(self._bounds[drawn], self._bounds[drawn + 1] - self._bounds[drawn])

    def _backpropagate(self, rows: np.ndarray, labels: int) -> Tensor:
        """Accumulate the gradient of the batch's mean loss, and return its summed loss."""
        device = self.network.device
        self.optimiser.zero_grad()
        total = torch.zeros((), device=device)
        scale = self.scaler.scale(total + 1 / labels)
        seed = zlib.crc32(f"{self.seed} {self.counters.step} {self.processes.rank}".encode())
        with seeded(seed, device):
            for part in within_budget(self._shard(rows), self._costs, self.schedule.budget):
                with torch.autocast(device.type, torch.float16, enabled=self.float16):
                    loss = _loss(self.network, self.train.take(part))
                (loss * scale).backward()
                total += loss.detach()
        self.processes.all_reduce(total, *self.optimiser.gradients())
        return total

    def _update(self) -> None:
        """Take Adam's step. One whose float16 gradient overflowed is skipped."""
        schedule, step = self.schedule, self.counters.step
        optimiser: Any = self.optimiser
        learning_rate = schedule.learning_rate * schedule.learning_rate_decay**self._epoch
        self.scaler.unscale_(optimiser)
        self.scaler.step(optimiser, learning_rate, step, schedule.max_gradient_norm)
        self.scaler.update()
        if self.average is not None:
            # The decay warms up, so that the random start is soon forgotten.
            decay = min(step / (step + 9), schedule.averaging)
            averages: Any = [p for p in self.average.parameters() if p.requires_grad]
            get_ema_multi_avg_fn(decay)(averages, optimiser.parameters, step)
            for kept, latest in zip(self.average.buffers(), self.network.buffers(), strict=True):
                kept.copy_(latest)

    def check(self) -> float | None:
        """Measure the validation loss, and keep the weights if it is the lowest so far."""
        counters, history = self.counters, self.history
        self._finite(torch.stack([p.detach().sum() for p in self.optimiser.parameters]).sum())
        training_loss = self._finite(self.loss_since_check)
        if self.scaler.get_scale() < 1:
            raise self._diverged()
        network = self.average or self.network
        with bfloat16_products(self.bfloat16):
            loss = self._validation_loss(network)
        if loss is None or all(loss < (earlier or 0.0) for earlier in history.validation_loss):
            history.best_step = counters.step
            self.best_weights.clear()  # Or there would briefly be two copies.
            self.best_weights = copy_of(network.state_dict())
        history.steps.append(counters.step)
        history.training_loss.append(training_loss / (counters.labels_since_check or 1))
        history.validation_loss.append(loss)
        self.counters = _Counters(counters.step)
        self.loss_since_check.zero_()
        return loss

    @torch.no_grad()
    def _validation_loss(self, network: Network) -> float | None:
        labels = int(network.targets.known(self.validation.labels).sum())
        if not labels:
            return None
        network.eval()
        rows = self._shard(np.arange(len(self.validation.labels)))
        total = torch.zeros((), device=network.device)
        with seeded(self.seed, network.device):
            for part in scoring_batches(
                network, self.validation.inputs, rows, self.schedule.budget
            ):
                total += _loss(network, self.validation.take(part))
        network.train()
        self.processes.all_reduce(total)
        return self._finite(total) / labels

    def _shard(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.processes.rank :: self.processes.size]

    def _finite(self, value: Tensor) -> float:
        if not math.isfinite(number := float(value)):
            raise self._diverged()
        return number

    def _diverged(self) -> EhrkitError:
        return EhrkitError(
            f"Training diverged by step {self.counters.step + 1}: the loss or its gradient is not "
            f"a finite number. Try -o learning_rate={self.schedule.learning_rate / 10:g}."
        )

    def fingerprint(self) -> str:
        """A hash of the settings, labels, weights and parameters. Take it before any step."""
        arrays: list[Any] = [*self.train[1:], *self.validation[1:], self._costs]
        arrays += [parameter.detach().cpu().numpy() for parameter in self.network.parameters()]
        checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
        return digest(asdict(self.schedule), self.seed, self.float16, self.bfloat16, checksums)

    def _state(self) -> dict[str, dict[str, Tensor]]:
        return {
            "weights": self.network.state_dict(),
            "average": self.average.state_dict() if self.average else {},
            "adam": self.optimiser.state,
            "loss": {"since_check": self.loss_since_check},
        }

    def save(self, checkpoint: Checkpoint) -> None:
        facts = {"counters": asdict(self.counters), "history": asdict(self.history)}
        tensors = self._state() | {"best": self.best_weights}
        checkpoint.save(tensors, facts | {"scaler": self.scaler.state_dict()})

    def restore(self, checkpoint: Checkpoint) -> bool:
        if (facts := checkpoint.facts()) is None:
            return False
        self.scaler.load_state_dict(facts["scaler"])
        self.counters, self.history = _Counters(**facts["counters"]), History(**facts["history"])
        self.best_weights = copy_of(self.network.state_dict()) if self.history.best_step else {}
        checkpoint.read_into(self._state() | {"best": self.best_weights})
        return True


def _with_mean_weight_one(examples: Labelled, network: Network) -> Labelled:
    """Then a batch's loss over its number of labels is an unbiased estimate of the weighted mean.

    Dividing by each batch's own total weight would shrink the weights that matter most.
    """
    labels = network.targets.known(examples.labels).sum(axis=1)
    weights = np.ones(len(labels)) if examples.weights is None else examples.weights
    total = weights @ labels
    return examples._replace(weights=weights * (labels.sum() / total if total else 1))


def _loss(network: Network, examples: Labelled) -> Tensor:
    batch, labels = network.collate(examples.inputs), as_tensors(examples.labels, network.device)
    if not network.takes_weights:
        return network.loss(batch, labels)
    return network.loss(batch, labels, weights=as_tensors(examples.weights, network.device))
