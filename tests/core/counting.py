"""An outside model with no dependencies, so that tests of the core take no time to fit."""

import json
from types import MappingProxyType

import numpy as np
import polars as pl

import ehrkit


class CountingOptions(ehrkit.Options):
    smoothing: float = 1
    """Added to every count."""


class Counting(ehrkit.Model):
    """Adds up the log-odds of each code."""

    name = "counting"
    options: CountingOptions
    reads = "codes"
    handles = ("binary",)
    search_space = MappingProxyType({"smoothing": ehrkit.Range(0.1, 100.0, log=True)})

    def fit(self, train, validation, context):
        labels, extra = train.labels[:, 0], self.options.smoothing
        self.weights = {
            code: float(np.log((labels[rows].sum() + extra) / ((1 - labels[rows]).sum() + extra)))
            for code, rows in self._rows_by_code(train).items()
        }

    def predict(self, examples):
        scores = np.zeros(len(examples))
        for code, rows in self._rows_by_code(examples).items():
            scores[rows] += self.weights.get(code, 0)
        return scores

    def coverage(self, examples):
        codes = examples.events().collect()["code"]
        return {"codes": ehrkit.Coverage(codes.is_in(list(self.weights)).sum(), len(codes))}

    def save(self, folder):
        (folder / "weights.json").write_text(json.dumps(self.weights))

    def load(self, folder):
        self.weights = json.loads((folder / "weights.json").read_text())

    def _rows_by_code(self, examples):
        grouped = examples.events().group_by("code").agg(pl.col("row").unique().sort())
        return dict(grouped.sort("code").collect().rows())


@ehrkit.hookimpl
def ehrkit_models():
    return [Counting]
