"""One patient from Python, with a loaded run: `scorer.predict` against `run.predict`.

python -m benchmarks.one_patient [MODEL,MODEL...] [PATIENTS]

Each model is trained briefly on synthetic mortality, with codes, labs and notes.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import ehrkit

QUICK = {"tune": False, "steps": 20}


def timed(call):
    started = time.perf_counter()
    return call(), 1000 * (time.perf_counter() - started)


def main(models="lasso,lightgbm,hcet,han", patients="2000"):
    with TemporaryDirectory() as folder:
        ehrkit.synth("mimic", files := Path(folder, "files"), patients=int(patients))
        store = ehrkit.open(Path(folder, "ehrkit.duckdb"))
        store.ingest("mimic", files)
        for name in models.split(","):
            takes = type(ehrkit.model(name).options).model_fields
            run = store.run(name, "mortality", options={k: QUICK[k] for k in QUICK if k in takes})
            batch = run.predict(store)
            chosen = batch["source_id"].sample(40, seed=0)
            alone = partial(run.predict, store, population=f"source_id = '{chosen[0]}'")
            afresh, started = np.median([timed(alone)[1] for _ in range(3)]), time.perf_counter()
            with run.scorer(store) as scorer:
                opening = time.perf_counter() - started
                rows, times = zip(*(timed(partial(scorer.predict, p)) for p in chosen), strict=True)
            both = pl.concat(rows).join(batch, on="source_id")
            gap = (both["probability"] - both["probability_right"]).abs().max()
            print(
                f"{name}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms, after "
                f"{opening:.1f} s to open; {afresh:.0f} ms afresh; risks differ by {gap:.1g}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
