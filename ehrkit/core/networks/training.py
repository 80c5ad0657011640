"""The training loop of every network."""

import logging
import math
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest
from ehrkit.core.base.progress import progress
from ehrkit.core.networks.batches import scoring_batches, within_budget
from ehrkit.core.networks.checkpoints import Checkpoint, copy_of
from ehrkit.core.networks.devices import Team, current_device, running_on, seeded
from ehrkit.core.networks.network import Inputs, Network
from ehrkit.core.networks.optimiser import Optimiser
from ehrkit.core.targets import MISSING

log = logging.getLogger(__name__)

# Half precision loses small gradients, so the loss is magnified until they would overflow.
_FIRST_LOSS_SCALE = 2.0**14
_DOUBLE_LOSS_SCALE_EVERY = 1000


class Labelled(NamedTuple):
    inputs: Inputs
    labels: np.ndarray
    """As `Examples.labels`."""
    weights: np.ndarray | None = None
    """As `Examples.weights`. Without them, every example counts the same."""

    def take(self, rows: np.ndarray) -> "Labelled":
        """The examples at these ascending positions."""
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.inputs.take(rows), self.labels[rows], weights)


@dataclass(frozen=True)
class Schedule:
    steps: int
    """The most steps to take."""
    batch_size: int = 32
    learning_rate: float = 1e-3
    learning_rate_decay: float = 1.0
    """The factor applied after each epoch."""
    weight_decay: float = 0.0
    max_gradient_norm: float | None = None
    averaging: float = 0.0
    """The decay per step of the moving average of weights that is validated and kept. 0 is none."""
    check_every: int = 100
    """Steps between measurements of the validation loss."""
    patience: float = math.inf
    """Steps after the best check at which to stop."""
    budget: float = math.inf
    """The most of `Network.costs` to hold in memory at once. It does not change the gradient."""


@dataclass
class History:
    """The mean loss at each check, and which check's weights were kept."""

    steps: list[int] = field(default_factory=list)
    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float | None] = field(default_factory=list)
    best_step: int = 0


@dataclass
class _Position:
    """All that a fit must remember besides its tensors. Random numbers follow from `step`."""

    step: int = 0
    loss_since_check: float = 0.0
    labels_since_check: int = 0
    loss_scale: float = 1.0


def fit_network(
    network: Network,
    train: Labelled,
    validation: Labelled,
    schedule: Schedule,
    *,
    seed: int,
    scratch: Path,
    description: str = "Training",
) -> History:
    """Train on the current device, and leave the network with its best weights on validation.

    Called again after an interruption, it continues from a checkpoint in `scratch`.
    """
    device = current_device()
    with running_on(device):
        trainer = Trainer(network.to(device), train, validation, schedule, seed)
        name = f"checkpoint-{digest(type(network).__name__, description)}.safetensors"
        fingerprint = trainer.fingerprint()
        if trainer.team.from_leader(fingerprint.encode()).decode() != fingerprint:
            raise EhrkitError(
                "The processes under torchrun do not start from the same examples and weights. "
                "Give them all the same store, options and version of ehrkit."
            )
        checkpoint = Checkpoint(scratch / name, fingerprint, trainer.team)
        if trainer.restore(checkpoint):
            log.info("Resuming training from step %d.", trainer.at.step)
        with progress(description, schedule.steps) as advance:
            advance(trainer.at.step)
            while not trainer.finished:
                trainer.step()
                if trainer.check_due:
                    trainer.check()
                if checkpoint.due or (trainer.finished and checkpoint.exists):
                    trainer.save(checkpoint)
                advance(1, trainer.status)
    network.load_state_dict(trainer.best_weights)
    network.zero_grad()
    network.eval()
    return trainer.history


fit = fit_network


