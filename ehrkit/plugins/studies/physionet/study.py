"""Which runs each challenge needs, and what was published for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from ehrkit import CommaSeparated, Findings, Study, StudyOptions

if TYPE_CHECKING:
    from ehrkit import Workbench

_QUICK_OPTIONS = {"tune": False, "epochs": 3}
_QUICK_PATIENTS = 3_000


class ChallengeOptions(StudyOptions):
    protocol: Literal["prospective"] = "prospective"
    """The challenge's own design is prospective."""
    models: Annotated[
        tuple[Literal["lightgbm", "lasso", "gru-d"], ...], CommaSeparated, Field(min_length=1)
    ] = ("lightgbm", "gru-d")
    """The models to fit."""
    folds: int = Field(5, ge=2, le=20)
    """The folds of the cross-validation over all stays."""


class Challenge(Study):
    """Tests once on a part that is held out whole, and then by cross-validation over all stays."""

    options: ChallengeOptions
    models = ("lightgbm", "lasso", "gru-d")
    title: ClassVar[str]
    attribute: ClassVar[str]
    """It names a stay's part: A, B or C."""
    outcome: ClassVar[str]
    metrics: ClassVar[Mapping[str, str]]
    held_out: ClassVar[list[list[str]]]
    pooled: ClassVar[list[list[str]]]
    """Published rows: a name, the data, and the first of the `metrics`."""
    notes: ClassVar[list[str]]
    defaults: ClassVar[Mapping[str, Any]] = {}
    seconds_per_example: ClassVar[float]
    """For one fit on two cores."""

    def conduct(self, bench: Workbench) -> Findings:
        from ehrkit.plugins.studies.physionet import tables

        options, task = self.options, bench.task(self.name)
        defaults = {**self.defaults, **(_QUICK_OPTIONS if options.quick else {})}
        models = bench.models({name: (name, {}) for name in options.models}, defaults)
        cohort = tables.by_part(bench, task, self.attribute)
        bench.settle_source(cohort)
        # A population may be a whole query, which no condition can be added to.
        is_free, conditions = not bench.selection.population, []
        if options.quick and is_free and (share := cohort.patients // _QUICK_PATIENTS) > 1:
            conditions.append(f"md5_number_lower(source_id) % {share} = 0")
            bench.selection = replace(bench.selection, population=conditions[0])
            cohort = tables.by_part(bench, task, self.attribute)
        sections = {"cohort": tables.cohort_section(cohort, self.attribute, self.outcome)}
        bench.announce(sections["cohort"])

        *learned, tested = sorted(cohort.table[self.attribute].drop_nulls().unique()) or [""]
        designs: dict[str, tuple[str, list[list[str]], dict[str, Any]]] = {}
        if learned:
            selection = replace(bench.selection, test_on=f"{self.attribute}={tested}")
            if is_free and len(learned) > 1:
                conditions.append(f"attributes['{self.attribute}'] IN ('A', '{tested}')")
                learned, selection = ["A"], replace(selection, population=" AND ".join(conditions))
            title = f"Trained on {self.attribute} {' and '.join(learned)}, tested on {tested}"
            designs["table-held-out"] = title, self.held_out, {"selection": selection}
        if not (learned and options.quick):
            folds = 2 if options.quick else options.folds
            title = f"Cross-validation over all stays, in {folds} folds"
            designs["table-pooled"] = title, self.pooled, {"folds": folds}
        fits = len(models) * sum(design.get("folds", 1) for _, _, design in designs.values())
        bench.estimate(fits, fits * (2 + cohort.examples * self.seconds_per_example))

        numbers = {}
        for stem, (title, published, design) in designs.items():
            runs = bench.run(title, task, models, **design)
            sections[stem] = tables.score_section(title, runs, self.metrics, published)
            numbers[stem] = tables.score_numbers(runs, self.metrics)
        introduction = [*self.notes, "Thresholds are chosen on validation patients alone."]
        if not learned:
            introduction.append(f"No {self.attribute} is held out, since that takes two.")
        if options.quick:
            introduction.append(
                "A quick version: a sample of stays, no tuning and little training."
            )
        return Findings(self.title, [*introduction, *cohort.caveats], sections, numbers)


class Physionet2012Study(Challenge):
    """Death after 48 hours of intensive care: the score of the PhysioNet 2012 challenge."""

    name = "physionet2012"
    title = "The PhysioNet 2012 challenge"
    attribute, outcome = "set", "Died in hospital"
    metrics: ClassVar = {"event_1": "Event 1", "auroc": "AUROC", "auprc": "AUPRC"}
    held_out: ClassVar = [
        ["The winner", "set A to C", "0.5353"],
        ["SAPS-I", "set A to C", "0.3125"],
    ]
    pooled: ClassVar = [
        [name, "12,000 stays, split 80/10/10", "", auroc, auprc]
        for name, auroc, auprc in (
            ("GRU-D", "0.819", "0.461"),
            ("Raindrop", "0.828", "0.440"),
            ("mTAND", "0.842", "0.482"),
            ("ViTST", "0.851", "0.511"),
        )
    ]
    notes: ClassVar = [
        "Event 1 is the lesser of sensitivity and positive predictive value. The challenge gave "
        "the outcomes of set A and ranked its entries on set C (Silva et al. 2012), so only a "
        "test on set C is like theirs. The published AUROC and AUPRC are from Li et al. 2023."
    ]
    seconds_per_example = 2e-3


class Physionet2019Study(Challenge):
    """Sepsis by the hour: the utility of the PhysioNet 2019 challenge, and hospital A to B."""

    name = "physionet2019"
    title = "The PhysioNet 2019 challenge"
    attribute, outcome = "hospital", "Septic"
    metrics: ClassVar = {
        "utility": "Utility",
        "auroc": "AUROC",
        "auprc": "AUPRC",
        "alarms_per_patient_day": "Alarms per patient-day",
        "cases_caught": "Cases caught",
        "lead_time_hours": "Lead time, hours",
    }
    held_out: ClassVar = [["The winner", "the hidden stays of three hospitals", "0.360"]]
    pooled: ClassVar = [["The winner", "the public stays, in five folds", "0.430"]]
    notes: ClassVar = [
        "Utility rewards an alarm from 12 hours before the onset of sepsis to 3 hours after, and "
        "charges for false and missing ones. No alarms give 0, and the best possible give 1 (Reyna "
        "et al. 2020). The winner (Morrill et al.) learned from both public hospitals, so its "
        "score on the hidden stays is context, not a rival, for a test at another hospital."
    ]
    # A search would fit each model many times over on a million hours.
    defaults: ClassVar = {"tune": False}
    seconds_per_example = 4e-5
