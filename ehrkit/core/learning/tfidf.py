"""TF-IDF: rare terms weigh more, and long records no more than short ones."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse


def inverse_document_frequency(frequency: pl.Expr, documents: int) -> pl.Expr:
    """Smoothed, as in scikit-learn."""
    return ((1 + documents) / (1 + frequency)).log() + 1


def tf_idf(counts: Any, idf: np.ndarray, pivot: float = 0.0) -> sparse.csr_array:
    """Rows are divided by their length plus `pivot`, which keeps a nearly empty one small."""
    rows = sparse.csr_array(counts, copy=True)
    rows.data *= idf[rows.indices]
    lengths = np.sqrt(rows.power(2) @ np.ones(rows.shape[1], rows.dtype))
    rows.data /= np.repeat(lengths + pivot, np.diff(rows.indptr))
    return rows
