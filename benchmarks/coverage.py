"""Whether intervals hold the truth and p-values mislead, when models are really refitted.

EHRKIT_TEST_DATA=FOLDER python -m benchmarks.coverage [TRIALS [SEED]]

Each trial draws a cohort from a population, splits it as `ehrkit run` does, and fits three ridge
regressions in each split. Each reads the inputs with measurement errors of its own: equally large
for the first two, which are therefore equally good, and larger for the third.
"""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.populations import TIME, Population, numbers, real, simulated, times
from ehrkit.core.evaluation.resampling import Resampling, SplitSizes
from ehrkit.core.statistics.estimates import Metrics
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.targets import AnyTarget

TRIALS = 1000
DESIGNS = {"One split": (1, 0), "10 repeats": (10, 0), "10 folds": (1, 10)}
ERRORS = np.array([0.5, 0.5, 1.5])
"""The SD of each model's measurement errors."""
PENALTY = 10.0
PAIRS = 100_000
"""Drawn afresh for each true C-index."""


class Trial(NamedTuple):
    first: Metrics
    equal: Metrics
    worse: Metrics
    truth: np.ndarray
    """Of the first split's first and third fit on the whole population: (2, metrics)."""


def outcomes(
    target: AnyTarget, label: np.ndarray, score: np.ndarray, patient: np.ndarray, split: np.ndarray
) -> Outcomes:
    rows, ones = np.arange(len(label)), np.ones(len(label))
    arrays = label * 1, score[:, None], predictions(target, score), target.outcomes(label)
    return Outcomes(rows, patient, split, *arrays, ones, ones / 2)


def predictions(target: AnyTarget, score: np.ndarray) -> np.ndarray:
    """The risk of an event rises evenly up to the horizon."""
    if target.kind == "regression":
        return score[:, None]
    return score[:, None].clip(0, 1) * (TIME.times / TIME.horizon if target is TIME else 1)


def split(strata: np.ndarray, repeats: int, folds: int, random: np.random.Generator) -> np.ndarray:
    """Masks of the training and of the test patients, each of shape (splits, patients).

    Outcomes are spread evenly, and an eighth of the patients outside the test set validate.
    """
    parts = []
    for _ in range(repeats):
        order = np.lexsort((random.random(len(strata)), strata))
        for fold in range(folds or 1):
            train, test = np.zeros((2, len(strata)), bool)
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
    target, strata = population.target, np.zeros(population.cohort_size, int)
    np.maximum.at(strata, patient, target.strata(labels * 1))
    train, test = split(strata, *DESIGNS[design], random)[:, :, patient]
    coefficients = ridge(inputs, target.outcomes(labels)[:, 0].astype(float), train)
    if len(train) == 1:
        # One split judges fitted models, and two fits are equally good only if they are the same.
        coefficients[1] = coefficients[0]
    fit, example = np.nonzero(test)
    tested = np.unique(patient[example], return_inverse=True)[1]
    scores = (coefficients @ inputs.swapaxes(1, 2))[:, fit, example]
    runs = [[(target, outcomes(target, labels[example], score, tested, fit))] for score in scores]
    training = 0 if DESIGNS[design][1] else len(np.unique(patient[train[0]]))
    sizes, seed = SplitSizes(population.cohort_size, training), int(random.integers(2**32))
    resampling = Resampling(runs[0], sizes, seed, stratified=True)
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
    if population.target.kind == "regression":
        squared = ((score - labels) ** 2).mean()
        return [abs(score - labels).mean(), squared**0.5, 1 - squared / labels.var()]
    if population.uncensored is None:
        return [*areas(score, labels), ((score.clip(0, 1) - labels) ** 2).mean()]
    days, cause = population.uncensored.T
    cases = (days[:, None] <= TIME.times) & (cause == 1)[:, None]
    briers = ((predictions(TIME, score) - cases) ** 2).mean(axis=0)
    integrated = np.trapezoid(briers, TIME.times) / np.ptp(TIME.times)
    # Harrell's C depends on who is censored, so its truth does too.
    days, cause = labels.T
    turn = np.where(cause == 2, np.inf, days + 1e-9 * (cause == 0))
    early, late = random.choice(np.flatnonzero(cause == 1), PAIRS), random.choice(len(days), PAIRS)
    c_index = (score[early] > score[late])[turn[early] < turn[late]].mean()
    return [c_index, integrated, areas(score.clip(0, 1), cases[:, -1])[0]]


def areas(score: np.ndarray, events: np.ndarray) -> tuple[float, float]:
    """AUROC, and the average precision of scores without ties."""
    everyone, positive = np.sort(-score), np.sort(-score[events])
    ranks = (everyone.searchsorted(positive) + everyone.searchsorted(positive, "right") + 1) / 2
    found = np.arange(1.0, len(ranks) + 1)
    return 1 - (ranks - found).mean() / (len(score) - len(ranks)), (found / ranks).mean()


def study(
    population: Population, design: str, trials: int, seed: int = 0
) -> dict[str, list[float]]:
    """For each metric, the shares of trials with each event."""
    random = np.random.default_rng([seed, 1])  # Not the stream that made the population.
    done = [trial(population, design, random) for _ in range(trials)]
    truths = np.array([each.truth for each in done])
    if DESIGNS[design] != (1, 0):  # Several splits judge the method: the mean of all its fits.
        truths[:] = truths.mean(axis=0)
    events, names = defaultdict(list), population.target.headlines
    for each, (first, worse) in zip(done, truths, strict=True):
        own = [each.first[name].interval() for name in names]
        none = [(each.first[name] - each.equal[name]).summary() for name in names]
        gap = [(each.first[name] - each.worse[name]).summary() for name in names]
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
    print(f"Per cent of {trials:,} trials")
    for population in (*simulated(), *real(), *numbers(), *times()):
        names = " / ".join(population.target.headlines)
        print(f"{population.name}: {population.cohort_size:,} patients; {names}")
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
