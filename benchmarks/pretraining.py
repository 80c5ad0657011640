"""What pre-training adds where labels are few: PhysioNet 2012 with 500 labelled stays.

python -m benchmarks.pretraining FOLDER [FOLD...]     the store is built in FOLDER if need be

A fold, from 0 to 4, tests on a fifth of the 8,000 stays. The encoder is pre-trained on the others,
without their labels. Of those, 500 are then drawn for training and validation, three times over.
Every model has its default options. Choices were made on folds 0 and 1, so 2 to 4 are reported.
An interrupted benchmark goes on where it stopped.
"""

import sys
import time
from pathlib import Path

import numpy as np

import ehrkit
from benchmarks.real_sets import SETS

TASK, LABELLED, DRAWS = "physionet2012", 500, 3
NAMES = ("transformer", "pre-trained", "lightgbm", "fusion", "fusion with the encoder")


def finished(store, name, make, *arguments, **settings):
    """The runs of this name, which are made unless an earlier call has."""
    if not any(run.record.name == name for run in store.runs()):
        started = time.process_time()
        make(*arguments, name=name, **settings)
        print(f"{name} took {time.process_time() - started:.0f} s of CPU time.", flush=True)
    return [run for run in store.runs() if run.record.name == name]


def fold_scores(store, fold):
    """(draws, models, AUROC and AUPRC)."""
    is_tested = f"attributes['fold'] = '{fold}'"
    [encoder] = finished(store, f"Encoder {fold}", store.pretrain, population=f"NOT {is_tested}")
    others = store.sql(f"SELECT source_id FROM patients WHERE NOT {is_tested} ORDER BY 1")
    models = ["transformer", ehrkit.model("transformer", encoder=encoder), "lightgbm"]
    models += ["fusion", ehrkit.model("fusion", encoder=encoder)]
    scores = []
    for draw in range(DRAWS):
        rows = np.random.default_rng([int(fold), draw]).choice(len(others), LABELLED, replace=False)
        population = f"{is_tested} OR source_id IN {tuple(others['source_id'][rows])}"
        split = {"population": population, "test_on": f"fold={fold}", "seed": draw}
        runs = finished(store, f"Fold {fold}, draw {draw}", store.run, models, TASK, **split)
        scores.append([[run.metrics[name]["value"] for name in ("auroc", "auprc")] for run in runs])
        show(f"Fold {fold}, draw {draw}", scores[-1])
    return scores


def show(title, scores):
    each = (
        f"{name} {auroc:.4f}, {auprc:.4f}"
        for name, (auroc, auprc) in zip(NAMES, scores, strict=True)
    )
    print(f"{title}: {'; '.join(each)}", flush=True)


def main(folder, *folds):
    store = ehrkit.open(SETS[TASK].store(Path(folder)).path, threads=1)
    scores = np.concatenate([fold_scores(store, fold) for fold in folds or "234"])
    show("Mean AUROC, AUPRC", scores.mean(axis=0))
    for other in (0, 2):
        gains = scores[:, 1, 0] - scores[:, other, 0]
        print(
            f"AUROC, pre-trained minus {NAMES[other]}: {gains.mean():+.4f} "
            f"(from {gains.min():+.4f} to {gains.max():+.4f})"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
