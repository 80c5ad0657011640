"""The tables that describe the cohort: its patients, outcomes and missing data."""

from typing import Any

import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS, Rows, Table
from ehrkit.core.base.suppression import WITHHELD, WITHHELD_MEANS
from ehrkit.core.evaluation.strata import RARE, UNKNOWN
from ehrkit.core.reports.divisions import OUTCOME, SIZE, Divisions, Group
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.wording import percent, spell_days

_COLUMNS = {"all": "All", "positive": "With the outcome", "negative": "Without"}


def unit_of(material: Material) -> str:
    counts = material.record.cohort
    return "Patients" if counts["examples"] == counts["patients"] else "Examples"


def characteristics_table(material: Material, divisions: Divisions) -> Table:
    names = list(_COLUMNS) if material.has_events else ["all"]
    whole, described = divisions.whole, material.metrics["characteristics"]["columns"]

    def counts(group: Group) -> list[int | None]:
        without, having = group.examples.tolist()
        size = None if group.hidden[SIZE] else without + having
        return [size, *([None] * 2 if group.hidden[OUTCOME] else [having, without])][: len(names)]

    totals = counts(whole)
    rows: Rows = [[unit_of(material), *(WITHHELD if n is None else n for n in totals)]]
    if described["all"]["age"]:
        ages = [
            _quartiles(described[name]["age"] if total else None) if name in described else ""
            for name, total in zip(names, totals, strict=True)
        ]
        rows.append(["Age, median (quartiles)", *ages])
    rows += [[group.label, *map(_with_share, counts(group), totals)] for group in divisions.groups]
    return Table(
        columns=["", *(_COLUMNS[name] for name in names)],
        rows=rows,
        caption=footnoted("The whole cohort, with shares of each column.", rows),
    )


def outcome_table(material: Material, divisions: Divisions) -> Table | None:
    """What was predicted, where that is more than one yes or no."""
    cohort = material.record.cohort
    rows: Rows = []
    if divisions.whole.hidden[OUTCOME]:
        return None
    if label := cohort.get("label"):
        rows = [
            ["Mean (SD)", f"{label['mean']:.3g} ({label['sd'] or 0:.3g})"],
            ["Median (quartiles)", "{median:.3g} ({q1:.3g} to {q3:.3g})".format(**label)],
        ]
        return Table(columns=["Outcome", label["unit"] or "Value"], rows=rows)
    if follow_up := cohort.get("follow_up"):
        return _follow_up_table(material, follow_up)
    return None if material.kind == "binary" else _class_table(material)


def breakdown_tables(material: Material, divisions: Divisions) -> dict[str, Table]:
    """The positives by each detail of the task, and what else the task counted."""
    counts, cohort, screen, tables = material.record.cohort, material.cohort, material.screen, {}
    has_positives = material.has_events and not divisions.whole.hidden[OUTCOME]
    for detail in counts.get("breakdowns", {}) if has_positives else ():
        if cohort is not None and detail in cohort.columns:
            rows = _breakdown(cohort.filter(pl.col("label") > 0), detail, material)
            columns = [f"Positives by {detail}", unit_of(material)]
            if any(count != WITHHELD for _, count in rows):
                tables[f"positives-by-{detail}"] = Table(columns=columns, rows=rows)
    # A tally counts examples. It is surely of enough patients if no ten of them have so many.
    assert cohort is not None
    most = cohort["source_id"].value_counts()["count"].top_k(MIN_PATIENTS - 1).sum()
    tallies: Rows = []
    for name, count in counts.get("tallies", {}).items():
        is_few = any(0 < side <= most for side in (count, counts["examples"] - count))
        tallies += [[name, WITHHELD if is_few and not screen.exact else count]] * bool(count)
    if tallies:
        tables["tallies"] = Table(columns=["Kept, but worth knowing", "Examples"], rows=tallies)
    return tables


def missing_table(material: Material, divisions: Divisions) -> Table | None:
    if (inputs := material.metrics.get("missing")) is None or divisions.whole.hidden[SIZE]:
        return None
    total, screen = material.record.cohort["examples"], material.screen
    rows: Rows = []
    for by in dict.fromkeys(("age", "sex", *material.record.subgroups)):
        groups = {group.name: group for group in divisions.groups if group.by == by}
        count: int | None = 0 if groups else total
        if unknown := groups.get(UNKNOWN):
            count = None if unknown.hidden[SIZE] else int(unknown.examples.sum())
        rows.append([by.title() if by in ("age", "sex") else by, _with_share(count, total)])
    for each in inputs:
        # Nobody learns the name of a test that few patients have had.
        if not (each["is_code"] and screen.small(each["patients"][0])):
            count = None if screen.small(each["patients"]) else each["missing"]
            rows.append([each["name"], _with_share(count, total)])
    caption = (
        "An input is missing if no record of it was known at the prediction time, within the "
        "history that the task allows. The commonest measurements are listed."
    )
    columns = ["Input", f"{unit_of(material)} without it"]
    return Table(columns=columns, rows=rows, caption=footnoted(caption, rows))


