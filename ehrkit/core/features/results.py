"""Lab results that are more than a number: words, codes, flags, and bounds such as `>60`."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import DATED, UNDESCRIBED, Channel
from ehrkit.core.features.dictionary import CODE
from ehrkit.core.features.histories import TIME, Histories
from ehrkit.core.features.standards import Standards
from ehrkit.core.models.model import FitContext

_BOUNDS = {"<": "below a bound", ">": "above a bound"}
_KEY = [*CODE, "result"]
_HAS_WORDS = pl.col("result").is_not_null() | pl.col("comparator").is_not_null()


class LabResults(Channel):
    """A feature for each result of each code. Free text that few patients have is never kept."""

    results = pl.DataFrame(schema=dict.fromkeys([*_KEY, "description"], pl.String))

    def __init__(self, standards: Standards) -> None:
        self.standards = standards

    def fit(self, train: Examples, context: FitContext) -> None:
        learn = partial(self._learn, train)
        self.load(context.cached("results", MIN_PATIENTS, learn, learned_from=train))

    def _learn(self, train: Examples, folder: Path) -> None:
        self.results = (
            self._worded(train)
            .select(*_KEY, "patient")
            .unique()
            .group_by(_KEY)
            .len()
            .filter((pl.col("len") >= MIN_PATIENTS) | pl.col("result").is_in([*_BOUNDS]))
            .collect(engine="streaming")
            .join(self.standards.descriptions(train), on=CODE, how="left")
            .select(*_KEY, "description")
            .sort(_KEY)
        )
        self.save(folder)

    @cached_property
    def labels(self) -> pl.DataFrame:
        name = pl.format("{} {}, {}", *CODE, pl.col("result").replace(_BOUNDS))
        return self.results.select(name.alias("name"), "description")

    def featured(self, examples: Examples) -> pl.LazyFrame:
        return self._numbered(self._worded(examples)).select(DATED)

    def latest(self, examples: Examples) -> sparse.csr_array:
        """(examples, features): 1 where a code's latest measurement had this result."""
        codes = self.results.select(CODE).unique(maintain_order=True).with_row_index("test")
        rows = self._numbered(_results(self.standards.measurements(examples, codes)))
        found = Histories.of(examples, "events", rows.select(*DATED, "test"), ["test"])
        [latest] = found.nth([TIME], lambda n: [n - 1])
        held = found.column(pl.col("feature").cast(pl.Int32).fill_null(-1))[latest]
        cells = found.example.astype(held.dtype), held.clip(min=0)
        return sparse.csr_array((held >= 0, cells), shape=(len(examples), len(self.results)))

    def redact(self, train: Examples) -> np.ndarray:
        kept = self.is_common(train)
        self.results = self.results.filter(kept).with_columns(UNDESCRIBED)
        del self.labels
        return kept

    def save(self, folder: Path) -> None:
        if len(self.results):
            self.results.write_parquet(folder / "results.parquet")

    def load(self, folder: Path) -> None:
        if (folder / "results.parquet").exists():
            self.results = pl.read_parquet(folder / "results.parquet", glob=False)

    def _worded(self, examples: Examples) -> pl.LazyFrame:
        rows = self.standards.measurements(examples).filter(_HAS_WORDS)
        has_none = examples.snapshot.spellings.filter(_HAS_WORDS).is_empty()
        if has_none and not self.standards.answers.has_words:
            rows = rows.clear()
        return _results(rows).drop_nulls("result")

    def _numbered(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.join(self.results.lazy().with_row_index("feature"), on=_KEY, how="left")


def _results(measurements: pl.LazyFrame) -> pl.LazyFrame:
    """The measurements, with their comparator or else their words, in lower case, as `result`."""
    words = pl.col("result").str.strip_chars().str.replace_all(r"\s+", " ").str.to_lowercase()
    # Beside a value, `1:160` or `120/80` only says how that number was written.
    is_number = pl.col("value").is_not_null() & words.str.contains(r"^\d")
    result = pl.coalesce("comparator", pl.when(~is_number, words != "").then(words))
    return measurements.with_columns(result=result)
