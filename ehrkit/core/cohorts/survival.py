"""A survival cohort's labels: how long each example was followed, and what ended that."""

import math
from dataclasses import replace
from datetime import date

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts.task import Design, Exclusion, Source
from ehrkit.core.cohorts.timeline import LIVES, timestamp
from ehrkit.core.targets import SurvivalTarget

LONGEST_DAYS = 200 * 365
STILL_FOLLOWED, FEWEST_FOLLOWED = 0.1, 50
"""The share and number of examples at risk until the default horizon. Later risks rest on few."""
_CUT_SHORT = "Nobody is followed to the horizon, so the cohort's risk there is only a lower bound."


def add_durations(source: Source, design: Design, given: list[str]) -> None:
    """Give the candidates `duration` and `competing`. Lost follow-up becomes part of the label."""
    follow_up, durations = design.follow_up, ["duration::DOUBLE"] if "duration" in given else []
    end = "NULL::TIMESTAMP"
    if follow_up and follow_up.outcome_time != "NULL":
        end = f"if(label > 0, {follow_up.outcome_time}, window_end)::TIMESTAMP"
        durations.append(f"days_to(cutoff, {end})")
    if not durations:
        raise EhrkitError(
            "A survival target needs each example's time: return duration, in days, or window_end "
            "and the time of the outcome."
        )
    replaced = [name for name in ("duration", "competing") if name in given]
    source.db.execute(
        load_sql(__package__, "survival").format(
            duration=f"coalesce({', '.join(durations)})",
            end=end,
            competing="coalesce(competing::BOOLEAN, false)" if "competing" in given else "NULL",
            in_whole_days="duration" in given and "_stated % 1 = 0",
            data_until=timestamp(source.data_until if follow_up else None),
            lives=LIVES,
            replaced="".join(f", {name}" for name in replaced),
        )
    )


def check_durations(source: Source) -> Exclusion:
    """Refuse times that cannot be right. The rule is for the few that are merely missing."""
    [(share,)] = source.db.execute(
        "SELECT avg((duration IS NULL)::INTEGER) FROM candidates WHERE label = 0"
    ).fetchall()
    if (share or 0) > 0.5:
        raise EhrkitError(
            "Most examples without the event have no duration, and leaving them out would inflate "
            "every risk. Give them the days from the cutoff to the end of their follow-up."
        )
    wrong = source.db.execute(
        "SELECT patients.source_id, duration FROM candidates JOIN patients USING (patient_id) "
        f"WHERE duration NOT BETWEEN 0 AND {LONGEST_DAYS} ORDER BY 1 LIMIT 1"
    ).fetchone()
    if wrong:
        raise EhrkitError(
            f"Patient {wrong[0]} has a duration of {wrong[1]:g}. It must be the days from the "
            f"cutoff to the event or to the end of follow-up, from 0 to {LONGEST_DAYS:,}."
        )
    return Exclusion("no duration", "duration IS NULL")


def censor_training_after(source: Source, day: date) -> None:
    """What happened to a training patient after `day` could not have been learned by then."""
    days = f"days_to(cutoff, end_of_day({literal(day.isoformat())}::TIMESTAMP))"
    _censor(source, days, "split = 'train'")


def settle_target(source: Source, design: Design, target: SurvivalTarget) -> Design:
    """The design, with its target's horizon and causes. Test patients have no say in them."""
    db, horizon = source.db, target.horizon
    untested = "split IS DISTINCT FROM 'test'"
    rows = f"FROM candidates WHERE {untested} OR NOT EXISTS (FROM candidates WHERE {untested})"
    if horizon is not None:
        _censor(source, f"{float(horizon)!r}::DOUBLE")
    elif not (horizon := (source.frozen or {}).get("horizon")):
        [(examples,)] = db.execute(f"SELECT count(*) {rows}").fetchall()
        share = min(max(STILL_FOLLOWED, FEWEST_FOLLOWED / examples), 0.5)
        query = f"SELECT quantile_disc(duration, {1 - share}) {rows}"
        [(horizon,)] = db.execute(query).fetchall()
        horizon = math.floor(horizon) if horizon > 10 else horizon
    if not horizon > 0:
        raise EhrkitError("Nearly every duration is 0. Give it in days, with fractions for hours.")
    query = f"SELECT bool_or(competing AND duration <= {horizon}) {rows}"
    settled = replace(target, horizon=float(horizon), competing=db.execute(query).fetchall()[0][0])
    [(cut_short,)] = db.execute(
        f"SELECT max(duration) < {horizon} AND max(duration) = max(duration) "
        "FILTER (label = 0 AND NOT competing) FROM candidates"
    ).fetchall()
    return replace(
        design,
        targets=(settled,),
        frozen={**design.frozen, "horizon": settled.horizon},
        caveats=(*design.caveats, _CUT_SHORT) if cut_short else design.caveats,
    )


def _censor(source: Source, days: str, rows: str = "true") -> None:
    source.db.execute(
        f"UPDATE candidates SET label = 0, competing = false, duration = {days} "
        f"WHERE {rows} AND duration > {days}"
    )
