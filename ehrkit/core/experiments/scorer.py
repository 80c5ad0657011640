"""Scoring one patient at a time, from records that are read once and then held in memory."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import Resources, using
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.examples.examples import Examples
from ehrkit.core.examples.snapshot import Snapshot
from ehrkit.core.experiments.application import eligible, risk_rows, with_trained_on
from ehrkit.core.experiments.predictions import Times, asked_days
from ehrkit.core.experiments.preparation import Prepared
from ehrkit.core.models.scoring import checked_scores
from ehrkit.core.runs.saved import SavedRun


class _HeldSnapshot(Snapshot):
    """A row group of Parquet takes longer to decode than one patient takes to score."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._held: dict[str, pl.DataFrame] = {}

    def scan(self, table: str) -> pl.LazyFrame:
        if table == "texts":
            return super().scan(table)
        if table not in self._held:
            self._held[table] = super().scan(table).collect().rechunk()
        return self._held[table].lazy()


class Scorer:
    """A run's model with a store's eligible patients, as they were when it was opened."""

    def __init__(self, run: SavedRun, prepared: Prepared, resources: Resources) -> None:
        self._run, self._resources, self._lock = run, resources, threading.Lock()
        self._snapshot: Snapshot | None = _HeldSnapshot(prepared.examples.snapshot.folder)
        self._cohort = with_trained_on(run, prepared)

    @property
    def patients(self) -> list[str]:
        """The `source_id` of each patient who can be scored."""
        return self._cohort["source_id"].unique(maintain_order=True).to_list()

    def predict(self, patient: str, *, within: Times | None = None) -> pl.DataFrame:
        """The rows that `Run.predict` gives for the patient with this `source_id`."""
        if self._snapshot is None:
            raise EhrkitError("This scorer is closed. Use it inside `with run.scorer(store)`.")
        cohort = self._cohort.filter(self._cohort["source_id"] == str(patient))
        if cohort.is_empty():
            raise EhrkitError(
                f"Patient {patient} is not among those whom this model scores. "
                "`run.explain` says which rule leaves them out."
            )
        days = asked_days(self._run.targets, within)
        examples = Examples(self._snapshot, cohort["example_id"].to_numpy())
        with self._lock, using(self._resources):
            scores = checked_scores(self._run.model, examples)
        return risk_rows(self._run, cohort, scores, days)

    def _close(self) -> None:
        self._snapshot = None


@contextmanager
def open_scorer(
    run: SavedRun,
    store: Path,
    resources: Resources,
    selection: Selection,
    at: datetime | None,
    allow_short: bool,
) -> Iterator[Scorer]:
    with ExitStack() as stack:
        # The limits must not stay in force for the caller's own block.
        with using(resources):
            prepared = stack.enter_context(eligible(run, store, selection, at, allow_short))
            scorer = Scorer(run, prepared, resources)
        stack.callback(scorer._close)
        # The first score pays for what all share, such as the tokens of the notes.
        scorer.predict(scorer.patients[0])
        yield scorer
