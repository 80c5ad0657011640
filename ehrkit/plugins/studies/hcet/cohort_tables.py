"""Tables I and III: who is in the cohort, and what the network is given."""

from typing import Any

import numpy as np
import polars as pl

from ehrkit import Cohort, Examples, Run, Section, Table
from ehrkit.text import Ragged

_COLUMNS = ["", "Your data", "Published"]
_PUBLISHED_PATIENTS = "10,148 (3,747 depressed)"
_PUBLISHED_GROUPS = {
    "myocardial_infarction": "2,943 (1,280 depressed)",
    "breast_cancer": "5,568 (1,960 depressed)",
    "cirrhosis": "2,218 (772 depressed)",
}
# The number of distinct features, and the most and the mean in a visit.
_PUBLISHED_MODALITIES = {
    "diagnoses": ("1,391", "69 / 1.74"),
    "procedures": ("6,927", "106 / 3.23"),
    "medications": ("4,181", "14 / 0.09"),
    "topics": ("100", "30 / 1.87"),
}


def patients(cohort: Cohort) -> Section:
    table = cohort.table
    people = table.unique("source_id", keep="first", maintain_order=True)
    groups = dict.fromkeys(
        [*_PUBLISHED_GROUPS, *table["groups"].explode().drop_nulls().unique().sort()]
    )
    rows: list[list[Any]] = [["Patients", _with_cases(table), _PUBLISHED_PATIENTS]]
    for group in groups:
        members = table.filter(pl.col("groups").list.contains(group))
        count = _with_cases(members) if table["groups"].list.len().sum() else "not grouped"
        rows.append([f"With {group.replace('_', ' ')}", count, _PUBLISHED_GROUPS.get(group, "")])
    for sex, name, published in (("M", "Male", "27.46%"), ("F", "Female", "72.54%")):
        rows.append([name, f"{(people['sex'] == sex).sum() / people.height:.2%}", published])
    ages = people["age"].drop_nulls().to_numpy()
    known = len(ages) > 1
    rows += [
        [
            "Age, mean ± SD",
            f"{ages.mean():.2f} ± {ages.std(ddof=1):.2f}" if known else None,
            "68.78 ± 15.46",
        ],
        ["Age, range", f"{int(ages.min())} to {int(ages.max())}" if known else None, "18 to 98"],
    ]
    return Section(
        title="Table I. The cohort",
        text="At the two-week window. Groups overlap, and ages over 89 count as 90.",
        blocks=[Table(columns=_COLUMNS, rows=rows)],
    )


def inputs(cohort: Cohort, examples: Examples, run: Run) -> Section:
    features = run.model.features  # type: ignore[attr-defined]
    visits = features.transform(examples)
    count = len(visits.days_before)
    owners = Ragged(visits.features, visits.feature_offsets).owners
    modalities = np.array(features.modalities)[visits.feature_modality][visits.features]
    rows: list[list[Any]] = [
        ["Patients", _with_cases(cohort.table), _PUBLISHED_PATIENTS],
        ["Visits", f"{count:,}", "294,941"],
        ["Visits per example, mean", f"{count / len(visits):.2f}", "29.06"],
        ["Demographics per visit", "2" if "demographics" in features.modalities else "0", "2"],
    ]
    for modality, (distinct, per_visit) in _PUBLISHED_MODALITIES.items():
        sizes = np.bincount(owners[modalities == modality], minlength=count)
        rows += [
            [f"Distinct {modality}", f"{features.sizes.get(modality, 0):,}", distinct],
            [
                f"{modality.title()} per visit, most / mean",
                f"{sizes.max()} / {sizes.mean():.2f}",
                per_visit,
            ],
        ]
    return Section(
        title="Table III. The inputs of HCET",
        text="All patients at the two-week window, in the features that the first split's training "
        f"patients gave. A visit is a time step of {run.model.options.time_step}.",
        blocks=[Table(columns=_COLUMNS, rows=rows)],
    )


def _with_cases(examples: pl.DataFrame) -> str:
    cases = examples.filter(label=1)["source_id"].n_unique()
    return f"{examples['source_id'].n_unique():,} ({cases:,} depressed)"
