"""One decision on what is withheld, for all the tables that divide the same patients.

The tables go into ever more detail. Whatever is withheld at one level stays so at the next, so no
table gives away what another hides.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from ehrkit.core.evaluation.outcomes import patient_numbers
from ehrkit.core.evaluation.strata import Stratum, strata
from ehrkit.core.reports.material import Material, patients_by

LEVELS = SIZE, OUTCOME, SCORED, DECIDED = range(4)
"""A group's size; its outcomes; those of its scored examples; and their predicted outcomes."""
_PARTS = 6
_TITLES = {"group": "Group", "sex": "Sex", "age": "Age"}


class Group(NamedTuple):
    by: str
    name: str
    examples: np.ndarray
    """Without the outcome, and with it."""
    hidden: list[bool]
    """By level."""
    is_scorable: bool
    """Whether its own scored patients are enough for scores that give no count away."""

    @property
    def label(self) -> str:
        return f"{_TITLES.get(self.by, self.by)}: {self.name}"


@dataclass(frozen=True)
class Divisions:
    whole: Group
    groups: list[Group]


def divide(material: Material) -> Divisions | None:
    if (cohort := material.cohort) is None:
        return None
    rows = _rows(material, cohort)
    everyone = Stratum("", "all", cohort["example_id"].to_numpy())
    [whole] = _groups(material, rows, [everyone])
    groups = []
    for by, members in groupby(strata(cohort, material.record.subgroups), lambda each: each.by):
        if by != "group":
            groups += _groups(material, rows, list(members))
            continue
        # A task's groups overlap, so each is set against the rest.
        for member in members:
            rest = Stratum(by, "", np.setdiff1d(everyone.examples, member.examples))
            groups.append(_groups(material, rows, [member, rest])[0])
    return Divisions(whole, groups)


def _rows(material: Material, cohort: pl.DataFrame) -> pl.DataFrame:
    """Each example with its part at each level; twice, if two splits decided it differently."""
    target, scored = material.scored[0]
    threshold = material.metrics["details"][target.name].get("threshold")
    has_threshold = material.kind == "binary" and threshold is not None
    decided = scored.probability[:, 0] >= threshold if has_threshold else 0
    examples = np.concatenate([outcomes.example for _, outcomes in material.scored])
    decisions = pl.DataFrame({"example_id": examples, "decided": decided}).unique()
    outcome = (pl.col("label") > 0).fill_null(False) if material.has_events else pl.lit(0)
    # With repeats, no count of the scored patients is shown, so nor is one of the others.
    is_scored = pl.col("decided").is_not_null()
    unscored = None if material.is_resampled else pl.col("outcome")
    place = pl.when(is_scored).then(2 + pl.col("outcome")).otherwise(unscored)
    return (
        cohort.select("example_id", patient=patient_numbers(cohort["source_id"]), outcome=outcome)
        .cast(pl.Int64)
        .join(decisions.cast(pl.Int64), on="example_id", how="left")
        .with_columns(size=0, scored=place, is_scored=is_scored)
        .with_columns(is_first=pl.col("example_id").is_first_distinct())
        .with_columns(decided=pl.col("scored") + 2 * pl.col("decided").fill_null(0))
    )


def _groups(material: Material, rows: pl.DataFrame, members: list[Stratum]) -> list[Group]:
    example = rows["example_id"].to_numpy()
    inside = [rows.filter(np.isin(example, member.examples)) for member in members]
    overlapping = sum(part["patient"].n_unique() for part in inside) > rows["patient"].n_unique()
    levels, hidden = [], None
    for level in ("size", "outcome", "scored", "decided"):
        cells = [_patients(part, level) for part in inside]
        hidden = material.screen.rows(cells, hidden, overlapping=overlapping)
        levels.append(hidden)
    return [
        Group(
            member.by,
            member.name,
            np.bincount(part.filter("is_first")["outcome"].to_numpy(), minlength=2),
            list(hide),
            not material.screen.small(_patients(part.filter("is_scored"), "outcome")),
        )
        for member, part, hide in zip(members, inside, zip(*levels, strict=True), strict=True)
    ]


def _patients(rows: pl.DataFrame, level: str) -> np.ndarray:
    rows = rows.drop_nulls(level)
    return patients_by(rows[level].to_numpy(), rows["patient"].to_numpy(), _PARTS)
