"""How much each word of an example's notes weighs in the linear models."""

from typing import Any

import numpy as np
import polars as pl

from ehrkit import Examples
from ehrkit.plugins.models.fusion.columns import NOTES, FusionMatrix, weighted_notes
from ehrkit.plugins.models.fusion.terms import Reading, Terms
from ehrkit.text import Corpus, distinct_notes


def weights_by_token(committee: Any, examples: Examples) -> pl.DataFrame | None:
    """`token_weights` replaces this."""
    effects = committee.scaling.table.with_columns(effect=np.abs(committee.effects).max(axis=1))
    return token_weights(committee.columns, effects, examples)


def token_weights(
    matrix: FusionMatrix, columns: pl.DataFrame, examples: Examples
) -> pl.DataFrame | None:
    """The table that `Model.attend` describes. A group is the notes of one day.

    `columns` has each column's `name`, `group`, `recent`, and largest `effect` on any score.
    """
    terms, notes = matrix.timeline.terms, distinct_notes(examples)
    if terms is None or not len(notes):
        return None
    effects = {name: _effects(columns, terms, name == "recent") for name in ("ever", "recent")}
    words = Corpus.of(examples).words
    tokens = pl.concat(_tokens(each, words, terms, effects) for each in terms.read(examples, notes))
    listed = weighted_notes(examples, matrix.half_life).sort("row", "time", "note")

    weight = pl.col("ever") + pl.col("recency") * pl.col("recent") + 1e-9
    in_sentence, in_group = weight.sum().over("row", "sentence"), weight.sum().over("row", "group")
    return (
        listed.join(tokens, on="note", maintain_order="left_right")
        .with_columns(
            group=pl.col("time").dt.date().rle_id().over("row"),
            sentence=pl.struct("note", "sentence").rle_id().over("row"),
        )
        .select(
            *("row", "note", "group", "sentence", "word"),
            group_weight=in_group / weight.sum().over("row"),
            sentence_weight=in_sentence / in_group,
            word_weight=weight / in_sentence,
        )
    )


def _effects(columns: pl.DataFrame, terms: Terms, recent: bool) -> np.ndarray:
    """Each term's effect, and a last 0 for what is `UNKNOWN`."""
    own = columns.filter(group=NOTES, recent=recent)
    found = terms.table.join(own, on="name", how="left", maintain_order="left")
    return np.append(found["effect"].fill_null(0), 0)


def _tokens(
    reading: Reading, words: pl.Series, terms: Terms, effects: dict[str, np.ndarray]
) -> pl.DataFrame:
    alone, paired = terms.look_up(reading.keys)
    # The two words of a pair share its effect.
    weights = {
        name: own[alone] + (own[paired] + np.roll(own[paired], -1)) / 2
        for name, own in effects.items()
    }
    return pl.DataFrame(
        {
            "note": reading.notes[reading.owners],
            "sentence": reading.sentences.owners,
            "word": words.gather(reading.sentences.values),
            **weights,
        }
    )
