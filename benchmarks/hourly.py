"""Hourly sepsis (PhysioNet 2019), from the store to a report, beside a plain LightGBM script.

    python -m benchmarks.hourly SCRIPT [--stores DIR] [--clock cpu]

EHRKIT_TEST_DATA names the folder of the public data. Both sides test on the stays whose number is
2 modulo 4. The script's own timer runs from its rows in memory to its three scores. ehrkit's
starts before it is imported, and includes the cohort, a score for every hour of every stay, the
intervals and the report. Features are timed apart, for all hours, and divided by their cells.

The script must leave its matrix in `X` and the times `started` and `featured` of `perf_counter`,
and print its `AUROC`, `AUPRC` and `utility`.
"""

import argparse
import json
import os
import re
import runpy
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import measure

SET = "physionet2019-quarter"
METRICS = "auroc", "auprc", "utility"


def script(path, data):
    sys.argv = [path, data]
    left = runpy.run_path(path)
    seconds, features = time.perf_counter() - left["started"], left["featured"] - left["started"]
    return {"seconds": seconds, "features": features, "cells": left["X"].size}


def run(store):
    started = time.perf_counter()
    import ehrkit

    model = ehrkit.model("lightgbm", tune=False)
    metrics = ehrkit.open(store).run(model, "physionet2019", test_on="quarter=2").metrics
    seconds = time.perf_counter() - started
    return {"seconds": seconds} | {name: metrics[name]["value"] for name in METRICS}


def features(store):
    import numpy as np

    import ehrkit
    from ehrkit.core.cohorts.build import CohortRequest
    from ehrkit.core.cohorts.cohort import Selection
    from ehrkit.core.contracts.choosing import plugin_class
    from ehrkit.core.experiments.preparation import prepare
    from ehrkit.core.learning.thinning import thinned

    request = CohortRequest(plugin_class("task", "physionet2019")(), Selection())
    with prepare(Path(store), request) as prepared:
        examples, scratch = prepared.examples, prepared.examples.snapshot.folder
        train = thinned(examples, prepared.cohort.targets, seed=0)
        flat = ehrkit.model("lightgbm").make_features()
        flat.fit(train, ehrkit.FitContext(0, scratch, scratch))
        started = time.perf_counter()
        cells = flat.map(lambda block: np.array([block.size]), examples).sum()
        return {"features": time.perf_counter() - started, "cells": int(cells)}


def child(side, clock, *arguments):
    if clock == "cpu":
        time.perf_counter = time.process_time
    print(json.dumps(globals()[side](*arguments)))


def measured(*arguments):
    code = "import sys; from benchmarks.hourly import child; child(*sys.argv[1:])"
    cost = measure(sys.executable, "-c", code, *arguments)
    printed = re.findall(r"(AUROC|AUPRC|utility) (\d\.\d+)", cost.output)
    scores = {name.lower(): float(value) for name, value in printed}
    found = scores | json.loads(re.findall(r"(?m)^\{.*\}$", cost.output)[-1])
    print(arguments[0], found, file=sys.stderr)
    return found | {"megabytes": cost.megabytes}


def main():
    from benchmarks.real_sets import SETS

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("script")
    parser.add_argument("--stores", type=Path, help="A folder that keeps the store between runs.")
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = SETS[SET].store(given.stores or Path(folder)).path
        data = Path(os.environ["EHRKIT_TEST_DATA"], "physionet2019")
        ours = measured("features", given.clock, store) | measured("run", given.clock, store)
        theirs = measured("script", given.clock, given.script, data)
    print(f"{'':7}{given.clock + ' s':>8}{'MB':>7}{'ns a cell':>11}  AUROC  AUPRC  utility")
    for name, side in {"script": theirs, "ehrkit": ours}.items():
        side["cell"] = 1e9 * side["features"] / side["cells"]
        scores = "  ".join(f"{side[metric]:.3f}" for metric in METRICS)
        print(
            f"{name:7}{side['seconds']:8.1f}{side['megabytes']:7.0f}{side['cell']:11.1f}  {scores}"
        )
    whole, cell = (theirs[key] / ours[key] for key in ("seconds", "cell"))
    print(f"The whole path: {whole:.2f}x (target 1x). Features: {cell:.2f}x (target 2x).")


if __name__ == "__main__":
    main()
