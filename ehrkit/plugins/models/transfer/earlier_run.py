"""An earlier run's network as a featuriser, with a copy of it in the new run."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import cast

import numpy as np
from pydantic import TypeAdapter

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
    nn,
)
from ehrkit.features import redact
from ehrkit.tasks import AnyTarget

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
        """The encoder's words are judged by its own training patients, whom it has counted."""
        encoder = self.encoder
        # Its output layer is unused here, and may be for classes that few patients have.
        encoder.targets = ehrkit.Targets((ehrkit.Target("none"),))
        with nn.initialising(0):
            encoder.network.replace_head(encoder.targets)
        redact(encoder, train)
        paths = [name for name, value in encoder.options if isinstance(value, Path)]
        encoder.options = encoder.options.model_copy(update=dict.fromkeys(paths))
        return np.arange(encoder.network.head.in_features)

    def save(self, folder: Path) -> None:
        (folder / "encoder").mkdir()
        self.encoder.save(folder / "encoder")
        settings = {
            "model": self.encoder.name,
            "options": self.encoder.options.model_dump(mode="json"),
            "targets": [asdict(target) for target in self.encoder.targets],
        }
        (folder / "encoder.json").write_text(json.dumps(settings))

    def load(self, folder: Path) -> None:
        saved = json.loads((folder / "encoder.json").read_text())
        self.encoder = cast(NetworkModel, ehrkit.model(saved["model"], **saved["options"]))
        targets = TypeAdapter(tuple[AnyTarget, ...]).validate_python(saved["targets"])
        self.encoder.targets = ehrkit.Targets(targets)
        self.encoder.load(folder / "encoder")
