"""The tables that describe patients. A cell of only a few of them shows no count."""

from collections.abc import Mapping, Sequence
from typing import Any

from ehrkit.core.base.sections import MIN_PATIENTS, Rows, Table
from ehrkit.core.reports.wording import metric_name, percent, with_interval

_COLUMNS = {"all": "All", "positive": "With the outcome", "negative": "Without"}
_DIVISIONS = {"group": "Group", "sex": "Sex", "age": "Age"}
_WITHHELD = "withheld"
_FEW = f"<{MIN_PATIENTS}"


def characteristics_table(described: Mapping[str, Any]) -> Table:
    columns = described["columns"]
    rows: Rows = [
        ["Patients", *(column["patients"] for column in columns.values())],
        ["Examples", *(column["examples"] for column in columns.values())],
    ]
    if columns["all"]["age"]:
        rows.append(
            ["Age, median (quartiles)", *(_age(column["age"]) for column in columns.values())]
        )
    strata = described["strata"]
    smallest = [
        min(
            (column["patients"] for column in stratum["columns"].values() if column["patients"]),
            default=0,
        )
        for stratum in strata
    ]
    for stratum, hidden in zip(strata, _to_hide(strata, smallest), strict=True):
        rows.append([_label(stratum)])
        for name, column in stratum["columns"].items():
            if _is_small(column["patients"]):
                rows[-1].append(_FEW)
            elif hidden and name != "all":
                rows[-1].append(_WITHHELD)
            else:
                rows[-1].append(_with_share(column["examples"], columns[name]["examples"]))
    return Table(
        columns=["", *(_COLUMNS[name] for name in columns)],
        rows=rows,
        caption="The whole cohort, as examples and their share of the column. A count of fewer "
        f"than {MIN_PATIENTS} patients is hidden, as are the outcomes that would reveal it.",
    )


def prevalence_table(described: Mapping[str, Any]) -> Table:
    """The classes of each target, for a task with more than one yes or no."""
    targets = described["classes"]
    classes = list(dict.fromkeys(name for counts in targets.values() for name in counts))
    rows: Rows = []
    for target, counts in targets.items():
        labelled = sum(counts.values())
        shares = [_with_share(counts[name], labelled) if name in counts else "" for name in classes]
        rows.append([target, labelled, *shares])
    return Table(
        columns=["Target", "Labelled", *(f"Class {name}" for name in classes)],
        rows=rows,
        caption="Examples of each class in the whole cohort. A missing label counts nowhere.",
    )


def breakdown_tables(cohort: Mapping[str, Any]) -> list[Table]:
    """The positives by each detail of the task, and what else the task counted."""
    tables = []
    for detail, counts in cohort.get("breakdowns", {}).items():
        rows: Rows = [[name, count] for name, count in counts.items() if count >= MIN_PATIENTS]
        if rare := sum(count for count in counts.values() if count < MIN_PATIENTS):
            rows.append(["rare values, pooled", _FEW if _is_small(rare) else rare])
        if rows:
            tables.append(Table(columns=[f"Positives by {detail}", "Examples"], rows=rows))
    if tallies := [[name, count] for name, count in cohort.get("tallies", {}).items() if count]:
        tables.append(Table(columns=["Kept, but worth knowing", "Examples"], rows=tallies))
    return tables


def subgroup_table(metrics: Mapping[str, Any]) -> Table | None:
    binary = "positives" in metrics["counts"]
    scored = [group for group in metrics["subgroups"] if group["patients"]]
    hidden = _to_hide(scored, [group.get("positive_patients", 0) for group in scored])
    rows: Rows = [
        [_label(group), *_subgroup_cells(group, binary, hide)]
        for group, hide in zip(scored, hidden, strict=True)
    ]
    if not rows:
        return None
    counts = ["Patients", "Examples", *(["Positive"] if binary else [])]
    return Table(
        columns=["", *counts, *map(metric_name, scored[0]["metrics"])],
        rows=rows,
        caption=f"Among {metrics['scored_on']} patients, with 95% intervals. Fewer than "
        f"{MIN_PATIENTS} patients are not scored here. AUPRC and the Brier score move with "
        "prevalence, so groups can differ in them under an equally good model."
        + (
            " Percentages and scores are weighted for loss to follow-up."
            if metrics.get("censoring")
            else ""
        ),
    )


def _subgroup_cells(group: Mapping[str, Any], binary: bool, hidden: bool) -> list[str | int]:
    if _is_small(group["patients"]):
        return [_FEW, *[""] * (len(group["metrics"]) + (2 if binary else 1))]
    cells = [group["patients"], group["examples"]]
    if binary:
        share = group.get(
            "prevalence", group["positives"] / group["examples"]
        )  # Format 1 has none.
        positives = _WITHHELD if hidden else f"{group['positives']:,} ({percent(share)})"
        cells.append(_FEW if _is_small(group["positive_patients"]) else positives)
    return cells + list(map(with_interval, group["metrics"].values()))


def _is_small(patients: int) -> bool:
    """Whether a cell holds so few people that its count could single them out."""
    return 0 < patients < MIN_PATIENTS


def _to_hide(strata: Sequence[Mapping[str, Any]], patients: Sequence[int]) -> list[bool]:
    """The small counts, and the next smallest of a division in which subtraction would give one."""
    hidden = [_is_small(count) for count in patients]
    for by in {stratum["by"] for stratum in strata}:
        members = [i for i, stratum in enumerate(strata) if stratum["by"] == by and patients[i]]
        if sum(hidden[index] for index in members) == 1:
            for index in sorted(members, key=patients.__getitem__)[:2]:
                hidden[index] = True
    return hidden


def _label(stratum: Mapping[str, Any]) -> str:
    return f"{_DIVISIONS.get(stratum['by'], stratum['by'])}: {stratum['name']}"


def _age(quartiles: list[float] | None) -> str:
    if quartiles is None:
        return _WITHHELD
    lower, median, upper = quartiles
    return f"{median:.0f} ({lower:.0f} to {upper:.0f})"


def _with_share(count: int, total: int) -> str:
    return f"{count:,} ({percent(count / total)})" if total else "0"
