"""Results laid out for people, once for both the terminal and notebooks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from ehrkit.core.reports import wording
from ehrkit.core.reports.wording import HINDSIGHT, SYNTHETIC, UNDEFINED, counted, metric_name

if TYPE_CHECKING:
    from ehrkit.core.base.sections import Section
    from ehrkit.core.runs.saved import SavedRun

_MOST_TARGETS = 30


@dataclass(frozen=True)
class Grid:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def is_numeric(self, column: int) -> bool:
        return any(type(row[column]) in (int, float) for row in self.rows)

    def cells(self) -> list[list[str]]:
        return [[_cell(value) for value in row] for row in self.rows]


@dataclass(frozen=True)
class Display:
    parts: Sequence[str | Grid]
    """Paragraphs and tables, all of plain text."""

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        def part(item: str | Grid) -> str:
            if isinstance(item, str):
                return f"<p>{escape(item)}</p>"
            body = "".join(row("td", cells) for cells in item.cells())
            return f"<table><thead>{row('th', item.columns)}</thead><tbody>{body}</tbody></table>"

        return f"<div>{''.join(map(part, self.parts))}</div>"


def ingest_display(summary: Mapping[str, Any]) -> Display:
    inputs = summary["inputs"]
    columns = ("name", "into", "read", "stored", "skipped", "rejected")
    totals = [file | {"skipped": sum(file["skipped"].values())} for file in inputs]
    rows = [[file[column] for column in columns] for file in totals]
    parts: list[str | Grid] = [Grid(["Input", *map(str.title, columns[1:])], rows)]
    for file in inputs:
        parts += [f"{file['name']}: skipped {n:,}, {rule}." for rule, n in file["skipped"].items()]
        parts += [f"{file['name']}: kept {n:,}, {note}." for note, n in file["flagged"].items()]
    if any(file["rejected"] for file in inputs):
        parts.append('To see each rejected row\'s place and reason: ehrkit sql "FROM rejects"')
    parts += summary["remarks"]
    kind = "Synthetic source" if summary["synthetic"] else "Source"
    return Display([*parts, f"{kind} {summary['source']} holds {_tallied(summary['stored'])}."])


def store_display(info: Mapping[str, Any]) -> Display:
    parts: list[str | Grid] = [f"Store {info['store']}"]
    for source in info["sources"]:
        traits = [f"read by the {source['adapter']} adapter on {source['ingested_at']:%Y-%m-%d}"]
        if source["synthetic"]:
            traits.append("synthetic")
        if source["date_shifted"]:
            traits.append("dates shifted")
        if source["data_until"]:
            traits.append(f"data until {source['data_until']:%Y-%m-%d}")
        rows = [["patients", source["patients"], f"{source['deceased']:,} deceased"]]
        for table in ("visits", "events", "notes", "labels"):
            rows.append([table, sum(source[table].values()), _tallied(source[table], most=6)])
        rows.append(
            ["code systems", len(source["code_systems"]), _tallied(source["code_systems"], 8)]
        )
        rows.append(["rejects", source["rejects"], ""])
        parts += [
            f"Source {source['source']}: {', '.join(traits)}.",
            Grid(["", "Count", "Of which"], rows),
        ]
        findings = [list(finding.values()) for finding in source["findings"]]
        found = Grid(["Data-quality finding", "Rows", "What happens"], findings)
        parts.append(found if findings else "No data-quality findings.")
    parts += [f"Vocabulary {name}: {_tallied(n)}." for name, n in info["vocabularies"].items()]
    if info["cohorts"]:
        rows = [
            [each["name"], each["task"], each["source"], "stale" if each["stale"] else "current"]
            for each in info["cohorts"]
        ]
        parts.append(Grid(["Saved cohort", "Task", "Source", "State"], rows))
    return Display(parts)


def cohort_display(cohort: Mapping[str, Any]) -> Display:
    steps: list[list[Any]] = []
    passed = 0
    for step in cohort["attrition"]:
        counts = [step["examples"] or "", step["patients"]]
        if steps and not step["excluded"] and counts == steps[-1][2:]:
            passed += 1
        else:
            steps.append([step["step"], step["excluded"] if steps else "", *counts])
    parts = [
        cohort["question"],
        *cohort.get("description", []),
        Grid(["Step", "Left out", "Examples", "Patients"], steps),
        *([f"{counted(passed, 'other rule')} left nobody out."] if passed else []),
        wording.cohort_sentence(cohort),
        *(
            f"Positives by {name}: {_tallied(counts)}."
            for name, counts in cohort["breakdowns"].items()
            if counts
        ),
        *(f"Kept, {phrase}: {count:,}." for phrase, count in cohort["tallies"].items() if count),
        *cohort["caveats"],
    ]
    notices = [HINDSIGHT] * bool(cohort.get("hindsight")) + [SYNTHETIC] * cohort["synthetic"]
    return Display([*parts, *notices])


def by_model(runs: Sequence[SavedRun]) -> dict[str, SavedRun]:
    """Each run once, under its model's name where that tells it apart, else under its id."""
    distinct = {run.record.id: run for run in runs}
    counts = Counter(run.record.model for run in distinct.values())
    return {
        run.record.model if counts[run.record.model] == 1 else id: run
        for id, run in distinct.items()
    }


