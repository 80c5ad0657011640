"""Table 3: encoders pre-trained on one source, against a bag of words, on another's labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ehrkit import Run, Section, Selection, Table, Workbench
from ehrkit.metrics import WITHHELD, WITHHELD_MEANS, is_small
from ehrkit.plugins.studies.han import design
from ehrkit.plugins.studies.han.notes import with_notes
from ehrkit.plugins.studies.han.options import HanStudyOptions


class PhenotypingPart:
    def __init__(self, bench: Workbench, options: HanStudyOptions, defaults: Mapping[str, Any]):
        self.bench = bench
        variants: dict[str, Any] = {label: (name, {}) for label, name in design.ENCODERS.items()}
        self.encoders = bench.models(variants, defaults)
        self.pretraining, self.task = (
            bench.task("phenotyping", labels=labels, protocol=options.protocol)
            for labels in ("icd", options.labels)
        )
        target = with_notes(bench, self.task, Selection(options.target_source))
        origin = with_notes(bench, self.pretraining)
        self.origin = replace(bench.selection, source=origin.cohort.source)
        self.target = Selection(target.cohort.source)
        self.characters_per_fit = [origin.characters] * len(variants) + [0] * (len(variants) + 1)
        patients, records = origin.cohort.patients, target.cohort.examples
        having = int(origin.cohort.targets.positive(origin.cohort.labels).sum())
        rows: list[list[Any]] = [
            [f"Pre-training patients, {self.origin.source}", f"{patients:,}", "31,259"],
            ["With any of the 15 code groups", f"{having / origin.cohort.examples:.2%}", "66.31%"],
            [f"Records to phenotype, {self.target.source}", f"{records:,}", "1,237"],
        ]
        parts = [patients], [having, origin.cohort.examples - having], [target.cohort.patients]
        for row, counts in zip(rows, parts, strict=True):
            row[1] = WITHHELD if is_small(counts).any() else row[1]
        table = Table(columns=["", "Your data", "Published"], rows=rows)
        self.cohort_section = Section(
            title="The phenotyping cohorts", text=WITHHELD_MEANS, blocks=[table]
        )

    def conduct(self) -> dict[str, Section]:
        bench = self.bench
        encoders = bench.run("Pre-training", self.pretraining, self.encoders, selection=self.origin)
        variants: dict[str, Any] = {design.BAG_OF_WORDS: ("bow-svm", {})}
        variants |= {
            label: ("transfer", {"encoder": run.folder}) for label, run in encoders.items()
        }
        runs = bench.run("Transfer", self.task, bench.models(variants), selection=self.target)
        return {"phenotyping-cohorts": self.cohort_section, "table-3": _score_table(runs)}


def _score_table(runs: Mapping[str, Run]) -> Section:
    def row(name: str, metric: str, target: str | None, published: tuple | None) -> list[Any]:
        found = [
            run.results.get("targets", {}).get(target, run.metrics).get(metric, {}).get("value")
            for run in runs.values()
        ]
        # In full, a score is a fraction from which its counts could be read.
        found = [score and round(score, 3) for score in found]
        beside = published or ("",) * len(runs)
        return [name, *(cell for pair in zip(found, beside, strict=True) for cell in pair)]

    rows = [
        row(target.name, "macro_f1", target.name, design.PUBLISHED_PHENOTYPES.get(target.name))
        for target in runs[design.BAG_OF_WORDS].targets
    ]
    mean, pooled = ("mean_macro_f1", "pooled_macro_f1") if len(rows) > 1 else ("macro_f1",) * 2
    rows += [
        row("Overall: mean over diseases", mean, None, design.PUBLISHED_OVERALL),
        row("Overall: diseases pooled by class", pooled, None, None),
    ]
    headings = [f"{label}{origin}" for label in runs for origin in ("", " (published)")]
    return Section(
        title="Table 3. Phenotyping by transfer",
        text="Macro-F1 on the test records. The paper's overall score is the mean over diseases; "
        "the challenge pooled them by class. The published figures are for intuitive judgments.",
        blocks=[Table(columns=["Disease", *headings], rows=rows)],
    )
