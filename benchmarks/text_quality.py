"""The note networks with default options, against TF-IDF logistic regression on the same split.

    python -m benchmarks.text_quality [--models han,cnn] [--seed 0]

Each of 2,770 medical abstracts is a patient with five yes-or-no labels. It takes a few minutes.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import ehrkit
from benchmarks.real_text import abstract_tables, abstracts, ingest_tables


def tf_idf_auroc(patients, run):
    """It learns from the validation patients too, having no other use for them."""
    tested = run.predictions.filter(split="test")["source_id"].implode()
    is_test = pl.col("patient_id").is_in(tested)
    train, test = patients.filter(~is_test), patients.filter(is_test)
    vectoriser = TfidfVectorizer(sublinear_tf=True, min_df=2)
    known, unseen = vectoriser.fit_transform(train["text"]), vectoriser.transform(test["text"])
    aurocs = []
    for name in patients["classes"].explode().unique():
        fitted = LogisticRegression().fit(known, train["classes"].list.contains(name))
        scores = fitted.decision_function(unseen)
        aurocs.append(roc_auc_score(test["classes"].list.contains(name), scores))
    return np.mean(aurocs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="han,cnn")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    patients = abstracts().with_columns(patient_id=pl.int_range(pl.len()).cast(pl.String))
    with tempfile.TemporaryDirectory() as scratch:
        store = ehrkit.open(Path(scratch, "store.duckdb"))
        ingest_tables(store, Path(scratch, "tables"), **abstract_tables(patients))
        for model in given.models.split(","):
            began = time.perf_counter()
            run = store.run(model, "phenotyping", labels="subjects", seed=given.seed)
            seconds = time.perf_counter() - began
            ours, baseline = run.metrics["auroc"]["value"], tf_idf_auroc(patients, run)
            print(
                f"{model:<8} mean AUROC {ours:.3f}   TF-IDF {baseline:.3f}   "
                f"difference {ours - baseline:+.3f}   {seconds:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
