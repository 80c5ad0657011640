"""The checks of a task, on a small store and on altered copies of it."""

import shutil
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from pathlib import Path

import polars as pl

from ehrkit.authoring.checks import Checks, Failed, Skipped
from ehrkit.core.base.errors import NoData
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.experiments.preparation import Prepared, prepare
from ehrkit.core.store.connection import writing

_AT = datetime(2020, 7, 1, 15)
_OWN_SAMPLE = "If it needs other patients than the demo's, give them in `check_sample`."


class TaskChecks(Checks):
    kind = "task"

    def essential(self) -> dict[str, Callable[[], object]]:
        return {"cohort": self.cohort}

    def further(self) -> dict[str, Callable[[], object]]:
        return {
            "determinism": self.determinism,
            "unlabelled cohort": lambda: self._prepare(self.store, labelled=False),
            "nothing after --at": self.nothing_after,
        }

    @cached_property
    def store(self) -> Path:
        if sample := self.plugin.check_sample(self.trial):
            store = self.trial.new_store()
            store.ingest("table", sample)
            return store.path
        return self.trial.hospital.path

    def cohort(self) -> None:
        try:
            self.labelled = self._prepare(self.store)
        except NoData as error:
            raise Failed(f"{error} {_OWN_SAMPLE}") from None
        if self.labelled.cohort.table["label"].n_unique() < 2:
            raise Failed(f"Every example has the same label. {_OWN_SAMPLE}")

    def determinism(self) -> None:
        again = self._prepare(self._altered(self.store, "shuffled"))
        if difference := _difference(self.labelled, again):
            raise Failed(
                f"With the store's rows in another order, {difference}. "
                "Break every tie in ORDER BY, and use nothing random."
            )

    def nothing_after(self) -> None:
        """Whom it scores at a time must be the same in a store that ends at that time."""
        if self.plugin(**self.options).options.protocol != "prospective":
            raise Skipped("Only a prospective design promises this.")
        whole = self._altered(self.store, "aligned")
        knowing = self._prepare(whole, labelled=False, at=_AT)
        if (knowing.cohort.table["cutoff"] > _AT).any():
            raise Failed("In `predict`, the task gives a cutoff that is later than `at`.")
        unknowing = self._prepare(self._altered(whole, "truncated"), labelled=False, at=_AT)
        if difference := _difference(knowing, unknowing):
            raise Failed(
                f"In `predict`, the task reads the future: without the records after `at`, "
                f"{difference}. A later discharge or death, and a row's `known_at`, count too. "
                "Look at `moments` and the exclusions that apply there, or `design_unlabelled`."
            )

    def _prepare(self, store: Path, labelled: bool = True, at: datetime | None = None) -> Prepared:
        """Only the cohort and the fingerprint of the inputs outlive the call."""
        frozen = None if labelled else self.labelled.cohort.frozen
        task = self.plugin(**self.options)
        request = CohortRequest(task, Selection(), labelled, at, frozen=frozen)
        with prepare(store, request) as prepared:
            return prepared

    def _altered(self, store: Path, script: str) -> Path:
        copy = Path(shutil.copy(store, self.trial.new_folder()))
        with writing(copy) as db:
            at = f"TIMESTAMP {literal(str(_AT))}"
            db.execute(load_sql(__package__, f"sql/{script}").format(at=at))
        return copy


def _difference(first: Prepared, second: Prepared) -> str | None:
    columns = ("source_id", "cutoff", "start", "label", "split", pl.col("groups").list.sort())
    rows = pl.concat([one.cohort.table.select(columns) for one in (first, second)])
    if changed := rows.filter(rows.is_unique())["source_id"].n_unique():
        return f"the examples of {changed} patients change"
    return "the inputs change" if first.fingerprint != second.fingerprint else None
