"""The diagnoses, procedures, drug orders and laboratory results of each stay."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from polars import col

from ehrkit.core.synthetic.course import ACUTE_ILLNESSES, CONDITIONS, early, shows_depression
from ehrkit.core.synthetic.dice import Dice
from ehrkit.core.synthetic.vocabulary import (
    COMORBIDITIES,
    DIAGNOSES,
    DRUGS,
    LABS,
    PROCEDURES,
    SERVICES,
)

_REASONS = (*CONDITIONS, *ACUTE_ILLNESSES, "birth")
_FIRST, _ADULT = col("first"), ~col("birth")
_FIRST_DAY, _LAST_DAY = col("start").dt.truncate("1d"), col("end").dt.truncate("1d")


def draw_events(rng: np.random.Generator, visits: pl.DataFrame) -> pl.DataFrame:
    recorder = _Recorder(rng, visits)
    parts = [*recorder.diagnoses(), *recorder.procedures(), *recorder.drugs(), *recorder.labs()]
    return (
        pl.concat(parts, how="diagonal")
        .unique(["patient_id", "system", "code", "time"], keep="first", maintain_order=True)
        .sort("patient_id", "time", maintain_order=True)
    )


class _Recorder:
    def __init__(self, rng: np.random.Generator, visits: pl.DataFrame) -> None:
        self._rng = rng
        self._visits = visits
        self._dice = Dice(rng, visits)

    def diagnoses(self) -> Iterator[pl.DataFrame]:
        def billed(codes: Iterable[str], when: pl.Expr) -> pl.DataFrame:
            return self._coded("diagnosis", "ICD9CM", codes, when, col("end"))

        chance = self._dice.chance
        for reason in _REASONS:
            yield billed(DIAGNOSES[reason], _FIRST & col(reason))
        for condition in CONDITIONS:
            yield billed(DIAGNOSES[f"{condition}_later"], ~_FIRST & col(condition))
        for factor in ("metastatic", "sleepless"):
            yield billed(DIAGNOSES[factor], col(factor))
        for disease in COMORBIDITIES:
            yield billed(disease.codes, col(disease.name) & (_FIRST | chance(0.4)))
        yield billed(DIAGNOSES["depression"], ~_FIRST & shows_depression(self._dice, "code"))
        for share in (0.9, 0.5, 0.2):
            yield billed(DIAGNOSES["incidental"], _ADULT & chance(share))

    def procedures(self) -> Iterator[pl.DataFrame]:
        def billed(system: str, codes: Iterable[str], when: pl.Expr) -> pl.DataFrame:
            return self._coded("procedure", system, codes, when, col("end"))

        chance = self._dice.chance
        for condition in CONDITIONS:
            yield billed("ICD9Proc", PROCEDURES[condition], _FIRST & col(condition) & chance(0.8))
        yield billed("ICD9Proc", PROCEDURES["incidental"], _ADULT & chance(0.2))
        yield billed("CPT4", SERVICES["ward"], chance(0.7))
        ventilated = col("in_icu") & chance(0.2)
        yield self._coded("procedure", "CPT4", SERVICES["respiratory"], ventilated, _FIRST_DAY)

    def drugs(self) -> Iterator[pl.DataFrame]:
        def ordered(names: list[str], when: pl.Expr, day: pl.Expr = _FIRST_DAY) -> pl.DataFrame:
            return self._coded("medication", "drug", names, when, day)

        chance = self._dice.chance
        for reason in _REASONS:
            yield ordered(DRUGS[reason], col(reason) & (_FIRST | col("has_condition")))
        yield ordered(DRUGS["on_vasopressor"], _FIRST & col("on_vasopressor"))
        yield ordered(DRUGS["sedated"], col("sedated"))
        # Everyone gets both painkillers, so only their order tells whether the pain is growing.
        for name, comes_last in (("mild", ~col("pain_escalating")), ("strong", "pain_escalating")):
            day = pl.when(comes_last).then(_LAST_DAY).otherwise(_FIRST_DAY)
            yield ordered(DRUGS[f"{name}_painkiller"], _ADULT, day)
        for disease in COMORBIDITIES:
            yield ordered(disease.drugs, col(disease.name) & chance(0.3))
        yield ordered(DRUGS["depression"], shows_depression(self._dice, "drug"), _LAST_DAY)
        yield ordered(DRUGS["sleeping_pill"], _ADULT & chance(0.002))
        for day in (_FIRST_DAY, _FIRST_DAY, _LAST_DAY):
            yield ordered(DRUGS["incidental"], _ADULT & chance(0.6), day)

    def labs(self) -> Iterator[pl.DataFrame]:
        chance, on_arrival = self._dice.chance, early(0.05)
        yield self._measured("crp", _ADULT, on_arrival, col("inflamed"))
        yield self._measured("creatinine", _ADULT, on_arrival, _FIRST & col("kidney_injury"))
        yield self._measured("glucose", chance(0.5), on_arrival, col("Diabetes"))
        yield self._measured("sodium", chance(0.5), on_arrival)
        # Likewise one lactate is always raised, and what matters is whether it is the later one.
        yield self._measured("lactate", _FIRST & _ADULT, on_arrival, ~col("lactate_rising"))
        yield self._measured("lactate", _FIRST & _ADULT, early(0.6), col("lactate_rising"))
        before_admission = col("start") - pl.duration(days=1)
        outpatient = self._measured("hemoglobin", ~_FIRST & chance(0.25), before_admission)
        yield outpatient.with_columns(visit_id=pl.lit(None, pl.Int64))

    def _coded(
        self, kind: str, system: str, codes: Iterable[str], when: pl.Expr, time: pl.Expr
    ) -> pl.DataFrame:
        """One of the codes, the earlier ones more often, for each visit where `when` holds."""
        rows = self._visits.select("patient_id", "visit_id", time=time, keep=when).filter("keep")
        choices = list(codes)
        code = Dice(self._rng, rows).pick(choices, [1 / (2 + rank) for rank in range(len(choices))])
        return rows.drop("keep").with_columns(kind=pl.lit(kind), system=pl.lit(system), code=code)

    def _measured(
        self, name: str, when: pl.Expr, time: pl.Expr, raised: pl.Expr | None = None
    ) -> pl.DataFrame:
        lab = LABS[name]
        value = self._dice.between(*lab["usual"])
        if raised is not None:
            value = pl.when(raised).then(self._dice.between(*lab["raised"])).otherwise(value)
        rows = self._visits.select(
            "patient_id",
            "visit_id",
            time=time,
            kind=pl.lit("measurement"),
            system=pl.lit("LOINC"),
            code=pl.lit(lab["loinc"]),
            value=value.round(1),
            unit=pl.lit(lab["unit"]),
            keep=when,
        )
        return rows.filter("keep").drop("keep")
