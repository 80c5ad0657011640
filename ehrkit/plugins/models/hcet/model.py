"""`hcet`, and the baseline `mime`, which is the same network with fewer inputs."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from ehrkit import Modalities, NetworkModel, SearchSpace, TrainingOptions
from ehrkit.features import PAPER_MODALITIES, VisitOptions
from ehrkit.learners import Method, references

if TYPE_CHECKING:
    from ehrkit import Examples, Section, Trial, VisitFeatures
    from ehrkit.nn import Schedule
    from ehrkit.plugins.models.hcet.network import HCETNetwork

PAPER_TRAINING_PATIENTS = 7_104
PAPER_STEPS = 2_000
PAPER_CHECK_EVERY = 100
VISITS_IN_MEMORY = 30_000


def _scaled(steps: int, examples: int) -> int:
    """The paper's steps, or more, so that a larger cohort is seen as many times."""
    return math.ceil(steps * max(1.0, examples / PAPER_TRAINING_PATIENTS))


class HCETOptions(TrainingOptions, VisitOptions):
    modalities: Modalities = PAPER_MODALITIES
    """Inputs: by default the paper's, which are diagnoses, procedures, medications, demographics
    and topics. all adds labs and other."""
    attention: bool = True
    """Learn a weight for each modality. Without it, the modalities are simply added."""
    embedding_size: int = Field(200, gt=0, le=4096)
    """The length of the vectors of codes and visits."""
    hidden_size: int = Field(256, gt=0, le=4096)
    """The length of the GRU's state, which is the patient's vector."""

    batch_size: int = 50
    weight_decay: float = 1e-4
    sparse_updates: bool = True
    epochs: int | None = None
    """The most passes over the training examples. By default, 2,000 steps or 14 passes if more."""
    check_every: int | None = None
    """Steps between validation checks, an epoch at most. By default 100, growing with the limit."""


class HCET(NetworkModel):
    """Codes, note topics and demographics of each visit, read in order by a GRU."""

    name = "hcet"
    title = "HCET"
    options: HCETOptions
    search_space: ClassVar[SearchSpace] = {
        **NetworkModel.search_space,
        "embedding_size": [50, 100, 200],
        "hidden_size": [64, 128, 256],
    }

    def make_features(self) -> VisitFeatures:
        from ehrkit import VisitFeatures

        return VisitFeatures.from_options(self.options)

    def make_network(self) -> HCETNetwork:
        from ehrkit.plugins.models.hcet.network import HCETNetwork

        return HCETNetwork(
            self.features.modalities,
            self.features.feature_modality,
            self.targets,
            attention=self.options.attention,
            embedding_size=self.options.embedding_size,
            hidden_size=self.options.hidden_size,
        )

    @property
    def budget(self) -> float:
        return VISITS_IN_MEMORY

    def schedule(self, examples: int) -> Schedule:
        schedule = super().schedule(examples)
        if self.options.steps or self.options.epochs:
            return schedule
        return replace(schedule, steps=_scaled(PAPER_STEPS, examples))

    def steps_between_checks(self, examples: int) -> int:
        return _scaled(PAPER_CHECK_EVERY, examples)

    def method(self) -> Method:
        attention = "with" if self.options.attention else "without"
        network = f"{self.title}, a recurrent network on embedded visits, {attention} attention"
        return self.described(f"{network} to each kind of input", references.HCET)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        from ehrkit.plugins.models.hcet.report import modality_section

        return [modality_section(self, test), *super().sections(train, test)]

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"embedding_size": 16, "hidden_size": 16, "epochs": 10, "learning_rate": 0.01}


class MiMEOptions(HCETOptions):
    modalities: Modalities = ("diagnoses", "procedures", "medications")
    attention: bool = False


class MiME(HCET):
    """The HCET paper's MiME*: diagnoses, procedures and medications, without attention."""

    name = "mime"
    title = "MiME*"
    reads = "codes"
    options: MiMEOptions
