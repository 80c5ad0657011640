"""`pretrain --for TASK`: the patients, places and times that a run of the task keeps unseen."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.holding_out import attribute_key
from ehrkit.core.cohorts.task import Exclusion
from ehrkit.core.experiments.preparation import prepare
from ehrkit.core.experiments.splits import TEST, TRAIN, make_splits
from ehrkit.core.features.timeline import suited_step
from ehrkit.core.runs.identity import Identities, SeenPatients, distinctive


@dataclass(frozen=True)
class HeldOut:
    task: str
    source: str
    patients: pl.Series
    """The `patient_id`s of the validation and test patients, censored ones included."""
    tested: pl.Series
    identities: Identities
    """Of the whole cohort, as its run will have them."""
    attribute: str | None
    """That of `--test-on` or `--split-by`."""
    after: date | None
    time_step: str | None
    """What suits the task's training histories, which may be far shorter than whole records."""

    @classmethod
    def of(cls, store: Path, request: CohortRequest, seed: int) -> Self:
        with prepare(store, request) as prepared:
            cohort, selection = prepared.cohort, request.selection
            [split] = make_splits(cohort, seed, 1, None)
            step = suited_step(prepared.examples.take(split.parts == TRAIN))
        ids = pl.concat([cohort.table["patient_id"], cohort.censored["patient_id"]])
        parts = np.append(split.parts, split.censored_parts)
        attribute = (selection.test_on or selection.split_by or "").partition("=")[0].strip()
        held, tested = (ids.filter(mask).unique() for mask in (parts != TRAIN, parts == TEST))
        return cls(
            cohort.task,
            cohort.source,
            held,
            tested,
            prepared.identities,
            attribute or None,
            selection.test_after,
            None if prepared.whole_record else step,
        )

    def exclusion(self, db: DuckDBPyConnection) -> Exclusion:
        """The rule that takes them out of another table of `candidates`."""
        left_out = pl.concat([self.patients, self._same_places(db)])
        left_out = pl.concat([left_out, self._doubles(Identities.of_candidates(db), left_out)])
        db.register("left_out", left_out.to_frame("patient_id"))
        return Exclusion(
            f"held out for {self.task}", "patient_id IN (SELECT patient_id FROM left_out)"
        )

    def _same_places(self, db: DuckDBPyConnection) -> pl.Series:
        """A hospital that is held out must stay unseen, also in patients outside the cohort."""
        if not self.attribute:
            return self.patients.clear()
        value = f"attributes[{literal(attribute_key(db, self.attribute, '--for'))}]"
        query = f"""SELECT patient_id, trim(unnest(string_split(lower({value}), '|'))) AS place
            FROM patients"""
        places = db.sql(query).pl()
        tested = places.filter(pl.col("patient_id").is_in(self.tested.implode()))
        return places.join(tested, on="place", how="semi")["patient_id"]

    def _doubles(self, everyone: Identities, left_out: pl.Series) -> pl.Series:
        """Those whom the run would take for a held-out patient, as one with a second id is."""
        own, mark = pl.col("patient_id"), ["content", "day"]
        marks = everyone.marks.remove(own.is_in(left_out.implode()))
        recognised = SeenPatients.of(everyone, marks["patient_id"]).among(self.identities)
        theirs = self.identities.marks.filter(
            own.is_in(recognised.implode()), own.is_in(self.patients.implode())
        )
        return distinctive(marks).join(theirs, on=mark, how="semi", nulls_equal=True)["patient_id"]
