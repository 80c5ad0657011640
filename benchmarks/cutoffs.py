"""Scratch space and the time for features, from 1 to 200 cutoffs a patient.

The baseline makes the same lab summaries from `Examples.events()`, a row per example and event.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import ehrkit
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.experiments.preparation import prepare
from ehrkit.features import FlatFeatures, Summaries, blocks

PATIENTS, EVENTS_EACH, TESTS, HOURS = 200, 1_500, 30, 200
QUERY = f"""
SELECT patient_id, patient_id % 2 AS label,
    TIMESTAMP '2020-01-01' + to_hours({HOURS} - hour) AS cutoff
FROM patients, range({{cutoffs}}) AS t(hour)"""


def store_in(folder):
    random, count = np.random.default_rng(0), PATIENTS * EVENTS_EACH
    minutes = random.integers(HOURS * 60, size=count).astype("timedelta64[m]")
    events = {
        "patient_id": random.integers(PATIENTS, size=count),
        "time": np.datetime64("2020-01-01", "us") + minutes,
        "kind": "measurement",
        "system": "local",
        "code": random.integers(TESTS, size=count).astype(str),
        "value": random.normal(5, 2, count).round(1),
    }
    pl.DataFrame(events).write_parquet(folder / "events.parquet")
    pl.DataFrame({"patient_id": range(PATIENTS)}).write_parquet(folder / "patients.parquet")
    store = ehrkit.open(folder.with_name("ehrkit.duckdb"))
    store.ingest("table", folder)
    return store


def expanded(examples):
    value = pl.col("value")
    summaries = {"latest": value.last(), "low": value.min(), "middle": value.median()}
    for block in blocks(examples):
        found = block.events().group_by("row", "system", "code", "unit")
        found.agg(pl.len(), pl.max("time"), value.max(), **summaries).collect()


def cpu_seconds(action, examples):
    began = time.process_time()
    result = action(examples)
    return time.process_time() - began, result


def main():
    print("cutoffs  events written  scratch MB  million entries  CPU s  CPU s expanded")
    with tempfile.TemporaryDirectory() as folder:
        store = store_in(ehrkit.private_folder(Path(folder, "files")))
        for cutoffs in (1, 20, 200):
            task = plugin_class("task", "custom")(query=QUERY.format(cutoffs=cutoffs))
            with prepare(store.path, CohortRequest(task, Selection())) as prepared:
                examples, scratch = prepared.examples, prepared.examples.snapshot.folder
                rows = examples.snapshot.scan("events").select(pl.len()).collect().item()
                size = sum(file.stat().st_size for file in scratch.iterdir()) / 1e6
                features = FlatFeatures(["labs"], groups=[Summaries()])
                features.fit(examples, ehrkit.FitContext(0, scratch, scratch))
                ours, flat = cpu_seconds(features.transform, examples)
                theirs, _ = cpu_seconds(expanded, examples)
            entries = flat.matrix.nnz / 1e6
            print(f"{cutoffs:7} {rows:15,} {size:11.1f} {entries:16.2f} {ours:6.2f} {theirs:15.2f}")


if __name__ == "__main__":
    main()
