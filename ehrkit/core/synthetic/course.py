"""What happens to each patient: the first stay, the visits after it, depression and death."""

from datetime import datetime

import numpy as np
import polars as pl
from polars import col

from ehrkit.core.synthetic import planted
from ehrkit.core.synthetic.comorbidities import draw_comorbidities
from ehrkit.core.synthetic.dice import Dice

CONDITIONS = ("infarction", "breast_cancer", "cirrhosis")
ACUTE_ILLNESSES = ("sepsis", "pneumonia", "injury")
_SIGNS = ("shocked", "obtunded", "breathless", "on_vasopressor", "kidney_injury", "lactate_rising")
_DEATHS_REGISTERED_FOR = 10 * planted.YEAR


def draw_people(rng: np.random.Generator, ids: range, years: range) -> pl.DataFrame:
    """One row for each patient, with all that is settled by the end of the first stay."""
    people = pl.DataFrame({"patient_id": np.array(ids)})
    dice = Dice(rng, people)
    adult = col("reason") != "birth"
    reason = dice.pick([*CONDITIONS, *ACUTE_ILLNESSES, "birth"], [25, 19, 14, 16, 14, 10, 2])
    people = people.with_columns(reason=reason).with_columns(
        female=dice.chance(pl.when(col("reason") == "breast_cancer").then(1.0).otherwise(0.42)),
        age=(dice.between(10, 50) + dice.between(10, 50)) * adult,
        first_discharge_day=datetime(years.start, 1, 1)
        + pl.duration(days=(dice.between() * len(years) * planted.YEAR).cast(pl.Int64)),
        ethnicity=dice.pick(["White", "Black", "Hispanic", "Asian"], [66, 16, 11, 7]),
        insurance=dice.pick(["Medicare", "Private", "Medicaid"], [50, 38, 12]),
        **{name: col("reason") == name for name in (*ACUTE_ILLNESSES, "birth")},
        # A few patients have two of the primary diagnoses, so that the groups overlap.
        **{
            name: (col("reason") == name)
            | (col("reason").is_in(CONDITIONS) & dice.chance(0.03 * (name != "breast_cancer")))
            for name in CONDITIONS
        },
        has_condition=col("reason").is_in(CONDITIONS),
        **draw_comorbidities(dice, adult.cast(pl.Float64)),
    )
    # One acuity lies behind all the signs, so that they tend to come together.
    acuity = dice.between() ** 2 * pl.when("has_condition").then(0.45).otherwise(0.8) * adult
    people = people.with_columns(
        decades_over_65=(col("age").clip(upper_bound=90) - 65) / 10,
        # Most of those who go on to years of visits must still be free to become depressed.
        Depression=col("Depression") & (~col("has_condition") | dice.chance(0.25)),
        frail=dice.chance(col("age") / 300 * (1 - 0.5 * col("has_condition"))),
        metastatic=dice.chance((0.04 + 0.08 * col("breast_cancer")) * adult),
        **{sign: dice.chance(acuity) for sign in _SIGNS},
        **{state: dice.chance(planted.FIRST_SHARE) & adult for state in planted.PASSING_STATES},
    )
    return _with_deaths(rng, people)


def _with_deaths(rng: np.random.Generator, people: pl.DataFrame) -> pl.DataFrame:
    hospital_risk = planted.chance(planted.HOSPITAL_DEATH, people)
    hazard_ratio = np.exp(planted.log_risk(planted.LATER_DEATH, people))
    endured = rng.exponential(size=people.height) / hazard_ratio
    day = np.ceil(np.interp(endured, planted.CUMULATIVE_HAZARD, planted.HAZARD_DAYS))
    day[rng.random(people.height) < hospital_risk] = 0
    return people.with_columns(
        hospital_risk=hospital_risk,
        hazard_ratio=hazard_ratio,
        # Days are counted from the first discharge.
        death_day=pl.Series(np.where(day <= _DEATHS_REGISTERED_FOR, day, np.inf)),
    )


def draw_visits(rng: np.random.Generator, people: pl.DataFrame) -> pl.DataFrame:
    """One row for each hospital stay, with the patient's columns and the states at that stay."""
    visits = _with_depression(rng, _schedule(rng, people))
    dice = Dice(rng, visits)
    first = col("number") == 0
    nights = pl.when(first).then(dice.pick(range(1, 11), [1, 4, 6, 6, 5, 4, 3, 2, 1, 1]))
    last_day = col("first_discharge_day") + pl.duration(days=col("day"))
    first_day = last_day - pl.duration(days=nights.otherwise(dice.pick([1, 2, 3], [7, 2, 1])))
    return visits.with_columns(
        visit_id=col("patient_id") * 100 + col("number"),
        first=first,
        start=first_day + pl.duration(minutes=dice.whole(6 * 60, 20 * 60)),
        end=last_day + pl.duration(minutes=dice.whole(11 * 60, 18 * 60)),
        died=col("death_day") == 0,
        in_icu=first | dice.chance(0.03),
    )


def _schedule(rng: np.random.Generator, people: pl.DataFrame) -> pl.DataFrame:
    shape = (people.height, planted.MOST_VISITS)
    gaps = rng.choice(planted.YEAR + 1, shape, p=planted.gap_chances())
    gaps[:, 0] = 0
    day = gaps.cumsum(axis=1)
    has_condition = people["has_condition"].to_numpy()[:, None]
    returns = rng.random(shape) < planted.return_chance(np.arange(shape[1]), has_condition)
    returns &= ~people["birth"].to_numpy()[:, None]
    happens = np.ones(shape, dtype=bool)
    happens[:, 1:] = np.logical_and.accumulate(returns, axis=1)[:, :-1]
    happens[:, 1:] &= day[:, 1:] < people["death_day"].to_numpy()[:, None]
    patient, number = happens.nonzero()
    return people[patient].with_columns(number=number, day=day[happens])


def _with_depression(rng: np.random.Generator, visits: pl.DataFrame) -> pl.DataFrame:
    dice = Dice(rng, visits)
    visits = visits.with_columns(
        # Every patient's first row has a value, so nothing is filled in from another patient.
        pl.when(col("number") == 0)
        .then(state)
        .when(dice.chance(planted.REDRAW))
        .then(dice.chance(planted.LONG_RUN_SHARE))
        .forward_fill()
        for state in planted.PASSING_STATES
    )
    tips = pl.lit(pl.Series(rng.random(visits.height) < planted.chance(planted.ONSET, visits)))
    recorded = pl.when(col("number") == 0).then("Depression").otherwise(tips.shift())
    visits = visits.with_columns(depressed=recorded).with_columns(
        col("depressed").cum_max().over("patient_id")
    )
    onset = col("depressed") & (col("number") > 0) & ~col("depressed").shift()
    return visits.with_columns(
        criterion=pl.when(onset).then(dice.pick(["code", "drug", "note"], [4, 4, 2])),
        onset_day=col("day").filter("depressed").min().over("patient_id"),
    )


def shows_depression(dice: Dice, criterion: str) -> pl.Expr:
    """Whether a visit meets this criterion: alone at onset, and now and then afterwards."""
    return (col("criterion") == criterion).fill_null(col("depressed") & dice.chance(0.5))


def early(share: pl.Expr | float) -> pl.Expr:
    """The time at this share of a stay's first 24 hours, or of all of it if it is shorter."""
    minutes = (col("end") - col("start")).dt.total_minutes().clip(upper_bound=24 * 60)
    return col("start") + pl.duration(minutes=(minutes * share).cast(pl.Int64))
