"""Topics as multi-hot features: those with a larger share than in the average training note."""

from datetime import timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import Channel, step_of
from ehrkit.core.features.histories import TIME, Histories
from ehrkit.core.features.topics import Topics
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.models.model import Coverage, FitContext


class ProminentTopics(Channel):
    """The notes of a time step, or of the window, are averaged before the threshold."""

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
        if np.any(train.ranges("notes")) and len(self.topics.fit(train, context)):
            self.thresholds = self.topics.average_shares(train)

    def occurrences(self, examples: Examples, step: timedelta | None) -> pl.DataFrame:
        found, shares = self._shares(examples, step)
        held, topic = found.reduce(
            np.add, shares, lambda sums: sparse.csr_array(_means(sums) > self.thresholds)
        ).nonzero()
        steps = found.key("step").gather(held)
        return pl.DataFrame({"row": found.example[held], "step": steps, "feature": topic})

    def window_shares(self, examples: Examples) -> np.ndarray:
        """(examples, topics): the mean over each example's notes, with no threshold."""
        found, shares = self._shares(examples, None)
        means = np.zeros((len(examples), len(self.thresholds)), np.float32)
        means[found.example] = found.reduce(np.add, shares, _means)
        return means

    def _shares(self, examples: Examples, step: timedelta | None) -> tuple[Histories, np.ndarray]:
        notes = examples.timeline("notes").with_columns(step=step_of(TIME, step))
        found = Histories.of(examples, "notes", notes, ["step"])
        return found, self.topics.shares(examples)[found.column("note")]

    def coverage(self, examples: Examples) -> Coverage:
        return self.topics.coverage(examples)

    def patients(self, train: Examples) -> np.ndarray:
        found = self.occurrences(train, None)
        held = found.select("feature", train.table["patient"].gather(found["row"])).unique()
        return np.bincount(held["feature"].to_numpy(), minlength=len(self.thresholds))

    def redact(self, train: Examples) -> np.ndarray:
        rare = ~self.is_common(train)
        self.topics.redact(rare)
        self.thresholds[rare] = 1
        vars(self).pop("labels", None)
        return np.ones(len(rare), bool)

    def save(self, folder: Path) -> None:
        self.topics.save(folder)
        np.save(folder / "thresholds.npy", self.thresholds)

    def load(self, folder: Path) -> None:
        self.topics.load(folder)
        self.thresholds = np.load(folder / "thresholds.npy")


def _means(sums: np.ndarray) -> np.ndarray:
    """A note's shares add up to one, or to zero if it has no topic, which leaves it out."""
    return sums / np.maximum(sums.sum(axis=1, keepdims=True).round(), 1)
