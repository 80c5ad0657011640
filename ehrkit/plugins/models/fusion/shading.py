"""How much each word of an example's notes weighs in the linear models."""

import numpy as np
import polars as pl

from ehrkit import Examples
from ehrkit.plugins.models.fusion.columns import NOTES, weighted_notes
from ehrkit.plugins.models.fusion.stack import TabularStack
from ehrkit.text import Corpus, distinct_notes


def token_weights(stack: TabularStack, examples: Examples) -> pl.DataFrame | None:
    """The table that `Model.attend` describes. A group is the notes of one day."""
    terms, notes = stack.features.timeline.terms, distinct_notes(examples)
    if terms is None or not len(notes):
        return None
    words, effects = Corpus.of(examples).words, _effects(stack, terms.names)
    tokens = pl.concat(
        pl.DataFrame(effects[found], ["ever", "recent"], orient="row").with_columns(
            note=block[owners], sentence=sentences.owners, word=words.gather(sentences.values)
        )
        for block, sentences, owners, found in terms.tokens(examples, notes)
    )
    listed = weighted_notes(examples, stack.features.half_life).sort("row", "time", "note")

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


def _effects(stack: TabularStack, names: pl.Series) -> np.ndarray:
    """Each term's largest effect on any score, overall and if recent; then 0 for `UNKNOWN`."""
    columns = stack.features.columns
    sizes = [np.zeros(len(columns)), *(abs(each.importance) for each in stack.learners.values())]
    per_unit = columns.with_columns(effect=np.max(sizes, 0) / columns["spread"].clip(1e-9))
    terms = per_unit.filter(group=NOTES).join(names.to_frame().with_row_index("term"), on="name")
    effects = np.zeros((len(names) + 1, 2))
    effects[terms["term"], terms["recent"].cast(int)] = terms["effect"]
    return effects
