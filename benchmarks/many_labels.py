"""`lasso` and `lightgbm` on hundreds of labels: one shared setting against a search for each.

    python -m benchmarks.many_labels [--examples 6000] [--labels 500]

The labels are next-visit diagnoses of invented patients. Each recurs, follows two other codes,
and has a prevalence between 0.3% and 30%. The search is timed on a few labels, and scaled up.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special
from sklearn.metrics import roc_auc_score

import ehrkit
from ehrkit.learners import MANY_TARGETS

CODES = 2_000


def invented(examples: int, labels: int) -> ehrkit.Examples:
    rng = np.random.default_rng(0)
    frailty = rng.lognormal(0, 0.5, (examples, 1))
    has = rng.random((examples, CODES)) < frailty * 5 / (15 + np.arange(CODES))
    causes = rng.integers(200, size=(2, labels))
    log_odds = special.logit(np.geomspace(0.2, 0.002, labels)) + np.log(frailty)
    log_odds = log_odds + rng.uniform(0, 4, labels) * has[:, :labels] + has[:, causes].sum(axis=1)
    patient, code = has.nonzero()
    events = pl.DataFrame({"patient": patient, "code": code.astype(str)})
    day = datetime(2020, 1, 1)
    return ehrkit.Examples.from_frames(
        pl.select(patient=pl.int_range(examples), cutoff=day),
        events=events.with_columns(
            time=day, known_at=day, kind=pl.lit("diagnosis"), system=pl.lit("local")
        ),
        labels=(rng.random(log_odds.shape) < special.expit(log_odds)).astype(int),
    )


def fit_and_score(name: str, examples: ehrkit.Examples) -> tuple[float, np.ndarray]:
    """CPU seconds, and each label's AUROC on the last third."""
    model, count = ehrkit.model(name), examples.labels.shape[1]
    model.targets = ehrkit.Targets(tuple(ehrkit.Target(str(n)) for n in range(count)))
    parts = np.split(np.arange(len(examples)), [len(examples) * 3 // 5, len(examples) * 2 // 3])
    train, validation, test = map(examples.take, parts)
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        model.fit(train, validation, ehrkit.FitContext(0, Path(folder), Path(folder)))
        scores = model.predict(test)
        seconds = time.process_time() - started
    pairs = zip(test.labels.T, scores.T, strict=True)
    return seconds, np.array([roc_auc_score(*pair) if pair[0].any() else np.nan for pair in pairs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["lasso", "lightgbm"])
    parser.add_argument("--examples", type=int, default=6_000)
    parser.add_argument("--labels", type=int, default=500)
    given = parser.parse_args()
    examples = invented(given.examples, given.labels)
    # With any more labels, the models would share a setting on both sides.
    few = np.linspace(5, given.labels - 5, MANY_TARGETS).astype(int)
    for name in given.models:
        seconds, shared = fit_and_score(name, examples)
        apart, searched = fit_and_score(
            name, replace(examples, known_labels=examples.labels[:, few])
        )
        print(
            f"{name}: shared {seconds:.1f} s, AUROC {np.nanmean(shared[few]):.3f}; searched about "
            f"{apart * given.labels / len(few):.0f} s, AUROC {np.nanmean(searched):.3f}"
        )


if __name__ == "__main__":
    main()
