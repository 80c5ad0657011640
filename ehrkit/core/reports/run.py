"""`report.html` and the folder `paper`: one run, as a reviewer would want to see it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ehrkit.core.base.sections import Section
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.cohorts.task import TASK_FILE
from ehrkit.core.reports import cohort_tables, settings
from ehrkit.core.reports.censoring import censoring_section
from ehrkit.core.reports.coefficients import coefficient_table
from ehrkit.core.reports.divisions import OUTCOME
from ehrkit.core.reports.drawings import timeline_drawing
from ehrkit.core.reports.exports import Exhibits, section_exhibits, write_exhibits
from ehrkit.core.reports.flow import Flow, flow_of
from ehrkit.core.reports.methods import Methods, methods_of
from ehrkit.core.reports.page import render
from ehrkit.core.reports.performance import Performance
from ehrkit.core.reports.subgroups import subgroup_tables
from ehrkit.core.reports.tripod import tripod_table
from ehrkit.core.reports.wording import counted, inputs_read, percent, spell_days, with_advice

_PROTOCOLS = {
    "prospective": "The prospective protocol uses only what was known at each prediction time.",
    "paper": "The paper protocol follows the published design. It can select patients and cutoffs "
    "by what happened later, so its scores may overstate what a hospital would see.",
}


@dataclass(frozen=True, eq=False)
class RunReport(Performance):
    def html(self) -> str:
        material, record = self.material, self.material.record
        hindsight = record.uses_hindsight and record.protocol == "prospective"
        notes = [] if hindsight else [_PROTOCOLS[record.protocol]]
        subject = record.model + f" on {record.task}" * (record.task != TASK_FILE)
        return render(
            "run.html",
            title=record.name or subject,
            subject=subject,
            flags=with_advice(material.metrics["flags"], record),
            synthetic=record.synthetic,
            exact=material.exact,
            report=self,
            record=record,
            metrics=material.metrics,
            text=material.screen.text,
            notes=[*notes, *record.cohort["caveats"], *record.remarks],
            coefficients=self._coefficients(whole=False),
        )

    def write_paper(self, folder: Path) -> None:
        """Into an empty folder."""
        exhibits = self._exhibits | {"tripod-ai": ("TRIPOD+AI checklist", self.tripod)}
        write_exhibits(folder, exhibits, self.material.notices)
        text = "\n\n".join([*self.material.notices, self.methods.text()])
        (folder / "methods.txt").write_text(text, encoding="utf-8")

    @cached_property
    def flow(self) -> Flow:
        return flow_of(self.material)

    @cached_property
    def methods(self) -> Methods:
        return methods_of(self)

    @cached_property
    def tripod(self) -> Any:
        return tripod_table(self, self.methods, self._exhibits)

    @cached_property
    def timeline(self) -> Any:
        timeline = self.material.record.cohort.get("timeline")
        return timeline and timeline_drawing(timeline)

    @cached_property
    def subgroups(self) -> dict[str, Any]:
        return subgroup_tables(self.material, self.divisions) if self.divisions else {}

    @cached_property
    def censoring(self) -> Section | None:
        return None if self._hides(OUTCOME) else censoring_section(self.material, self.flow)

    @cached_property
    def described(self) -> dict[str, Any]:
        material, divisions = self.material, self.divisions
        if divisions is None:
            return {}
        return {
            "characteristics": cohort_tables.characteristics_table(material, divisions),
            "outcome": cohort_tables.outcome_table(material, divisions),
            **cohort_tables.breakdown_tables(material, divisions),
        }

    @cached_property
    def missing(self) -> Any:
        return self.divisions and cohort_tables.missing_table(self.material, self.divisions)

    @cached_property
    def sections(self) -> list[Section]:
        return list(map(self.material.screen.section, self.material.sections))

    def facts(self) -> dict[str, Any]:
        material, record, cohort = self.material, self.material.record, self.material.record.cohort
        size = counted(cohort["patients"], "patient")
        if cohort["examples"] != cohort["patients"]:
            size += f", {counted(cohort['examples'], 'example')}"
        facts = {
            "Model": record.model,
            "Inputs": None if record.inputs is None else inputs_read(record.inputs),
            "Protocol": record.protocol,
            "Source": record.source,
            "Cohort": WITHHELD if material.screen.small(cohort["patients"]) else size,
            "Targets": len(record.targets) if len(record.targets) > 1 else None,
            "Trained in": record.trained_in,
        }
        if material.has_events:
            name = "Estimated risk" if material.metrics.get("censoring") else "Prevalence"
            if follow_up := cohort.get("follow_up"):
                name = f"Risk at {spell_days(follow_up['horizon'])}"
            risk = cohort.get("prevalence", cohort["positives"] / cohort["examples"])
            facts[name] = WITHHELD if self._hides(OUTCOME) else risk and percent(risk)
        return facts

    def scored_on(self) -> str:
        material, metrics = self.material, self.material.metrics
        counts, splits = metrics["counts"], len(metrics["splits"])
        others = material.record.cohort["patients"] - counts["patients"]
        is_withheld = splits == 1 and self.flow.parts.get(metrics["scored_on"]) is None
        if is_withheld or material.screen.small([counts["patients"], others]):
            who = f"the {metrics['scored_on']} patients"
        else:
            who = counted(counts["patients"], f"{metrics['scored_on']} patient")
            if counts["examples"] != counts["patients"]:
                who = f"{counted(counts['examples'], 'example')} of {who}"
            if "positives" in counts and not (self.hides_scored or material.is_resampled):
                who += f", with {counted(counts['positives'], 'positive')}"
        return who + (f", over {splits} splits" if splits > 1 else "")

    def command(self) -> str:
        command, material = self.material.record.command, self.material
        return command if material.exact else settings.shown_command(command, material.private)

    def options(self) -> dict[str, list[str]]:
        material, record = self.material, self.material.record
        # A task file's options are its text, and the design in words stands for that.
        task = {} if record.task == TASK_FILE else record.task_options
        population = record.population or ""
        if population and not material.exact:
            population = settings.shown_population(population)
        return {
            "Task options": settings.shown_options(task, material.private),
            "Population": [population] * bool(population),
            "Model options": settings.shown_options(record.model_options, material.private),
            "Versions": settings.shown_options(record.versions, {}),
        }

    def _hides(self, level: int) -> bool:
        return self.divisions is None or self.divisions.whole.hidden[level]

    def _coefficients(self, whole: bool) -> Any:
        return coefficient_table(self.material, whole=whole, constants=not self._hides(OUTCOME))

    @cached_property
    def _exhibits(self) -> Exhibits:
        titled: dict[str, tuple[str, Any]] = {
            "scores": ("Scores", self.score_table()),
            "targets": ("Each target", self.target_table()),
            "splits": ("Each split", self.split_table()),
            "timeline": ("The design", self.timeline),
            "flow": ("Who was left out", self.flow),
            "missing-data": ("Missing data", self.missing),
            "coefficients": ("Coefficients", self._coefficients(whole=True)),
        }
        for view in self.target_views:
            prefix = f"{view.name}-" if len(self.material.targets) > 1 else ""
            for stem, exhibit in (view.curves | view.decisions).items():
                titled[prefix + stem] = view.name if prefix else stem.capitalize(), exhibit
        titled |= {stem: ("Subgroups", table) for stem, table in self.subgroups.items()}
        titled |= {stem: ("The cohort", table) for stem, table in self.described.items()}
        sections = {f"model-{section.title}": section for section in self.sections}
        sections |= {"censoring": self.censoring} if self.censoring else {}
        return {stem: each for stem, each in titled.items() if each[1]} | section_exhibits(sections)
