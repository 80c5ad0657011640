"""The model's sections of a run's report."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse, special

from ehrkit import MIN_PATIENTS, Bars, Examples, Section
from ehrkit.learners import listed, top_features
from ehrkit.plugins.models.fusion.columns import NOTES
from ehrkit.plugins.models.fusion.contributions import UNNAMED, in_units, with_inputs

_EXPLAINED, _FEWEST_EXPLAINED, _PLOTTED = 400, 50, 3_000
"""Patients: over whom contributions are worked out, for one outcome and for many; and charted."""
_OUTCOMES, _CHARTS, _BANDS = 64, 6, 5


def sections(model: Any, train: Examples) -> list[Section]:
    # One example stands for each patient, so that a count of rows is one of patients.
    order = np.random.default_rng(0).permutation(len(train))
    _, firsts = np.unique(train.table["patient"].to_numpy()[order], return_index=True)
    rows = order[np.sort(firsts)[:_PLOTTED]]
    sample = train.take(rows)
    matrix, numbers = model.training_matrix(sample), [*model.learners][:_OUTCOMES]
    count = max(_EXPLAINED // max(len(numbers), 1), _FEWEST_EXPLAINED)
    few = matrix[rows.argsort().argsort()[:count]]
    columns = with_inputs(model.features.columns)
    effects = {n: _by_input(columns, in_units(model, n, few), few) for n in numbers}
    return [
        _top_features(model, columns, effects),
        _members(model),
        *_dependence(model, columns, effects, matrix, sample.weights),
    ]


def _by_input(columns: pl.DataFrame, contributions: Any, matrix: Any) -> np.ndarray:
    """The spread of each input's contribution, at the column that has most of it, and 0 elsewhere.

    It is negative where that column's higher values contribute less.
    """
    owner = columns["input"].rank("dense").to_numpy().astype(int) - 1
    owners = sparse.csr_array((np.ones(len(owner)), (np.arange(len(owner)), owner)))
    totals = sparse.csc_array(contributions @ owners)
    table = columns.with_row_index().with_columns(own=_spreads(contributions))
    can_show = (pl.col("patients") >= MIN_PATIENTS) & ~pl.col("group").is_in(UNNAMED)
    leading = table.filter(can_show).sort("own", "index").unique("input", keep="last")["index"]
    effects = np.zeros(len(columns))
    effects[leading] = _spreads(totals)[owner[leading]]
    values = sparse.csc_array(matrix)
    for column in np.argsort(-effects)[: min(len(leading), 20)]:
        value, total = values[:, [column]].toarray().ravel(), totals[:, [owner[column]]].toarray()
        # For a test, 0 means that it was not made.
        rows = value != 0 if _is_measure(columns.row(column, named=True), value) else slice(None)
        effects[column] *= -1 if (value[rows] - value[rows].mean()) @ total[rows] < 0 else 1
    return effects


def _spreads(matrix: Any) -> np.ndarray:
    return np.sqrt((matrix.power(2).mean(axis=0) - matrix.mean(axis=0) ** 2).clip(min=0))


def _is_measure(column: dict[str, Any], values: np.ndarray) -> bool:
    is_frequency = column["counted"] or column["name"].endswith((", count", ", recency"))
    return not is_frequency and len(np.unique(values[values != 0])) > 1


def _top_features(model: Any, columns: pl.DataFrame, effects: dict[int, np.ndarray]) -> Section:
    recent = pl.when("recent").then(pl.lit(" (recent)")).otherwise(pl.lit(""))
    remark = (
        " An effect is the standard deviation, over training patients, of all that a test, code or "
        "word contributes to the score. It stands beside the summary that carries most of it, and "
        "is negative if higher values lower the score. What is marked recent counts half after "
        f"{model.features.half_life:,.1f} days."
    )
    named, heading = columns.with_columns(pl.col("name") + recent), f"Effect, in {model.score_name}"
    heading = "Effect on the prediction" if model.targets.kind == "regression" else heading
    return top_features(named, model.outcome_names, effects, heading, remark)


def _members(model: Any) -> Section:
    text = "They were weighed by their scores for patients whom they had not learned from."
    text = "They were averaged." if model.shares_setting else text
    if model.unlearned:
        text += f" They had too few patients to learn from for {listed(model.unlearned)}."
    score = "standardised prediction" if model.targets.kind == "regression" else model.score_name
    weights = pl.DataFrame([each.chosen for each in model.learners.values()]).mean()
    bars = Bars(
        labels=weights.columns,
        series={"Weight": [column.item() for column in weights]},
        axis=f"Standard deviation of the {score} added",
    )
    return Section(title="Parts of the model", text=text, blocks=[bars] if model.learners else [])


def _dependence(
    model: Any, columns: pl.DataFrame, effects: dict[int, Any], matrix: Any, weights: np.ndarray
) -> list[Section]:
    """Of one outcome its strongest inputs; of several, the strongest of each."""
    kind, charts = model.targets.kind, []
    axis = {"regression": "Mean prediction", "survival": "Hazard ratio to the average patient"}
    numbers = [*effects][: 1 if kind == "survival" else _CHARTS]
    for number in numbers:
        scores = model.learners[number].score(matrix)
        if kind == "regression":
            scores = scores * model.scales[number] + model.offsets[number]
        elif kind == "survival":
            scores = scores - np.average(scores, weights=weights)
        else:
            scores = 100 * special.expit(scores)
        sizes = np.abs(effects[number])
        for place in np.argsort(-sizes, kind="stable")[: _CHARTS // len(numbers)]:
            column = columns.row(place, named=True)
            bands = _bands(column, sparse.csc_array(matrix[:, [place]]).toarray().ravel())
            if len(bands) < 2 or not sizes[place]:
                continue
            means = np.array([np.average(scores[at], weights=weights[at]) for at in bands.values()])
            means = np.exp(means) if kind == "survival" else means
            shown = [float(f"{mean:.3g}") for mean in means]
            about = f" ({column['description']})" if column["description"] else ""
            charts.append(
                Bars(
                    labels=[*bands],
                    series={model.outcome_names[number]: [*shown]},
                    axis=axis.get(kind, "Mean predicted risk, %"),
                    caption=column["name"] + about,
                )
            )
    text = (
        "Training patients are grouped by one input at a time. They differ in other inputs too, so "
        "a chart shows association, not what changing the input would do. Groups of fewer than "
        f"{MIN_PATIENTS} patients are left out."
    )
    noun = "the prediction" if kind == "regression" else "risk"
    title = f"How {noun} varies with the strongest inputs"
    return [Section(title=title, text=text, blocks=[*charts])] if charts else []


def _bands(column: dict[str, Any], values: np.ndarray) -> dict[str, np.ndarray]:
    """By label, masks of enough patients: those without the input, then up to five levels of it."""
    has = values != 0
    bands, count = {"Not recorded": ~has}, min(_BANDS, has.sum() // (2 * MIN_PATIENTS))
    if column["group"] == NOTES or count < 2 or not _is_measure(column, values):
        bands["Recorded"] = has
    else:
        cuts = np.unique(np.quantile(values[has], np.arange(1, count) / count, method="lower"))
        levels = [has & (cuts.searchsorted(values) == level) for level in range(len(cuts) + 1)]
        levels = [rows for rows in levels if rows.any()]
        # Only the summaries of common tests are in their own units.
        is_plain = column["dense"] and not column["group"]
        for level, rows in enumerate(levels, 1):
            mean = float(f"{round(values[rows].mean(dtype=float), 6):.3g}")
            bands[f"Level {level} of {len(levels)}" + f", about {mean:,g}" * is_plain] = rows
    return {label: rows for label, rows in bands.items() if rows.sum() >= MIN_PATIENTS}
