"""Column groups for the whole window: whether a feature occurs, or how often and how lately."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import step_of, time_to_cutoff
from ehrkit.core.features.histories import Histories
from ehrkit.core.features.labs import LabBins, spell_test
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.prominent_topics import ProminentTopics
from ehrkit.core.features.standards import TEST
from ehrkit.core.features.time_scale import sample_of, usual_step
from ehrkit.core.features.totals import Totals, VisitCounts
from ehrkit.core.features.trajectories import Trajectories

_STEP_FILE = "recency_step.txt"


class Indicators(ColumnGroup):
    """1 for each multi-hot feature that occurs in the window.

    Without `levels`, the bins of lab values are left out, for a model that reads the numbers.
    """

    def __init__(self, levels: bool = True) -> None:
        self.levels = levels

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        labels, found = features.labels, features.occurrences(examples, None)
        units = pl.repeat(None, len(labels), dtype=pl.String, eager=True)
        if isinstance(labs := features.channels.get("labs"), LabBins) and len(labs.bins):
            first = labels["modality"].index_of("labs") or 0
            stop = first + len(labs.bins)
            units = pl.concat([units[:first], labs.bin_units(), units[stop:]])
            if not self.levels:
                found = found.remove(pl.col("feature").is_between(first, stop - 1))
        labels = labels.with_columns(unit=units.fill_null("1 if present"))
        yield _columns(labels, found.with_columns(value=1), examples)


class Summaries(ColumnGroup):
    """For trees: each feature's count and recency, topic shares, and summaries of each lab test.

    Zero always means absent: recency is 1 / (1 + days), and results from 0 up are raised by 1.
    Both keep the order of values, which is all that a tree looks at. The days count in whole
    time steps or, if `adaptive`, in the shorter ones that the training histories may call for.
    The numbers of the tests that `besides` follows are left to it.
    """

    step: str | None = None

    def __init__(self, adaptive: bool = False, besides: Trajectories | None = None) -> None:
        self.adaptive, self.besides = adaptive, besides

    def fit(self, features: Features, train: Examples) -> None:
        self.step = None
        if self.adaptive:
            sample = sample_of(train)
            events = features.records(sample)["events"].select("patient", "time", "known_at")
            step = usual_step(events.collect(), sample)
            self.step = step if parse_duration(step) < features.time_step else None

    def redact(self, features: Features, train: Examples) -> None:
        """A round duration is nobody's own."""

    def save(self, folder: Path) -> None:
        if self.step:
            (folder / _STEP_FILE).write_text(self.step)

    def load(self, folder: Path) -> None:
        self.step = (folder / _STEP_FILE).read_text() if (folder / _STEP_FILE).exists() else None

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        step = features.time_step
        fine = parse_duration(self.step) if self.step else step
        for channel in features.channels.values():
            if isinstance(channel, LabBins):
                followed = self.besides.tests if self.besides else None
                yield from _lab_summaries(channel, followed, examples, fine)
                if len(labels := channel.worded.labels):
                    yield from _frequencies(labels, channel.worded.histories(examples), fine)
                    yield Columns(labels, channel.worded.latest(examples)).suffixed("latest")
            elif isinstance(channel, ProminentTopics):
                steps = channel.occurrences(examples, step).group_by("row", "feature")
                counted = steps.agg(pl.col("step").max(), count=pl.len())
                yield from _count_and_recency(channel.labels, counted, examples, step)
                yield Columns(channel.labels, channel.window_shares(examples)).suffixed("share")
            else:
                yield from _frequencies(channel.labels, channel.histories(examples), fine)


def _columns(labels: pl.DataFrame, entries: pl.DataFrame, examples: Examples) -> Columns:
    """With `value` at each `row` and `feature` of the entries."""
    cells = tuple(entries[name].cast(pl.Int32).to_numpy() for name in ("row", "feature"))
    shape = len(examples), len(labels)
    return Columns(labels, sparse.coo_array((entries["value"].to_numpy(), cells), shape=shape))


def _frequencies(labels: pl.DataFrame, found: Histories, step: timedelta) -> Iterator[Columns]:
    latest = step_of(pl.lit(found.latest()), step)
    counted = pl.select(found.key("feature"), row=found.example, count=found.count(), step=latest)
    return _count_and_recency(labels, counted, found.examples, step)


def _count_and_recency(
    labels: pl.DataFrame, counted: pl.DataFrame, examples: Examples, step: timedelta
) -> Iterator[Columns]:
    """From each `row` and `feature`, with its `count` and the `step` of the latest."""
    counted = counted.with_columns(examples.table["cutoff"].gather(counted["row"]))
    recency = pl.col("step").is_not_null() / (1 + time_to_cutoff(step))
    for name, value in {"count": pl.col("count"), "recency": recency}.items():
        yield _columns(labels, counted.with_columns(value=value), examples).suffixed(name)


def _lab_summaries(
    labs: LabBins, followed: pl.DataFrame | None, examples: Examples, step: timedelta
) -> Iterator[Columns]:
    tests, is_wanted = labs.tests, pl.col("value").is_not_null()
    if followed is not None:
        # A followed test that may lack its number is still counted and timed here.
        numeric = followed.filter("always_numeric")
        tests = tests.join(numeric, on=TEST, how="anti", maintain_order="left")
        tests = tests.drop("feature").with_row_index("feature")
        if tests.is_empty():
            return
        is_wanted &= pl.col("feature").is_in(
            tests.join(followed, TEST, "anti")["feature"].implode()
        )
    labels = tests.select("description", name=spell_test())
    found = labs.histories_of(tests, examples)
    yield from _frequencies(labels, found, step)
    found = found.where(is_wanted)
    values = found.column("value")
    [latest] = found.nth([pl.col("time")], lambda n: [n - 1])
    places = found.nth([pl.col("value")], lambda n: [0 * n, (n - 1) // 2, n // 2, n - 1])
    lowest, low, high, highest = values[places]
    summaries = {
        "latest": np.where(np.isnat(found.column("time")), np.nan, values)[latest],
        "lowest": lowest,
        "median": (low + high) / 2,
        "highest": highest,
    }
    for name, summary in summaries.items():
        yield Columns(labels, found.matrix(summary + (summary >= 0), len(labels))).suffixed(name)


def tree_groups(durations: Sequence[str] | None = None) -> tuple[ColumnGroup, ...]:
    """The columns of `lightgbm`, with these look-backs or else the default ones."""
    trajectories = Trajectories(durations)
    whole = Summaries(adaptive=True, besides=trajectories)
    return whole, Totals(), VisitCounts(), trajectories
