"""The challenges' own scores."""

import polars as pl

from ehrkit.metrics import TaskMetric

_ALARM, _LABEL = pl.col("alarm").cast(int), pl.col("label").cast(int)
_EARLY, _BEST, _LATE = -12, -6, 3
"""In hours after the onset of sepsis. The label turns 1 at the best time for an alarm."""
_FALSE_ALARM, _MISSED = -0.05, -2


def event_1() -> TaskMetric:
    """Silva et al. 2012: the lesser of sensitivity and positive predictive value."""
    return TaskMetric(
        "event_1",
        "Event 1: the lesser of sensitivity and PPV",
        sums={"hits": _ALARM * _LABEL, "deaths": _LABEL, "alarms": _ALARM},
        value=pl.col("hits") / pl.max_horizontal("deaths", "alarms"),
        low=0,
        high=1,
    )


def utility() -> TaskMetric:
    """Reyna et al. 2020, scaled so that no alarms give 0 and the best possible give 1."""
    hours = (pl.col("cutoff") - pl.col("outcome_time")).dt.total_seconds() / 3600
    rising, overdue = (hours - _EARLY) / (_BEST - _EARLY), (hours - _BEST) / (_LATE - _BEST)
    # What an alarm earns over silence. Once overdue, it earns less, but silence begins to cost.
    gain = (
        pl.when(hours.is_null())
        .then(_FALSE_ALARM)
        .when(hours <= _BEST)
        .then(rising.clip(lower_bound=_FALSE_ALARM))
        .when(hours <= _LATE)
        .then((1 - overdue) - _MISSED * overdue)
        .otherwise(0)
    )
    return TaskMetric(
        "utility",
        "Normalised utility",
        sums={"earned": _ALARM * gain, "possible": gain.clip(lower_bound=0)},
        value=pl.col("earned") / pl.col("possible"),
        high=1,
    )