def runs_display(runs: Sequence[SavedRun]) -> Display:
    """Runs of one cohort, as one table."""
    first, named = runs[0], by_model(runs)
    kind, targets = first.targets.kind, len(first.targets)
    shown = wording.leading_metrics(kind, targets, first.metrics)
    # Calibration is what most often fails at another site.
    shown = [name for name in shown if first.record.trained_in or "calibration" not in name]
    rows = [
        [model, *(_interval(run.metrics[name]) for name in shown), _inputs(run)]
        for model, run in named.items()
    ]
    splits = len(first.results["splits"])
    scored = counted(first.results["counts"]["patients"], f"{first.results['scored_on']} patient")
    parts: list[str | Grid] = [_heading(first), wording.cohort_sentence(first.record.cohort)]
    if len(runs) == 1 and "targets" in first.results:
        parts += _target_grid(first)
    parts += [
        Grid(["Model", *(metric_name(name, kind, targets) for name in shown), "Inputs"], rows),
        *_task_grid(named),
        f"Scored on {scored}{f' in {splits} splits' if splits > 1 else ''}, with 95% intervals.",
        *filter(None, [wording.unequal_inputs(run.record.inputs for run in runs)]),
    ]
    if censoring := first.results.get("censoring"):
        parts.append(wording.censoring_sentence(censoring))
    if first.record.uses_hindsight:
        parts.append(HINDSIGHT)
    for flag in dict.fromkeys(flag for run in runs for flag in run.results["flags"]):
        models = [model for model, run in named.items() if flag in run.results["flags"]]
        [said] = wording.with_advice([flag], first.record)
        parts.append(said if len(models) == len(named) else f"{', '.join(models)}: {said}")
    if first.record.synthetic:
        parts.append(SYNTHETIC)
    return Display(parts + [f"Report: {run.folder / 'report.html'}" for run in runs])


def listing_display(runs: Sequence[SavedRun]) -> Display:
    rows = [
        [
            run.folder.name,
            _heading(run),
            run.record.protocol + (", hindsight" if run.record.uses_hindsight else ""),
            run.record.source
            + (" (synthetic)" if run.record.synthetic else "")
            + (f", validating {run.record.trained_in}" if run.record.trained_in else ""),
            _leading_score(run),
        ]
        for run in runs
    ]
    table = Grid(["Run", "Question", "Protocol", "Source", "Score"], rows)
    return Display([table if runs else "No runs yet. Make one with `ehrkit run`."])


