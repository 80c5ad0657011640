"""The base of models that are a torch network. Importing it does not import torch."""

from __future__ import annotations

import json
import math
from abc import abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sections import Lines, Section
from ehrkit.core.models import references
from ehrkit.core.models.description import Method
from ehrkit.core.models.model import ALL_KINDS, CLASS_KINDS, Coverage, Featuriser, FitContext, Model
from ehrkit.core.models.redaction import redact, unknown_contents
from ehrkit.core.models.search_space import Range, SearchSpace
from ehrkit.core.networks.options import EPOCHS, TrainingOptions
from ehrkit.core.networks.schedule import History, Schedule

if TYPE_CHECKING:
    import numpy as np

    from ehrkit.core.examples.examples import Examples
    from ehrkit.core.networks.network import Network
    from ehrkit.core.targets import Targets

_LOSSES = {
    "regression": " on the squared error",
    "survival": " on the likelihood of piecewise-constant, cause-specific hazards",
}


class UnsuitedNetwork(EhrkitError):
    """A network's own `loss` or `forward` was written for other kinds of target."""


class NetworkModel(Model):
    """A subclass writes `make_features` and `make_network`, and inherits the rest."""

    handles = ALL_KINDS
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(1e-4, 1e-2, log=True),
        "weight_decay": Range(1e-6, 1e-2, log=True),
        "batch_size": [16, 32, 64, 128],
    }
    options: TrainingOptions
    features: Any
    network: Any
    history: History

    @abstractmethod
    def make_features(self) -> Featuriser:
        """A featuriser that has not been fitted."""

    @abstractmethod
    def make_network(self) -> Network:
        """An untrained network for `self.features`, by now fitted or loaded, and `self.targets`."""

    @property
    def budget(self) -> float:
        """The most of `Network.costs` to hold in memory at once."""
        return math.inf

    def method(self) -> Method:
        return self.described(f"the neural network {self.name}")

    def described(self, network: str, *cited: str) -> Method:
        """The `Method` of such a network, with how it was trained."""
        loss = (
            "" if self._has_own("loss") else _LOSSES.get(self.targets.kind, " on the cross-entropy")
        )
        lazily = " (lazy updates of the embedding)" if self.history.lazy_updates else ""
        text = f"{network}, trained with Adam{lazily}{loss}"
        if self.history.validation_loss[-1] is not None:
            text += " and stopped early by the loss of the validation patients"
        hazards = [references.PIECEWISE_HAZARD] if loss == _LOSSES["survival"] else []
        return Method(text=text, references=[*cited, references.ADAM, *hazards])

    def _has_own(self, method: str) -> bool:
        from ehrkit.core.networks.network import Network

        return getattr(type(self.network), method) is not getattr(Network, method)

    def _require_suited_network(self) -> None:
        kind, is_inherited = self.targets.kind, self.handles is NetworkModel.handles
        if self._has_own("loss") and is_inherited and kind not in CLASS_KINDS:
            raise UnsuitedNetwork(
                f"The network of {self.name} has a `loss` of its own, which may not suit a {kind} "
                "target. If it does, list that kind in the model's `handles`."
            )
        if self._has_own("forward") and kind == "regression":
            raise UnsuitedNetwork(
                f"The network of {self.name} has a `forward` of its own, but a number gets its "
                "unit from the layer `head`, which must come last. Move that code into `embed`."
            )

    def initialise(self, train: Examples, inputs: Any, context: FitContext) -> None:
        """Set first weights from the training examples. Unlike `make_network`, `load` skips it."""
        self.network.start_at_prevalence(train.labels, train.weights)

    def schedule(self, examples: int) -> Schedule:
        """How to train on this many examples."""
        options = self.options
        epoch = math.ceil(examples / self.batch_size(examples))
        check_every = options.check_every or self.steps_between_checks(examples)
        return Schedule(
            steps=options.steps or (options.epochs or EPOCHS) * epoch,
            check_every=min(check_every, epoch),
            patience=options.patience * check_every,
            budget=self.budget,
            batch_size=self.batch_size(examples),
            learning_rate=options.learning_rate,
            learning_rate_decay=options.learning_rate_decay,
            weight_decay=options.weight_decay,
            max_gradient_norm=options.max_gradient_norm,
            averaging=options.averaging,
            sparse_updates=options.sparse_updates,
            mixed_precision=options.mixed_precision,
        )

    def batch_size(self, examples: int) -> int:
        """The option, unless a model lets it follow the cohort."""
        return self.options.batch_size

    def steps_between_checks(self, examples: int) -> int:
        """The default of the option `check_every`: an epoch."""
        return math.ceil(examples / self.batch_size(examples))

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        from ehrkit.core.networks.devices import current_device, initialising

        current_device()  # An absent one is reported before any long work.
        self.features = self.make_features()
        self.features.fit(train, context)
        inputs = self.features.transform(train)
        with initialising(context.seed):
            self.network = self.make_network()
            self.initialise(train, inputs, context)
        self._train(inputs, train, validation, context)

    def finetune(
        self, targets: Targets, train: Examples, validation: Examples, context: FitContext
    ) -> None:
        """Train a fitted model further on other targets, with a new output layer."""
        from ehrkit.core.networks.devices import initialising

        self.targets = targets
        with initialising(context.seed):
            self.network.replace_head(targets)
        self.network.start_at_prevalence(train.labels, train.weights)
        self._train(self.features.transform(train), train, validation, context)

    def _train(
        self, inputs: Any, train: Examples, validation: Examples, context: FitContext
    ) -> None:
        from ehrkit.core.networks.causal import inputs_for, require_causal, sequence_bounds
        from ehrkit.core.networks.training import Labelled, fit_network

        self._require_suited_network()
        inputs = inputs_for(self.network, inputs)
        require_causal(self.network, inputs, self.name)
        if not self.network.takes_weights and (train.weights != 1).any():
            context.remark(
                f"{self.name} was trained without the weights that correct for lost follow-up, "
                "because its network's `loss` has no parameter `weights`."
            )
        self.history = fit_network(
            self.network,
            Labelled(inputs, train.labels, train.weights),
            Labelled(self._inputs(validation), validation.labels, validation.weights),
            self.schedule(len(sequence_bounds(inputs)) - 1),
            seed=context.seed,
            scratch=context.scratch,
            description=f"Training {self.name}",
            on_validation=context.on_validation,
        )
        # Again, since weights that began at zero could have hidden a look ahead.
        require_causal(self.network, inputs, self.name)

    def _inputs(self, examples: Examples) -> Any:
        from ehrkit.core.networks.causal import inputs_for

        return inputs_for(self.network, self.features.transform(examples))

    def predict(self, examples: Examples) -> np.ndarray:
        from ehrkit.core.networks import batches

        return batches.predict(self.network, self._inputs(examples), self.budget)

    def embed(self, examples: Examples) -> np.ndarray:
        from ehrkit.core.networks import batches

        return batches.embed(self.network, self._inputs(examples), self.budget)

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return self.features.coverage(examples)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        return [*self.features.sections(train), self._training_curve()]

    def _training_curve(self) -> Section:
        history = self.history
        curve = Lines(
            x=[float(step) for step in history.steps],
            series={"training": [*history.training_loss], "validation": history.validation_loss},
            x_axis="Step",
            y_axis="Mean loss",
        )
        kept = (
            "There were no validation labels, so the last weights were kept."
            if history.validation_loss[-1] is None
            else f"The weights of step {history.best_step:,} did best on validation and were kept."
        )
        text = f"Training took {history.steps[-1]:,} steps. {kept}"
        return Section(title="Training", text=text, blocks=[curve])

    def redact(self, train: Examples) -> None:
        from ehrkit.core.networks import devices

        if (table := self.network.input_table) is None:
            raise unknown_contents(self.network)
        weights = self.network.state_dict()
        weights[table] = weights[table][redact(self.features, train).tolist()]
        with devices.seeded(0):
            self.network = self.make_network()
        self.network.load_state_dict(weights)
        self.network.to(devices.current_device()).eval()

    def save(self, folder: Path) -> None:
        from safetensors.torch import save_file

        from ehrkit.core.networks.checkpoints import copy_of

        self.features.save(folder)
        save_file(copy_of(self.network.state_dict()), folder / "weights.safetensors")
        (folder / "history.json").write_text(json.dumps(asdict(self.history)))

    def load(self, folder: Path) -> None:
        from safetensors.torch import load_file

        from ehrkit.core.networks import devices

        self.features = self.make_features()
        self.features.load(folder)
        with devices.seeded(0):
            self.network = self.make_network()
        self.network.load_state_dict(load_file(folder / "weights.safetensors"))
        self.network.to(devices.current_device()).eval()
        self.history = History(**json.loads((folder / "history.json").read_text()))
