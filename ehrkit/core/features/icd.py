"""ICD codes in the other revision, by the General Equivalence Mappings."""

import polars as pl

from ehrkit.core.vocabulary.icd import category, equivalents

ICD9, ICD10 = "ICD9CM", "ICD10CM"
WHO = {"ICD10": ICD10}
"""The WHO's ICD-10 agrees with ICD-10-CM in its categories, and mostly below them."""


def translate(codes: pl.Series, into: str, training: pl.DataFrame) -> pl.DataFrame:
    """The `equivalent` of each code of the other revision, and its `category`; null for none.

    Many codes have several: F32.9 is 296.20 or 311. The category with most `patients` among the
    `training` codes wins, else the first listed. A code that the mapping lacks, being newer or cut
    short, has only the category where most of its own category goes.
    """
    source = ICD9 if into == ICD10 else ICD10
    theirs = category(pl.lit(into), pl.col("equivalent")).alias("category")
    ours = category(pl.lit(source), pl.col("code")).alias("ours")
    seen = training.filter(system=into).select("patients", equivalent="code").with_columns(theirs)
    favourites = (
        seen.group_by("category")
        .agg(pl.col("patients").sum())
        .sort("patients", "category", descending=[True, False])
        .select("category", rank=pl.int_range(pl.len()))
    )
    wanted = codes.to_frame("code").with_columns(ours)
    exact = (
        equivalents(source)
        .lazy()
        .with_columns(theirs, ours)
        .join(wanted.lazy(), on="ours", how="semi", maintain_order="left")
        .join(favourites.lazy(), on="category", how="left", maintain_order="left")
        .join(seen.lazy().drop("category"), on="equivalent", how="left", maintain_order="left")
        .sort("rank", -pl.col("patients").cast(pl.Int64), nulls_last=True, maintain_order=True)
        .unique("code", keep="first")
        .collect()
    )
    usual = (
        exact.group_by("ours", "category")
        .len()
        .sort("len", "category", descending=[True, False])
        .unique("ours", keep="first")
        .select("ours", usual="category")
    )
    return (
        wanted.join(exact, on="code", how="left", maintain_order="left")
        .join(usual, on="ours", how="left", maintain_order="left")
        .select("equivalent", category=pl.coalesce("category", "usual"))
    )
