"""An example's notes as one bag of words, weighted by TF-IDF."""

from pathlib import Path

import numpy as np
import polars as pl

from ehrkit import Coverage, EhrkitError, Examples, FitContext, Flat, Section
from ehrkit.learners import inverse_document_frequency, tf_idf
from ehrkit.text import WordVocabulary


class BagOfWords:
    """Sublinear counts times smoothed IDF, at unit length. A training patient is one document."""

    vocabulary: WordVocabulary

    def __init__(self, size: int) -> None:
        self.size = size

    @property
    def columns(self) -> pl.DataFrame:
        unit = pl.lit("TF-IDF, in a row of length 1")
        return self.vocabulary.table.select(
            "patients", name="word", description=pl.lit(""), unit=unit
        )

    def fit(self, train: Examples, context: FitContext) -> None:
        table = WordVocabulary.learn(train, context, size=self.size).table
        if table.is_empty():
            raise EhrkitError(
                "No word occurs in the notes of two training patients by their cutoffs. "
                "Use more patients, a later cutoff, or a model that reads codes."
            )
        idf = inverse_document_frequency(pl.col("patients"), train.table["patient"].n_unique())
        self.vocabulary = WordVocabulary(table.with_columns(idf=idf.cast(pl.Float32)))

    def transform(self, examples: Examples) -> Flat:
        bags = self.vocabulary.counts(examples)
        bags.data = 1 + np.log(bags.data)
        return Flat(tf_idf(bags, self.vocabulary.table["idf"].to_numpy()))

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return {"words": self.vocabulary.coverage(examples)}

    def sections(self, train: Examples) -> list[Section]:
        return []

    def redact(self, train: Examples) -> np.ndarray:
        kept = np.flatnonzero(self.vocabulary.reportable)
        self.vocabulary = self.vocabulary.redacted()
        return kept

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)

    def load(self, folder: Path) -> None:
        self.vocabulary = WordVocabulary.load(folder)
