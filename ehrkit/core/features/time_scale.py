"""A cohort's time scale, from which steps and look-backs take their defaults."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.histories import TIME

# fmt: off
ROUND_DURATIONS = (
    "1min", "5min", "15min", "30min", "1h", "3h", "6h", "12h", "1d", "2d", "4d", "1w", "2w",
    "1m", "3m", "6m", "1y", "2y", "5y", "10y",
)
# fmt: on
USUAL_STEPS = 48
"""The default step cuts a typical history into about this many."""
_SAMPLE = 2_000


def sample_of(train: Examples) -> Examples:
    """The examples of 2,000 patients or a few more, who are enough to learn scales from."""
    patient = train.table["patient"].rank("dense").to_numpy()
    return train.take(patient % max(patient.max() // _SAMPLE, 1) == 0)


def days_of(duration: str) -> float:
    return parse_duration(duration).total_seconds() / 86_400


def by_length(durations: Iterable[str]) -> list[str]:
    return sorted({*durations}, key=lambda duration: (days_of(duration), duration))


def usual_span(records: pl.DataFrame, train: Examples) -> float:
    """The days that a typical history of these records covers: hours in intensive care, else years.

    It is twice their median age at a patient's last cutoff, so that a few old results count for
    little, and the median of that over patients. Records at the cutoff itself say nothing of
    it; if there are no others, it is the span that gives steps of a day.
    """
    cutoffs = train.table.group_by("patient").agg(pl.col("cutoff").max())
    age = (pl.col("cutoff") - TIME).dt.total_seconds() / 86_400
    ages = (
        records.join(cutoffs, on="patient")
        .filter(age > 0)
        .group_by("patient")
        .agg(age=age.median())
    )
    return 2 * (ages.select(pl.col("age").median()).item() or USUAL_STEPS / 2)


def usual_step(records: pl.DataFrame, train: Examples) -> str:
    return round_durations([usual_span(records, train) / USUAL_STEPS])[0]


def round_durations(days: Sequence[float]) -> list[str]:
    """The nearest round duration to each, by ratio, without repeats."""
    lengths = np.array([*map(days_of, ROUND_DURATIONS)])
    ratios = np.log(lengths / np.clip(days, lengths[0], None)[:, None])
    return [ROUND_DURATIONS[place] for place in np.unique(np.abs(ratios).argmin(axis=1))]
