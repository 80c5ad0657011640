"""The one path from a run's splits to estimates, for metrics, subgroups and comparisons alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.evaluation.outcomes import Scored
from ehrkit.core.statistics.bootstrap import ROUNDS, Bootstrap, StratifiedBootstrap, StratumShifts
from ehrkit.core.statistics.estimates import Estimate, Metrics, mean_of, mean_of_defined
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.targets import BaseTarget


class SplitSizes(NamedTuple):
    """Numbers of labelled patients."""

    cohort: int
    training: float = 0
    """In one random split. With K folds it is 0, and the other K - 1 folds count as training."""

    @classmethod
    def of(cls, predictions: pl.DataFrame) -> Self:
        rows = predictions.lazy().filter(pl.col("label").is_not_null())
        trained = pl.struct("repeat", "source_id").filter(pl.col("split") == "train").n_unique()
        sizes = rows.select(
            pl.col("source_id").n_unique(),
            training=trained / pl.col("repeat").n_unique() * (pl.col("fold").n_unique() == 1),
        )
        return cls(*sizes.collect().row(0))


class Resampling:
    """Estimates that one of these has made are paired: any two can be subtracted."""

    further: Callable[[Outcomes, Bootstrap], Metrics] | None = None
    """Measures more of a single target than it does itself: see `TaskScores`."""

    def __init__(
        self, tested: Scored, sizes: SplitSizes, seed: int, stratified: bool = False
    ) -> None:
        """`stratified` says that the test patients were drawn at random within each outcome."""
        patient, split = (
            np.concatenate([getattr(rows, name) for _, rows in tested])
            for name in ("patient", "split")
        )
        self.splits, patients = np.unique(split), int(patient.max(initial=-1)) + 1
        count = len(self.splits)
        each_split = len(np.unique(split * patients + patient)) / max(count, 1)
        self.test_to_train: float | None = None
        self._split_counts: np.ndarray | float = 1.0
        self._tested_share = 1.0
        self.bootstrap: Bootstrap
        if each_split < patients:
            self.test_to_train = each_split / (sizes.training or sizes.cohort - each_split)
            self.bootstrap = StratumShifts(_rarest_outcomes(tested, patients), sizes.cohort)
            self._tested_share = each_split / sizes.cohort
        elif stratified:
            strata = _rarest_outcomes(tested, patients)
            self.bootstrap = StratifiedBootstrap(strata, sizes.cohort, seed)
        else:
            self.bootstrap = Bootstrap(patients, seed)
        if count > 1 and self.test_to_train is None:
            random = np.random.default_rng([seed % 2**64, count])
            drawn = random.multinomial(count, [1 / count] * count, ROUNDS)
            self._split_counts = np.column_stack([np.ones(count), drawn.T])

    def measure(self, scored: Scored, headlines_only: bool = False) -> list[Metrics]:
        """The metrics of all targets together, then those of each."""
        if len(self.splits) < 2:
            return self._in_one_split(scored, headlines_only)
        by_split = [
            self._in_one_split(
                [(target, rows.take(rows.split == fit)) for target, rows in scored], headlines_only
            )
            for fit in self.splits
        ]
        return [
            {name: self._over_splits([split[name] for split in splits]) for name in splits[0]}
            for splits in zip(*by_split, strict=True)
        ]

    def _in_one_split(self, scored: Scored, headlines_only: bool) -> list[Metrics]:
        each = [
            (target.headline_metrics if headlines_only else target.metrics)(rows, self.bootstrap)
            for target, rows in scored
        ]
        if len(scored) == 1:
            further = self.further(scored[0][1], self.bootstrap) if self.further else {}
            if taken := further.keys() & each[0].keys():
                raise EhrkitError(f"Every run has a metric {min(taken)}. Rename the task's own.")
            return [each[0] | further] * 2
        first: BaseTarget = scored[0][0]
        pooled = {} if headlines_only else first.pooled_metrics(scored, self.bootstrap)
        # Many targets make no more patients.
        patients = len(np.unique(np.concatenate([rows.patient for _, rows in scored])))
        overall = {
            name: replace(estimate, patients=min(estimate.patients, patients))
            for name, estimate in (mean_of(each) | pooled).items()
        }
        return [overall, *each]

    def _over_splits(self, estimates: Sequence[Estimate]) -> Estimate:
        """Where all splits test the same patients, a round draws splits as well as patients."""
        values = np.stack([estimate.values for estimate in estimates])
        defined = [estimate for estimate in estimates if estimate.is_defined] or estimates
        patients = sum(estimate.patients for estimate in defined) / len(defined)
        if self.test_to_train is not None:
            # Nadeau and Bengio's correction, as a number of patients.
            patients /= 1 / len(defined) + self.test_to_train
        moments = None
        if each := [estimate.square_moments for estimate in defined if estimate.square_moments]:
            # The splits together rest on the whole cohort, whose mean is less skewed than one's.
            second, third = np.mean(each, axis=0)
            moments = second * self._tested_share, third * self._tested_share**2
        return Estimate(
            mean_of_defined(values, self._split_counts),
            patients,
            defined[0].scale,
            by_split=values[:, 0],
            test_to_train=self.test_to_train,
            square_moments=moments,
        )


def _rarest_outcomes(tested: Scored, patients: int) -> np.ndarray:
    """A number for each patient's rarest outcome, which is what the splits spread evenly."""
    having = []
    for target, rows in tested:
        strata = target.strata(rows.label)
        having += [rows.patient[strata == number] for number in np.unique(strata[strata > 0])]
    rarest = np.zeros(patients, int)
    for number, members in enumerate(sorted(having, key=len, reverse=True), start=1):
        rarest[members] = number
    return rarest
