"""Results laid out for people, once for both the terminal and notebooks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from ehrkit.core.reports.wording import METRIC_NAMES, UNDEFINED, censoring_sentence, counted

if TYPE_CHECKING:
    from ehrkit.core.base.sections import Section
    from ehrkit.core.runs.saved import SavedRun

SYNTHETIC = "Synthetic data: these figures say nothing about real patients."
HINDSIGHT = "Hindsight: patients were chosen by what was recorded after their cutoffs."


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
    if info["cohorts"]:
        rows = [
            [each["name"], each["task"], each["source"], "stale" if each["stale"] else "current"]
            for each in info["cohorts"]
        ]
        parts.append(Grid(["Saved cohort", "Task", "Source", "State"], rows))
    return Display(parts)


def cohort_display(cohort: Mapping[str, Any]) -> Display:
    steps = [
        [
            step["step"],
            step["excluded"] if position else "",
            step["examples"] or "",
            step["patients"],
        ]
        for position, step in enumerate(cohort["attrition"])
    ]
    parts = [
        cohort["question"],
        Grid(["Step", "Left out", "Examples", "Patients"], steps),
        _cohort_sentence(cohort),
        *(
            f"Positives by {name}: {_tallied(counts)}."
            for name, counts in cohort["breakdowns"].items()
            if counts
        ),
        *(f"Kept, {phrase}: {count:,}." for phrase, count in cohort["tallies"].items() if count),
        *cohort["caveats"],
    ]
    return Display([*parts, SYNTHETIC] if cohort["synthetic"] else parts)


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
    first = runs[0]
    shown = ["auroc", "auprc", "brier"]
    if first.targets.kind != "binary":
        shown = ["auroc", "auprc", "macro_f1", "pooled_macro_f1", "micro_f1"]
    shown = [name for name in shown if name in first.metrics]
    named = by_model(runs)
    rows = [[model, *(_interval(named[model].metrics[name]) for name in shown)] for model in named]
    splits = len(first.results["splits"])
    scored = counted(first.results["counts"]["patients"], f"{first.results['scored_on']} patient")
    parts: list[str | Grid] = [
        first.record.question,
        _cohort_sentence(first.record.cohort),
        Grid(["Model", *(METRIC_NAMES[name] for name in shown)], rows),
        f"Scored on {scored}{f' in {splits} splits' if splits > 1 else ''}, with 95% intervals.",
    ]
    if censoring := first.results.get("censoring"):
        parts.append(censoring_sentence(censoring))
    if first.record.hindsight:
        parts.append(HINDSIGHT)
    if len(runs) == 1 and "targets" in first.results:
        each = [name for name in shown if not name.startswith("pooled")]
        rows = [
            [target, *(_interval(metrics[name]) for name in each)]
            for target, metrics in first.results["targets"].items()
        ]
        parts.insert(2, Grid(["Target", *(METRIC_NAMES[name] for name in each)], rows))
    for flag in dict.fromkeys(flag for run in runs for flag in run.results["flags"]):
        models = [model for model, run in named.items() if flag in run.results["flags"]]
        parts.append(flag if len(models) == len(named) else f"{', '.join(models)}: {flag}")
    if first.record.synthetic:
        parts.append(SYNTHETIC)
    return Display(parts + [f"Report: {run.folder / 'report.html'}" for run in runs])


def listing_display(runs: Sequence[SavedRun]) -> Display:
    rows = [
        [
            run.folder.name,
            ": ".join(filter(None, [run.record.name, run.record.question])),
            run.record.protocol + (", hindsight" if run.record.hindsight else ""),
            run.record.source
            + (" (synthetic)" if run.record.synthetic else "")
            + (f", validating {run.record.trained_in}" if run.record.trained_in else ""),
            _interval(run.metrics["auroc"]),
        ]
        for run in runs
    ]
    table = Grid(["Run", "Question", "Protocol", "Source", "AUROC"], rows)
    return Display([table if runs else "No runs yet. Make one with `ehrkit run`."])


def differences_display(differences: Sequence[Mapping[str, Any]], protocol: str) -> Display:
    rows = [
        [
            row["run"],
            METRIC_NAMES[row["metric"]],
            _interval({**row, "value": row["difference"]}, "+.3f"),
            row["p_value"],
        ]
        for row in differences
    ]
    heading = f"Each run minus {differences[0]['against']} ({protocol} protocol), 95% intervals."
    return Display([heading, Grid(["Run", "Metric", "Difference", "p"], rows)])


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


def _cohort_sentence(cohort: Mapping[str, Any]) -> str:
    share = cohort["positives"] / cohort["examples"]
    risk = f" ({share:.1%})"
    if cohort.get("prevalence", share) != share:
        risk = f"; the risk is {cohort['prevalence']:.1%} with censoring accounted for"
    return (
        f"{cohort['task']}, {cohort['protocol']} protocol, source {cohort['source']}: "
        f"{cohort['examples']:,} examples of {cohort['patients']:,} patients, "
        f"{cohort['positives']:,} positive{risk}."
    )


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
