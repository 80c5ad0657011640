"""Scores by subgroup, and their differences from the largest subgroup."""

from collections.abc import Mapping
from typing import Any

from ehrkit.core.base.sections import Rows, Table
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.reports.cohort_tables import footnoted, unit_of
from ehrkit.core.reports.divisions import DECIDED, SCORED, Divisions, Group
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.wording import percent, rough, with_interval

_CALIBRATION = ("calibration_slope", "calibration_intercept", "observed_to_expected")
_RATES = ("sensitivity_at_threshold", "precision_at_threshold")


def subgroup_tables(material: Material, divisions: Divisions) -> dict[str, Table]:
    groups, scored = _scored(material, divisions)
    if not any(group.is_scorable for group, _ in scored):
        return {}
    known = scored[0][1]["metrics"]
    ranking = [name for name in material.record.targets[0].headlines if name in known]
    further = [name for name in (*_CALIBRATION, *_RATES) if name in known and name not in ranking]
    if len(further) == 1:
        ranking, further = [*ranking, *further], []
    counts = [] if material.is_resampled else [unit_of(material)]
    counts += ["With the outcome"] * (material.kind == "binary" and bool(counts))

    def table(columns: list[str], metrics: list[str], rows: Rows, caption: str) -> Table:
        titles = [material.title_of(name).removesuffix(" at the threshold") for name in metrics]
        return Table(columns=["", *columns, *titles], rows=rows, caption=footnoted(caption, rows))

    def scores(names: list[str], width: int) -> Rows:
        return [
            [group.label, *_counts(group, part)[:width]]
            + [_cell(part["metrics"][name], name, [group]) for name in names]
            for group, part in scored
        ]

    caption = f"Among {material.metrics['scored_on']} patients, with 95% intervals."
    if material.kind == "binary":
        caption += (
            " AUPRC and the Brier score move with prevalence, so groups can differ in them under "
            "an equally good model."
        )
    if material.metrics.get("censoring"):
        caption += " Percentages and scores are weighted for loss to follow-up."
    tables = {"subgroups": table(counts, ranking, scores(ranking, len(counts)), caption)}
    cut = " Sensitivity and PPV are at the threshold chosen on validation." * (_RATES[0] in further)
    if further:
        caption = f"Calibration in each subgroup.{cut}"
        tables["subgroup-calibration"] = table([], further, scores(further, 0), caption)

    compared, differences = [*ranking[:1], *(further or ranking[1:])], list[list[Any]]()
    for group, part in scored:
        if not part.get("differences"):
            continue
        both = [group, groups[group.by, part["reference"]]]
        cells = [_cell(part["differences"][name], name, both, "difference") for name in compared]
        if set(cells) != {WITHHELD}:
            differences.append([f"{group.label}, against {part['reference']}", *cells])
    if differences:
        caption = (
            "Each subgroup minus the largest of its kind. The 95% intervals are not adjusted for "
            f"the number of comparisons.{cut}"
        )
        tables["subgroup-differences"] = table([], compared, differences, caption)
    return tables


def subgroup_methods(material: Material, divisions: Divisions) -> set[str]:
    """Those behind the intervals that the tables show."""
    groups, scored = _scored(material, divisions)
    names = {*material.record.targets[0].headlines, *_CALIBRATION, *_RATES}
    return {
        interval.get("method")
        for group, part in scored
        for key, behind in (
            ("metrics", [group]),
            ("differences", [group, groups.get((group.by, part.get("reference")), group)]),
        )
        for name, interval in part.get(key, {}).items()
        if name in names and not _is_withheld(name, behind)
    }


def _scored(
    material: Material, divisions: Divisions
) -> tuple[dict[tuple, Group], list[tuple[Group, Any]]]:
    """Every group by its key, and those that have scored patients, each with its scores."""
    measured = {(part["by"], part["name"]): part for part in material.metrics["subgroups"]}
    groups: dict[tuple, Group] = {(group.by, group.name): group for group in divisions.groups}
    pairs = [(group, measured[key]) for key, group in groups.items() if measured[key]["patients"]]
    return groups, pairs


def _is_withheld(metric: str, groups: list[Group]) -> bool:
    is_rate = metric in _RATES
    return any(not group.is_scorable or (is_rate and group.hidden[DECIDED]) for group in groups)


def _counts(group: Group, part: Mapping[str, Any]) -> list[Any]:
    if group.hidden[SCORED] or "positives" not in part:
        return [WITHHELD if group.hidden[SCORED] else part["examples"], WITHHELD]
    share = part.get("prevalence", part["positives"] / part["examples"])  # Format 1 has none.
    return [part["examples"], f"{part['positives']:,} ({percent(share)})"]


def _cell(interval: Any, metric: str, groups: list[Group], key: str = "value") -> str:
    if _is_withheld(metric, groups):
        return WITHHELD
    # The width of these intervals follows from a number of patients alone.
    counts_patients = interval.get("method") in ("wilson", "mover") and metric not in _RATES
    return with_interval(rough(interval) if counts_patients else interval, key)
