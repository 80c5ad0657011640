"""The only time that a run reads the store: building its cohort and cutting its examples."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.cohorts.build import CohortRequest, build_cohort
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.evaluation.leaks import find_leaks
from ehrkit.core.evaluation.missing import missing_inputs
from ehrkit.core.examples.cutoff import cut_examples, fingerprint
from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.model import Model
from ehrkit.core.runs.identity import Identities
from ehrkit.core.runs.origin import ingest_times
from ehrkit.core.store.connection import reading
from ehrkit.core.store.scratch import scratch_folder


@dataclass(frozen=True)
class Prepared:
    cohort: Cohort
    examples: Examples
    identities: Identities
    fingerprint: str
    ingested_at: datetime
    whole_record: bool
    _leaks: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def missing(self) -> list[dict[str, Any]]:
        return missing_inputs(self.examples)

    def leaks(self, model: Model, seed: int) -> list[str]:
        """A task that reads the whole record predicts nothing: its inputs should show the label."""
        if self.whole_record:
            return []
        if model.reads not in self._leaks:
            targets = self.cohort.targets
            self._leaks[model.reads] = find_leaks(self.examples, targets, model.reads, seed)
        return self._leaks[model.reads]


@contextmanager
def prepare(
    store: Path, request: CohortRequest, check: Callable[[Cohort], object] | None = None
) -> Iterator[Prepared]:
    """The cohort and its snapshot, with the store released. `check` runs before the slow part."""
    with scratch_folder(store) as scratch:
        with reading(store) as db:
            cohort, design = build_cohort(db, request, scratch)
            if check:
                check(cohort)
            snapshot = cut_examples(db, design, scratch / "snapshot")
            labels = cohort.labels if request.labelled else None
            examples = Examples(snapshot, np.arange(cohort.examples), labels)
            identities, ingested_at = Identities.of_candidates(db), ingest_times(db)[cohort.source]
            prepared = Prepared(
                cohort,
                examples,
                identities,
                fingerprint(db, snapshot),
                ingested_at,
                design.whole_record,
            )
        yield prepared


def require_target_kind(model: Model, cohort: Cohort) -> None:
    if cohort.targets.kind not in model.handles:
        raise EhrkitError(
            f"The model {model.name} handles {', '.join(model.handles)} targets, but this "
            f"{cohort.task} cohort is {cohort.targets.kind}. Choose another model: lasso, lightgbm "
            "and fusion take every kind."
        )


def require_inputs(model: Model, prepared: Prepared) -> None:
    cohort = prepared.cohort
    tables = {"codes": "events", "notes": "notes"}
    if model.reads == "either" or np.any(prepared.examples.ranges(tables[model.reads])):
        return
    raise EhrkitError(
        f"The model {model.name} reads {model.reads}, but source {cohort.source} has none that "
        f"this {cohort.task} cohort ({cohort.protocol} protocol) may use. Ingest {model.reads}, "
        "or choose another model from `ehrkit plugins list`."
    )
