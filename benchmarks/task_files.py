"""Two tasks of MEDS-DEV as task files, against ACES: their labels, time and memory.

    python -m venv aces && aces/bin/pip install es-aces && aces/bin/pip install --no-deps meds-dev
    python -m benchmarks.task_files aces MEDS_FOLDER WORK_FOLDER [COPIES]

Each tool is timed as a whole command, start-up included, and the best of three is kept. ACES reads
one Parquet file, and ehrkit a store that was ingested beforehand.
"""

import resource
import shutil
import sys
from pathlib import Path

import polars as pl

import ehrkit
from benchmarks.measuring import EHRKIT, measure

TASKS = {
    "icu_mortality": "mortality/in_icu",
    "elevated_creatinine": "abnormal_lab/blood_chemistry/elevated_creatinine",
}


def write_copies(original, folder, copies):
    rows = pl.read_parquet(original / "data" / "**" / "*.parquet")
    ids = pl.col("subject_id", "hadm_id", "icustay_id")
    (folder / "data").mkdir(parents=True)
    shutil.copytree(original / "metadata", folder / "metadata", copy_function=shutil.copyfile)
    copied = pl.concat(rows.lazy().with_columns(ids + copy * 10**8) for copy in range(copies))
    copied.sink_parquet(folder / "data" / "0.parquet")


def best_of_three(*command):
    """Seconds on the clock, seconds of processor time, and megabytes."""
    costs = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        cost = measure(*command)
        used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        costs.append((cost.seconds, used, cost.megabytes))
    return [min(column) for column in zip(*costs, strict=True)]


def main(aces, original, work, copies=100):
    aces, folder = Path(aces), Path(work).absolute() / str(copies)
    store = ehrkit.open(folder / "store.duckdb")
    if not store.path.exists():
        write_copies(Path(original), folder / "meds", int(copies))
        store.ingest("meds", folder / "meds")
    [meds_dev] = aces.glob("lib/*/site-packages/MEDS_DEV")
    for name, place in TASKS.items():
        file = Path(__file__).parent / "meds_dev" / f"{name}.yaml"
        theirs = best_of_three(
            aces / "bin" / "aces-cli",
            f"config_path={meds_dev / 'tasks' / place / 'first_24h.yaml'}",
            f"predicates_path={meds_dev / 'datasets' / 'MIMIC-IV' / 'predicates.yaml'}",
            *(f"cohort_dir={folder}", f"cohort_name={name}", "data.standard=meds"),
            f"data.path={folder / 'meds' / 'data' / '0.parquet'}",
        )
        ours = best_of_three(*EHRKIT, "cohort", file, "--db", store.path)
        labels = pl.read_parquet(folder / f"{name}.parquet")
        expected = set(labels.select("subject_id", "prediction_time", "boolean_value").rows())
        table = store.cohort(file).table
        found = set(
            table.select(pl.col("source_id").cast(int), "cutoff", pl.col("label") > 0).rows()
        )
        print(f"{name}: {len(found & expected):,} agree, {sum(row[2] for row in found):,} positive")
        print("  ACES alone:", sorted(expected - found)[:10])
        print("  ehrkit alone:", sorted(found - expected)[:10])
        for what, a, b in zip(("seconds", "CPU seconds", "MB"), theirs, ours, strict=True):
            print(f"  {what}: ACES {a:,.2f}, ehrkit {b:,.2f}, ratio {a / b:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
