"""The labels and splits of an export."""

import re
from typing import TYPE_CHECKING

from ehrkit import Export, Target
from ehrkit.sql import literal
from ehrkit.tasks import AnyTarget, RegressionTarget, SurvivalTarget

if TYPE_CHECKING:
    import polars as pl

_SPLIT_NAMES = "MAP {'train': 'train', 'validation': 'tuning', 'test': 'held_out'}"


def assign_splits(export: Export) -> None:
    """Make the temporary table `splits`: the cohort's, else the source's, else 70/10/20 by id."""
    db = export.source.db
    given = "labels"
    if export.cohort is not None:
        db.register("exported_cohort", export.cohort.to_arrow())
        given = "exported_cohort"
    db.execute(f"""
        CREATE TEMP TABLE splits AS
        SELECT subject_id, min({_SPLIT_NAMES}[split::VARCHAR]) AS split
        FROM (SELECT patient_id, split FROM {given}) JOIN subjects USING (patient_id)
        WHERE split IS NOT NULL GROUP BY subject_id;

        INSERT INTO splits
        SELECT subject_id, if(tenth < 7, 'train', if(tenth = 7, 'tuning', 'held_out'))
        FROM (SELECT subject_id, md5_number(source_id) % 10 AS tenth FROM subjects)
        WHERE NOT EXISTS (FROM splits)""")


def label_queries(export: Export) -> dict[str, str]:
    """By file name, a query for each part of a label, since a MEDS label has a single value."""
    if export.cohort is None:
        return {}
    labels = "label" if export.cohort["label"].dtype.is_nested() else "[label]"
    queries: dict[str, str] = {}
    for position, target in enumerate(_targets(export, export.cohort, labels), 1):
        label = f"({labels})[{position}]"
        name = re.sub(r"[^\w-]+", "_", target.name)[:100]
        if name.lower() in map(str.lower, queries):
            name = f"{name}_{position}"
        columns = ", ".join(["patient_id", "cutoff", "label", *target.further_columns])
        # An example without a cutoff is about the whole record.
        for suffix, value in _values(target, label).items():
            queries[name + suffix] = f"""
                SELECT subject_id, coalesce(cutoff, latest)::TIMESTAMP AS prediction_time, {value}
                FROM (SELECT {columns} FROM exported_cohort)
                JOIN subjects USING (patient_id)
                LEFT JOIN (
                    SELECT patient_id, max(time) AS latest FROM timeline
                    WHERE {export.cohort["cutoff"].has_nulls()} GROUP BY patient_id
                ) USING (patient_id)
                WHERE {label} IS NOT NULL AND prediction_time IS NOT NULL
                ORDER BY ALL"""
    return queries


def _values(target: AnyTarget, label: str) -> dict[str, str]:
    """By the ending of its file's name, each part of a label as a column of the MEDS schema."""
    if isinstance(target, RegressionTarget):
        return {"": f"{label}::FLOAT AS float_value"}
    if isinstance(target, SurvivalTarget):
        return {
            "_event": f"{label} = 1 AS boolean_value",
            "_duration": "duration::FLOAT AS float_value",
            "_competing": "competing AS boolean_value",
        }
    if target.is_binary:
        return {"": f"{label} = 1 AS boolean_value"}
    return {"": f"[{', '.join(map(literal, target.classes))}][{label} + 1] AS categorical_value"}


def _targets(export: Export, cohort: "pl.DataFrame", classes: str) -> list[AnyTarget]:
    """A saved cohort does not keep the names of its targets and classes, so they are numbered."""
    if export.run:
        return list(export.run.targets)
    if {"duration", "competing"} <= set(cohort.columns):
        return [SurvivalTarget("label")]
    labels = cohort["label"]
    if (labels.explode() if labels.dtype.is_nested() else labels).dtype.is_float():
        numbers = range(1, len(labels[0]) + 1) if labels.dtype.is_nested() else ()
        return [RegressionTarget(f"label_{n}") for n in numbers] or [RegressionTarget("label")]
    widths = export.source.db.execute(
        f"""SELECT max(class) + 1 FROM (
               SELECT unnest(classes) AS class, generate_subscripts(classes, 1) AS position
               FROM (SELECT {classes} AS classes FROM exported_cohort)
           ) GROUP BY position ORDER BY position"""
    ).fetchall()
    return [
        Target(f"label_{n}" if widths[1:] else "label", tuple(map(str, range(max(width or 0, 2)))))
        for n, (width,) in enumerate(widths, 1)
    ]
