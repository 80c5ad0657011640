"""The four models: recurrent with attention or convolutional, in three levels or two."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit import FitContext, NetworkModel, Range, SearchSpace, Section
from ehrkit.learners import Method, references
from ehrkit.plugins.models.han.options import (
    Han2Options,
    HanOptions,
    HierarchyOptions,
    ThreeLevelOptions,
)

if TYPE_CHECKING:
    import polars as pl

    from ehrkit import Examples, NoteFeatures, Notes, Trial
    from ehrkit.plugins.models.han.network import Encoder, HierarchicalNetwork

_FEWEST_STEPS_BETWEEN_CHECKS = 20


class HierarchicalModel(NetworkModel):
    reads = "notes"
    options: HierarchyOptions
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(3e-4, 3e-3, log=True),
        "batch_size": [16, 32, 64],
        "dropout": Range(0.0, 0.5),
        "tune_vectors": [True, False],
    }
    levels: ClassVar[int]
    title: ClassVar[str]

    @abstractmethod
    def make_encoders(self) -> list[Encoder]:
        """One for each level, from words upwards."""

    def make_features(self) -> NoteFeatures:
        from ehrkit import NoteFeatures

        span = self.options.span if isinstance(self.options, ThreeLevelOptions) else "all"
        return NoteFeatures(self.options, span)

    def make_network(self) -> HierarchicalNetwork:
        from ehrkit.plugins.models.han.network import HierarchicalNetwork

        network = HierarchicalNetwork(
            len(self.features.vocabulary) + 1,
            self.features.dimensions,
            self.make_encoders(),
            self.targets,
            self.options.dropout,
            self.budget,
        )
        network.embedding.requires_grad_(self.options.tune_vectors)
        return network

    def initialise(self, train: Examples, inputs: Notes, context: FitContext) -> None:
        super().initialise(train, inputs, context)
        self.network.start_from(self.features.vectors)

    @property
    def budget(self) -> int:
        from ehrkit.nn import current_device
        from ehrkit.plugins.models.han.network import token_budget

        return self.options.step_tokens or token_budget(current_device())

    def method(self) -> Method:
        over = "words and sentences" if self.levels == 2 else "words, sentences and groups of notes"
        return self.described(f"{self.title} over {over}", references.HAN)

    def steps_between_checks(self, examples: int) -> int:
        """These networks peak within a few epochs, and a large cohort's epoch takes hours."""
        epoch = super().steps_between_checks(examples)
        return max(math.ceil(epoch / 4), _FEWEST_STEPS_BETWEEN_CHECKS)

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"dimensions": 16, "epochs": 8, "learning_rate": 0.01, "averaging": 0}


class _Attentive(HierarchicalModel):
    options: Han2Options
    search_space: ClassVar[SearchSpace] = {
        **HierarchicalModel.search_space,
        "hidden_size": [50, 100, 200],
    }
    title = "a hierarchical attention network"

    def make_encoders(self) -> list[Encoder]:
        from ehrkit.plugins.models.han.network import attention_encoders

        return attention_encoders(self.features.dimensions, self.levels, self.options.hidden_size)

    def attend(self, examples: Examples) -> pl.DataFrame:
        from ehrkit.plugins.models.han.attention import attention_by_token

        return attention_by_token(self.network, self.features, examples)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        from ehrkit.plugins.models.han.attention import attention_sections

        return attention_sections(self.network, self.features, test) + super().sections(train, test)

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return super().check_options(trial) | {"hidden_size": 8}


class _Convolutional(HierarchicalModel):
    title = "a hierarchical convolutional network"

    def make_encoders(self) -> list[Encoder]:
        from ehrkit.plugins.models.han.network import convolution_encoders

        return convolution_encoders(self.features.dimensions, self.levels)

    def initialise(self, train: Examples, inputs: Notes, context: FitContext) -> None:
        super().initialise(train, inputs, context)
        self.network.centre_filters(inputs)


class Han(_Attentive):
    """A hierarchical attention network over words, sentences and groups of notes."""

    name = "han"
    options: HanOptions
    levels = 3


class Han2(_Attentive):
    """A hierarchical attention network over words and sentences."""

    name = "han2"
    levels = 2


class Cnn(_Convolutional):
    """A convolutional network over words, sentences and groups of notes."""

    name = "cnn"
    options: ThreeLevelOptions
    levels = 3


class Cnn2(_Convolutional):
    """A convolutional network over words and sentences."""

    name = "cnn2"
    levels = 2
