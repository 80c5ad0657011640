"""The public texts in the folder that EHRKIT_TEST_DATA names."""

import os
import sys
from pathlib import Path

import polars as pl


def data_folder(name):
    if not (data := os.environ.get("EHRKIT_TEST_DATA")):
        sys.exit(f"Set EHRKIT_TEST_DATA to the folder that holds {name}.")
    return Path(data, name)


def abstracts():
    """Each distinct `text` of the Medical Abstracts TC Corpus, with its `classes`."""
    folder = data_folder("text-abstracts")
    names = pl.read_csv(folder / "medical_tc_labels.csv")
    rows = pl.read_csv(folder / "medical_tc_test.csv").join(names, on="condition_label")
    return rows.group_by(text="medical_abstract").agg(classes="condition_name").sort("text")


def abstract_tables(texts):
    """For the `table` adapter: each abstract is a patient, with a yes or no for each subject."""
    names = texts["classes"].explode().unique().sort().to_frame("name")
    labels = texts.join(names, how="cross").select(
        "patient_id",
        "name",
        label_set=pl.lit("subjects"),
        value=pl.col("name").is_in(pl.col("classes")).cast(pl.Int8),
    )
    notes = texts.select("patient_id", "text")
    return {"patients": texts.select("patient_id"), "notes": notes, "labels": labels}


def ingest_tables(store, folder, **tables):
    folder.mkdir()
    for name, table in tables.items():
        table.write_parquet(folder / f"{name}.parquet")
    store.ingest("table", folder)


def visit_notes():
    """The notes of ACI-Bench."""
    files = sorted(data_folder("text-visit-notes").glob("*.csv"))
    return pl.concat(pl.read_csv(file)["note"] for file in files if "metadata" not in file.name)
