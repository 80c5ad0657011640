"""A study's folder: one page, and each table and figure as CSV and SVG."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import new_folder, require_unused
from ehrkit.core.base.resources import torchrun_place
from ehrkit.core.base.sections import Section, Table
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.contracts.registry import CORE_FLAGS
from ehrkit.core.experiments.model_options import require_takers
from ehrkit.core.experiments.run import Run
from ehrkit.core.reports.displays import Display, Grid, section_display
from ehrkit.core.reports.exports import section_exhibits, write_exhibits
from ehrkit.core.reports.page import page
from ehrkit.core.reports.screen import Screen
from ehrkit.core.reports.settings import shown_command
from ehrkit.core.reports.wording import HINDSIGHT, SYNTHETIC, inputs_read
from ehrkit.core.runs import provenance
from ehrkit.core.studies.study import Findings, Study
from ehrkit.core.studies.workbench import Workbench


@dataclass(frozen=True)
class Reproduction:
    study: str
    protocol: str
    folder: Path
    findings: Findings
    runs: list[Run]

    @property
    def synthetic(self) -> bool:
        return any(run.record.synthetic for run in self.runs)

    def summary(self) -> dict[str, Any]:
        return {
            "study": self.study,
            "protocol": self.protocol,
            "synthetic": self.synthetic,
            "folder": str(self.folder),
            "report": str(self.folder / "report.html"),
            "tables": sorted(str(file) for file in self.folder.glob("*.csv")),
            "runs": [str(run.folder) for run in self.runs],
        }


def study_display(result: Reproduction) -> Display:
    parts: list[str | Grid] = [result.findings.title, *result.findings.introduction]
    for stem, section in result.findings.sections.items():
        if stem.startswith("table"):
            parts += section_display(section).parts
    if result.synthetic:
        parts.append(SYNTHETIC)
    return Display(
        [*parts, f"Report, with the figures and CSV files: {result.folder / 'report.html'}"]
    )


def reproduce(study: Study, bench: Workbench, out: Path | None) -> Reproduction:
    if torchrun_place()[1] > 1:
        raise EhrkitError(
            "torchrun is for one large fit. Spread a study with --jobs or --scheduler."
        )
    require_takers([plugin_class("model", name) for name in study.models], bench.model_options)
    out = out and require_unused(out)
    try:
        findings = study.conduct(bench)
    except EhrkitError as error:
        raise EhrkitError(_with_its_own_remedies(str(error), study)) from None
    followable = [_with_its_own_remedies(text, study) for text in findings.introduction]
    findings = replace(findings, introduction=followable)
    if flagged := sum(bool(run.results["flags"]) for run in bench.runs):
        caution = (
            f"{flagged} of the {len(bench.runs)} runs carry a warning in their own reports, "
            "such as too few events or a score that may be too good to be true."
        )
        findings = replace(findings, introduction=[*findings.introduction, caution])
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{study.name}"
    folder = out or bench.store.parent / "studies" / name
    result = Reproduction(study.name, study.options.protocol, folder, findings, bench.runs)
    flags = provenance.flat_options(study.options, changed_only=True) | vars(bench.selection)
    command = provenance.command_line(
        ["reproduce", study.name], flags | {"seed": bench.seed}, bench.model_options, bench.store
    )
    sections = {**findings.sections, "runs": _runs_section(bench, shown_command(command))}
    with new_folder(folder) as draft:
        html = page(
            findings.title, findings.introduction, [*sections.values()], synthetic=result.synthetic
        )
        (draft / "report.html").write_text(html, encoding="utf-8")
        _write_files(draft, sections, result)
    return result


def _with_its_own_remedies(message: str, study: Study) -> str:
    """A study fixes its tasks' options, so advice to change one of those could not be followed."""
    fields = {*CORE_FLAGS["study"], *study.options_class().model_fields}
    flags = {f"--{name.replace('_', '-')}" for name in fields}
    flags.discard("--folds")  # A study's own serves one figure, and mends no other split.

    def can_be_followed(advice: str) -> bool:
        is_for_another_command = "`ehrkit " in advice or "ingest" in advice.lower()
        return is_for_another_command or set(re.findall(r"--[a-z-]+", advice)) <= flags

    cause, *remedies = re.split(r"(?<=\.) (?=[A-Z`])", message)
    choices = [
        re.split(r",? or (?=--|with|use|give|try)", remedy.rstrip(".")) for remedy in remedies
    ]
    kept = [" or ".join(filter(can_be_followed, choice)) for choice in choices]
    if kept == [" or ".join(choice) for choice in choices]:
        return message
    sentences = [f"Try {one}." if one.startswith("--") else f"{one}." for one in kept if one]
    return " ".join([cause, *sentences, "The study fixes the rest; `ehrkit run` lets you vary it."])


def _write_files(folder: Path, sections: dict[str, Section], result: Reproduction) -> None:
    numbers = {
        f"{stem}-numbers": Section(title=sections[stem].title, blocks=[table])
        for stem, table in result.findings.numbers.items()
        if stem in sections
    }
    screened = {stem: Screen().section(each) for stem, each in (sections | numbers).items()}
    hindsight = any(run.record.uses_hindsight for run in result.runs)
    notices = [HINDSIGHT] * hindsight + [SYNTHETIC] * result.synthetic
    write_exhibits(folder, section_exhibits(screened), notices)


def _runs_section(bench: Workbench, command: str) -> Section:
    rows: list[list[Any]] = [
        [step, label, inputs_read(run.record.inputs), run.folder.name, len(run.results["flags"])]
        for step, label, run in bench.finished
    ]
    return Section(
        title="Runs",
        text=f"Each run has a full report in its own folder. To repeat the study: {command}",
        blocks=[Table(columns=["Step", "Model", "Inputs", "Run", "Warnings"], rows=rows)],
    )
