"""The approximate kernel SVM against the same model from scikit-learn's parts.

    python -m benchmarks.learners [--examples 30000]

Each solver fits one C, in a process of its own, to invented codes whose outcome depends on
pairs of them. It prints the CPU time, the growth in peak memory and the held-out AUROC.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy import sparse
from sklearn import kernel_approximation
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from ehrkit.learners import Problem
from ehrkit.plugins.models.baselines.kernel import Nystroem

CODES, LANDMARKS, GAMMA, C = 3000, 1000, 0.03, 1.0


def patients(count, seed):
    random = np.random.default_rng(seed)
    common = random.random((count, 10)) < 0.4
    rare = sparse.random_array((count, CODES), density=15 / CODES, rng=random) > 0
    effects = np.random.default_rng(0).normal(0, 0.2, CODES)
    log_odds = 2 * (common[:, 0] ^ common[:, 1]) + rare @ effects - 3.5
    matrix = sparse.hstack([sparse.csr_array(common), rare], format="csr", dtype=np.float32)
    return matrix, random.logistic(size=count) < log_odds


def ours(matrix, outcome):
    problem = Problem(matrix, outcome, np.arange(len(outcome)), np.ones(len(outcome)))
    nystroem = Nystroem(problem, GAMMA, LANDMARKS)
    on_landmarks, on_columns, _ = nystroem.solve(C)
    return lambda new: rbf_kernel(new, nystroem.landmarks, GAMMA) @ on_landmarks + new @ on_columns


def from_library(estimator, matrix, outcome):
    nystroem = kernel_approximation.Nystroem(gamma=GAMMA, n_components=LANDMARKS, random_state=0)
    slope = (
        2 * GAMMA * float(rbf_kernel(nystroem.fit(matrix).components_, gamma=GAMMA).mean())
    ) ** 0.5

    def mapped(rows):
        return sparse.hstack([sparse.csr_array(nystroem.transform(rows)), slope * rows], "csr")

    estimator.set_params(class_weight="balanced", random_state=0).fit(mapped(matrix), outcome)
    return lambda new: estimator.decision_function(mapped(new))


def liblinear(matrix, outcome):
    return from_library(LinearSVC(C=C, loss="hinge", tol=0.1), matrix, outcome)


def sgd(matrix, outcome):
    count = len(outcome)
    estimator = SGDClassifier(alpha=1 / (C * count), average=count, max_iter=10, tol=None)
    return from_library(estimator, matrix, outcome)


def measure(solver, examples):
    train, (new, outcome) = patients(examples, 1), patients(10_000, 2)
    start, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    score = solver(*train)
    seconds = time.process_time() - start
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return f"{seconds:.1f} s, {megabytes:,.0f} MB, AUROC {roc_auc_score(outcome, score(new)):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=30_000)
    examples = parser.parse_args().examples
    for solver in (ours, liblinear, sgd):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"{solver.__name__}: {pool.submit(measure, solver, examples).result()}")


if __name__ == "__main__":
    main()
