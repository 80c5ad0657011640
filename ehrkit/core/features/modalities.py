"""A chosen set of modalities, learned together and numbered as one list of features."""

import json
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import polars as pl

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import private_folder
from ehrkit.core.base.sections import Section
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import Channel
from ehrkit.core.features.demographics import Demographics
from ehrkit.core.features.labs import LabBins
from ehrkit.core.features.options import ALL_MODALITIES, CodeLevel, FeatureOptions, Modality
from ehrkit.core.features.prominent_topics import ProminentTopics
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.features.vocabulary import Vocabulary
from ehrkit.core.models.description import inputs_of
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.models.redaction import redact

_KINDS = {
    "diagnoses": "diagnosis",
    "procedures": "procedure",
    "medications": "medication",
    "other": "other",
    "labs": "measurement",
    "topics": "note",
    "notes": "note",
}
_OCCURRENCES = pl.Schema({"row": pl.Int64, "step": pl.Int64, "feature": pl.Int32})
_SPELLED = {"topics": "notes to learn topics from", "other": "events of the kind other"}


class Features:
    """The base of `VisitFeatures` and `FlatFeatures`, which add `transform`."""

    kept: dict[str, np.ndarray]
    """After `redact`: for each modality, a mask of its former features."""

    def __init__(
        self,
        modalities: Sequence[Modality] = ALL_MODALITIES,
        topics: TopicOptions | None = None,
        *,
        code_level: CodeLevel = "category",
        time_step: str = "1d",
    ) -> None:
        if unknown := {*modalities} - {*ALL_MODALITIES} | {code_level} - {*get_args(CodeLevel)}:
            raise ValueError(f"There is no modality or code level {', '.join(sorted(unknown))}.")
        self.code_level, self.time_step = code_level, parse_duration(time_step)
        self.wanted = sorted(set(modalities) - {"visits"}, key=ALL_MODALITIES.index)
        self.wants_visits = "visits" in modalities
        """Visits have no features to learn. A matrix counts and times them."""
        self.topic_options = topics or TopicOptions()
        self.channels: dict[str, Channel] = {}
        self.demographics = Demographics()

    @classmethod
    def from_options(cls, options: FeatureOptions, **settings: Any) -> Self:
        """As a model's `FeatureOptions` or `VisitOptions` ask."""
        settings |= options.model_dump(include={"code_level", "time_step"})
        return cls(options.modalities, options.topics, **settings)

    @property
    def kinds(self) -> list[str]:
        """The kind of record behind each multi-hot modality: a kind of event, or `note`."""
        return [_KINDS[modality] for modality in self.channels]

    def records(self, examples: Examples) -> dict[str, pl.LazyFrame]:
        """The timelines of `events` and `notes`, with only the records of these `kinds`."""
        notes = examples.timeline("notes").with_columns(kind=pl.lit("note"))
        timelines = {"events": examples.timeline("events"), "notes": notes}
        return {
            name: rows.filter(pl.col("kind").is_in(self.kinds)) for name, rows in timelines.items()
        }

    @property
    def modalities(self) -> list[str]:
        """Those of the wanted modalities that the training examples have."""
        present = [*self.channels, *["demographics"] * self.demographics.present]
        return [modality for modality in self.wanted if modality in present]

    @property
    def input_kinds(self) -> list[str]:
        """As `Model.inputs`."""
        return inputs_of(self.modalities)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of multi-hot features of each modality, in the order of their ids."""
        return {modality: len(channel.labels) for modality, channel in self.channels.items()}

    @property
    def feature_modality(self) -> np.ndarray:
        """For each multi-hot feature, the position of its modality in `modalities`."""
        positions = [self.modalities.index(modality) for modality in self.channels]
        return np.repeat(np.array(positions, dtype=np.int64), list(self.sizes.values()))

    @property
    def labels(self) -> pl.DataFrame:
        """`modality`, `name` and `description` of each multi-hot feature, in the order of ids."""
        columns = dict.fromkeys(("modality", "name", "description"), pl.String)
        parts = [
            channel.labels.with_columns(modality=pl.lit(modality))
            for modality, channel in self.channels.items()
        ]
        return pl.concat([pl.DataFrame(schema=columns), *parts], how="diagonal_relaxed")

    def fit(self, train: Examples, context: FitContext) -> Self:
        self.channels = {}
        for modality in self.wanted:
            if modality == "demographics":
                self.demographics = Demographics.learn(train)
                continue
            channel = self._new_channel(modality)
            channel.fit(train, context)
            if len(channel.labels):
                self.channels[modality] = channel
        if not self.modalities:
            raise EhrkitError(
                f"The training examples have no {', '.join(self.wanted)} by their cutoffs, or too "
                "few patients have them. Choose other inputs with -o modalities=..., or another "
                "model."
            )
        # Whoever asks for everything means whatever the source has.
        is_choice = len(self.wanted) + self.wants_visits < len(ALL_MODALITIES)
        for modality in self.wanted:
            if is_choice and modality not in self.modalities:
                lacking = _SPELLED.get(modality, modality)
                context.remark(
                    f"The training examples have no {lacking}, so that input is left out."
                )
        return self

    def occurrences(self, examples: Examples, step: timedelta | None) -> pl.DataFrame:
        """`Channel.occurrences` of all modalities, with `feature` as a row of `labels`."""
        parts, first = [pl.DataFrame(schema=_OCCURRENCES)], 0
        for modality, size in self.sizes.items():
            found = self.channels[modality].occurrences(examples, step).select(*_OCCURRENCES)
            parts.append(found.with_columns(pl.col("feature") + first).cast(_OCCURRENCES))
            first += size
        return pl.concat(parts)

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        """How much of each multi-hot modality is known. Sex and age cannot be unknown words."""
        used = (name for name, size in self.sizes.items() if size)
        return {name: self.channels[name].coverage(examples) for name in used}

    def sections(self, train: Examples) -> list[Section]:
        """The topics' top words, if there are topics."""
        topics = self.channels.get("topics")
        return topics.topics.sections(train) if isinstance(topics, ProminentTopics) else []

    def redact(self, train: Examples) -> np.ndarray:
        """As `Model.redact`. It returns the former ids of the features that stay."""
        self.demographics.redact(train)
        self.kept = {name: redact(channel, train) for name, channel in self.channels.items()}
        return np.flatnonzero(np.concatenate([[], *self.kept.values()]))

    def relabel(self) -> None:
        """After `redact`: give the features the names that they will have once loaded."""
        for channel in self.channels.values():
            vars(channel).pop("labels", None)

    def save(self, folder: Path) -> None:
        """Write into the sub-folder `features`."""
        folder = private_folder(folder / "features")
        (folder / "channels.json").write_text(json.dumps(list(self.channels)))
        self.demographics.save(folder)
        for modality, channel in self.channels.items():
            channel.save(private_folder(folder / modality))

    def load(self, folder: Path) -> Self:
        folder = folder / "features"
        self.demographics = Demographics.load(folder)
        saved = json.loads((folder / "channels.json").read_bytes())
        self.channels = {modality: self._new_channel(modality) for modality in saved}
        for modality, channel in self.channels.items():
            channel.load(folder / modality)
        return self

    def _new_channel(self, modality: str) -> Channel:
        if modality == "topics":
            return ProminentTopics(self.topic_options)
        return LabBins() if modality == "labs" else Vocabulary(_KINDS[modality], self.code_level)
