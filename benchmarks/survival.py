"""Survival runs against other libraries, against SUPPORT, and against planted hazards.

python -m benchmarks.survival peers PYTHON     PYTHON has lifelines and scikit-survival
python -m benchmarks.survival support FILE PYTHON [MODEL...]     FILE is deepsurv_split.csv.gz
python -m benchmarks.survival planted [MODEL...]
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import ehrkit
from ehrkit.core.statistics.survival import aalen_johansen
from tests import hazards
from tests.clinic import store_from

PATIENTS, DAYS = 10_000, [90, 365, 730, 1460]


def beside_peers(run: ehrkit.Run, python: str) -> str:
    """Each metric's distance from the other libraries' on the same predictions."""
    rows, [target] = run.predictions.filter(split="test"), run.targets
    days, cause = run.targets.labels_of(rows).T
    arrays = {name: rows[name].to_numpy() for name in ("score", "risks")}
    file = run.folder / "peers.npz"
    np.savez(file, days=days, cause=cause.astype(int), times=target.times, **arrays)
    script = Path(__file__).with_name("survival_peers.py")
    theirs = json.loads(subprocess.check_output([python, "-I", script, file]))
    ours = {name: metric["value"] for name, metric in run.metrics.items()}
    ours["incidence"] = aalen_johansen(days, cause, target.times)[0][-1]
    return ", ".join(
        f"{name} {value:.4f} ({abs(ours[name.split()[0]] - value):.0e})"
        for name, value in theirs.items()
    )


def peers(folder: Path, python: str) -> None:
    """Five codes give few distinct scores, so those are always tied."""
    tables, rows, _ = hazards.extract(PATIENTS // 2)
    store = store_from(folder, tables)
    for step in (1e-6, 1, 73):
        for competing in (False, True):
            duration = (pl.col("duration") / step).ceil() * step
            given = rows.with_columns(duration, pl.col("competing") & competing)
            run = store.run(
                ehrkit.model("cox", penalty=0),
                "custom",
                query=given,
                target="survival",
                horizon="4y",
            )
            print(f"steps of {step:g} days, {competing=}: {beside_peers(run, python)}", flush=True)


def support(folder: Path, file: str, python: str, *models: str) -> None:
    data = pl.read_csv(file)
    values = data.unpivot(pl.selectors.starts_with("x"), index="id", variable_name="code")
    tables = {
        "patients": data.select(patient_id="id"),
        "events": values.rename({"id": "patient_id"}).with_columns(time=hazards.RECORDED),
    }
    rows = data.select(
        "split", source_id="id", label="died", duration="days", cutoff=hazards.CUTOFF
    )
    store = store_from(folder, tables)
    for model in models or ["cox"]:
        run = store.run(model, "custom", query=rows, target="survival")
        print(f"{model}: {beside_peers(run, python)}", flush=True)


def planted(folder: Path, *models: str) -> None:
    """The errors of the test patients' risks, in points: their mean, and that of their size."""
    tables, rows, codes = hazards.extract(PATIENTS)
    store, truth = store_from(folder, tables), hazards.true_risks(codes, DAYS)
    print(f"{PATIENTS:,} patients. True risks at {DAYS} days: {truth.mean(axis=0).round(3)}")
    for model in models or ["cox", "lasso", "lightgbm", "hcet"]:
        run = store.run(model, "custom", query=rows, target="survival", horizon="4y")
        risks = run.predict(store, within=DAYS)["probability"].to_numpy().reshape(truth.shape)
        errors = 100 * (risks - truth)[run.cohort["split"] == "test"]
        print(model, errors.mean(axis=0).round(1), np.abs(errors).mean(axis=0).round(1), flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        chosen = {"peers": peers, "support": support, "planted": planted}[sys.argv[1]]
        chosen(Path(scratch), *sys.argv[2:])