def footnoted(caption: str, rows: Rows) -> str:
    has_gaps = any(WITHHELD in row for row in rows)
    return f"{caption} {WITHHELD_MEANS}".strip() if has_gaps else caption


def _class_table(material: Material) -> Table | None:
    screen, rows, omitted = material.screen, list[list[Any]](), 0
    targets = [one for one in material.record.targets if one.name in material.class_counts]
    classes = list(dict.fromkeys(name for target in targets for name in target.stratum_names))
    for target in targets:
        if material.kind == "multi-label" and target.name in material.rare_names:
            omitted += 1
            continue
        examples, patients = material.class_counts[target.name]
        hidden = screen.rows(patients, overlapping=unit_of(material) != "Patients")
        labelled = None if hidden[-1] else int(examples[:-1].sum())
        cells = {
            name: _with_share(None if hide else int(count), labelled)
            for name, count, hide in zip(target.stratum_names, examples, hidden, strict=False)
        }
        shown = WITHHELD if labelled is None else labelled
        rows.append([target.name, shown, *(cells.get(name, "") for name in classes)])
    caption = "Examples of each class in the whole cohort. A missing label counts nowhere."
    caption += f" Labels that few patients have are not listed: {omitted:,}" * bool(omitted)
    headings = ["No", "Yes"] if classes == ["0", "1"] else list(map(screen.name, classes))
    if len(material.targets) == 1 and rows:
        rows = [[name, count] for name, count in zip(headings, rows[0][2:], strict=True)]
        return Table(columns=["Class", unit_of(material)], rows=rows, caption=footnoted("", rows))
    columns = ["Target", "Labelled", *headings]
    return Table(columns=columns, rows=rows, caption=footnoted(caption, rows)) if rows else None


def _follow_up_table(material: Material, follow_up: dict[str, Any]) -> Table:
    cohort, horizon = material.cohort, follow_up["horizon"]
    assert cohort is not None
    # The events are known, so the other three must each be enough, or be withheld together.
    others = cohort.filter(pl.col("label") == 0)
    early = pl.col("duration") < horizon
    ends = {
        "Died without the event": pl.col("competing"),
        "Follow-up ended before the horizon": ~pl.col("competing") & early,
        "Followed to the horizon without the event": ~pl.col("competing") & ~early,
    }
    parts = {name: others.filter(condition) for name, condition in ends.items()}
    hidden = material.screen.rows(
        [part["source_id"].n_unique() for part in parts.values()],
        overlapping=unit_of(material) != "Patients",
    )
    rows: Rows = [["Had the event", _with_share(len(cohort) - len(others), len(cohort))]]
    for (name, part), hide in zip(parts.items(), hidden, strict=True):
        if len(part) or hide:
            rows.append([name, _with_share(None if hide else len(part), len(cohort))])
    caption = f"The horizon is {spell_days(horizon)}."
    columns = ["Follow-up", unit_of(material)]
    return Table(columns=columns, rows=rows, caption=footnoted(caption, rows))


def _breakdown(positives: pl.DataFrame, detail: str, material: Material) -> Rows:
    value = pl.nth(positives.get_column_index(detail)).cast(pl.String)
    rows = positives.select("source_id", value=value)
    patients = pl.col("source_id").n_unique()
    sizes = rows.group_by("value").agg(patients=patients)
    common = [name for name, count in sizes.iter_rows() if not material.screen.small(count)]
    named = pl.when(pl.col("value").is_in(common) | pl.col("value").is_null()).then("value")
    groups = (
        rows.group_by(value=named.otherwise(pl.lit(RARE)))
        .agg(examples=pl.len(), patients=patients)
        .sort(pl.col("value") == RARE, "value", nulls_last=True)
    )
    overlapping = unit_of(material) != "Patients"
    hidden = material.screen.rows(groups["patients"].to_list(), overlapping=overlapping)
    return [
        [name, WITHHELD if hide else examples]
        for (name, examples, _), hide in zip(groups.iter_rows(), hidden, strict=True)
        if name is not None
    ]


def _quartiles(ages: list[float] | None) -> str:
    return "{1:.0f} ({0:.0f} to {2:.0f})".format(*ages) if ages else WITHHELD


def _with_share(count: int | None, total: int | None) -> str:
    if count is None:
        return WITHHELD
    return f"{count:,} ({percent(count / total)})" if total else f"{count:,}"
