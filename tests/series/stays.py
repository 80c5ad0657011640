"""Random stays with several cutoffs each, late results and sliding windows."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from ehrkit import Examples, FitContext

START = datetime(2021, 3, 1)
TESTS = ("a", "b", "c")


def minutes(counts):
    return [START + timedelta(minutes=int(count)) for count in counts]


def draw(seed, patients=14):
    """The tables `examples` and `events`. Times fall on quarters of an hour, so many coincide."""
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(patients - 1), 60)  # The last patient has no record.
    taken = 15 * rng.integers(0, 96, len(owners))
    events = pl.DataFrame(
        {
            "patient": owners,
            "time": minutes(taken),
            "known_at": minutes(taken + rng.choice([0, 0, 0, 45, 400], len(owners))),
            "code": rng.choice(TESTS, len(owners), p=[0.6, 0.25, 0.15]),
            "value": rng.normal(10, 2, len(owners)),
        }
    ).with_columns(kind=pl.lit("measurement"), system=pl.lit("local"))
    owners = np.repeat(np.arange(patients), 6)
    cutoffs = np.sort(30 * rng.integers(0, 60, (patients, 6)), axis=1).ravel()
    starts = np.where(owners % 3 == 0, cutoffs - 330, -1000)
    examples = pl.DataFrame(
        {"patient": owners, "cutoff": minutes(cutoffs), "start": minutes(starts)}
    ).with_columns(sex=pl.lit("F"), birth_date=pl.datetime(1950 + pl.col("patient"), 1, 1))
    return examples, events.unique(["patient", "code", "time"], maintain_order=True)


def examples_of(examples, events, **settings):
    return Examples.from_frames(examples, events=events, **settings)


def context(folder):
    return FitContext(0, folder / "scratch", folder / "shared")
