"""The true risk at each prediction time, and the best AUROC that those risks allow."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

from ehrkit.core.synthetic import planted

TRUE_RISKS = "true_risks.parquet"


def true_risks(visits: pl.DataFrame) -> pl.DataFrame:
    """A row for each prospective task, window and time at which it could ask about a patient."""
    adults = visits.filter(~col("birth"))
    return pl.concat([*_depression(adults), *_mortality(adults.filter("first"))])


def best_aurocs(file: Path) -> dict[str, dict[str, float | None]]:
    """By task and window, the AUROC of the true risks over the default cohort."""
    cases, controls = col("label").sum().cast(pl.Float64), (~col("label")).sum().cast(pl.Float64)
    wins = col("risk").rank().filter("label").sum() - cases * (cases + 1) / 2
    auroc = (wins / (cases * controls)).fill_nan(None).round(4)

    def best(task: str, window: str) -> float | None:
        cohort = pl.scan_parquet(file, glob=False).filter(
            "in_default_cohort", task=task, window=window
        )
        return cohort.select(auroc).collect().item()

    windows = {
        "depression": [*planted.DEPRESSION_WINDOWS],
        "mortality": ["hospital", *planted.MORTALITY_WINDOWS],
    }
    return {task: {name: best(task, name) for name in names} for task, names in windows.items()}


def _depression(visits: pl.DataFrame) -> Iterator[pl.DataFrame]:
    at_risk = visits.filter(~col("depressed") & ~col("died"))
    end_of_day = col("end").dt.truncate("1d") + pl.duration(days=1, microseconds=-1)
    for window, risk in planted.onset_risks(at_risk).items():
        days = planted.DEPRESSION_WINDOWS[window]
        label = (col("onset_day") <= col("day") + days).fill_null(False)
        rows = _rows(at_risk, "depression", window, end_of_day, pl.lit(pl.Series(risk)), label)
        yield rows.with_columns(in_default_cohort=_landmarks(at_risk, days))


def _landmarks(visits: pl.DataFrame, spacing: int) -> np.ndarray:
    """Each patient's first visit, then each next one that is at least `spacing` days later."""
    number, day = visits["number"].to_numpy(), visits["day"].to_numpy()
    latest = day.copy()
    for step in range(1, planted.MOST_VISITS):
        rows = np.flatnonzero(number == step)
        previous = latest[rows - 1]
        latest[rows] = np.where(day[rows] - previous >= spacing, day[rows], previous)
    return latest == day


def _mortality(stays: pl.DataFrame) -> Iterator[pl.DataFrame]:
    cutoff = col("start") + pl.duration(hours=24)
    still_in = stays.filter(col("end") > cutoff)
    yield _rows(still_in, "mortality", "hospital", cutoff, col("hospital_risk"), col("died"))
    survivors = stays.filter(~col("died"))
    for window, days in planted.MORTALITY_WINDOWS.items():
        risk = 1 - (-col("hazard_ratio") * float(planted.baseline_hazard(days))).exp()
        yield _rows(survivors, "mortality", window, col("end"), risk, col("death_day") <= days)


def _rows(
    visits: pl.DataFrame, task: str, window: str, cutoff: pl.Expr, risk: pl.Expr, label: pl.Expr
) -> pl.DataFrame:
    return visits.select(
        source_id=col("patient_id").cast(pl.String),
        cutoff=cutoff,
        task=pl.lit(task),
        window=pl.lit(window),
        risk=risk,
        label=label,
        in_default_cohort=True,
    )