def differences_display(
    differences: Sequence[Mapping[str, Any]], runs: Sequence[SavedRun]
) -> Display:
    first, named = runs[0], by_model(runs)
    rows = [
        [
            row["run"],
            metric_name(row["metric"], first.targets.kind, len(first.targets)),
            _interval({**row, "value": row["difference"]}, "+.3f"),
            wording.p_value(row["p_value"]),
        ]
        for row in differences
    ]
    parts: list[str | Grid] = [
        f"Each run minus {differences[0]['against']} ({first.record.protocol} protocol).",
        Grid(["Run", "Metric", "Difference", "p"], rows),
        wording.difference_note(differences),
        Grid(["Run", "Inputs"], [[name, _inputs(run)] for name, run in named.items()]),
        wording.unequal_inputs(run.record.inputs for run in runs),
        HINDSIGHT * any(run.record.uses_hindsight for run in runs),
        SYNTHETIC * any(run.record.synthetic for run in runs),
    ]
    return Display(list(filter(None, parts)))


def section_display(section: Section) -> Display:
    """A report section's title and tables."""
    parts: list[str | Grid] = [section.title]
    for block in section.blocks:
        if block.kind == "table":
            parts += [*filter(None, [block.caption]), Grid(block.columns, block.rows)]
    return Display(parts)


def figures_display(heading: str, figures: Mapping[str, Any]) -> Display:
    """Counts that an adapter returned, nested or not."""

    def flatten(group: Mapping[str, Any], prefix: str) -> list[list[Any]]:
        rows: list[list[Any]] = []
        for name, value in group.items():
            label = prefix + name.replace("_", " ")
            rows += flatten(value, f"{label}: ") if isinstance(value, Mapping) else [[label, value]]
        return rows

    return Display([heading, Grid(["Figure", "Value"], flatten(figures, ""))])


def _heading(run: SavedRun) -> str:
    return ": ".join(filter(None, [run.record.name, run.record.question]))


def _inputs(run: SavedRun) -> str:
    return wording.inputs_read(run.record.inputs)


def _leading_score(run: SavedRun) -> str:
    metric = wording.ranking_metric(run.metrics)
    return f"{metric_name(metric)} {_interval(run.metrics[metric])}"


def _task_grid(named: Mapping[str, SavedRun]) -> list[Grid]:
    """The task's own metrics, and those of alarms."""
    own = next(iter(named.values())).results.get("task_metrics", {})
    rows = [
        [facts["title"], *(_interval(run.metrics[name]) for run in named.values())]
        for name, facts in own.items()
        if all(name in run.metrics for run in named.values())
    ]
    return [Grid(["", *named], rows)] if rows else []


def _target_grid(run: SavedRun) -> list[str | Grid]:
    each = run.results["targets"]
    shown = wording.target_metrics(run.targets.kind, next(iter(each.values())))
    rows = [[name, *(_interval(own[metric]) for metric in shown)] for name, own in each.items()]
    grid = Grid(["Target", *map(metric_name, shown)], rows[:_MOST_TARGETS])
    rest = f"And {len(rows) - _MOST_TARGETS:,} more targets: see the report, or --json."
    return [grid, rest] if len(rows) > _MOST_TARGETS else [grid]


def _tallied(counts: Mapping[str, int], most: int = 12) -> str:
    named = [f"{count:,} {name}" for name, count in counts.items() if count]
    if len(named) > most:
        named[most:] = [f"and {len(named) - most} more"]
    return ", ".join(named)


def _interval(metric: Mapping[str, Any], style: str = ".3f") -> str:
    if metric["value"] is None:
        return UNDEFINED
    if metric["low"] is None:
        return f"{metric['value']:{style}}"
    return f"{metric['value']:{style}} [{metric['low']:{style}}, {metric['high']:{style}}]"


def _cell(value: Any) -> str:
    if value is None:
        return UNDEFINED
    if type(value) is int:
        return f"{value:,}"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
