"""A trained network's attention weights: token by token, and summed up for the report."""

import numpy as np
import polars as pl

from ehrkit import (
    MIN_PATIENTS,
    Bars,
    Examples,
    NoteFeatures,
    Section,
    Table,
    current_resources,
    map_batches,
)
from ehrkit.plugins.models.han.network import HierarchicalNetwork
from ehrkit.text import Corpus, offsets_of

_MOST_TOKENS_ANALYSED = 3_000_000
_MEMORY_PER_TOKEN = 2_000
_WORDS_SHOWN = 15
_FIFTHS = ["First", "Second", "Third", "Fourth", "Last"]


def attention_by_token(
    network: HierarchicalNetwork, features: NoteFeatures, examples: Examples
) -> pl.DataFrame:
    """The table that `Model.attend` describes. `group` and `sentence` count within an example."""
    notes = features.transform(examples)
    batches = map_batches(network, notes, network.attend, network.token_budget)
    words, sentences, *groups = (
        np.concatenate([np.zeros(0, np.float32), *(batch[level] for batch in batches)])
        for level in range(len(network.encoders))
    )
    tokens = notes.tokens()
    group = np.repeat(np.arange(len(notes.group_offsets) - 1), notes.sentences_per_group)
    row = np.repeat(np.arange(len(notes)), notes.groups_per_example)[group]
    by_sentence = pl.DataFrame(
        {
            "row": row,
            "note": np.repeat(notes.notes[:, 0], notes.notes[:, 2]),
            "group": group - notes.example_offsets[row],
            "sentence": np.arange(len(row)) - row.searchsorted(row),
            "group_weight": groups[0][group] if groups else np.ones_like(sentences),
            "sentence_weight": sentences,
        }
    )
    text = Corpus.of(examples).words.gather(tokens.values)
    return by_sentence[tokens.owners].insert_column(4, text).with_columns(word_weight=words)


def attention_sections(
    network: HierarchicalNetwork, features: NoteFeatures, test: Examples
) -> list[Section]:
    order = np.random.default_rng(0).permutation(len(test))
    earlier = offsets_of(features.transform(test).tokens_per_example[order])[:-1]
    affordable = (current_resources().memory or np.inf) / _MEMORY_PER_TOKEN
    sample = test.take(order[earlier < min(_MOST_TOKENS_ANALYSED, affordable)])
    tokens = attention_by_token(network, features, sample)
    tokens = tokens.with_columns(patient=sample.table["patient"].gather(tokens["row"]))
    shown = features.vocabulary.words.filter(features.vocabulary.reportable)

    sentences = tokens.unique(["row", "sentence"], keep="first", maintain_order=True)
    if len(network.encoders) == 3:
        groups = sentences.unique(["row", "group"], keep="first", maintain_order=True)
        record = share_by_fifth(groups, ["row"], "group_weight")
    else:
        record = share_by_fifth(sentences, ["row"], "sentence_weight")
    shares = {
        "Attention by fifth of the note": share_by_fifth(
            sentences, ["row", "note"], "sentence_weight"
        ),
        "Attention by fifth of the stay or record": record,
    }
    charts = [
        Bars(
            labels=_FIFTHS,
            series={"Share of attention": share.tolist()},
            axis="Share of attention",
            reference=0.2,
            caption=f"{title}. The dashed line is even attention.",
        )
        for title, share in shares.items()
        if share is not None
    ]
    text = (
        f"Measured on {len(sample):,} of the {len(test):,} held-out examples. Attention shows what "
        "the model read closely, not what causes the outcome or which way a word moves the score. "
        f"A word is listed only if at least {MIN_PATIENTS} patients have it, both there and in "
        "training."
    )
    return [Section(title="Attention", text=text, blocks=[*_top_words(tokens, shown), *charts])]


def _top_words(tokens: pl.DataFrame, shown: pl.Series) -> list[Table]:
    words = (
        tokens.with_columns(even=1 / pl.len().over("row", "sentence"))
        # A word that is a sentence on its own gets all the weight, whatever it says.
        .filter(pl.col("even") < 1, pl.col("word").is_in(shown.implode()))
        .group_by("word")
        .agg(
            patients=pl.col("patient").n_unique(),
            weight=pl.col("word_weight").mean(),
            lift=pl.col("word_weight").sum() / pl.col("even").sum(),
        )
        .filter(pl.col("patients") >= MIN_PATIENTS)
    )
    captions = {
        "weight": "Top words by mean attention weight, which favours short sentences.",
        "lift": "Top words by attention against an even share of their sentences.",
    }
    return [
        Table(
            columns=["Word", "Patients", "Mean weight", "Times an even share"],
            rows=[*map(list, words.sort(-pl.col(key), "word").head(_WORDS_SHOWN).rows())],
            caption=caption,
        )
        for key, caption in captions.items()
        if len(words)
    ]


def share_by_fifth(parts: pl.DataFrame, whole: list[str], weight: str) -> np.ndarray | None:
    """The mean share of a whole's attention in each fifth of it, if any has several parts.

    A part that straddles two fifths is divided between them, so even attention gives 0.2 each.
    """
    placed = parts.select(
        share=pl.col(weight) / pl.col(weight).sum().over(whole),
        place=pl.int_range(pl.len()).over(whole),
        count=pl.len().over(whole),
    ).filter(pl.col("count") > 1, pl.col("share").is_finite())
    if placed.is_empty():
        return None
    share, place, count = placed.to_numpy().T
    before = share @ (np.outer(count, np.linspace(0, 1, 6)) - place[:, None]).clip(0, 1)
    return np.diff(before) / before[-1]
