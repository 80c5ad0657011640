"""Names that `mean_auroc` replaces."""

import numpy as np

from ehrkit.core.statistics import ranking
from ehrkit.core.statistics.bootstrap import Bootstrap

METRICS = ("auroc", "auprc")


def areas(
    score: np.ndarray, events: np.ndarray, patients: np.ndarray, bootstrap: Bootstrap
) -> np.ndarray:
    return ranking.areas(score, events, patients, np.ones(len(score)), bootstrap)
