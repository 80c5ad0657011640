"""A model of the PhysioNet 2012 challenge, validated on the demos of MIMIC-III and eICU.

    python -m benchmarks.icu_transfer [MODEL]

EHRKIT_TEST_DATA names the folder of physionet2012, mimic3-demo, mimic3-demo-icu and eicu-demo.
The model is trained on set A. Coverage is the share of examples that have each of its concepts.
"""

import os
import sys
import tempfile
from pathlib import Path

import duckdb
import polars as pl

import ehrkit
from ehrkit.core.vocabulary.measures import find_tests

SOURCES = {
    "physionet2012": ("physionet2012",),
    "mimic": ("mimic3-demo", "mimic3-demo-icu"),
    "eicu": ("eicu-demo",),
}


def coverage(store, name):
    cohort = store.cohort("physionet2012").table.select(
        "example_id", "patient_id", "start", "cutoff"
    )
    with duckdb.connect(store.path, read_only=True) as db:
        tests = [
            (test.system, test.code, test.unit, test.measure.analyte.name)
            for test in find_tests(db)
            if test.measure and test.measure.scale and not test.is_doubted
        ]
        columns = ["system", "code", "test_unit", "concept"]
        db.register("tests", pl.DataFrame(tests, columns, orient="row"))
        db.register("cohort", cohort)
        return db.sql(
            f"""SELECT concept, round(count(DISTINCT example_id) / {cohort.height}, 2) AS {name}
            FROM events JOIN tests USING (system, code) JOIN cohort USING (patient_id)
            WHERE coalesce(unit, '') = test_unit AND value IS NOT NULL
                AND known_at BETWEEN start AND cutoff
            GROUP BY concept"""
        ).pl()


def main(model):
    data = Path(os.environ["EHRKIT_TEST_DATA"])
    trained = shares = None
    with tempfile.TemporaryDirectory() as scratch:
        for adapter, folders in SOURCES.items():
            store = ehrkit.open(Path(scratch, f"{adapter}.duckdb"))
            store.ingest(adapter, *(data / folder for folder in folders))
            found = coverage(store, adapter)
            if trained is None:
                run = trained = store.run(model, "physionet2012", test_on="set=B")
                shares = found
            else:
                run = trained.evaluate(store)
                shares = shares.join(found, on="concept", how="left").fill_null(0)
            cohort, scores = run.record.cohort, run.summary()["metrics"]
            print(f"{adapter}: {cohort['examples']:,} stays, {cohort['positives']:,} deaths")
            for name in ("auroc", "auprc", "brier"):
                print("  {} {value:.3f} [{low:.3f}, {high:.3f}]".format(name, **scores[name]))
            print(
                f"  {(shares[adapter] > 0).sum()} of {shares.height} concepts.", *run.record.remarks
            )
    with pl.Config(tbl_rows=-1):
        print(shares.sort("physionet2012", "concept", descending=[True, False]))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "lightgbm")
