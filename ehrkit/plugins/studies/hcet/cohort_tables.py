"""Tables I and III: who is in the cohort, and what the network is given."""

from typing import Any

import numpy as np
import polars as pl

from ehrkit import Cohort, Examples, Run, Section, Table
from ehrkit.metrics import WITHHELD, WITHHELD_MEANS, is_small, withheld_rows

_COLUMNS = ["", "Your data", "Published"]
_PUBLISHED_PATIENTS = "10,148 (3,747 depressed)"
_PUBLISHED_GROUPS = {
    "myocardial_infarction": "2,943 (1,280 depressed)",
    "breast_cancer": "5,568 (1,960 depressed)",
    "cirrhosis": "2,218 (772 depressed)",
}
# The number of distinct features, and their mean in a visit. The paper's maxima are left out,
# since a maximum is one patient's figure.
_PUBLISHED_MODALITIES = {
    "diagnoses": ("1,391", "1.74"),
    "procedures": ("6,927", "3.23"),
    "medications": ("4,181", "0.09"),
    "topics": ("100", "1.87"),
}


def patients(cohort: Cohort) -> Section:
    table, hidden = cohort.table, withheld_groups(cohort.table)
    rows: list[list[Any]] = [["Patients", _with_cases(table), _PUBLISHED_PATIENTS]]
    for group in dict.fromkeys([*_PUBLISHED_GROUPS, *hidden]):
        count = WITHHELD if hidden.get(group) else _with_cases(members(table, group))
        published = _PUBLISHED_GROUPS.get(group, "")
        rows.append(
            [f"With {group.replace('_', ' ')}", count if hidden else "not grouped", published]
        )

    people = table.unique("source_id", keep="first", maintain_order=True)
    male, female = (people.filter(sex=sex).height for sex in "MF")
    men_hidden, women_hidden, _ = withheld_rows([male, female, people.height - male - female])
    ages = people["age"].drop_nulls().to_numpy()
    age = f"{ages.mean():.2f} ± {ages.std(ddof=1):.2f}" if len(ages) > 1 else None
    rows += [
        ["Male", WITHHELD if men_hidden else f"{male / people.height:.2%}", "27.46%"],
        ["Female", WITHHELD if women_hidden else f"{female / people.height:.2%}", "72.54%"],
        ["Age, mean ± SD", WITHHELD if is_small(len(ages)) else age, "68.78 ± 15.46"],
    ]
    return Section(
        title="Table I. The cohort",
        text="At the two-week window. Groups overlap, and ages over 89 count as 90. "
        + WITHHELD_MEANS,
        blocks=[Table(columns=_COLUMNS, rows=rows)],
    )


def members(examples: pl.DataFrame, group: str) -> pl.DataFrame:
    return examples.filter(pl.col("groups").list.contains(group))


def withheld_groups(examples: pl.DataFrame) -> dict[str, bool]:
    """For each group, whether no table or figure may describe it."""
    groups = examples["groups"].explode().drop_nulls().unique().sort().to_list()
    if not groups:
        return {}
    everyone = _cases_and_others(examples)
    inside = np.array([_cases_and_others(members(examples, group)) for group in groups])
    few_outside = [bool(is_small(others).any()) for others in everyone - inside]
    # The groups' sum less the total would count the patients who have several diagnoses.
    overlap = abs(inside.sum(axis=0) - everyone)
    hidden = [*few_outside, bool(is_small(overlap).any())]
    *found, _ = withheld_rows([*inside, overlap * is_small(overlap)], hidden, overlapping=True)
    return dict(zip(groups, found, strict=True))


def inputs(cohort: Cohort, examples: Examples, run: Run) -> Section:
    features = run.model.features  # type: ignore[attr-defined]
    visits = features.transform(examples)
    count = len(visits.days_before)
    modalities = np.array(features.modalities)[visits.feature_modality][visits.features]
    rows: list[list[Any]] = [
        ["Patients", _with_cases(cohort.table), _PUBLISHED_PATIENTS],
        ["Visits", f"{count:,}", "294,941"],
        ["Visits per example, mean", f"{count / len(visits):.2f}", "29.06"],
        ["Demographics per visit", "2" if "demographics" in features.modalities else "0", "2"],
    ]
    for modality, (distinct, per_visit) in _PUBLISHED_MODALITIES.items():
        mean = (modalities == modality).sum() / count
        rows += [
            [f"Distinct {modality}", f"{features.sizes.get(modality, 0):,}", distinct],
            [f"{modality.title()} per visit, mean", f"{mean:.2f}", per_visit],
        ]
    return Section(
        title="Table III. The inputs of HCET",
        text="All patients at the two-week window, in the features that the first split's training "
        f"patients gave. A visit is a time step of {run.model.options.time_step}.",
        blocks=[Table(columns=_COLUMNS, rows=rows)],
    )


def _with_cases(examples: pl.DataFrame) -> str:
    cases, others = _cases_and_others(examples)
    if is_small(cases + others):
        return WITHHELD
    depressed = WITHHELD if withheld_rows([[cases, others]])[0] else f"{cases:,} depressed"
    return f"{cases + others:,} ({depressed})"


def _cases_and_others(examples: pl.DataFrame) -> np.ndarray:
    cases = examples.filter(label=1)["source_id"].n_unique()
    return np.array([cases, examples["source_id"].n_unique() - cases])
