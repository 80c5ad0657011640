"""The whole record, step by step: values, codes at every level, and the topics of notes."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sections import MIN_PATIENTS, Section
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import DATED, Channel
from ehrkit.core.features.modalities import _KINDS, Features
from ehrkit.core.features.options import ALL_MODALITIES, CodeLevel, Modality
from ehrkit.core.features.prominent_topics import ProminentTopics
from ehrkit.core.features.series_arrays import Series
from ehrkit.core.features.series_steps import cut_into_steps, usual_offset
from ehrkit.core.features.time_scale import days_of, round_durations, sample_of, usual_span
from ehrkit.core.features.timeline_arrays import Timelines
from ehrkit.core.features.timeline_values import Measurements
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.text.ragged import slices_within

_USUAL_STEPS = 16
"""The default step cuts a typical history into about this many."""
_BLOCK_ROWS = 5_000_000


def suited_step(train: Examples) -> str:
    """The default time step for examples like these."""
    sample, columns = sample_of(train), ["patient", "time", "known_at"]
    records = pl.concat(sample.timeline(name).select(columns) for name in ("events", "notes"))
    return round_durations([usual_span(records.collect(), sample) / _USUAL_STEPS])[0]


class TimelineFeatures(Features):
    """A token for each time step that has a record.

    It keeps nothing that fewer than `MIN_PATIENTS` training patients have. So a network on top of
    it can be shared as it is, even where those patients were another source's.
    """

    step: str
    """As given, or else as the training examples suggest."""
    offset: int
    """As `SeriesFeatures.offset`."""

    def __init__(
        self,
        modalities: Sequence[Modality] = ALL_MODALITIES,
        topics: TopicOptions | None = None,
        *,
        code_level: CodeLevel = "all",
        time_step: str | None = None,
        most_tests: int = 100,
        most_steps: int = 64,
    ) -> None:
        super().__init__(modalities, topics, code_level=code_level)
        self._wanted_step, self._most_tests, self.most_steps = time_step, most_tests, most_steps

    @property
    def tests(self) -> int:
        """How many tests have their values read."""
        labs = self.channels.get("labs")
        return len(labs.tests) if isinstance(labs, Measurements) else 0

    @property
    def codes(self) -> int:
        """How many features are simply present or absent."""
        return sum(self.sizes.values()) - self.tests - self.note_size

    @property
    def note_size(self) -> int:
        return self.sizes.get("topics", 0)

    def fit(self, train: Examples, context: FitContext) -> Self:
        super().fit(train, context)
        super().redact(train)
        self.relabel()
        self.channels = {name: self.channels[name] for name, size in self.sizes.items() if size}
        if not self.channels:
            raise EhrkitError(
                f"No code, test or topic is found in {MIN_PATIENTS} training patients, so there "
                "is no timeline to read. Use more patients, or a model such as lasso."
            )
        self.step = self._wanted_step or suited_step(train)
        self.align(train)
        return self

    def align(self, train: Examples) -> None:
        """Let steps end at these examples' usual cutoffs."""
        self.offset = usual_offset(train, self.step)

    def transform(self, examples: Examples) -> Timelines:
        topics, vectors = self.channels.get("topics"), np.zeros((0, 0), np.float32)
        if isinstance(topics, ProminentTopics):
            vectors = topics.topics.shares(examples)
        width = self.tests + self.codes + len(vectors)
        settings = width, self.step, self.offset, self.demographics
        series = Series.joined(
            [cut_into_steps(part, self._records(part), *settings) for part in _blocks(examples)]
        )
        patients = examples.table["patient"].to_numpy()
        return Timelines(series, patients, self.tests, vectors, days_of(self.step), self.most_steps)

    def _records(self, examples: Examples) -> dict[str, pl.LazyFrame]:
        """Features are numbered with the tests first, then the codes, and then each note."""
        feature, first = pl.col("feature").cast(pl.Int64), 0
        none = examples.timeline("events").clear()
        events = [none.select(*DATED[:-1], feature=pl.lit(0, pl.Int64), value=1.0)]
        for name in sorted(self.channels.keys() - {"topics"}, key=lambda n: (n != "labs", n)):
            rows = self.channels[name].featured(examples).drop_nulls("feature")
            value = pl.col("value") if name == "labs" else pl.lit(1.0)
            events.append(rows.select(*DATED[:-1], feature + first, value=value))
            first += self.sizes[name]
        records = {"events": pl.concat(events)}
        if self.note_size:
            notes = examples.timeline("notes")
            records["notes"] = notes.with_columns(feature=pl.col("note") + first, value=1.0)
        return records

    def coverage_of_all(self, examples: Examples) -> dict[str, Coverage]:
        """As `coverage`, but also of the wanted modalities of which it has learned nothing."""
        events = examples.timeline("events").group_by("kind").len().collect(engine="streaming")
        notes = examples.timeline("notes").select(pl.len()).collect().item()
        totals = dict(events.rows()) | {"note": notes}
        unknown = {name: Coverage(0, totals.get(_KINDS.get(name), 0)) for name in self.wanted}
        return unknown | self.coverage(examples)

    def sections(self, train: Examples) -> list[Section]:
        labs = self.channels.get("labs")
        return [
            *(labs.sections() if isinstance(labs, Measurements) else []),
            *super().sections(train),
        ]

    def redact(self, train: Examples) -> np.ndarray:
        """As `Model.redact`. Every feature stays."""
        if isinstance(labs := self.channels.get("labs"), Measurements):
            labs.undescribe()
        return np.arange(sum(self.sizes.values()))

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "features" / "time.json").write_text(json.dumps([self.step, self.offset]))

    def load(self, folder: Path) -> Self:
        self.step, self.offset = json.loads((folder / "features" / "time.json").read_bytes())
        return super().load(folder)

    def _new_channel(self, modality: str) -> Channel:
        if modality == "labs":
            return Measurements(self._most_tests)
        return super()._new_channel(modality)


def _blocks(examples: Examples) -> Iterator[Examples]:
    """So that memory follows the steps, and not the rows. Each cutoff rereads a step's rows."""
    first, stop = np.add(examples.ranges("events"), examples.ranges("notes"))
    new_rows = np.minimum(stop - first, np.abs(np.diff(stop, prepend=0)))
    sizes = new_rows + (stop - first) // _USUAL_STEPS
    return map(examples.take, [*slices_within(sizes, _BLOCK_ROWS)] or [slice(0)])
