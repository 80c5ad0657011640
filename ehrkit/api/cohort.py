"""A cohort as Python users get it: it knows its store, and so can give its examples' inputs."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.cohorts.task import Design
from ehrkit.core.reports.displays import cohort_display
from ehrkit.core.store.file import StoreFile


@dataclass(frozen=True)
class StoreCohort(Cohort):
    prevalence: float
    """The estimated risk, with censoring accounted for."""
    store: StoreFile
    request: CohortRequest = field(repr=False)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"prevalence": self.prevalence}

    def _repr_html_(self) -> str:
        return cohort_display(self.summary()).html()


def estimated_risk(db: DuckDBPyConnection, cohort: Cohort, design: Design, scratch: Path) -> float:
    """Of the cohort that has just been built on this connection."""
    if db.execute("SELECT count(*) FROM temp.cohort").fetchall() == [(cohort.examples,)]:
        return cohort.positives / cohort.examples
    from ehrkit.core.censoring.weights import prevalence
    from ehrkit.core.examples.cutoff import cut_examples

    return prevalence(cohort, lambda: cut_examples(db, design, scratch / "snapshot"))
