"""Two tasks of MEDS-DEV as task files, against ACES: their labels, time and memory.

    python -m venv aces && aces/bin/pip install es-aces && aces/bin/pip install --no-deps meds-dev
    python -m benchmarks.task_files aces MEDS_FOLDER WORK_FOLDER [COPIES]

Each tool is timed as a whole command, start-up included, and the best of three is kept. ACES reads
one Parquet file of only the columns that it needs, and ehrkit a store that was ingested beforehand.
With one copy, the labels are also compared under a mended definition.
"""

import resource
import shutil
import sys
from functools import partial
from pathlib import Path
from time import process_time
from timeit import repeat

import polars as pl
import yaml

import ehrkit
from benchmarks.measuring import EHRKIT, measure

FILES = Path(__file__).parent / "meds_dev"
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


def best_of(repeats, *command):
    """Seconds on the clock, seconds of processor time, and megabytes."""
    costs = []
    for _ in range(repeats):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        cost = measure(*command)
        used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        costs.append((cost.seconds, used, cost.megabytes))
    return [min(column) for column in zip(*costs, strict=True)]


def aces_command(aces, folder, name, predicates=None):
    [meds_dev] = aces.glob("lib/*/site-packages/MEDS_DEV")
    published = meds_dev / "datasets" / "MIMIC-IV" / "predicates.yaml"
    if predicates:
        content = yaml.safe_load(published.read_text())
        content["predicates"] |= predicates
        (published := folder / "predicates.yaml").write_text(yaml.safe_dump(content))
    return (
        aces / "bin" / "aces-cli",
        f"config_path={meds_dev / 'tasks' / TASKS[name] / 'first_24h.yaml'}",
        f"predicates_path={published}",
        *(f"cohort_dir={folder}", "cohort_name=labels", "data.standard=meds"),
        f"data.path={folder / 'for_aces.parquet'}",
    )


def compare_labels(title, folder, cohort):
    labels = pl.read_parquet(folder / "labels.parquet")
    theirs = set(labels.select("subject_id", "prediction_time", "boolean_value").rows())
    columns = pl.col("source_id").cast(int), "cutoff", pl.col("label") > 0
    ours = set(cohort.table.select(columns).rows())
    print(
        f"{title}: {len(ours & theirs):,} agree, of which {sum(row[2] for row in ours & theirs):,} "
        f"are positive; ACES alone has {len(theirs - ours):,}, ehrkit alone {len(ours - theirs):,}"
    )


def compare_mended(aces, folder, store):
    """MEDS-DEV's range of high values has `code: null`, which ACES matches with no row at all."""
    text = (FILES / "elevated_creatinine.yaml").read_text()
    # At the published limit the demo has no positive, so a lower one is tried as well.
    for limit in (1.3, 0.85):
        high = {"code": "LAB//50912//mg/dL", "value_min": limit, "value_min_inclusive": False}
        mended = {"abnormally_high_creatinine_mgdl_range": high}
        measure(*aces_command(aces, folder, "elevated_creatinine", mended))
        (file := folder / "task.yaml").write_text(text.replace("above: 1.3", f"above: {limit}"))
        compare_labels(f"With the code named, above {limit}", folder, store.cohort(file))


def main(aces, original, work, copies="100"):
    aces, folder = Path(aces), Path(work).absolute() / copies
    store = ehrkit.open(folder / "store.duckdb")
    if not store.path.exists():
        write_copies(Path(original), folder / "meds", int(copies))
        store.ingest("meds", folder / "meds")
    rows = pl.scan_parquet(folder / "meds" / "data" / "0.parquet")
    rows.select("subject_id", "time", "code", "numeric_value").sink_parquet(
        folder / "for_aces.parquet"
    )
    for name in TASKS:
        file, repeats = FILES / f"{name}.yaml", 1 if copies == "1" else 3
        theirs = best_of(repeats, *aces_command(aces, folder, name))
        ours = best_of(repeats, *EHRKIT, "cohort", file, "--db", store.path)
        compare_labels(name, folder, store.cohort(file))
        for what, a, b in zip(("seconds", "CPU seconds", "MB"), theirs, ours, strict=True):
            print(f"  {what}: ACES {a:,.2f}, ehrkit {b:,.2f}, ratio {a / b:.1f}")
        call = min(
            repeat(partial(store.cohort, file), timer=process_time, number=1, repeat=repeats)
        )
        print(f"  store.cohort alone: {call:.2f} CPU seconds, ratio {theirs[1] / call:.1f}")
    if copies == "1":
        compare_mended(aces, folder, store)


if __name__ == "__main__":
    main(*sys.argv[1:])
