"""A finished run, and what can be done with it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import using
from ehrkit.core.base.times import Moment, parse_moment
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.experiments.share_display import copy_display
from ehrkit.core.reports.displays import runs_display
from ehrkit.core.reports.pretraining import pretraining_display
from ehrkit.core.runs.folder import read_record
from ehrkit.core.runs.saved import SavedRun

if TYPE_CHECKING:
    import polars as pl

    from ehrkit.core.experiments.predictions import Times
    from ehrkit.core.experiments.scorer import Scorer
    from ehrkit.core.store.file import StoreFile


def load_run(folder: str | Path) -> Run:
    """Open a run folder, wherever it has been copied to. Nothing in it is executed."""
    folder = Path(folder).expanduser().absolute()
    return Run(folder, read_record(folder))


@dataclass(frozen=True, repr=False)
class Run(SavedRun):
    """A run folder, opened."""

    def predict(
        self,
        store: StoreFile,
        *,
        at: Moment | None = None,
        source: str | None = None,
        population: str | None = None,
        allow_short_histories: bool = False,
        allow_gaps: bool = False,
        within: Times | None = None,
    ) -> pl.DataFrame:
        """Score a store's eligible patients, as of `at` or of each one's latest record.

        A survival run gives the risk `within` each of these times, or within its horizon.
        """
        from ehrkit.core.experiments.application import predict

        self.require_outcome("risks")
        with using(store.resources):
            selection = self._selection(source, population, allow_gaps)
            return predict(
                self, store.path, selection, parse_moment(at, "--at"), allow_short_histories, within
            )

    def scorer(
        self,
        store: StoreFile,
        *,
        at: Moment | None = None,
        source: str | None = None,
        population: str | None = None,
        allow_short_histories: bool = False,
        allow_gaps: bool = False,
    ) -> AbstractContextManager[Scorer]:
        """For a `with` block that scores one patient at a time: `scorer.predict("10006")`.

        It reads the records of all whom `predict` would score, and holds them in memory.
        """
        from ehrkit.core.experiments.scorer import open_scorer

        self.require_outcome("risks")
        selection = self._selection(source, population, allow_gaps)
        moment = parse_moment(at, "--at")
        return open_scorer(
            self, store.path, store.resources, selection, moment, allow_short_histories
        )

    def embed(
        self,
        store: StoreFile,
        *,
        at: Moment | None = None,
        source: str | None = None,
        population: str | None = None,
        allow_short_histories: bool = False,
        allow_gaps: bool = False,
    ) -> pl.DataFrame:
        """A `vector` for each patient whom `predict` would score."""
        from ehrkit.core.experiments.application import embed

        with using(store.resources):
            selection = self._selection(source, population, allow_gaps)
            return embed(
                self, store.path, selection, parse_moment(at, "--at"), allow_short_histories
            )

    def evaluate(
        self,
        store: StoreFile,
        *,
        source: str | None = None,
        population: str | None = None,
        subgroups: str | Sequence[str] = (),
        hindsight: bool = False,
        allow_gaps: bool = False,
        allow_unmatched: bool = False,
    ) -> Run:
        """Validate the model on a labelled source, without the patients it has learned from."""
        from ehrkit.core.experiments.validation import evaluate

        self.require_outcome("risks")
        if self._withholds("query"):
            raise EhrkitError(
                "This shared copy does not hold the query that gave its labels. Score your "
                "patients with `predict`, and compare the risks with your own labels."
            )
        with using(store.resources):
            selection = Selection.of(
                source,
                self._population(population),
                subgroups=subgroups,
                # The run's population comes with the way in which it was judged.
                hindsight=hindsight or (self.record.hindsight and not population),
                allow_gaps=allow_gaps,
                allow_unmatched=allow_unmatched,
            )
            return load_run(evaluate(self, store.path, selection))

    def explain(
        self, store: StoreFile, patient: str, *, at: Moment | None = None, source: str | None = None
    ) -> str:
        """An HTML page on the risk of the patient with this `source_id`. It holds their record."""
        from ehrkit.core.experiments.application import explain

        self.require_outcome("risks")
        with using(store.resources):
            return explain(self, store.path, str(patient), source, parse_moment(at, "--at"))

    def share(self, store: StoreFile, folder: str | Path) -> Run:
        """Write a copy that predicts, without whatever fewer than 11 patients have.

        `store` is the one that the run was made from. The copy's `record.shared` says how far its
        predictions moved.
        """
        from ehrkit.core.experiments.sharing import share

        self.require_outcome("risks to share")
        with using(store.resources):
            return load_run(share(self, store.path, Path(folder)))

    def _repr_html_(self) -> str:
        if self.record.pretraining:
            return pretraining_display(self).html()
        return (copy_display(self) if self.is_shared_copy else runs_display([self])).html()

    def _selection(self, source: str | None, population: str | None, allow_gaps: bool) -> Selection:
        return Selection.of(source, self._population(population), allow_gaps=allow_gaps)

    def _population(self, given: str | None) -> str | None:
        """A model is for the population that it was trained on, unless the user says otherwise."""
        population = given or self.record.population
        if not population and self._withholds("population"):
            raise EhrkitError(
                "This model is for a population whose definition could not be shared. Ask its "
                "author who they were, and give that as --population; true selects everyone."
            )
        return population

    def _withholds(self, option: str) -> bool:
        return bool(self.record.shared and option in self.record.shared.withheld)
