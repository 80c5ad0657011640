"""Invented discharge summaries and judgments, in the files of the 2008 obesity challenge."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import polars as pl
from polars import col, lit

from ehrkit import EhrkitError
from ehrkit.testing import (
    COMORBIDITIES,
    PHRASES,
    Author,
    Dice,
    draw_comorbidities,
    draw_stance,
    history_sentences,
    medication_list,
    paragraph,
)

_OFFICIAL_SIZES = {"training": 611, "training2": 119, "test": 507}
_MOST_PATIENTS = 50_000  # Beyond this the files would pass the reader's limits.
_GAPS = {"intuitive": 0.08, "textual": 0.005}
_ADDENDA = {"intuitive": "training_addendum", "textual": "training_addendum2"}


def write_obesity_release(folder: Path, patients: int, seed: int) -> dict[str, Any]:
    if patients > _MOST_PATIENTS:
        raise EhrkitError(
            f"A synthetic i2b2 release holds at most {_MOST_PATIENTS:,} patients. Ask for fewer."
        )
    rng = np.random.default_rng([seed, 2008, 1])
    people = _people(rng, patients)
    records = people.select("id", "part", text=_summary(Author(rng, people)))
    for part in _OFFICIAL_SIZES:
        _write_records(folder / f"obesity_patient_records_{part}.xml", records.filter(part=part))
    judgments = _judgments(rng, people)
    for (name,), rows in _filed(rng, judgments).partition_by("file", as_dict=True).items():
        _write_judgments(folder / f"obesity_standoff_annotations_{name}.xml", rows)
    test = people.filter(part="test").height
    return {
        "patients": patients,
        "train": patients - test,
        "test": test,
        "judgments": {task: judgments.filter(task=task).height for task in _GAPS},
    }


def _people(rng: np.random.Generator, patients: int) -> pl.DataFrame:
    """Each patient's diseases, and under `stance NAME` how the summary treats each."""
    bounds = np.cumsum([0, *_OFFICIAL_SIZES.values()])
    sizes = np.diff(np.round(bounds * patients / bounds[-1]).astype(int))
    parts = rng.permutation(np.repeat([*_OFFICIAL_SIZES], sizes))
    people = pl.DataFrame({"id": np.arange(1, patients + 1), "part": parts})
    dice = Dice(rng, people)
    # The challenge chose patients for being overweight or diabetic, so they are sicker.
    people = people.with_columns(**draw_comorbidities(dice, 1.6))
    stances = []
    for disease in COMORBIDITIES:
        stance = draw_stance(dice, disease)
        stances.append(
            pl.when(dice.chance(0.008))
            .then(lit("doubted"))
            .when((stance == "affirmed") & dice.chance(0.5))
            .then(lit("listed"))
            .otherwise(stance)
            .alias(f"stance {disease.name}")
        )
    return people.with_columns(stances)


def _summary(author: Author) -> pl.Expr:
    dice, say = author.dice, author.say
    stances = [(disease, col(f"stance {disease.name}")) for disease in COMORBIDITIES]
    story = [line for pair in stances for line in history_sentences(dice, *pair)]
    problems = [dice.say(disease.terms, stance == "listed") for disease, stance in stances]
    reasons = [*PHRASES["sepsis"], *PHRASES["pneumonia"], *PHRASES["injury"]]
    return paragraph(
        pl.format("{} | DISCHARGE SUMMARY | Signed", dice.whole(10**8, 10**9 - 1)),
        "HISTORY OF PRESENT ILLNESS:",
        paragraph(
            pl.format("This is a {} year old {}.", dice.whole(30, 88), dice.pick(["man", "woman"])),
            dice.say(reasons),
            *story,
        ),
        "PAST MEDICAL HISTORY:",
        paragraph(*problems, separator=", ").fill_null("As above") + ".",
        medication_list(dice),
        "SOCIAL HISTORY:",
        paragraph(say("not_isolated"), author.maybe("not_antidepressant", 0.03)),
        "PHYSICAL EXAMINATION:",
        paragraph(say("not_obtunded"), say("not_breathless"), say("not_shocked")),
        "HOSPITAL COURSE:",
        author.routine(14),
        "DISPOSITION:",
        say("went_home"),
        separator="\n",
    )


def _judgments(rng: np.random.Generator, people: pl.DataFrame) -> pl.DataFrame:
    """The final judgments: `textual` goes by what is stated, `intuitive` by what is so."""
    dice = Dice(rng, people)
    parts = []
    for disease in COMORBIDITIES:
        stance = col(f"stance {disease.name}")
        stated = {"affirmed": "Y", "listed": "Y", "denied": "N", "doubted": "Q"}
        values = {
            "intuitive": pl.when((stance == "doubted") & dice.chance(0.35))
            .then(lit("Q"))
            .otherwise(col(disease.name).replace_strict({True: "Y", False: "N"})),
            "textual": stance.replace_strict(stated, default="U"),
        }
        for task, value in values.items():
            rows = people.select(
                "id", "part", task=lit(task), disease=lit(disease.name), value=value
            )
            parts.append(rows.filter(~dice.chance(_GAPS[task])))
    return pl.concat(parts)


def _filed(rng: np.random.Generator, judgments: pl.DataFrame) -> pl.DataFrame:
    """Spread judgments over files. Half of those in an addendum correct the main file."""
    dice = Dice(rng, judgments)
    late = (col("part") == "training") & dice.chance(0.02)
    main = col("part").replace("training2", "training_addendum3")
    filed = judgments.with_columns(
        file=pl.when(late).then(col("task").replace_strict(_ADDENDA)).otherwise(main)
    )
    mistaken = filed.filter(late & dice.chance(0.5)).with_columns(
        file="part", value=col("value").replace_strict({"Y": "N"}, default="Y")
    )
    return pl.concat([filed, mistaken]).sort("task", "disease", "id", "file")


def _write_records(path: Path, records: pl.DataFrame) -> None:
    root = Element("root")
    docs = SubElement(root, "docs")
    for record, text in records.select("id", "text").iter_rows():
        SubElement(SubElement(docs, "doc", id=str(record)), "text").text = f"\n{text}\n"
    _write(path, root)


def _write_judgments(path: Path, judgments: pl.DataFrame) -> None:
    root = Element("diseaseset")
    for (task,), of_task in judgments.group_by("task", maintain_order=True):
        block = SubElement(root, "diseases", source=task)
        for (name,), rows in of_task.group_by("disease", maintain_order=True):
            disease = SubElement(block, "disease", name=name)
            for record, value in rows.select("id", "value").iter_rows():
                SubElement(disease, "doc", id=str(record), judgment=value)
    _write(path, root)


def _write(path: Path, root: Element) -> None:
    indent(root)
    ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)
