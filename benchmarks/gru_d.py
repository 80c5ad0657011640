"""gru-d beside PyPOTS's GRU-D on PhysioNet 2012: AUROC, and CPU time on one thread.

python -m benchmarks.gru_d STORE PYTHON [FOLD...]     STORE holds sets A and B; PYTHON has pypots

A fold, from 0 to 7, tests on 1,000 stays and learns from 7,000, of which a tenth is for stopping.
Both sides have hourly steps, 64 units and their own defaults; PyPOTS gets a patience of 3 epochs.
PyPOTS is handed gru-d's inputs as finished arrays, while gru-d's time includes making them.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from sklearn.metrics import average_precision_score, roc_auc_score

import ehrkit
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.experiments.preparation import prepare
from ehrkit.plugins.models.gru_d.model import GRUD
from ehrkit.plugins.tasks.physionet.task import Physionet2012

FOLDS, HOURS = 8, 48


def parts_of(examples, fold):
    """Training, validation and test examples."""
    place = np.random.default_rng(0).permutation(len(examples))
    tested = place % FOLDS == fold
    stops = ~tested & (place // FOLDS % 10 == fold)
    return [examples.take(rows) for rows in (~tested & ~stops, stops, tested)]


def ours(parts, targets, fold, folder):
    model = GRUD(time_step="1h")
    model.targets = targets
    started = time.process_time()
    model.fit(*parts[:2], ehrkit.FitContext(fold, folder, folder))
    return model, model.predict(parts[2].unlabelled())[:, 0], time.process_time() - started


def grid(features, examples):
    """(stays, hours, variables), with NaN where nothing was measured. Sex and age come last."""
    series = features.transform(examples)
    steps, tests = series.take(np.arange(len(examples))), len(features.tests)
    owners = np.arange(len(examples))
    owners = np.append(owners.repeat(steps.lengths), owners[series.tail >= 0])
    rows = [
        np.r_[head, first : first + count]
        for head, first, count in zip(series.head, series.first, series.count, strict=True)
    ]
    days = series.days[np.concatenate([*rows, series.tail[series.tail >= 0]])]
    # What is recorded at admission has a step to itself, and here joins the first hour.
    hours = (HOURS - 1 - np.round(24 * (days[steps.ends][owners] - days)).astype(int)).clip(min=0)
    table = np.full((len(examples), HOURS, tests + 2), np.nan, np.float32)
    row, test = np.nonzero(steps.mask)
    table[owners[row], hours[row], test] = steps.values[row, test]
    table[:, :, tests:] = steps.demographics[steps.ends, None]
    return table


def theirs(features, parts, fold, folder, python):
    arrays = {f"X{n}": grid(features, part) for n, part in enumerate(parts)}
    arrays |= {f"y{n}": part.labels[:, 0].astype(int) for n, part in enumerate(parts)}
    np.savez(file := folder / "arrays.npz", **arrays)
    script = Path(__file__).with_name("gru_d_peer.py")
    subprocess.run([python, "-I", script, file, str(fold)], check=True, stdout=subprocess.DEVNULL)
    with np.load(file) as found:
        return found["risks"], float(found["seconds"])


def main(store, python, *folds):
    torch.set_num_threads(1)
    request, results = CohortRequest(Physionet2012(), ehrkit.Selection()), []
    with prepare(Path(store), request) as prepared:
        for fold in map(int, folds or range(FOLDS)):
            parts = parts_of(prepared.examples, fold)
            with TemporaryDirectory() as folder:
                model, *own = ours(parts, prepared.cohort.targets, fold, Path(folder))
                other = theirs(model.features, parts, fold, Path(folder), python)
            died = parts[2].labels[:, 0]
            results.append(
                [
                    (roc_auc_score(died, risks), average_precision_score(died, risks), seconds)
                    for risks, seconds in (own, other)
                ]
            )
            show(f"Fold {fold}", results[-1])
    show("Mean", np.mean(results, axis=0))


def show(title, sides):
    own, other = ("AUROC {:.4f}, AUPRC {:.4f}, {:.1f} s".format(*side) for side in sides)
    ratio = sides[0][2] / sides[1][2]
    print(f"{title}: gru-d {own}; PyPOTS {other}; time ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
