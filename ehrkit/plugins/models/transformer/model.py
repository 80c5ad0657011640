"""`transformer`."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit import (
    EhrkitError,
    NetworkModel,
    Range,
    SearchSpace,
    Section,
    Table,
    features,
    nn,
    spell_duration,
)
from ehrkit.learners import Method
from ehrkit.plugins.models.transformer.options import (
    OF_ENCODER,
    PretrainingOptions,
    TransformerOptions,
)

if TYPE_CHECKING:
    from ehrkit import Examples, FitContext, Trial
    from ehrkit.features import TimelineFeatures
    from ehrkit.nn import Schedule
    from ehrkit.plugins.models.transformer.network import TransformerNetwork

_PAPER = (
    "Vaswani A, Shazeer N, Parmar N, et al. Attention is all you need. Adv Neural Inf Process "
    "Syst. 2017;30:5998-6008."
)
_FORECASTING = (
    "Tipirneni S, Reddy CK. Self-supervised transformer for sparse and irregularly sampled "
    "multivariate clinical time-series. ACM Trans Knowl Discov Data. 2022;16(6):105."
)
_SETTINGS = "transformer.json"
_BYTES_PER_STEP = 150_000_000
_SHORTEST_WAIT, _LONGEST_WAIT = 20, 200
_STEPS_PER_EPOCH = 200
_LEARNING_RATE, _FINE_TUNING_RATE = 1e-3, 2e-4
_FEWEST_PRETRAINING_STEPS = 1_000


class Transformer(NetworkModel):
    """The whole timeline, with values, codes and notes, read by self-attention."""

    name = "transformer"
    options: TransformerOptions
    features: TimelineFeatures
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(1e-4, 3e-3, log=True),
        "weight_decay": Range(1e-5, 3e-2, log=True),
        "masking": Range(0.0, 0.5),
        "dropout": Range(0.0, 0.5),
    }
    is_pretrained = False

    def make_features(self) -> TimelineFeatures:
        options = self.options
        return features.TimelineFeatures(
            options.modalities,
            options.topics,
            code_level=options.code_level,
            time_step=options.time_step,
            most_tests=options.tests,
            most_steps=options.max_steps,
        )

    def make_network(self) -> TransformerNetwork:
        from ehrkit.plugins.models.transformer.network import Encoder, TransformerNetwork

        options = self.options
        encoder = Encoder(self.features, options.hidden_size, options.layers, options.masking)
        return TransformerNetwork(encoder, self.targets, options.dropout)

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        from ehrkit.plugins.models.transformer.probing import probe

        self._start(train, context)
        if self.options.encoder:
            probe(self.network, self.embed(train), train, context)
        else:
            self.network.start_at_prevalence(train.labels, train.weights)
        self._train(self.features.transform(train), train, validation, context)

    def pretrain(self, train: Examples, validation: Examples, context: FitContext) -> None:
        """Learn from timelines alone. Afterwards the model has vectors, but no scores."""
        from ehrkit.plugins.models.transformer.forecasting import NO_TARGETS, Forecaster, unlabelled

        self.options = PretrainingOptions(**self.options.model_dump(exclude_unset=True))
        self.targets = NO_TARGETS
        self._start(train, context)
        inputs, held = (self.features.transform(each).windows() for each in (train, validation))
        with nn.initialising(context.seed):
            forecaster = Forecaster(self.network.encoder, self.features, inputs)
        schedule = self.schedule(len(inputs))
        if not {"epochs", "steps"} & self.options.model_fields_set:
            schedule = replace(schedule, steps=max(schedule.steps, _FEWEST_PRETRAINING_STEPS))
        self.history = nn.fit_network(
            forecaster,
            unlabelled(inputs),
            unlabelled(held),
            schedule,
            seed=context.seed,
            scratch=context.scratch,
            description="Pre-training",
        )
        self.is_pretrained = True

    def _start(self, train: Examples, context: FitContext) -> None:
        """Learn the features and make a network, or take both from the earlier run."""
        device = nn.current_device()  # An absent one is reported before any long work.
        earlier = None
        if run := self.options.encoder:
            earlier = features.timeline_encoder(run, train, context.remark)
            self._settle(
                earlier.options.model_copy(update={"time_step": earlier.features.step}), run
            )
            self.features, self.is_pretrained = earlier.features, earlier.is_pretrained
            self.features.align(train)
        else:
            self.features = self.make_features().fit(train, context)
        with nn.initialising(context.seed):
            self.network = self.make_network().to(device)
        if earlier:
            self.network.encoder.load_state_dict(earlier.network.encoder.state_dict())

    def _settle(self, earlier: TransformerOptions, run: Path) -> None:
        for name in sorted(OF_ENCODER & self.options.model_fields_set):
            if getattr(self.options, name) not in (None, getattr(earlier, name)):
                raise EhrkitError(
                    f"The encoder {run} settles the option {name}, and was made with another "
                    "value. Leave that option out here, and give it to `ehrkit pretrain`."
                )
        settled = {name: getattr(earlier, name) for name in OF_ENCODER}
        self.options = self.options.model_copy(update=settled)

    @property
    def budget(self) -> float:
        """In tokens."""
        return _BYTES_PER_STEP // self.network.bytes_per_cost

    def schedule(self, examples: int) -> Schedule:
        # An epoch of a small cohort is a step or two: too few to judge by.
        schedule = super().schedule(examples)
        patience = max(schedule.patience, self.options.patience * _SHORTEST_WAIT)
        usual_rate = _FINE_TUNING_RATE if self.options.encoder else _LEARNING_RATE
        rate = self.options.learning_rate or usual_rate
        return replace(schedule, patience=patience, learning_rate=rate)

    def batch_size(self, examples: int) -> int:
        """In small batches, a large cohort's loss is so noisy that training may stop by chance."""
        return self.options.batch_size or min(max(examples // _STEPS_PER_EPOCH, 32), 128)

    def steps_between_checks(self, examples: int) -> int:
        """An epoch, or less of a large cohort, so that a check costs a small share of the time."""
        epoch = super().steps_between_checks(examples)
        return max(math.ceil(epoch / 4), min(epoch, _LONGEST_WAIT))

    def method(self) -> Method:
        options = self.options
        network = (
            f"a {options.layers}-layer causal transformer of {options.hidden_size} units, on the "
            f"record in steps of {spell_duration(self.features.step)}"
        )
        if not self.is_pretrained:
            return self.described(network, _PAPER)
        network += ", pre-trained without labels to forecast the record"
        return self.described(network, _PAPER, _FORECASTING)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        sections = super().sections(train, test)
        if not self.options.encoder:
            return sections
        settled = self.options.model_dump(include=OF_ENCODER - {"topics"})
        settled |= {"modalities": ", ".join(self.features.modalities)}
        table = Table(columns=["Option", "Value"], rows=[[k, str(v)] for k, v in settled.items()])
        text = "The network started from an earlier run, which settled these options."
        return [Section(title="Encoder", text=text, blocks=[table]), *sections]

    def earlier_runs(self) -> list[Path]:
        return [self.options.encoder] if self.options.encoder else []

    def redact(self, train: Examples) -> None:
        """Every weight belongs to a feature that enough patients have."""
        features.redact(self.features, train)

    def save(self, folder: Path) -> None:
        super().save(folder)
        settled = self.options.model_dump(mode="json", include=OF_ENCODER)
        (folder / _SETTINGS).write_text(json.dumps([settled, self.is_pretrained]), "utf-8")

    def load(self, folder: Path) -> None:
        settled, self.is_pretrained = json.loads((folder / _SETTINGS).read_bytes())
        self.options = TransformerOptions(**self.options.model_dump() | settled)
        super().load(folder)

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        quick = {"hidden_size": 16, "layers": 1, "epochs": 6, "learning_rate": 0.01}
        return quick | {"topics": {"count": 4, "iterations": 5}}
