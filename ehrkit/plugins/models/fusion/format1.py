"""A run of format 1: linear models and trees on other columns, blended with a network on visits."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import Examples, NetworkModel, VisitFeatures
from ehrkit.features import Channel, LabTrends, RecentCodes, Utilisation
from ehrkit.learners import Lasso, OnColumns, Ridge
from ehrkit.plugins.models.fusion.columns import FusionMatrix, NoteColumns, Vocabularies
from ehrkit.plugins.models.fusion.format1_network import TimelineNetwork
from ehrkit.plugins.models.fusion.members import RecordStack, Trees, parts
from ehrkit.plugins.models.fusion.options import FusionOptions
from ehrkit.plugins.models.fusion.terms import Terms
from ehrkit.text import UNKNOWN, Corpus, Ragged, distinct_notes

_PIVOT, _VISITS_IN_MEMORY = 3.0, 30_000
_TRIGGER = """(?x)^(?:no|not|never|without|deny|denie[sd]|denying|(?:declin|refus)(?:e[sd]|ing)
    |neither|nor|avoid|negative|fhx?|mother|father|mom|mum|dad|parent|sister|brother|sibling|son
    |daughter|aunt|uncle|cousin|niece|nephew|grand(?:mother|father|parent|ma|pa|son|daughter)
    |wife|husband|spouse|partner|relative)$"""


class TermsAndPairs(Terms):
    """Its table has a `key`: a term's number, or a pair's two as digits in the base of all."""

    saved: pl.DataFrame

    @property
    def table(self) -> pl.DataFrame:
        return self.saved

    @property
    def labels(self) -> pl.DataFrame:
        """The cues: the terms that the network reads."""
        return self.saved.filter("is_cue").select("name", description=pl.lit(None, pl.String))

    def featured(self, examples: Examples) -> pl.LazyFrame:
        notes = distinct_notes(examples)
        found = self.counts(examples, notes, self.saved["is_cue"].to_numpy()).tocoo()
        held = pl.LazyFrame({"note": notes[found.row], "feature": found.col})
        return examples.timeline("notes").join(held, on="note")

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.saved = pl.read_parquet(folder / "terms.parquet", glob=False)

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


class _Timeline(Vocabularies, VisitFeatures):
    def _new_channel(self, modality: str) -> Channel:
        return TermsAndPairs() if modality == "notes" else super()._new_channel(modality)


class _Matrix(FusionMatrix):
    def _compose(self, half_life: float) -> None:
        self.half_life = half_life
        visits = Utilisation(visits=self.features.wants_visits)
        self.groups = [visits, RecentCodes(half_life), LabTrends(half_life), NoteColumns(self)]


class VisitNetwork(NetworkModel):
    name = "fusion"
    options: FusionOptions
    share: float
    """Of the score, from 0 to 1. The stack has the rest."""

    def make_features(self) -> _Timeline:
        return _Timeline(self.options)

    def make_network(self) -> TimelineNetwork:
        features = len(self.features.feature_modality)
        return TimelineNetwork(features, self.targets, self.options.hidden_size)

    @property
    def budget(self) -> float:
        return _VISITS_IN_MEMORY


def load(model: Any, folder: Path) -> VisitNetwork:
    """Fill in the model's stack, and return the network."""
    network = VisitNetwork(**model.options.model_dump() | {"code_level": "category"})
    network.targets = model.targets
    network.load(folder)
    network.share = json.loads((folder / "trust.json").read_bytes())
    model.features = _Matrix(network.options)
    model.features.features, model.features.may_be_dense = network.features, False
    table = model.features.load(folder).columns
    every, ones = np.arange(len(table)), np.ones(len(table), np.float32)
    with np.load(folder / "linear.npz", allow_pickle=False) as arrays:
        lasso, ridge, biases = arrays["lasso"], arrays["ridge"], arrays["bias"]
    saved = json.loads((folder / "committee.json").read_bytes())
    trees = {column: rest for column, *rest in saved["trees"]}

    model.constants, model.learners = [None] * len(biases), {}
    for column, bias in enumerate(biases):
        members = _ridges(table) | {"lasso": OnColumns(Lasso(), every, ones)}
        for name, member in members.items():
            linear = lasso if name == "lasso" else ridge
            vars(member.learner).update(weights=linear[member.columns, column], bias=0.0)
        weights = [1.0] * len(members)
        if column in trees:
            text, columns, weight = trees[column]
            import lightgbm  # Not at the top: on macOS, `Boosting` must be the one to load it.

            boosting = Trees()
            boosting.booster = lightgbm.Booster(model_str=text)
            members["trees"] = OnColumns(boosting, np.array(columns), ones)
            weights.append(weight)
        model.learners[column] = learner = RecordStack(members)
        learner.weights, learner.bias = np.array(weights), np.float64(bias)
    return network


def _ridges(columns: pl.DataFrame) -> dict[str, OnColumns]:
    scale = columns["scale"].to_numpy()
    return {
        name: OnColumns(
            Ridge(), part["index"].to_numpy(), scale, _PIVOT if part["counted"][0] else None
        )
        for name, part in parts(columns).items()
    }
