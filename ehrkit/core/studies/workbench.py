"""What a study works with: cohorts and runs, under the user's source, seed and model options."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ehrkit.core.base.sections import Section
from ehrkit.core.cohorts.build import CohortRequest, build_cohort
from ehrkit.core.cohorts.cohort import Cohort, Selection
from ehrkit.core.cohorts.task import Task
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.experiments.experiment import Experiment, run_experiment
from ehrkit.core.experiments.model_options import configured
from ehrkit.core.experiments.preparation import Prepared, prepare
from ehrkit.core.experiments.run import Run
from ehrkit.core.models.model import Model
from ehrkit.core.reports.displays import Display, section_display
from ehrkit.core.store.connection import reading
from ehrkit.core.store.scratch import scratch_folder

log = logging.getLogger(__name__)

Variant = tuple[str, Mapping[str, Any]]
"""A model's name, and the options that the study fixes for it."""


@dataclass
class Workbench:
    store: Path
    selection: Selection
    seed: int
    model_options: Mapping[str, Any]
    """The user's `-o` options."""
    show: Callable[[Display], object]
    finished: list[tuple[str, str, Run]] = field(default_factory=list)
    """Each run so far, after the title of its step and the label of its model."""

    @property
    def runs(self) -> list[Run]:
        return [run for _, _, run in self.finished]

    def task(self, name: str, **options: Any) -> Task:
        return plugin_class("task", name)(**options)

    def models(
        self, variants: Mapping[str, Variant], defaults: Mapping[str, Any] | None = None
    ) -> dict[str, Model]:
        """A model for each variant. The user's options override `defaults`, but not a variant's."""
        shared = (defaults or {}, self.model_options)
        return {
            label: configured(plugin_class("model", name), *shared, fixed=fixed, store=self.store)
            for label, (name, fixed) in variants.items()
        }

    def cohort(self, task: Task, selection: Selection | None = None) -> Cohort:
        with reading(self.store) as db, scratch_folder(self.store) as scratch:
            return build_cohort(db, self._request(task, selection), scratch)[0]

    @contextmanager
    def prepared(self, task: Task, selection: Selection | None = None) -> Iterator[Prepared]:
        """A cohort with its cut examples, for describing them."""
        with prepare(self.store, self._request(task, selection)) as prepared:
            yield prepared

    def announce(self, section: Section) -> None:
        """Show a section's tables now, before the long work starts."""
        self.show(section_display(section))

    def estimate(self, fits: int, seconds_on_two_cores: float) -> None:
        sentence = (
            f"{fits:,} fits, which take roughly {spell_seconds(seconds_on_two_cores)} on two CPU "
            "cores. If you interrupt the study, the same command goes on from there."
        )
        self.show(Display([sentence]))

    def run(
        self,
        title: str,
        task: Task,
        models: Mapping[str, Model],
        *,
        selection: Selection | None = None,
        repeats: int = 1,
        folds: int | None = None,
        describe_every_split: Sequence[str] = (),
    ) -> dict[str, Run]:
        """Run the models on the same splits, or take their runs from an earlier, equal study."""
        experiment = Experiment(
            task,
            list(models.values()),
            selection or self.selection,
            self.seed,
            repeats,
            folds,
            describe_every_split=[models[label] for label in describe_every_split],
        )
        started = time.monotonic()
        runs = run_experiment(self.store, experiment, reuse=True)
        log.info(f"{title}: done in {spell_seconds(time.monotonic() - started)}.")
        self.finished += [(title, label, run) for label, run in zip(models, runs, strict=True)]
        return dict(zip(models, runs, strict=True))

    def settle_source(self, cohort: Cohort) -> None:
        """Keep all later work on the source that this cohort was found in."""
        self.selection = replace(self.selection, source=cohort.source)

    def _request(self, task: Task, selection: Selection | None) -> CohortRequest:
        return CohortRequest(task, selection or self.selection)


def spell_seconds(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds"
