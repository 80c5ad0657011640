"""The invented population, handed to a format's writer some patients at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars import col
from pyarrow.parquet import ParquetWriter

from ehrkit.core.base.progress import progress
from ehrkit.core.synthetic.course import draw_people, draw_visits, early
from ehrkit.core.synthetic.events import draw_events
from ehrkit.core.synthetic.notes import draw_notes
from ehrkit.core.synthetic.truth import TRUE_RISKS, best_aurocs, true_risks

_FIRST_ID = 10_001
_CHUNK = 2_000


@dataclass(frozen=True)
class Population:
    """Whole records of some patients. Times are naive, and ids are unique across chunks."""

    patients: pl.DataFrame
    """`patient_id`, `sex`, `birth_date`, `death_time`, `ethnicity`, `insurance`. A death outside
    hospital is known only by its day, and stands at midnight."""
    visits: pl.DataFrame
    """Inpatient stays: `visit_id`, `patient_id`, `start`, `end`, `died`, `first`, `reason` (that
    of the first stay), and `icu_start` and `icu_end` where there was an ICU stay."""
    events: pl.DataFrame
    """`patient_id`, `visit_id` (null outside a stay), `time`, `kind`, `system`, `code`, `value`,
    `unit`. Billing codes stand at the stay's end. Midnight means that only the day is known."""
    notes: pl.DataFrame
    """`patient_id`, `visit_id` (null outside a stay), `time`, `category`, `text`."""
    risks: pl.DataFrame
    """The rows of the true-risks file."""


def write_population(
    folder: Path, patients: int, seed: int, years: range, write: Callable[[Population], None]
) -> dict[str, Any]:
    """Pass each chunk to `write`, put the true risks in `folder`, and return the figures."""
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        advance = stack.enter_context(progress("Inventing patients", patients))
        risks_file = None
        for chunk in generate(patients, seed, years):
            write(chunk)
            risks = chunk.risks.to_arrow()
            if risks_file is None:
                risks_file = stack.enter_context(ParquetWriter(folder / TRUE_RISKS, risks.schema))
            risks_file.write_table(risks)
            counts.update(
                patients=chunk.patients.height,
                visits=chunk.visits.height,
                events=chunk.events.height,
                notes=chunk.notes.height,
                deaths=chunk.patients["death_time"].count(),
            )
            advance(chunk.patients.height)
    return {**counts, "true_risks": TRUE_RISKS, "best_auroc": best_aurocs(folder / TRUE_RISKS)}


def generate(patients: int, seed: int, years: range) -> Iterator[Population]:
    """First stays end within `years`, which moves each patient's dates and changes nothing else."""
    ids = range(_FIRST_ID, _FIRST_ID + patients)
    for start in range(0, patients, _CHUNK):
        rng = np.random.default_rng([seed, start])
        visits = draw_visits(rng, draw_people(rng, ids[start : start + _CHUNK], years))
        yield Population(
            patients=_patients(visits),
            visits=_stays(visits),
            events=draw_events(rng, visits),
            notes=draw_notes(rng, visits),
            risks=true_risks(visits),
        )


def _patients(visits: pl.DataFrame) -> pl.DataFrame:
    days_lived = (col("age") * 365.25).cast(pl.Int64)
    days_left = col("death_day").cast(pl.Int64, strict=False)
    died_later = col("first_discharge_day") + pl.duration(days=days_left)
    return visits.filter("first").select(
        "patient_id",
        sex=pl.when("female").then(pl.lit("F")).otherwise(pl.lit("M")),
        birth_date=(col("start") - pl.duration(days=days_lived)).dt.date(),
        death_time=pl.when("died").then("end").otherwise(died_later),
        ethnicity="ethnicity",
        insurance="insurance",
    )


def _stays(visits: pl.DataFrame) -> pl.DataFrame:
    halfway = col("start") + (col("end") - col("start")) / 2
    return visits.select(
        *("visit_id", "patient_id", "start", "end", "died", "first", "reason"),
        icu_start=pl.when("in_icu").then(early(0.03)),
        icu_end=pl.when("in_icu").then(halfway.dt.truncate("1m")),
    )
