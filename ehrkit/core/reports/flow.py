"""Who was left out, as the boxes of a flow diagram. A small step is pooled with its neighbour."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ehrkit.core.base.sections import Table
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.screen import Screen
from ehrkit.core.reports.wording import counted


class Stage(NamedTuple):
    """Who is left, and who went out just before. A count is None where it is withheld."""

    patients: int | None
    examples: int | None
    excluded: int | None
    unit: str
    reasons: list[str]

    @property
    def size(self) -> list[str]:
        counts = (self.patients, "patient"), (self.examples, "example")
        known = [counted(count, noun) for count, noun in counts if count is not None]
        return known or [f"Number {WITHHELD}"]

    @property
    def loss(self) -> str:
        if self.excluded is None:
            return f"Some {self.unit}s (number {WITHHELD})"
        return counted(self.excluded, self.unit)

    @property
    def reason(self) -> str:
        return "; or ".join(self.reasons)


@dataclass(frozen=True)
class Flow:
    stages: list[Stage]
    parts: dict[str, int | None]
    """The patients in each part of the first split."""
    note: str
    title: str = field(default="Who was left out", init=False)
    kind: str = field(default="flow", init=False)

    @property
    def part_sizes(self) -> dict[str, list[str]]:
        return {name: Stage(n, None, None, "", []).size for name, n in self.parts.items()}

    def as_table(self) -> Table:
        def shown(count: int | None) -> int | str:
            return WITHHELD if count is None else count

        rows: list[list[Any]] = []
        for number, stage in enumerate(self.stages):
            loss = [shown(stage.excluded), f"{stage.unit}s"] if number else ["", ""]
            rows.append([stage.reason, *loss, shown(stage.patients), stage.examples or ""])
        rows += [[name, "", "", shown(patients), ""] for name, patients in self.parts.items()]
        return Table(columns=["Step", "Left out", "Unit", "Patients", "Examples"], rows=rows)


def flow_of(material: Material) -> Flow:
    record, screen = material.record, material.screen
    parts = {name: count for name, count in record.split_patients.items() if count}
    # Other tables give the number of scored patients, so it cannot cover for a small part.
    scored_on = material.metrics["scored_on"]
    others = {name: count for name, count in parts.items() if name != scored_on}
    hidden = dict(zip(others, screen.rows(list(others.values())), strict=True))
    if screen.small([parts.get(scored_on, 0), sum(others.values())]):
        hidden = dict.fromkeys(parts, True)
    notes = ["The parts are those of the first split."] * (len(material.metrics["splits"]) > 1)
    stages = _stages(record.cohort["attrition"], screen)
    if any(len(stage.reasons) > 1 for stage in stages):
        notes.append("A step that left out only a few patients is pooled with its neighbour.")
    shown = {name: None if hidden.get(name) else count for name, count in parts.items()}
    return Flow(stages, shown, " ".join(notes))


def _stages(attrition: Sequence[Mapping[str, Any]], screen: Screen) -> list[Stage]:
    steps = [attrition[0]]
    for step in attrition[1:]:
        if step["excluded"] or step["patients"] != steps[-1]["patients"]:
            steps.append(step)
        else:
            steps[-1] = {**step, "step": steps[-1]["step"], "affected": steps[-1].get("affected")}
    with_examples = [index for index, step in enumerate(steps) if step["examples"]]
    # Many examples may be those of a few patients, whom format 1 did not count.
    few = [index for index in with_examples if screen.small(steps[index].get("affected") or 0)]
    examples = _shown({index: steps[index]["examples"] for index in with_examples}, screen, few)
    places = [
        index for index in range(len(steps)) if index in examples or index not in with_examples
    ]
    patients = _shown({index: steps[index]["patients"] for index in sorted({0, *places})}, screen)
    stages = [Stage(patients.get(0), examples.get(0), None, "patient", [steps[0]["step"]])]
    for start, end in pairwise(sorted({0, *patients, *examples, len(steps) - 1})):
        counts, unit = (examples, "example") if start in examples else (patients, "patient")
        excluded = counts[start] - counts[end] if {start, end} <= counts.keys() else None
        reasons = [step["step"] for step in steps[start + 1 : end + 1]]
        stages.append(Stage(patients.get(end), examples.get(end), excluded, unit, reasons))
    if all(step["examples"] in (None, step["patients"]) for step in steps):
        return [stage._replace(examples=None, unit="patient") for stage in stages]
    return stages


def _shown(counts: dict[int, int], screen: Screen, few: Collection[int] = ()) -> dict[int, int]:
    """Those of some falling counts between which no difference is small. The last comes first.

    The falls to the places `few` are small however large they are, and so is any sum of them.
    """
    places, values = list(counts)[::-1], list(counts.values())[::-1]
    if not values or screen.small(values[0]):
        return {}
    falls = np.where(np.isin(places[:-1], list(few)), 1 / len(places), np.diff(values))
    if screen.small(falls.sum()):
        return {place: counts[place] for place in places if counts[place] == values[0]}
    ends = screen.steps(falls[:, None]) if len(values) > 1 else []
    return {places[end]: values[end] for end in (0, *ends)}