class Trainer:
    """One fit, a step at a time."""

    def __init__(
        self, network: Network, train: Labelled, validation: Labelled, schedule: Schedule, seed: int
    ) -> None:
        self.network, self.schedule, self.seed = network, schedule, seed
        self.train, self.validation = train, validation
        self.team = Team.join(network.device)
        self.optimiser = Optimiser(network, schedule.weight_decay, schedule.averaging)
        self.mixed_precision = network.device.type == "cuda"
        self.at = _Position(loss_scale=_FIRST_LOSS_SCALE if self.mixed_precision else 1.0)
        self.history = History()
        self.best_weights: dict[str, Tensor] = {}
        self._costs = network.costs(train.inputs)
        network.train()
        self._epoch, self._order = -1, np.arange(0)

    @property
    def check_due(self) -> bool:
        return self.at.step % self.schedule.check_every == 0 or self.at.step == self.schedule.steps

    @property
    def finished(self) -> bool:
        checked = self.history.steps[-1] if self.history.steps else 0
        waited = checked - self.history.best_step
        return self.at.step >= self.schedule.steps or waited >= self.schedule.patience

    @property
    def status(self) -> str:
        losses = self.history.validation_loss
        return f"validation loss {losses[-1]:.4f}" if losses and losses[-1] is not None else ""

    def step(self) -> None:
        """Update the weights from the next batch."""
        rows = self._next_rows()
        labels = int((self.train.labels[rows] != MISSING).sum())
        if labels:
            loss = self._backpropagate(rows, labels)
            # Overflow is routine in half precision: the same batch is tried at a smaller scale.
            while self.mixed_precision and not self.optimiser.gradient.sum().isfinite():
                self.at.loss_scale /= 2
                if self.at.loss_scale < 1:
                    raise self._diverged()
                loss = self._backpropagate(rows, labels)
            self._update()
            self.at.loss_since_check += loss
            self.at.labels_since_check += labels
        self.at.step += 1
        if self.mixed_precision and self.at.step % _DOUBLE_LOSS_SCALE_EVERY == 0:
            self.at.loss_scale *= 2

    def _next_rows(self) -> np.ndarray:
        examples = len(self.train.labels)
        batches = math.ceil(examples / self.schedule.batch_size)
        epoch, batch = divmod(self.at.step, batches)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = np.random.default_rng([self.seed, epoch]).permutation(examples)
        # Batches of near-equal size: a last one of two patients would jolt the weights.
        return np.sort(self._order[batch * examples // batches : (batch + 1) * examples // batches])

    def _backpropagate(self, rows: np.ndarray, labels: int) -> float:
        """Fill the gradient of the batch's mean loss, and return its summed loss."""
        device, team = self.network.device, self.team
        self.optimiser.gradient.zero_()
        total = torch.zeros((), device=device)
        seed = zlib.crc32(f"{self.seed} {self.at.step} {team.rank}".encode())
        with seeded(seed, device):
            for part in within_budget(self._share(rows), self._costs, self.schedule.budget):
                with torch.autocast(device.type, torch.float16, enabled=self.mixed_precision):
                    loss = self._loss(self.train, part)
                (loss * (self.at.loss_scale / labels)).backward()
                total += loss.detach()
        team.add_up(self.optimiser.gradient)
        return self._finite(team.add_up(total))

    def _update(self) -> None:
        gradient, schedule = self.optimiser.gradient, self.schedule
        if self.mixed_precision:
            gradient /= self.at.loss_scale
        if schedule.max_gradient_norm:
            gradient *= (schedule.max_gradient_norm / gradient.dot(gradient).sqrt()).clamp(max=1)
        learning_rate = schedule.learning_rate * schedule.learning_rate_decay**self._epoch
        self.optimiser.update(learning_rate, self.at.step)

    def check(self) -> None:
        """Measure the validation loss, and keep the weights if it is the lowest so far."""
        at, history = self.at, self.history
        self._finite(torch.stack([p.detach().sum() for p in self.optimiser.parameters]).sum())
        with self.optimiser.averaged():
            loss = self._validation_loss()
            if loss is None or all(loss < (earlier or 0.0) for earlier in history.validation_loss):
                history.best_step = at.step
                self.best_weights = copy_of(self.network.state_dict())
        history.steps.append(at.step)
        history.training_loss.append(at.loss_since_check / max(at.labels_since_check, 1))
        history.validation_loss.append(loss)
        at.loss_since_check, at.labels_since_check = 0.0, 0

    @torch.no_grad()
    def _validation_loss(self) -> float | None:
        labels = int((self.validation.labels != MISSING).sum())
        if not labels:
            return None
        self.network.eval()
        rows = self._share(np.arange(len(self.validation.labels)))
        costs = self.network.costs(self.validation.inputs)
        total = torch.zeros((), device=self.network.device)
        with seeded(self.seed, self.network.device):
            for part in scoring_batches(rows, costs, self.schedule.budget):
                total += self._loss(self.validation, part)
        self.network.train()
        return self._finite(self.team.add_up(total)) / labels

    def _share(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.team.rank :: self.team.size]

    def _loss(self, examples: Labelled, rows: np.ndarray) -> Tensor:
        batch = self.network.collate(examples.inputs.take(rows))
        labels = torch.from_numpy(examples.labels[rows]).to(self.network.device, torch.int64)
        return self.network.loss(batch, labels)

    def _finite(self, value: Tensor) -> float:
        if not math.isfinite(number := float(value)):
            raise self._diverged()
        return number

    def _diverged(self) -> EhrkitError:
        return EhrkitError(
            f"Training diverged at step {self.at.step + 1}: the loss or its gradient is not a "
            f"finite number. Try -o learning_rate={self.schedule.learning_rate / 10:g}."
        )

    def fingerprint(self) -> str:
        """Changes with the settings, the labels and the first weights. Call it before any step."""
        arrays = [self.train.labels, self.validation.labels, self._costs]
        arrays += [parameter.detach().cpu().numpy() for parameter in self.network.parameters()]
        checksums = [zlib.crc32(array.tobytes()) for array in arrays]
        return digest(asdict(self.schedule), self.seed, self.mixed_precision, checksums)

    def save(self, checkpoint: Checkpoint) -> None:
        tensors = {
            "weights": self.network.state_dict(),
            "best": self.best_weights,
            "adam": self.optimiser.state,
        }
        checkpoint.save(tensors, {"at": asdict(self.at), "history": asdict(self.history)})

    def restore(self, checkpoint: Checkpoint) -> bool:
        if (saved := checkpoint.load()) is None:
            return False
        tensors, facts = saved
        self.network.load_state_dict(tensors["weights"])
        self.best_weights = tensors.get("best", {})
        for name, tensor in self.optimiser.state.items():
            tensor.copy_(tensors["adam"][name])
        self.at, self.history = _Position(**facts["at"]), History(**facts["history"])
        return True
