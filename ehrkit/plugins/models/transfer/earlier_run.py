"""An earlier run's network as a featuriser, with a copy of it in the new run."""

from pathlib import Path

import numpy as np

import ehrkit
from ehrkit import (
    Coverage,
    EhrkitError,
    Examples,
    FitContext,
    Flat,
    NetworkModel,
    NoteFeatures,
    Section,
    Table,
)
from ehrkit.features import load_encoder, redact_encoder, save_encoder

_LOW_COVERAGE = 0.8
"""Where the encoder knows a smaller share of the tokens, the user is told."""


class RunVectors:
    encoder: NetworkModel

    def __init__(self, run: Path) -> None:
        self.run = run

    def fit(self, train: Examples, context: FitContext) -> None:
        """Nothing is learned. The user is told how well the encoder suits these notes."""
        model = ehrkit.load_run(self.run).model
        if not (isinstance(model, NetworkModel) and isinstance(model.features, NoteFeatures)):
            raise EhrkitError(
                f"{self.run} is a {model.name} run, which holds no encoder of notes to take over. "
                "Give -o encoder the folder of a han, han2, cnn or cnn2 run."
            )
        self.encoder = model
        model.features.remark_on(train, context)
        known, total = self.coverage(train)["words"]
        if not known:
            raise EhrkitError(
                "The encoder knows no word of the training notes. Pre-train on notes in the same "
                "language, or use bow-svm."
            )
        if known < _LOW_COVERAGE * total:
            context.remark(f"The encoder knows only {known / total:.0%} of the training tokens.")

    def transform(self, examples: Examples) -> Flat:
        """Vectors of unit length, or zero for an example without text."""
        vectors = self.encoder.embed(examples)
        return Flat(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return self.encoder.coverage(examples)

    def sections(self, train: Examples) -> list[Section]:
        known, total = self.coverage(train)["words"]
        targets = ", ".join(target.name for target in self.encoder.targets)
        table = Table(
            columns=["Model", "Last trained to predict", "Training tokens that it knows"],
            rows=[[self.encoder.name, targets, f"{known / total:.1%}"]],
        )
        return [Section(title="Encoder", blocks=[table]), *self.encoder.features.sections(train)]

    def redact(self, train: Examples) -> np.ndarray:
        redact_encoder(self.encoder, train)
        return np.arange(self.encoder.network.head.in_features)

    def save(self, folder: Path) -> None:
        save_encoder(self.encoder, folder)

    def load(self, folder: Path) -> None:
        self.encoder = load_encoder(folder)
