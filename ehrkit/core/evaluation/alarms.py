"""What repeated predictions mean on a ward: how many alarms, for how many cases, how early."""

from datetime import timedelta
from typing import Any

import polars as pl

from ehrkit.core.statistics.task_metric import TaskMetric

_LONGEST_STEP = timedelta(weeks=1)


def usual_step(cohort: pl.DataFrame) -> timedelta | None:
    """The time from one cutoff to the next, if most are that far apart and most are repeats."""
    gaps = cohort.select(pl.col("cutoff").sort().diff().over("source_id")).to_series().drop_nulls()
    if 2 * len(gaps) < len(cohort) or gaps.is_empty():
        return None
    step = gaps.sort()[len(gaps) // 2]
    is_regular = 2 * (gaps == step).sum() > len(gaps)
    return step if is_regular and timedelta(0) < step <= _LONGEST_STEP else None


def alarm_metrics(cohort: pl.DataFrame) -> list[TaskMetric]:
    """None unless the cohort predicts at regular times. Lead time needs its `outcome_time`.

    A case is one outcome, with the positive examples that lead up to it. It is caught if one of
    them raises an alarm before it happens.
    """
    if (step := usual_step(cohort)) is None:
        return []
    positive, alarm, cutoff = pl.col("label") == 1, pl.col("alarm"), pl.col("cutoff")
    is_timed = isinstance(cohort.schema.get("outcome_time"), pl.Datetime)
    outcome = pl.col("outcome_time") if is_timed else pl.lit(None, pl.Datetime)
    # A case goes on until its outcome has passed. An outcome with no time of day may have been
    # moved to the end of each example's window, so another time alone makes no other case.
    earlier, patient = outcome.shift(), pl.col("source_id")
    goes_on = ((cutoff < earlier) | (outcome == earlier)).fill_null(cutoff.diff() <= 2 * step)
    continues = (patient == patient.shift()) & positive.shift() & goes_on
    cases = positive & ~continues.fill_null(False)
    case, in_time = cases.cum_sum(), (cutoff < outcome).fill_null(True)
    warns = positive & alarm & in_time
    first_warning = warns & pl.struct(case=case, warns=warns).is_first_distinct()
    hours = (outcome - cutoff).dt.total_seconds() / 3600
    days = pl.lit(step / timedelta(days=1))
    metrics = [
        _ratio("alarms_per_patient_day", "Alarms per patient-day", alarm, days, better=None),
        _ratio("cases_caught", "Share of cases caught", first_warning, cases, high=1.0),
    ]
    if is_timed:
        timed = first_warning & hours.is_not_null()
        metrics += [_ratio("lead_time_hours", "Mean lead time, in hours", timed * hours, timed)]
    return metrics


def _ratio(name: str, title: str, above: pl.Expr, below: pl.Expr, **scale: Any) -> TaskMetric:
    sums, value = {"above": above, "below": below}, pl.col("above") / pl.col("below")
    return TaskMetric(name, title, sums, value, low=0.0, **scale)
