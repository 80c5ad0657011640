"""A linear model's coefficients, without the features that few patients have."""

import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS, Table
from ehrkit.core.reports.material import Material

_ON_THE_PAGE = 40


def coefficient_table(material: Material, *, whole: bool, constants: bool) -> Table | None:
    """The page has the constants and the largest terms; `whole` is for the file."""
    if (terms := material.coefficients) is None:
        return None
    is_constant = pl.col("patients").is_null()
    is_common = is_constant | (pl.col("patients") >= MIN_PATIENTS) | material.exact
    rare = list(filter(material.screen.is_rare, terms["target"].unique()))
    shown = terms.filter(is_common, ~pl.col("target").is_in(rare))
    notes = [
        "The sum of each coefficient times its feature is the score before calibration, on the "
        f"scale of {' or '.join(terms['scale'].drop_nulls().unique(maintain_order=True))}."
    ]
    if hidden := len(terms) - len(shown):
        notes.append(
            f"Terms left out, since fewer than {MIN_PATIENTS} training patients have them: "
            f"{hidden:,}. The run's own coefficients.csv has them, and is patient data."
        )
    has_cut_points = pl.col("unit").str.starts_with("1 if any value is").fill_null(False)
    if not material.exact and len(shown.filter(has_cut_points)):
        notes.append(
            "The cut points of quintiles may be single patients' values, so only the run's own "
            "coefficients.csv has them."
        )
        unit = pl.when(has_cut_points).then(pl.lit("1 if any value is in it")).otherwise("unit")
        shown = shown.with_columns(unit=unit)
    if not constants:
        notes.append("The constants are withheld, since they would tell how few had the outcome.")
        shown = shown.filter(~is_constant)
    if not whole and len(shown) > _ON_THE_PAGE:
        notes.append(
            f"These are the largest of {len(shown):,}: paper/coefficients.csv has them all."
        )
        place = pl.struct(~is_constant, -pl.col("coefficient").abs()).rank("ordinal").over("target")
        shown = shown.filter(place <= max(_ON_THE_PAGE // shown["target"].n_unique(), 4))
        shown = shown.head(2 * _ON_THE_PAGE)
    columns = ["target"] * (terms["target"].n_unique() > 1) + ["feature", "description", "unit"]
    columns = [name for name in columns if shown[name].fill_null("").str.len_chars().sum()]
    rows = shown.select(
        pl.col(columns).fill_null(""), pl.col("coefficient").round_sig_figs(6)
    ).rows()
    return Table(
        columns=[*map(str.title, columns), "Coefficient"],
        rows=list(map(list, rows)),
        caption=" ".join(notes),
    )
