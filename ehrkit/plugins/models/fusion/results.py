"""Columns for lab results: each test's level and trend."""

from collections.abc import Iterator

import polars as pl

from ehrkit import Examples
from ehrkit.features import TEST, LabBins, measurements, sparse_values, spell_test
from ehrkit.plugins.models.fusion.recency import TIME, Part, aged

_UNUSUAL = 0.3
"""The level beyond which lies about a quarter of the results, on each side."""
_LEVEL = pl.col("level")
_SUMMARIES = {
    "latest": _LEVEL.last(),
    "recent mean": (_LEVEL * pl.col("weight")).sum() / (pl.col("weight").sum() + 1e-3),
    "mean": _LEVEL.mean(),
    "highest": _LEVEL.max(),
    "lowest": _LEVEL.min(),
    "latest, far from the middle": _LEVEL.last().abs(),
    "latest, if high": 3 * (_LEVEL.last() - _UNUSUAL).clip(lower_bound=0),
    "latest, if low": 3 * (-_LEVEL.last() - _UNUSUAL).clip(lower_bound=0),
    "latest change": _LEVEL.diff().last(),
    "change since the first": _LEVEL.last() - _LEVEL.first(),
    "rose since the first": (_LEVEL.last() - _LEVEL.first()).sign() / 2,
}


def scales_of(labs: LabBins, sample: Examples) -> pl.DataFrame:
    """Each test, as a `feature`, with the `middle` and `spread` of its values."""
    value = pl.col("value")
    spread = (value.quantile(0.84) - value.quantile(0.16)) / 2
    spread = pl.when(spread > 0).then(spread).otherwise(value.max() - value.min())
    scales = measurements(sample).group_by(TEST).agg(middle=value.median(), spread=spread)
    described = labs.bins.select(*TEST, "description").unique(TEST)
    return scales.collect().join(described, on=TEST).sort(TEST).with_row_index("feature")


def lab_parts(tests: pl.DataFrame, examples: Examples, recency: pl.Expr) -> Iterator[Part]:
    # Like a z-score near the middle and a logarithm far from it, so that no outlier dominates.
    level = ((pl.col("value") - pl.col("middle")) / pl.col("spread")).arcsinh() / 2
    results = (
        aged(measurements(examples).join(tests.lazy(), on=TEST), examples)
        .sort("row", "feature", TIME, "value")
        .select("row", "feature", level=level, weight=recency)
        .collect()
    )
    counts = results.group_by("row", "feature").len("measured")
    levels = results.filter(_LEVEL.is_finite()).group_by("row", "feature").agg(**_SUMMARIES)
    for summary in ("measured", *_SUMMARIES):
        counted = summary == "measured"
        labels = tests.select("description", name=spell_test() + f", {summary}")
        shape = len(examples), len(tests)
        values = sparse_values(counts if counted else levels, pl.col(summary), shape)
        yield Part("labs", labels, values, counted)
