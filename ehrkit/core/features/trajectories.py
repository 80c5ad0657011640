"""For trees: the course of each common test up to the cutoff, and how often tests were made."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.durations import parse_duration, spell_duration
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.clinical import concept_of, derived
from ehrkit.core.features.labs import LabBins, spell_test
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.running import Windows
from ehrkit.core.features.scales import learn_scales
from ehrkit.core.features.standards import TEST
from ehrkit.core.features.time_scale import by_length, round_durations, sample_of, usual_span

MOST_TESTS = 64
_LEAST_SHARE = 0.02
"""Of patients who have a test. Columns that are nearly empty are better kept sparse."""
_SPANS = (1 / 8, 1 / 2)
"""The default look-backs, in lengths of a typical history."""
_REPEATED, _SERIES = 0.1, 0.25
"""The shares of examples with two values of a test, and with three in a look-back, from which it
gets the summaries that need them."""
_NOT_ZERO = np.float32(1e-9)
"""Added to every value, since 0 stands for a missing one."""
_FILE = "trajectories.parquet"


class Trajectories(ColumnGroup):
    """The commonest tests' numbers over the whole window and in look-backs, in their own units.

    Also the standard ratios and scores that those tests allow. 0 always means missing: a true 0
    is moved by a hair. Without `durations`, the look-backs follow the training examples.
    """

    tests: pl.DataFrame | None = None
    """Each test's `mean` and `spread`; whether it is `repeated` and `always_numeric`; the
    `look_backs` in which it is `counted`, and those in which it is `summarised`."""

    def __init__(self, durations: Sequence[str] | None = None) -> None:
        self.durations = None if durations is None else by_length(durations)

    def __repr__(self) -> str:
        return f"Trajectories({self.durations})"

    def fit(self, features: Features, train: Examples) -> None:
        self.tests = None
        if not isinstance(labs := features.channels.get("labs"), LabBins):
            return
        sample = sample_of(train)
        rows = labs.measurements(sample, labs.tests).drop_nulls("value")
        rows = rows.select("feature", "patient", "position", "time", "known_at", "value")
        numbers = rows.collect().sort("position")
        common = learn_scales(numbers).filter(
            pl.col("patients") >= _LEAST_SHARE * sample.table["patient"].n_unique()
        )
        common = common.sort("patients", "feature", descending=[True, False]).head(MOST_TESTS)
        if common.is_empty():
            return
        numeric = labs.bins.group_by(TEST).agg(always_numeric=pl.col("low").null_count() == 0)
        tests = labs.tests.join(common, on="feature").join(numeric, on=TEST).sort("feature")
        tests = tests.with_columns(pl.col("spread").replace(0, 1))
        places = tests.select("feature").with_row_index("place")
        numbers = numbers.join(places, on="feature").with_columns(feature="place")
        durations = self.durations
        if durations is None:
            span = usual_span(numbers, sample)
            durations = round_durations([span * times for times in _SPANS])
        extents = [
            self._extent(whole, durations)
            for whole in Windows.of_each(sample, numbers.lazy(), tests)
        ]
        lists = dict.fromkeys(("counted", "summarised"), pl.List(pl.String))
        chosen = pl.DataFrame(extents, {"repeated": pl.Boolean(), **lists}, orient="row")
        self.tests = tests.select(*TEST, "mean", "spread", "always_numeric").hstack(chosen)

    def _extent(self, whole: Windows, durations: list[str]) -> tuple[bool, list[str], list[str]]:
        """Summaries that few examples could fill would only be noise to choose from."""
        is_repeated = bool((whole.count[whole.which] >= 2).mean() >= _REPEATED)
        if self.durations is not None:
            return is_repeated, durations, durations
        shorter, summarised = 0, []
        for duration in durations:
            recent = whole.within(_seconds(duration))
            count = recent.count[recent.which]
            if ((count >= 3) & (count > shorter)).mean() >= _SERIES:
                summarised.append(duration)
            shorter = count
        return is_repeated, durations if is_repeated else [], summarised

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if self.tests is None or not isinstance(labs := features.channels.get("labs"), LabBins):
            return
        tests = self.tests.join(labs.tests.drop("feature"), on=TEST, maintain_order="left")
        if tests.is_empty():
            return
        tests = tests.with_row_index("feature").with_columns(name=spell_test())
        rows = labs.measurements(examples, tests).drop_nulls("value")
        panels: dict[str, _Panel] = defaultdict(lambda: _Panel(len(examples)))
        each = zip(tests.rows(named=True), Windows.of_each(examples, rows, tests), strict=True)
        for test, whole in each:
            since = np.maximum(whole.hours_since(whole.ends[-1]), _NOT_ZERO)
            yield _named(test, ["hours since the latest"], np.fmax(since, np.float32(0))[None])
            for period, found, summaries in _periods(test, whole):
                table = _table(found, summaries)
                panels[period].add(test, *table[:2])
                yield _named(test, [name + period for name in summaries], table)
        has_age = features.demographics.mean_age is not None
        age = {"age": examples.table["age"].to_numpy()} if has_age else {}
        for period, panel in panels.items():
            yield panel.columns(period, age)

    def redact(self, features: Features, train: Examples) -> None:
        """Each mean and spread is that of enough patients already."""

    def save(self, folder: Path) -> None:
        if self.tests is not None:
            self.tests.write_parquet(folder / _FILE)

    def load(self, folder: Path) -> None:
        file = folder / _FILE
        self.tests = pl.read_parquet(file, glob=False) if file.exists() else None


def _seconds(duration: str) -> int:
    return int(parse_duration(duration).total_seconds())


_Summaries = dict[str, tuple[np.ndarray, int]]
"""By name: a value for each range, and the fewest readings that it takes."""


def _periods(test: dict[str, Any], whole: Windows) -> Iterator[tuple[str, Windows, _Summaries]]:
    """The whole window, then each look-back. The first two summaries are a count and a level."""
    value, (first, previous, last) = whole.readings.value, whole.ends
    summaries = {"number of values": (whole.count, 1), "latest": (value[last], 1)}
    if test["repeated"]:
        summaries["first"] = value[first], 1
        summaries["latest change"] = value[last] - value[previous], 2
        summaries |= _course(whole, in_full=True)
    yield "", whole, summaries
    for duration in test["counted"]:
        recent = whole.within(_seconds(duration))
        course = _course(recent, in_full=duration in test["summarised"])
        summaries = {"number of values": (recent.count, 1), **course}
        yield f" in {spell_duration(duration)}", recent, summaries


def _course(found: Windows, in_full: bool) -> _Summaries:
    mean, spread = found.mean_and_spread()
    if not in_full:
        return {"mean": (mean, 1)}
    value, (first, _, last) = found.readings.value, found.ends
    return {
        "mean": (mean, 1),
        "lowest": (found.extreme(np.minimum), 1),
        "highest": (found.extreme(np.maximum), 1),
        "spread": (spread, 2),
        "change": (value[last] - value[first], 2),
    }


def _table(found: Windows, summaries: _Summaries) -> np.ndarray:
    """(summaries, examples)."""
    table = np.array([values for values, _ in summaries.values()], np.float32)
    table += _NOT_ZERO
    for row, (_, fewest) in zip(table, summaries.values(), strict=True):
        row[found.count < fewest] = 0
    is_shared = len(found.count) < len(found.which)
    return table.take(found.which, axis=1, mode="wrap") if is_shared else table


def _named(test: dict[str, Any], summaries: list[str], table: np.ndarray) -> Columns:
    return Columns(_labels(test["name"], test["description"], *summaries), table.T)


@lru_cache(maxsize=16 * MOST_TESTS)
def _labels(name: str, description: str | None, *summaries: str) -> pl.DataFrame:
    """They are kept, since making them anew for each block took a tenth of the time."""
    rows = [(f"{name}, {summary}", description) for summary in summaries]
    return pl.DataFrame(rows, dict.fromkeys(("name", "description"), pl.String), orient="row")


class _Panel:
    """What the tests say together of one period. How much is measured shows the staff's concern."""

    def __init__(self, examples: int) -> None:
        self.values, self.tests = np.zeros((2, examples), np.float32)
        self.levels: dict[str, np.ndarray] = {}

    def add(self, test: dict[str, Any], count: np.ndarray, level: np.ndarray) -> None:
        self.values += count
        self.tests += count > 0
        if concept := concept_of(*(test[name] for name in TEST)):
            self.levels[concept] = np.where(count > 0, level, np.float32(np.nan))

    def columns(self, period: str, known: dict[str, np.ndarray]) -> Columns:
        title = f"from the means{period}" if period else "latest"
        found = {f"{name}, {title}": column for name, column in derived(self.levels | known)}
        found[f"number of values of common tests{period}"] = self.values
        found[f"number of common tests with a value{period}"] = self.tests
        table = np.array([*found.values()], np.float32) + _NOT_ZERO
        table[np.isnan(table)] = 0
        return Columns(pl.DataFrame({"name": [*found]}), table.T)
