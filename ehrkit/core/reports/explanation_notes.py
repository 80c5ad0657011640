"""A patient's notes as a model with attention read them."""

from typing import NamedTuple

import polars as pl

DARKEST = 4
"""Shades run from 0, for an even share of attention or less, to this for the most."""
MOST_WORDS = 30_000


class Sentence(NamedTuple):
    shade: int
    words: list[tuple[str, int]]
    heading: str
    """Names the note, if this sentence opens one."""


class Group(NamedTuple):
    place: str
    """Such as `2 of 5`."""
    weight: float | None
    """None in a model without a level of groups."""
    shade: int
    sentences: list[Sentence]


def shaded_notes(attention: pl.DataFrame | None, notes: pl.DataFrame) -> tuple[list[Group], str]:
    """`attention` is what `Model.attend` gave for one example. The text says what is left out."""
    if attention is None or attention.is_empty():
        return [], ""
    placed = attention.with_columns(place=pl.struct("group", "note", "sentence").rle_id())
    # Weights are shares, so a lone word or sentence gets all there is. Each is therefore
    # measured against an even share of what holds it.
    lifts = placed.with_columns(
        group_lift=pl.col("group_weight").fill_null(1) * pl.col("group").n_unique(),
        sentence_lift=pl.col("sentence_weight") * pl.col("place").n_unique().over("group"),
        word_lift=pl.col("word_weight") * pl.len().over("place"),
    )
    sentence_lift = pl.col("group_lift") * pl.col("sentence_lift")
    shaded = lifts.with_columns(
        group_shade=_shade(pl.col("group_lift")),
        sentence_shade=_shade(sentence_lift),
        word_shade=_shade(pl.col("word_lift") * sentence_lift.clip(upper_bound=1)),
    )
    every = shaded.group_by("place", maintain_order=True).agg(
        pl.first("group", "group_weight", "group_shade", "note", "sentence_shade"),
        "word",
        "word_shade",
        lift=sentence_lift.first(),
    )
    words = pl.col("word").list.len()
    strongest = every.sort("lift", "place", descending=True)
    sentences = strongest.filter(words.cum_sum() - words < MOST_WORDS).sort("place")
    left_out = (
        f"The record is long, so only the {sentences.height:,} of its {every.height:,} sentences "
        "with the most attention are shown."
    )
    places = {group: n for n, group in enumerate(every["group"].unique(maintain_order=True), 1)}
    headings = {
        note: f"{category or 'Note'}, {f'{time:%Y-%m-%d %H:%M}' if time else 'undated'}"
        for note, category, time in notes.select("note", "category", "time").rows()
    }
    groups = [
        Group(
            f"{places[rows['group'][0]]} of {len(places)}",
            rows["group_weight"][0] if len(places) > 1 else None,
            rows["group_shade"][0],
            [
                Sentence(shade, list(zip(words, shades, strict=True)), headings.pop(note, ""))
                for note, shade, words, shades in rows.select(
                    "note", "sentence_shade", "word", "word_shade"
                ).rows()
            ],
        )
        for rows in sentences.partition_by("group", maintain_order=True)
    ]
    return groups, left_out if sentences.height < every.height else ""


def _shade(lift: pl.Expr) -> pl.Expr:
    """Nothing is darkest at under twice an even share, so flat attention leaves the page pale."""
    above = (lift - 1) / (lift.max().clip(lower_bound=2) - 1)
    return (above.fill_nan(0).clip(0, 1).sqrt() * DARKEST).round().cast(pl.Int8)
