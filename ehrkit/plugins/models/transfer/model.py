"""Transfer: an encoder that was trained on one task serves another."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from ehrkit import FitContext
from ehrkit.features import TextOptions
from ehrkit.plugins.models.baselines.base import LinearSvmModel
from ehrkit.plugins.models.baselines.options import TuningOptions

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from ehrkit import Examples, Trial
    from ehrkit.plugins.models.transfer.encoder import PatientVectors
    from ehrkit.plugins.models.transfer.pretrained import PretrainedVectors


class TransferOptions(TuningOptions):
    encoder: Path | None = None
    """The folder of a han, han2, cnn or cnn2 run. Give either this or text.encoder."""
    text: TextOptions = TextOptions()
    finetune: bool = False
    """Train the encoder on this task's labels before the SVMs are fitted."""
    finetune_epochs: int = Field(20, gt=0)
    """With finetune, the most passes over the training examples."""

    @model_validator(mode="after")
    def _one_encoder(self) -> Self:
        if (self.encoder is None) == (self.text.encoder is None):
            raise ValueError(
                "exactly one encoder is required: -o encoder=RUN for an earlier run's, or "
                "-o text.encoder=NAME_OR_FOLDER for one from Hugging Face"
            )
        if self.finetune and self.encoder is None:
            raise ValueError("text.encoder stays frozen, so leave out finetune")
        return self


class Transfer(LinearSvmModel):
    """Linear SVMs on the patient vectors of a pre-trained note encoder."""

    name = "transfer"
    reads = "notes"
    options: TransferOptions
    features: PatientVectors | PretrainedVectors

    def earlier_runs(self) -> list[Path]:
        return [self.options.encoder] if self.options.encoder else []

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        from ehrkit.plugins.models.transfer.encoder import PatientVectors

        if self.options.encoder:
            self.features = vectors = PatientVectors.of_run(self.options.encoder)
            if self.options.finetune:
                limits = {"epochs": self.options.finetune_epochs, "steps": None}
                vectors.encoder.options = vectors.encoder.options.model_copy(update=limits)
                vectors.encoder.finetune(self.targets, train, validation, context)
        super().fit(train, validation, context)

    def make_features(self) -> PatientVectors | PretrainedVectors:
        from ehrkit.plugins.models.transfer.encoder import PatientVectors
        from ehrkit.plugins.models.transfer.pretrained import PretrainedVectors

        if self.options.text.encoder:
            return PretrainedVectors(self.options.text.encoder)
        # `fit` has set the encoder up already; `load` has not.
        return getattr(self, "features", None) or PatientVectors()

    def embed(self, examples: Examples) -> np.ndarray:
        return self.features.embed(examples)

    def attend(self, examples: Examples) -> pl.DataFrame | None:
        from ehrkit.plugins.models.transfer.encoder import PatientVectors

        own = isinstance(self.features, PatientVectors) and self.features.encoder
        return own.attend(examples) if own else None

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return super().check_options(trial) | {"encoder": trial.earlier_run("cnn2")}
