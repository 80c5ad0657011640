"""Intervals for AUROC, AUPRC and the Brier score, against a loop over scikit-learn's metrics.

python -m benchmarks.bootstrap
"""

import time

import numpy as np
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.coverage import outcomes
from ehrkit.core.statistics.bootstrap import ROUNDS, Bootstrap
from ehrkit.core.statistics.metrics import headline_metrics
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.targets import Target

PREDICTIONS = 100_000


def ours(sample: Outcomes) -> tuple[float | None, ...]:
    metrics = headline_metrics(sample, Bootstrap(PREDICTIONS, seed=0))
    intervals = {name: estimate.interval() for name, estimate in metrics.items()}
    return intervals["auprc"]["low"], intervals["auprc"]["high"]


def loop(sample: Outcomes) -> tuple[float | None, ...]:
    random, rounds = np.random.default_rng(0), []
    for _ in range(ROUNDS):
        rows = random.integers(PREDICTIONS, size=PREDICTIONS)
        label, risk = sample.label[rows], sample.probability[rows, 0]
        metrics = (roc_auc_score, average_precision_score, brier_score_loss)
        rounds.append([metric(label, risk) for metric in metrics])
    return tuple(np.quantile(rounds, [0.025, 0.975], axis=0)[:, 1])


def main() -> None:
    random, patient = np.random.default_rng(0), np.arange(PREDICTIONS)
    risk = random.beta(1, 2.4, PREDICTIONS)
    labels = random.random(PREDICTIONS) < risk
    sample = outcomes(Target("label"), labels, risk, patient, 0 * patient)
    print(f"{ROUNDS:,} rounds on {PREDICTIONS:,} predictions, {sample.label.mean():.0%} positive")
    seconds = []
    for name, method in (("ehrkit", ours), ("scikit-learn loop", loop)):
        with threadpool_limits(1):
            started = time.process_time()
            low, high = method(sample)
            seconds.append(time.process_time() - started)
        print(f"{name:18} {seconds[-1]:6.2f} s on one thread   AUPRC {low:.4f} to {high:.4f}")
    print(f"{seconds[1] / seconds[0]:.1f}x as fast")


if __name__ == "__main__":
    main()
