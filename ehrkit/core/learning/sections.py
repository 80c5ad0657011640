"""The report sections of models that are made of learners. Imports quickly."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ehrkit.core.base.sections import MIN_PATIENTS, Section, Table

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

_FEATURES_SHOWN, _FEATURES_SHOWN_OF_SEVERAL = 20, 5
_OUTCOMES_SHOWN = 64


def top_features(
    columns: pl.DataFrame,
    names: Sequence[str],
    importances: Mapping[int, np.ndarray],
    heading: str,
    remark: str = "",
    *,
    shown_as: Callable[[float], float] = float,
    units: bool = False,
) -> Section:
    """The columns with the largest importance, of either sign, for each of the outcomes `names`."""
    import polars as pl

    from ehrkit.core.base.suppression import at_least

    rows: list[list[Any]] = []
    for number, importance in [*importances.items()][:_OUTCOMES_SHOWN]:
        top = (
            columns.with_columns(pl.col("description").fill_null(""), importance=importance)
            .filter(pl.col("patients") >= MIN_PATIENTS, pl.col("importance") != 0)
            .sort(pl.col("importance").abs(), descending=True, maintain_order=True)
            .head(_FEATURES_SHOWN_OF_SEVERAL if len(names) > 2 else _FEATURES_SHOWN)
        )
        for row in top.iter_rows(named=True):
            feature = row["name"], row["description"], at_least(row["patients"])
            unit = [row["unit"]] if units else []
            rows.append([names[number], *feature, shown_as(row["importance"]), *unit])
    headings = ["Target", "Feature", "Description", "Training patients", heading]
    if units:
        headings.append("The feature's value")
    if len(names) == 1:
        headings, rows = headings[1:], [row[1:] for row in rows]
    remark = f"They show association, not cause.{remark}" if rows else "The model uses none."
    return Section(
        title="Top features",
        text=f"Only features that at least {MIN_PATIENTS} training patients have are shown. "
        f"{remark}{_only_the_first(len(importances))}",
        blocks=[Table(columns=headings, rows=rows)] if rows else [],
    )


def settings_section(chosen: dict[str, dict[str, Any]], constant: Sequence[str] = ()) -> Section:
    """A table with a row for each target and a column for each hyperparameter."""
    names = list(dict.fromkeys(name for settings in chosen.values() for name in settings))
    rows = [[target, *map(settings.get, names)] for target, settings in chosen.items()]
    text = f"Any tuning used the training patients alone.{_only_the_first(len(rows))}"
    if constant:
        text += f" Training had too few cases of {listed(constant)}: the score is constant."
    tables = [Table(columns=["Target", *names], rows=rows[:_OUTCOMES_SHOWN])] if names else []
    return Section(title="Hyperparameters", text=text, blocks=[*tables])


def listed(targets: Sequence[str]) -> str:
    return ", ".join(targets) if len(targets) <= 20 else f"{len(targets):,} targets"


def _only_the_first(count: int) -> str:
    if count <= _OUTCOMES_SHOWN:
        return ""
    return f" The table has the first {_OUTCOMES_SHOWN} of {count:,} targets."
