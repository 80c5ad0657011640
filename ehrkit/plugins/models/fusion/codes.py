"""Columns for codes: whether each occurs, how lately, and before which others."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ehrkit import Examples
from ehrkit.features import Vocabulary, sparse_values
from ehrkit.plugins.models.fusion.recency import TIME, Part, aged

ORDER = "order of codes"
_MOST_CODES, _MOST_PAIRS = 300, 3_000
_FEWEST_IN_EACH_ORDER = 10


def common_pairs(vocabularies: list[Vocabulary], sample: Examples) -> np.ndarray:
    """(2, pairs): the codes that occur most often in both orders. No label is looked at."""
    if not vocabularies:
        return np.zeros((2, 0), np.int64)
    found = _latest(vocabularies, sample).drop_nulls("age")
    frequency = np.bincount(found["feature"].to_numpy(), minlength=1)
    codes = np.sort(np.argsort(-frequency, kind="stable")[:_MOST_CODES])
    ages = _ages_of(codes, found, len(sample))
    before = np.zeros((len(codes), len(codes)), np.int64)
    for code, own in enumerate(ages.T):
        has = ~np.isnan(own)
        before[code] = (own[has, None] > ages[has]).sum(axis=0)
    rarer = np.minimum(before, before.T).ravel()
    common = np.argsort(-rarer, kind="stable")[:_MOST_PAIRS]
    return codes[np.stack(np.divmod(common[rarer[common] >= _FEWEST_IN_EACH_ORDER], len(codes)))]


def code_parts(
    vocabularies: list[Vocabulary], pairs: np.ndarray, examples: Examples, recency: pl.Expr
) -> Iterator[Part]:
    found = _latest(vocabularies, examples)
    labels = pl.concat([each.labels for each in vocabularies], how="vertical_relaxed")
    codes, places = np.unique(pairs, return_inverse=True)
    ages = _ages_of(codes, found, len(examples))
    earlier, later = places.reshape(pairs.shape)
    rows, held = np.nonzero(ages[:, earlier] > ages[:, later])
    ordered = pl.DataFrame({"row": rows, "feature": held, "age": ages[rows, earlier[held]]})
    names = labels["name"].gather(pairs[0]) + ", then " + labels["name"].gather(pairs[1])

    for group, named, entries in (
        ("codes", labels, found),
        (ORDER, names.to_frame().with_columns(description=None), ordered.with_columns(days=1)),
    ):
        for recent, value in ((False, pl.col("days")), (True, recency)):
            values = sparse_values(entries, value, (len(examples), len(named)))
            yield Part(group, named, values, counted=True, recent=recent)


def _latest(vocabularies: list[Vocabulary], examples: Examples) -> pl.DataFrame:
    """`row`, `feature`, on how many `days` it occurs, and the `age` of the latest."""
    events, first = [], 0
    for vocabulary in vocabularies:
        events.append(vocabulary.featured(examples).with_columns(pl.col("feature") + first))
        first += len(vocabulary.labels)
    return (
        aged(pl.concat(events), examples)
        .group_by("row", "feature")
        .agg(pl.col("age").min(), days=TIME.dt.date().n_unique())
        .collect(engine="streaming")
    )


def _ages_of(codes: np.ndarray, found: pl.DataFrame, examples: int) -> np.ndarray:
    """(examples, codes), for ascending codes: the age of the latest occurrence, else NaN."""
    found = found.filter(np.isin(found["feature"].to_numpy(), codes))
    rows, features, latest = (found[name].to_numpy() for name in ("row", "feature", "age"))
    ages = np.full((examples, len(codes)), np.nan)
    ages[rows, codes.searchsorted(features)] = latest
    return ages
