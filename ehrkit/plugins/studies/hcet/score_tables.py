"""Tables IV and V: every model's scores, by window and by primary diagnosis."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import product
from statistics import fmean, stdev
from typing import Any, NamedTuple

import polars as pl

from ehrkit import Run, Section, Table, compare
from ehrkit.metrics import scores_by_split
from ehrkit.plugins.studies.hcet import design
from ehrkit.plugins.studies.hcet.cohort_tables import members, withheld_groups

Runs = Mapping[str, Mapping[str, Run]]
"""By window, then by the model's label."""

_SIGNIFICANT = 0.05


class _Score(NamedTuple):
    mean: float | None = None
    sd: float | None = None
    mark: str | None = None

    def __str__(self) -> str:
        spread = "" if self.sd is None else f" ({self.sd:.2f})"
        return "undefined" if self.mean is None else f"{self.mean:.2f}{spread}{self.mark or ''}"


Scores = dict[tuple[str, str, str | None, str], _Score]
"""By model, window, group and metric."""


def window_scores(runs: Runs) -> Scores:
    scores: Scores = {}
    for window, label in product(runs, design.MODELS):
        marks = _marks(runs[window], label)
        for metric in design.METRICS:
            value, sd = (runs[window][label].metrics[metric][key] for key in ("value", "sd"))
            scores[label, window, None, metric] = _Score(value, sd, marks.get(metric))
    return scores


def by_window(scores: Scores) -> Section:
    return Section(
        title="Table IV. Scores at each window",
        text="Mean (SD) over the splits. † is better than MiME*, and ** better than HCET without "
        "attention, at p < 0.05; for your data, by Nadeau and Bengio's corrected resampled t-test "
        "(Mach Learn 2003;52:239-281).",
        blocks=[_table(scores, list(design.MODELS), [(window, None) for window in design.WINDOWS])],
    )


def group_scores(runs: Runs) -> Scores:
    hidden = withheld_groups(runs[design.SHORTEST][design.ATTENTION].cohort)
    groups = [group for group in hidden if not hidden[group]]
    scores: Scores = {}
    for window, label, group in product(design.GROUP_WINDOWS, design.GROUP_MODELS, groups):
        run = runs[window][label]
        inside = members(run.cohort, group)
        rows = run.predictions.filter(split="test").join(inside, on="example_id", how="semi")
        for metric, values in scores_by_split(rows).items():
            sd = stdev(values) if len(values) > 1 else None
            scores[label, window, group, metric] = _Score(fmean(values) if values else None, sd)
    return scores


def by_group(scores: Scores) -> Section:
    title = "Table V. Scores by primary diagnosis"
    groups = dict.fromkeys(group for _, _, group, _ in scores)
    if not groups:
        return Section(
            title=title,
            text="No group can be shown. Only the paper protocol has groups.",
        )
    return Section(
        title=title,
        text="Mean (SD) over the splits whose test patients of that group had both outcomes. "
        "A group that Table I withholds is left out.",
        blocks=[
            _table(scores, design.GROUP_MODELS, [(window, group) for group in groups])
            for window in design.GROUP_WINDOWS
        ],
    )


def as_numbers(scores: Scores) -> Table:
    rows: list[list[Any]] = [
        [origin, *key, *figures[key]]
        for origin, figures in (("your data", scores), ("published", _published()))
        for key in scores
        if key in figures
    ]
    return Table(
        columns=["figures", "model", "window", "group", "metric", *_Score._fields],
        rows=rows,
        caption="One score to a row, in full precision.",
    )


def _marks(runs: Mapping[str, Run], label: str) -> dict[str, str]:
    if label not in design.MARKS:
        return {}
    mark, rival = design.MARKS[label]
    return {
        row["metric"]: mark
        for row in compare(runs[rival], runs[label])
        if row["p_value"] is not None and row["p_value"] < _SIGNIFICANT and row["difference"] > 0
    }


def _table(scores: Scores, labels: Sequence[str], settings: list[tuple[str, str | None]]) -> Table:
    """A row for each model, with the published row beneath it."""
    cells = [(window, group, metric) for window, group in settings for metric in design.METRICS]
    rows: list[list[Any]] = [
        [label, origin, *(str(figures.get((label, *cell), "")) for cell in cells)]
        for label in labels
        for origin, figures in (("your data", scores), ("published", _published()))
    ]
    headings = [
        " ".join(filter(None, [window, group, metric.upper()])).replace("_", " ")
        for window, group, metric in cells
    ]
    return Table(columns=["Model", "Figures", *headings], rows=rows)


@cache
def _published() -> Scores:
    table = pl.read_csv(files(__package__).joinpath("published.csv").read_bytes())
    return {row[:4]: _Score(*row[4:]) for row in table.rows()}
