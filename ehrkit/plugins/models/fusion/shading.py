"""How much each word of an example's notes weighs in the linear models."""

from typing import Any

import numpy as np
import polars as pl

from ehrkit import Examples
from ehrkit.plugins.models.fusion.columns import NOTES, weighted_notes
from ehrkit.plugins.models.fusion.fragments import FRAGMENTS
from ehrkit.text import Corpus, distinct_notes


def token_weights(model: Any, examples: Examples) -> pl.DataFrame | None:
    """The table that `Model.attend` describes. A group is the notes of one day."""
    terms, notes = model.features.features.terms, distinct_notes(examples)
    if terms is None or not len(notes):
        return None
    words, (effects, of_fragments) = Corpus.of(examples).words, _effects(model, terms.names)
    tokens = pl.concat(
        pl.DataFrame(effects[found], ["ever", "recent"], orient="row").with_columns(
            note=block[owners], sentence=sentences.owners, word=words.gather(sentences.values)
        )
        for block, sentences, owners, found in terms.tokens(examples, notes)
    )
    distinct = tokens["word"].unique()
    in_parts = model.features.fragments.of_words(distinct) @ of_fragments
    tokens = tokens.with_columns(pl.col("ever") + pl.col("word").replace_strict(distinct, in_parts))
    listed = weighted_notes(examples, model.features.half_life).sort("row", "time", "note")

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


def _effects(model: Any, names: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The largest effect on any score of each term, overall and if recent, and of each fragment.

    The terms end with a row of zeros, for `UNKNOWN`.
    """
    columns = model.features.columns
    sizes = [
        np.zeros(len(columns)),
        *(abs(each.slopes(columns)) for each in model.learners.values()),
    ]
    columns = columns.with_columns(effect=np.max(sizes, 0))
    terms = columns.filter(group=NOTES).join(names.to_frame().with_row_index("term"), on="name")
    effects = np.zeros((len(names) + 1, 2))
    effects[terms["term"], terms["recent"].cast(int)] = terms["effect"]
    own = columns.filter(group=FRAGMENTS).select("name", "effect")
    fragments = model.features.fragments.table.join(own, "name", "left", maintain_order="left")
    return effects, fragments["effect"].fill_null(0).to_numpy()
