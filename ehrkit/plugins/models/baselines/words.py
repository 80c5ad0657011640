"""An example's notes as one bag of words, weighted by TF-IDF."""

from pathlib import Path

import numpy as np
import polars as pl

from ehrkit import Coverage, EhrkitError, Examples, FitContext, Flat, Section
from ehrkit.text import Vocabulary


class BagOfWords:
    """Sublinear counts times smoothed IDF, at unit length. A training patient is one document."""

    vocabulary: Vocabulary

    def __init__(self, size: int) -> None:
        self.size = size

    @property
    def columns(self) -> pl.DataFrame:
        return self.vocabulary.table.select("patients", name="word", description=pl.lit(""))

    def fit(self, train: Examples, context: FitContext) -> None:
        table = Vocabulary.learn(train, context, size=self.size).table
        if table.is_empty():
            raise EhrkitError(
                "No word occurs in the notes of two training patients by their cutoffs. "
                "Use more patients, a later cutoff, or a model that reads codes."
            )
        documents = train.table["patient"].n_unique()
        idf = ((1 + documents) / (1 + pl.col("patients"))).log() + 1
        self.vocabulary = Vocabulary(table.with_columns(idf=idf.cast(pl.Float32)))

    def transform(self, examples: Examples) -> Flat:
        bags = self.vocabulary.counts(examples)
        bags.data = (1 + np.log(bags.data)) * self.vocabulary.table["idf"].to_numpy()[bags.indices]
        lengths = np.sqrt(bags.power(2).sum(axis=1))
        bags.data /= np.repeat(lengths, np.diff(bags.indptr))
        return Flat(bags)

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return {"words": self.vocabulary.coverage(examples)}

    def sections(self, train: Examples) -> list[Section]:
        return []

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)

    def load(self, folder: Path) -> None:
        self.vocabulary = Vocabulary.load(folder)
