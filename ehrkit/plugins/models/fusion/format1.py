"""Reading a run of format 1. It counted pairs of words too, and saved its members weighed."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import EhrkitError, Examples
from ehrkit.learners import Boosting, Lasso, OnColumns
from ehrkit.plugins.models.fusion.members import RecordStack, ridges
from ehrkit.plugins.models.fusion.stack import TabularStack
from ehrkit.plugins.models.fusion.terms import Terms
from ehrkit.text import UNKNOWN, Corpus, Ragged

_TRIGGER = """(?x)^(?:no|not|never|without|deny|denie[sd]|denying|(?:declin|refus)(?:e[sd]|ing)
    |neither|nor|avoid|negative|fhx?|mother|father|mom|mum|dad|parent|sister|brother|sibling|son
    |daughter|aunt|uncle|cousin|niece|nephew|grand(?:mother|father|parent|ma|pa|son|daughter)
    |wife|husband|spouse|partner|relative)$"""


class TermsAndPairs(Terms):
    """Its table has a `key`: a term's number, or a pair's two as digits in the base of all."""

    def _negated(self, examples: Examples, notes: np.ndarray, sentences: Ragged) -> np.ndarray:
        """The six words of a sentence that follow a denial or a relative."""
        is_trigger = Corpus.of(examples).words.str.contains(_TRIGGER).to_numpy()
        place = np.arange(len(sentences.values))
        start = np.repeat(sentences.offsets[:-1], sentences.lengths)
        trigger = np.maximum.accumulate(np.where(is_trigger[sentences.values], place, -1))
        return (trigger >= start) & (trigger < place) & (place - trigger <= 6)

    def counts(self, examples: Examples, notes: np.ndarray, kept: Any = slice(None)) -> Any:
        keys = pl.Series(self.table["key"].to_numpy()[kept])
        columns = keys.to_frame("key").with_row_index("column")
        blocks = [sparse.csr_array((0, len(keys)), dtype=np.float32)]
        for block, sentences, owners, terms in self.tokens(examples, notes):
            before = np.roll(terms, 1).astype(np.int64)
            follows = np.diff(sentences.owners, prepend=-1) == 0
            paired = follows & (terms != UNKNOWN) & (before != UNKNOWN)
            pairs = ((before + 1) * 2 * len(self.vocabulary) + terms)[paired]
            used = {"key": np.append(terms, pairs), "owner": np.append(owners, owners[paired])}
            found = pl.DataFrame(used).join(columns, on="key")
            cells = tuple(found[name].cast(pl.Int32).to_numpy() for name in ("owner", "column"))
            ones = np.ones(len(found), np.float32)
            blocks.append(sparse.csr_array((ones, cells), (len(block), len(keys))))
        return sparse.vstack(blocks, format="csr")

    def redact(self, train: Examples) -> np.ndarray:
        raise EhrkitError(
            "This run cannot be shared: an earlier ehrkit made it, whose fusion kept pairs of "
            "words from the notes. Train it again, and share that run."
        )


def load_stack(stack: TabularStack, folder: Path) -> float:
    """Fill in the stack, and return the network's share."""
    timeline = stack.features.timeline
    if timeline.terms:
        timeline.channels["notes"] = terms = TermsAndPairs(stack.targets)
        terms.load(folder / "features" / "notes")
    table = stack.features.load(folder).columns
    every, ones = np.arange(len(table)), np.ones(len(table), np.float32)
    with np.load(folder / "linear.npz", allow_pickle=False) as arrays:
        lasso, ridge, biases = arrays["lasso"], arrays["ridge"], arrays["bias"]
    saved = json.loads((folder / "committee.json").read_bytes())
    trees = {column: rest for column, *rest in saved["trees"]}

    stack.constants, stack.learners = [None] * len(biases), {}
    for column, bias in enumerate(biases):
        members = ridges(table) | {"lasso": OnColumns(Lasso(), every, ones)}
        for name, member in members.items():
            linear = lasso if name == "lasso" else ridge
            vars(member.learner).update(weights=linear[member.columns, column], bias=0.0)
        weights = [1.0] * len(members)
        if column in trees:
            text, columns, weight = trees[column]
            import lightgbm  # Not at the top: on macOS, `Boosting` must be the one to load it.

            boosting = Boosting()
            boosting.booster = lightgbm.Booster(model_str=text)
            members["trees"] = OnColumns(boosting, np.array(columns), ones)
            weights.append(weight)
        stack.learners[column] = learner = RecordStack(members, table)
        learner.weights, learner.bias = np.array(weights), bias
    return json.loads((folder / "trust.json").read_bytes())
