"""How much text a cohort has, which decides whether a part can run and how long it takes."""

from typing import NamedTuple

import polars as pl

from ehrkit import Cohort, NoData, Selection, Task, Workbench


class CohortWithNotes(NamedTuple):
    cohort: Cohort
    notes: int
    characters: int


def with_notes(bench: Workbench, task: Task, selection: Selection | None = None) -> CohortWithNotes:
    with bench.prepared(task, selection) as prepared:
        sizes = prepared.examples.texts().select(
            pl.len(), pl.col("text").str.len_bytes().cast(pl.Int64).sum()
        )
        found = CohortWithNotes(prepared.cohort, *sizes.collect(engine="streaming").row(0))
    if not found.notes:
        raise NoData(f"The {task.name} cohort of source {found.cohort.source} has no notes.")
    return found
