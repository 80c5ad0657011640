"""Transfer: an encoder that was trained on one task serves another."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from ehrkit import FitContext, learners
from ehrkit.features import TextOptions
from ehrkit.learners import ALL_KINDS, ColumnwiseModel, Method, TuningOptions, references

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from ehrkit import Examples, Featuriser, Trial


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


class Transfer(ColumnwiseModel):
    """Linear SVMs, or Cox regression, on the patient vectors of a pre-trained note encoder."""

    name = "transfer"
    reads = "notes"
    handles = ALL_KINDS
    options: TransferOptions

    def make_features(self) -> Featuriser:
        from ehrkit.plugins.models.transfer.earlier_run import RunVectors
        from ehrkit.plugins.models.transfer.pretrained import PretrainedVectors

        run, pretrained = self.options.encoder, self.options.text.encoder
        return RunVectors(run) if run else PretrainedVectors(str(pretrained))

    def make_learner(self) -> learners.Learner:
        return (learners.Cox if self.targets.kind == "survival" else learners.LinearSvm)(
            self.options
        )

    def method(self) -> Method:
        model, cited = "a linear support vector machine", references.SVM
        if self.targets.kind == "survival":
            model, cited = "Cox regression with a ridge penalty", references.RIDGE_COX
        elif self.targets.kind == "regression":
            model, cited = "ridge regression", references.RIDGE
        state = "fine-tuned" if self.options.finetune else "frozen"
        model += f" on the patient vectors of a pre-trained, {state} encoder of notes"
        design = [] if self.options.text.encoder else [references.HAN]
        return self.described(model, "the penalty's strength", cited, *design)

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        self.features = self.make_features()
        self.features.fit(train, context)
        if self.options.finetune:
            encoder = self.features.encoder
            limits = {"epochs": self.options.finetune_epochs, "steps": None}
            encoder.options = encoder.options.model_copy(update=limits)
            encoder.finetune(self.targets, train, validation, context)
        self.fit_matrix(self.embed(train), train, context.seed)

    def embed(self, examples: Examples) -> np.ndarray:
        return self.features.transform(examples).matrix

    def attend(self, examples: Examples) -> pl.DataFrame | None:
        return self.features.encoder.attend(examples) if self.options.encoder else None

    def earlier_runs(self) -> list[Path]:
        return [self.options.encoder] if self.options.encoder else []

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"folds": 2, "encoder": trial.earlier_run("cnn2")}
