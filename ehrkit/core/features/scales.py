"""Standardising measurements by a mean and spread that outliers cannot move."""

import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS

FARTHEST = 8
"""In standard deviations. A mistyped value must not decide a score."""
STANDARDISED = ((pl.col("value") - pl.col("mean")) / pl.col("spread")).clip(-FARTHEST, FARTHEST)
_TAIL = 0.005
"""The share of values at each end that is drawn in before their mean and spread are taken."""


def learn_scales(rows: pl.DataFrame) -> pl.DataFrame:
    """From `feature`, `patient` and `value`: `mean`, `spread` and `patients` of each feature.

    Only those that enough patients have are listed. The spread of a constant is 0.
    """
    value, mean, spread = pl.col("value"), pl.col("mean"), pl.col("spread")
    inner = value.clip(value.quantile(_TAIL), value.quantile(1 - _TAIL))
    # Drawing in the ends would leave nothing of a rare flag.
    inner = pl.when(inner.min() < inner.max()).then(inner).otherwise(value)
    step = 10 ** (spread.log10().floor() - 1)
    # Rounded, so that a report can state them exactly, and they are nobody's own.
    rounded = pl.when(spread > 0).then((mean / step).round() * step).otherwise(mean)
    return (
        rows.select("feature", "patient", "value")
        .with_columns(inner.over("feature"))
        .group_by("feature")
        .agg(
            mean=value.mean(),
            spread=value.std() * (value.min() < value.max()),
            patients=pl.col("patient").n_unique(),
        )
        .filter(pl.col("patients") >= MIN_PATIENTS)
        .with_columns(mean=rounded.round_sig_figs(12), spread=spread.round_sig_figs(3))
    )
