"""A cohort as Python users get it: it knows its store, and so can give its examples' inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.cohorts.task import Design
from ehrkit.core.features.notes_options import NoteOptions
from ehrkit.core.features.options import ALL_MODALITIES
from ehrkit.core.reports.displays import cohort_display
from ehrkit.core.reports.wording import cohort_sentence
from ehrkit.core.store.file import StoreFile

if TYPE_CHECKING:
    from ehrkit.api.dataset import Dataset
    from ehrkit.core.features.flat import FlatFeatures
    from ehrkit.core.features.notes import NoteFeatures
    from ehrkit.core.features.notes_arrays import Notes
    from ehrkit.core.features.visits import VisitFeatures


@dataclass(frozen=True)
class StoreCohort(Cohort):
    prevalence: float | None
    """The estimated risk, with censoring accounted for. Numbers and several classes have none."""
    store: StoreFile
    request: CohortRequest = field(repr=False)

    def features(self, featuriser: FlatFeatures | None = None, *, seed: int = 0) -> Dataset:
        """`X` is a sparse matrix with a row per example. By default it has every modality."""
        from ehrkit.core.features.flat import FlatFeatures

        flat = featuriser or FlatFeatures(ALL_MODALITIES)
        return self._dataset(flat, seed, lambda rows: (rows.matrix, flat.columns["name"].to_list()))

    def visits(self, featuriser: VisitFeatures | None = None, *, seed: int = 0) -> Dataset:
        """`X` is a `Visits` of torch tensors. By default it has every modality."""
        from ehrkit.core.features.visits import VisitFeatures

        visits = featuriser or VisitFeatures(ALL_MODALITIES)
        return self._dataset(
            visits, seed, lambda rows: (_tensors(rows), visits.labels["name"].to_list())
        )

    def notes(self, featuriser: NoteFeatures | None = None, *, seed: int = 0) -> Dataset:
        """`X` has torch tensors: all `words` end to end, as ids, and how they are divided.

        Those are `words_per_sentence`, `sentences_per_group` and `groups_per_example`.
        """
        from ehrkit.core.features.notes import NoteFeatures

        features = featuriser or NoteFeatures(NoteOptions(), span="auto")

        def finish(notes: Notes) -> tuple[Any, list[str]]:
            sentences = notes.words()
            arrays = {
                "words": sentences.values,
                "words_per_sentence": sentences.lengths,
                "sentences_per_group": notes.sentences_per_group,
                "groups_per_example": notes.groups_per_example,
            }
            return _tensors(arrays), ["<unknown>", *features.vocabulary.words]

        return self._dataset(features, seed, finish)

    def _dataset(self, featuriser: Any, seed: int, finish: Callable[..., Any]) -> Dataset:
        from ehrkit.api.dataset import dataset

        return dataset(self.store, self.request, self, featuriser, seed, finish)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"prevalence": self.prevalence}

    def __repr__(self) -> str:
        return cohort_sentence(self.summary())

    def _repr_html_(self) -> str:
        return cohort_display(self.summary()).html()


def _tensors(arrays: Any) -> Any:
    import torch

    from ehrkit.core.networks.network import as_tensors

    return as_tensors(arrays, torch.device("cpu"))


def estimated_risk(
    db: DuckDBPyConnection, cohort: Cohort, design: Design, scratch: Path
) -> float | None:
    """Of the cohort that has just been built on this connection."""
    if "prevalence" in (summary := cohort.summary()):
        return summary["prevalence"]
    if db.execute("SELECT count(*) FROM temp.cohort").fetchall() == [(cohort.examples,)]:
        return cohort.positives / cohort.examples
    from ehrkit.core.censoring.weights import prevalence
    from ehrkit.core.examples.cutoff import cut_examples

    return prevalence(cohort, lambda: cut_examples(db, design, scratch / "snapshot"))
