"""An earlier run's network as a featuriser, with a copy of it in the new run."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Self

import numpy as np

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
    Target,
    Targets,
    load_run,
    registry,
)

_WELL_KNOWN = 0.8
"""Where the encoder knows a smaller share of the tokens, the user is told."""


class PatientVectors:
    encoder: NetworkModel

    @classmethod
    def of_run(cls, folder: Path) -> Self:
        vectors, model = cls(), load_run(folder).model
        if not (isinstance(model, NetworkModel) and isinstance(model.features, NoteFeatures)):
            raise EhrkitError(
                f"{folder} is a {model.name} run, which holds no encoder of notes to take over. "
                "Give -o encoder the folder of a han, han2, cnn or cnn2 run."
            )
        vectors.encoder = model
        return vectors

    def fit(self, train: Examples, context: FitContext) -> None:
        """Nothing is learned. The user hears how well the encoder suits these notes."""
        self.encoder.features.remark_on(train, context)
        known, total = self.coverage(train)["words"]
        if not known:
            raise EhrkitError(
                "The encoder knows no word of the training notes. Pre-train on notes in the same "
                "language, or use bow-svm."
            )
        if known < _WELL_KNOWN * total:
            context.remark(f"The encoder knows only {known / total:.0%} of the training tokens.")

    def embed(self, examples: Examples) -> np.ndarray:
        """Of unit length, or zero for an example without text."""
        vectors = self.encoder.embed(examples)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)

    def transform(self, examples: Examples) -> Flat:
        return Flat(self.embed(examples))

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return self.encoder.coverage(examples)

    def sections(self, train: Examples) -> list[Section]:
        known, total = self.coverage(train)["words"]
        table = Table(
            columns=["Model", "Last trained to predict", "Training tokens that it knows"],
            rows=[
                [
                    self.encoder.name,
                    ", ".join(target.name for target in self.encoder.targets),
                    f"{known / total:.1%}",
                ]
            ],
        )
        return [Section(title="Encoder", blocks=[table]), *self.encoder.features.sections(train)]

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
        settings = json.loads((folder / "encoder.json").read_text())
        self.encoder = registry().find("model", settings["model"])(**settings["options"])
        targets = (Target(each["name"], tuple(each["classes"])) for each in settings["targets"])
        self.encoder.targets = Targets(tuple(targets))
        self.encoder.load(folder / "encoder")
