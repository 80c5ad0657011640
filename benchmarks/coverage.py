"""Whether intervals hold the truth and p-values mislead, when models are really refitted.

EHRKIT_TEST_DATA=FOLDER python -m benchmarks.coverage [TRIALS]

Each trial draws a cohort from a population, splits it as `ehrkit run` does, and fits three ridge
regressions in each split. Each reads the inputs with measurement errors of its own: equally large
for the first two, which are therefore equally good, and larger for the third.
"""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.populations import Population, real, simulated
from ehrkit.core.evaluation.resampling import Resampling, SplitSizes
from ehrkit.core.statistics.estimates import Metrics
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.targets import Target

TRIALS = 1000
DESIGNS = {"One split": (1, 0), "10 repeats": (10, 0), "10 folds": (1, 10)}
ERRORS = np.array([0.5, 0.5, 1.5])
"""The SD of each model's measurement errors."""
PENALTY = 10.0
TARGET = Target("label")
METRICS = TARGET.headlines


class Trial(NamedTuple):
    first: Metrics
    equal: Metrics
    worse: Metrics
    truth: np.ndarray
    """Of the first split's first and third fit on the whole population: (2, metrics)."""


def outcomes(
    label: np.ndarray, score: np.ndarray, patient: np.ndarray, split: np.ndarray
) -> Outcomes:
    rows, ones = np.arange(len(label)), np.ones(len(label))
    arrays = label.astype(int), score[:, None], score[:, None].clip(0, 1), label[:, None]
    return Outcomes(rows, patient, split, *arrays, ones, ones / 2)


def split(having: np.ndarray, repeats: int, folds: int, random: np.random.Generator) -> np.ndarray:
    """Masks of the training and of the test patients, each of shape (splits, patients).

    Outcomes are spread evenly, and an eighth of the patients outside the test set validate.
    """
    parts = []
    for _ in range(repeats):
        order = np.lexsort((random.random(len(having)), having))
        for fold in range(folds or 1):
            train, test = np.zeros((2, len(having)), bool)
            test[order[fold :: folds or 5]] = True
            train[np.delete(order[~test[order]], slice(fold % 8, None, 8))] = True
            parts.append((train, test))
    return np.array(parts).swapaxes(0, 1)


def measured(inputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """What each model reads, with a column of ones: (models, examples, inputs + 1)."""
    noisy = inputs + ERRORS[:, None, None] * random.normal(size=(len(ERRORS), *inputs.shape))
    return np.pad(noisy, ((0, 0), (0, 0), (0, 1)), constant_values=1)


def ridge(inputs: np.ndarray, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The coefficients of every model in every split: (models, splits, inputs + 1)."""
    kept = inputs.swapaxes(1, 2)[:, None] * train[:, None]
    penalty = np.diag([PENALTY] * (inputs.shape[2] - 1) + [0])
    return np.linalg.solve(kept @ inputs[:, None] + penalty, kept @ labels[:, None])[..., 0]


def trial(population: Population, design: str, random: np.random.Generator) -> Trial:
    drawn, patient = population.draw(random)
    inputs, labels = measured(population.inputs[drawn], random), population.labels[drawn]
    train, test = split(np.bincount(patient, labels) > 0, *DESIGNS[design], random)[:, :, patient]
    coefficients = ridge(inputs, labels.astype(float), train)
    if len(train) == 1:
        # One split judges fitted models, and two fits are equally good only if they are the same.
        coefficients[1] = coefficients[0]
    fit, example = np.nonzero(test)
    tested = np.unique(patient[example], return_inverse=True)[1]
    scores = (coefficients @ inputs.swapaxes(1, 2))[:, fit, example]
    runs = [[(TARGET, outcomes(labels[example], score, tested, fit))] for score in scores]
    training = 0 if DESIGNS[design][1] else len(np.unique(patient[train[0]]))
    resampling = Resampling(
        runs[0], SplitSizes(population.cohort_size, training), seed=int(random.integers(2**32))
    )
    found = (resampling.measure(run, headlines_only=True)[0] for run in runs)
    truths = [truth(population, coefficients[model, 0], ERRORS[model], random) for model in (0, 2)]
    return Trial(*found, np.array(truths))


def truth(
    population: Population, coefficients: np.ndarray, error: float, random: np.random.Generator
) -> list[float]:
    """A fitted model's metrics over a whole population, without ehrkit's code."""
    slopes, labels = coefficients[:-1], population.labels
    noise = random.normal(0, error * np.linalg.norm(slopes), len(labels))
    score = population.inputs @ slopes + coefficients[-1] + noise
    ranks = np.sort(-score).searchsorted(np.sort(-score[labels])) + 1.0
    found = np.arange(1.0, len(ranks) + 1)
    auroc = 1 - (ranks - found).mean() / (len(score) - len(ranks))
    return [auroc, (found / ranks).mean(), ((score.clip(0, 1) - labels) ** 2).mean()]


def study(
    population: Population, design: str, trials: int, seed: int = 0
) -> dict[str, list[float]]:
    """For each metric, the shares of trials with each event."""
    random = np.random.default_rng([seed, 1])  # Not the stream that made the population.
    done = [trial(population, design, random) for _ in range(trials)]
    truths = np.array([each.truth for each in done])
    if DESIGNS[design] != (1, 0):  # Several splits judge the method: the mean of all its fits.
        truths[:] = truths.mean(axis=0)
    events = defaultdict(list)
    for each, (first, worse) in zip(done, truths, strict=True):
        own = [each.first[name].interval() for name in METRICS]
        none = [(each.first[name] - each.equal[name]).summary() for name in METRICS]
        gap = [(each.first[name] - each.worse[name]).summary() for name in METRICS]
        for event, intervals, true in (
            ("covers", own, first),
            ("covers difference", gap, first - worse),
        ):
            ends = np.array([[one["low"], one["high"]] for one in intervals])
            events[event].append((ends[:, 0] <= true) & (true <= ends[:, 1]))
        events["false p < 0.05"].append([one["p_value"] < 0.05 for one in none])
        events["power"].append([one["p_value"] < 0.05 for one in gap])
    return {event: np.mean(shares, axis=0).tolist() for event, shares in events.items()}


def main(trials: int = TRIALS, seed: int = 0) -> None:
    print(f"Per cent of {trials:,} trials, for {' / '.join(METRICS)}")
    for population in (*simulated(), *real()):
        size, prevalence = population.cohort_size, population.labels.mean()
        print(f"{population.name}: {size:,} patients, {prevalence:.0%} positive")
        for design in DESIGNS:
            with threadpool_limits(1):
                shares = study(population, design, trials, seed)
            cells = (
                f"{event} {' / '.join(f'{100 * share:.1f}' for share in each)}"
                for event, each in shares.items()
            )
            print(f"  {design:10}", *cells, sep="   ", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
