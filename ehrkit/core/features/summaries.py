"""Column groups for the whole window: whether a feature occurs, or how often and how lately."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import frequencies, time_to_cutoff
from ehrkit.core.features.labs import LabBins, lab_histories, spell_test
from ehrkit.core.features.matrix import ColumnGroup, Columns, sparse_values
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.prominent_topics import ProminentTopics


class Indicators(ColumnGroup):
    """1 for each multi-hot feature that occurs in the window."""

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        labels, found = features.labels, features.occurrences(examples, None)
        yield Columns(labels, sparse_values(found, pl.lit(1), (len(examples), len(labels))))


class Summaries(ColumnGroup):
    """For trees: each feature's count and recency, topic shares, and summaries of each lab test.

    Zero always means absent: recency is 1 / (1 + days), and results from 0 up are raised by 1.
    Both keep the order of values, which is all that a tree looks at.
    """

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        step = features.time_step
        for channel in features.channels.values():
            if isinstance(channel, LabBins):
                yield from _lab_summaries(channel, examples, step)
                continue
            yield from _frequencies(
                channel.labels, channel.frequencies(examples, step), examples, step
            )
            if isinstance(channel, ProminentTopics):
                yield Columns(channel.labels, channel.window_shares(examples)).suffixed("share")


def _frequencies(
    labels: pl.DataFrame, found: pl.DataFrame, examples: Examples, step: timedelta
) -> Iterator[Columns]:
    found = found.with_columns(examples.table["cutoff"].gather(found["row"]))
    recency = pl.when(pl.col("step").is_not_null()).then(1 / (1 + time_to_cutoff(step)))
    for name, value in {"count": pl.col("count"), "recency": recency}.items():
        values = sparse_values(found, value, (len(examples), len(labels)))
        yield Columns(labels, values).suffixed(name)


def _lab_summaries(labs: LabBins, examples: Examples, step: timedelta) -> Iterator[Columns]:
    labels, found = (
        labs.tests.select("description", name=spell_test()),
        lab_histories(labs.tests, examples),
    )
    yield from _frequencies(labels, frequencies(found, step), examples, step)
    found = found.where(pl.col("value").is_not_null())
    values = found.column("value")
    [latest] = found.nth([pl.col("time")], lambda n: [n - 1])
    lowest, low, high, highest = values[
        found.nth([pl.col("value")], lambda n: [0 * n, (n - 1) // 2, n // 2, n - 1])
    ]
    summaries = {
        "latest": np.where(np.isnat(found.column("time")), np.nan, values)[latest],
        "lowest": lowest,
        "median": (low + high) / 2,
        "highest": highest,
    }
    for name, summary in summaries.items():
        yield Columns(labels, found.matrix(summary + (summary >= 0), len(labels))).suffixed(name)
    if len(labels := labs.worded.labels):
        yield from _frequencies(labels, labs.worded.frequencies(examples, step), examples, step)
        yield Columns(labels, labs.worded.latest(examples)).suffixed("latest")
