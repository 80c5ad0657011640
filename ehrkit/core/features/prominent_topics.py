"""Topics as multi-hot features: those with a larger share than in the average training note."""

from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import day
from ehrkit.core.features.topics import Topics
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.text.vocabulary import distinct_notes, notes_by_example


class ProminentTopics:
    """A `Channel`. The notes of a day, or of the window, are averaged before the threshold."""

    thresholds: np.ndarray

    def __init__(self, options: TopicOptions) -> None:
        self.topics = Topics(options)

    @cached_property
    def labels(self) -> pl.DataFrame:
        words = self.topics.top_words() if len(self.thresholds) else []
        rows = [(f"topic {number}", ", ".join(top)) for number, top in enumerate(words)]
        return pl.DataFrame(rows, {"name": pl.String, "description": pl.String}, orient="row")

    def fit(self, train: Examples, context: FitContext) -> None:
        self.thresholds = np.zeros(0, np.float32)
        notes = distinct_notes(train)
        if len(notes) and len(self.topics.fit(train, context)):
            [self.thresholds] = self.topics.mean_shares(train, notes, np.zeros_like(notes), 1)

    def occurrences(self, examples: Examples, by_day: bool) -> pl.DataFrame:
        notes = examples.notes().select("row", "note", day()).collect()
        if not by_day:
            notes = notes.with_columns(pl.col("day").max().over("row"))
        groups = notes.group_by("row", "day").agg("note")
        members = groups.with_row_index("group").explode("note")
        means = self.topics.mean_shares(
            examples, members["note"].to_numpy(), members["group"].to_numpy(), len(groups)
        )
        group, topic = np.nonzero(means > self.thresholds)
        return groups.drop("note")[group].with_columns(feature=topic, count=pl.lit(1))

    def window_shares(self, examples: Examples) -> np.ndarray:
        """(examples, topics): the mean over each example's notes, with no threshold."""
        notes = notes_by_example(examples)
        return self.topics.mean_shares(examples, notes.values, notes.owners, len(examples))

    def coverage(self, examples: Examples) -> Coverage:
        return self.topics.coverage(examples)

    def save(self, folder: Path) -> None:
        self.topics.save(folder)
        np.save(folder / "thresholds.npy", self.thresholds)

    def load(self, folder: Path) -> None:
        self.topics.load(folder)
        self.thresholds = np.load(folder / "thresholds.npy")
