"""Which runs the HCET paper's tables and figures need."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from ehrkit import CommaSeparated, EhrkitError, Findings, Study, StudyOptions
from ehrkit.plugins.studies.hcet import design

if TYPE_CHECKING:
    from ehrkit import Task, Workbench

_QUICK_SPLITS = 2
_QUICK_OPTIONS = {"tune": False, "trees": 100, "hcet.steps": 150, "mime.steps": 150}
# Seconds on two cores for all nine models on one split: a fixed part, and a part per example.
_COST = {"full": (15, 0.005), "quick": (5, 0.004)}


class HcetStudyOptions(StudyOptions):
    repeats: int | None = Field(None, ge=2)
    """Random splits for Tables IV and V and Figure 4: ten, or two with --quick."""
    folds: int | None = Field(None, ge=2)
    """Folds pooled in Figure 3: ten, or two with --quick."""
    conditions: Annotated[tuple[str, ...], CommaSeparated] = ()
    """The primary diagnoses, as for the depression task; by default the paper's three."""
    require_windows: Literal["all", "this"] = "all"
    """all keeps patients with data at all four windows, as published; this, at the one in hand."""


class HcetStudy(Study):
    """Depression at four windows with nine models: the tables and figures of the HCET paper."""

    name = "hcet"
    options: HcetStudyOptions
    models = tuple(dict.fromkeys(name for name, _ in design.MODELS.values()))

    def conduct(self, bench: Workbench) -> Findings:
        from ehrkit.plugins.studies.hcet import cohort_tables, figures, score_tables

        options = self.options
        repeats, folds = (
            given or (_QUICK_SPLITS if options.quick else design.PAPER_SPLITS)
            for given in (options.repeats, options.folds)
        )
        # The paper's level for every model, unless the user gives -o code_level=all.
        defaults = {"code_level": "category", **(_QUICK_OPTIONS if options.quick else {})}
        models = bench.models(design.MODELS, defaults)
        tasks = {window: self._task(bench, window) for window in design.WINDOWS}
        cohort = bench.cohort(tasks[design.SHORTEST])
        bench.settle_source(cohort)
        table_1 = cohort_tables.patients(cohort)
        bench.announce(table_1)
        if options.folds and folds > cohort.patients:  # Figure 3 would only find out at the end.
            raise EhrkitError(f"--folds {folds} is more than the cohort has patients.")
        fits = len(tasks) * len(models) * repeats + len(design.CONFUSION_MODELS) * folds
        fixed, per_example = _COST["quick" if options.quick else "full"]
        bench.estimate(fits, fits / len(models) * (fixed + per_example * cohort.examples))

        runs = {
            window: bench.run(
                f"Window {window}",
                task,
                models,
                repeats=repeats,
                describe_every_split=[design.ATTENTION],
            )
            for window, task in tasks.items()
        }
        pooled = bench.run(
            "Figure 3",
            tasks[design.SHORTEST],
            {label: models[label] for label in design.CONFUSION_MODELS},
            folds=folds,
        )
        with bench.prepared(tasks[design.SHORTEST]) as prepared:
            run = runs[design.SHORTEST][design.ATTENTION]
            table_3 = cohort_tables.inputs(prepared.cohort, prepared.examples, run)
        introduction = [
            f"Depression in source {cohort.source}, under the {options.protocol} protocol, over "
            f"{repeats} random splits.",
            "Figures labelled published are those of the HCET paper, measured on its authors' "
            "private data. They are context: other data gives other scores.",
        ]
        if options.quick:
            introduction.append("A quick version: untuned, briefly trained and on few splits.")
        scores = {
            "table-4": score_tables.window_scores(runs),
            "table-5": score_tables.group_scores(runs),
        }
        sections = {
            "table-1": table_1,
            "table-3": table_3,
            "table-4": score_tables.by_window(scores["table-4"]),
            "table-5": score_tables.by_group(scores["table-5"]),
            "figure-3": figures.confusions(pooled),
            "figure-4": figures.attention(runs),
        }
        numbers = {stem: score_tables.as_numbers(table) for stem, table in scores.items() if table}
        return Findings("The HCET study", [*introduction, *cohort.caveats], sections, numbers)

    def _task(self, bench: Workbench, window: str) -> Task:
        chosen: dict[str, Any] = {"window": window, "protocol": self.options.protocol}
        chosen |= self.options.model_dump(
            include={"conditions", "require_windows"}, exclude_defaults=True
        )
        return bench.task("depression", **chosen)
