"""`fusion` against five other models, with default options and on the same splits.

    python -m benchmarks.fusion [--data depression,mortality] [--seeds 11,12] [--repeats 3]

It prints a Markdown table. Each finished part, a data set and a seed, is kept in --out and is not
run again, so the table can be made in several sittings. `han` takes most of the time.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import ehrkit
from benchmarks.real_text import abstracts, data_folder
from benchmarks.text_quality import write_tables
from ehrkit.core.base.files import write_text

MODELS = ("fusion", "hcet", "han", "lightgbm", "lasso", "bow-svm")
TASKS = {
    "depression": ("depression", {"window": "6m"}),
    "mortality": ("mortality", {"window": "hospital"}),
    "abstracts": ("phenotyping", {"labels": "subjects"}),
    "readmission": ("readmission", {"window": "30d"}),
}
SYNTHETIC = ("depression", "mortality")
NEED_NOTES = ("han", "bow-svm")
COLUMNS = (
    "Data",
    "Model",
    "AUROC (95% interval)",
    "`fusion` minus it (95% interval)",
    "Training, s",
)


def ingest(store, data, folder, patients, seed):
    if data in SYNTHETIC:
        ehrkit.synth("mimic", folder, patients, seed)
        store.ingest("mimic", folder)
    elif data == "abstracts":
        numbered = abstracts().with_columns(patient_id=pl.int_range(pl.len()).cast(pl.String))
        write_tables(numbered, folder)
        store.ingest("table", folder)
    else:
        store.ingest("table", data_folder("synpuf-tables"))


def ceiling(run, folder):
    """The AUROC of the true risks on the run's own test rows, as a mean over its splits."""
    task, window = run.record.task, run.record.task_options["window"]
    truth = pl.read_parquet(folder / "true_risks.parquet").filter(task=task, window=window)
    test = run.predictions.filter(split="test").join(truth, on=["source_id", "cutoff"], how="left")
    splits = test.partition_by("repeat")
    return float(np.mean([roc_auc_score(rows["label"], rows["risk"]) for rows in splits]))


def measure(data, seed, given):
    """One part's results. The seed makes both the synthetic patients and the splits."""
    task, options = TASKS[data]
    models = [name for name in given.models if data != "readmission" or name not in NEED_NOTES]
    with tempfile.TemporaryDirectory() as scratch:
        store = ehrkit.open(Path(scratch, "store.duckdb"), device=given.device)
        folder = Path(scratch, "data")
        ingest(store, data, folder, given.patients, seed)
        # One by one, so that no model is spared the time of features that another has made.
        runs = [store.run(m, task, seed=seed, repeats=given.repeats, **options) for m in models]
        return {
            "data": f"{data}, seed {seed}, {runs[0].record.cohort['patients']:,} patients",
            "ceiling": ceiling(runs[0], folder) if data in SYNTHETIC else None,
            "models": {
                run.record.model: {
                    "auroc": run.metrics["auroc"],
                    "lead": None if run is runs[0] else lead_of(runs[0], run),
                    "seconds": run.record.training_seconds,
                }
                for run in runs
            },
        }


def lead_of(fusion, other):
    [row] = [row for row in ehrkit.compare(other, fusion) if row["metric"] == "auroc"]
    return {"value": row["difference"], "low": row["low"], "high": row["high"]}


def interval(figure, sign=""):
    if figure is None:
        return ""
    value, low, high = (f"{figure[key]:{sign}.3f}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def table_rows(part):
    rows = [
        [f"`{name}`", interval(own["auroc"]), interval(own["lead"], "+"), f"{own['seconds']:.0f}"]
        for name, own in part["models"].items()
    ]
    if part["ceiling"]:
        rows.append(["ceiling", f"{part['ceiling']:.3f}", "", ""])
    return [[part["data"] if row is rows[0] else "", *row] for row in rows]


def verdict(part):
    aurocs = {name: own["auroc"]["value"] for name, own in part["models"].items()}
    ours, best = aurocs.pop("fusion"), max(aurocs, key=aurocs.get)
    sentence = f"- {part['data']}: {ours - aurocs[best]:+.3f} against the best other, `{best}`."
    papers = {name: aurocs[name] for name in ("hcet", "han") if name in aurocs}
    if part["ceiling"] and papers:
        better = max(papers, key=papers.get)
        closed = (ours - papers[better]) / (part["ceiling"] - papers[better])
        sentence += f" It closes {closed:.0%} of the distance from `{better}` to the ceiling."
    return sentence


def listed(known):
    def names(text):
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(
                f"{', '.join(unknown)}: choose from {', '.join(known)}"
            )
        return text.split(",")

    return names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=listed(TASKS), default=list(TASKS))
    parser.add_argument("--against", type=listed(MODELS[1:]), default=MODELS[1:])
    parser.add_argument("--seeds", type=lambda text: [*map(int, text.split(","))], default=[11])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--patients", type=int, default=5000, help="of the synthetic data")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default=Path("build/fusion"))
    given = parser.parse_args()
    given.models = ["fusion", *given.against]

    parts = []
    for data in given.data:
        for seed in given.seeds:
            size = [given.patients] if data in SYNTHETIC else []
            name = "-".join(map(str, [data, *size, seed, given.repeats, *given.against]))
            if not (file := given.out / f"{name}.json").exists():
                write_text(file, json.dumps(measure(data, seed, given)))
            parts.append(json.loads(file.read_text()))
    for row in [COLUMNS, ["---"] * len(COLUMNS), *(r for part in parts for r in table_rows(part))]:
        print("|", " | ".join(row), "|")
    print("", *map(verdict, parts), sep="\n")


if __name__ == "__main__":
    main()
