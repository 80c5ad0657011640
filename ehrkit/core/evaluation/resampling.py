"""The one path from a run's splits to estimates, for metrics, subgroups and comparisons alike."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ehrkit.core.evaluation.outcomes import Scored
from ehrkit.core.statistics.bootstrap import ROUNDS, Bootstrap
from ehrkit.core.statistics.estimates import Estimate, Metrics, mean_of, mean_of_defined


class Resampling:
    """Estimates that one of these has made are paired: any two can be subtracted."""

    def __init__(self, predictions: pl.DataFrame, rows: pl.DataFrame, seed: int) -> None:
        """`rows` are those of `predictions` that are scored, `numbered`."""
        self.splits = rows.select("fit", "repeat", "fold").unique(maintain_order=True).rows()
        patients, splits = rows["patient"].n_unique(), len(self.splits)
        tested = rows.n_unique(["fit", "patient"]) / max(splits, 1)
        self.test_to_train: float | None = None
        if tested < patients:
            # Validation patients count as training: they stop and calibrate the fit.
            labelled = predictions.filter(pl.col("label").is_not_null())["source_id"].n_unique()
            self.test_to_train = tested / (labelled - tested)
        self.bootstrap = Bootstrap(patients, seed, ROUNDS if self.test_to_train is None else 0)
        self._split_counts = np.ones((splits, 1 + self.bootstrap.rounds))
        if splits > 1:
            random = np.random.default_rng([seed % 2**64, splits])
            drawn = random.multinomial(splits, [1 / splits] * splits, self.bootstrap.rounds)
            self._split_counts[:, 1:] = drawn.T

    def measure(self, scored: Scored, headlines_only: bool = False) -> list[Metrics]:
        """The metrics of all targets together, then those of each."""
        if len(self.splits) < 2:
            return self._in_one_split(scored, headlines_only)
        by_split = [
            self._in_one_split(
                [(target, rows.take(rows.split == fit)) for target, rows in scored], headlines_only
            )
            for fit, _, _ in self.splits
        ]
        return [
            {name: self._over_splits([split[name] for split in splits]) for name in splits[0]}
            for splits in zip(*by_split, strict=True)
        ]

    def _in_one_split(self, scored: Scored, headlines_only: bool) -> list[Metrics]:
        if headlines_only:
            each = [target.headline_metrics(rows, self.bootstrap) for target, rows in scored]
            return [mean_of(each), *each]
        each = [target.metrics(rows, self.bootstrap) for target, rows in scored]
        pooled = scored[0][0].pooled_metrics(scored, self.bootstrap) if len(scored) > 1 else {}
        return [mean_of(each) | pooled, *each]

    def _over_splits(self, estimates: Sequence[Estimate]) -> Estimate:
        """Where all splits test the same patients, a round draws splits as well as patients."""
        values = np.stack([estimate.values for estimate in estimates])
        defined = [estimate for estimate in estimates if estimate.is_defined] or estimates
        patients = sum(estimate.patients for estimate in defined) / len(defined)
        if self.test_to_train is not None:
            # Nadeau and Bengio's correction, as a number of patients.
            patients /= 1 / len(defined) + self.test_to_train
        return Estimate(
            mean_of_defined(values, self._split_counts),
            patients,
            defined[0].scale,
            by_split=values[:, 0],
            test_to_train=self.test_to_train,
        )
