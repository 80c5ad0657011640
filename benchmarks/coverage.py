"""How often the 95% intervals hold the truth, in simulated test sets.

python -m benchmarks.coverage
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.metrics import headline_metrics
from ehrkit.core.statistics.outcomes import Outcomes

TRIALS = 1000
POPULATION = 1_000_000


@dataclass(frozen=True)
class Scenario:
    patients: int
    mean_log_odds: float
    spread: float = 1.2
    examples_each: int = 1
    folds: int = 1

    def sample(self, random: np.random.Generator, patients: int) -> Outcomes:
        """A patient's examples share most of their risk and all of their luck."""
        counts = random.integers(1, 2 * self.examples_each, patients)
        patient = np.repeat(np.arange(patients), counts)
        risk = 0.95 * random.normal(size=patients)[patient] + 0.3 * random.normal(size=len(patient))
        score = (self.mean_log_odds + self.spread * risk)[:, None]
        probability = expit(score)
        label = (random.random(patients)[patient] < probability[:, 0]).astype(int)
        example, fold = np.arange(len(patient)), patient % self.folds
        truth, ones = label[:, None] == 1, np.ones(len(label))
        return Outcomes(example, patient, fold, label, score, probability, truth, ones, ones / 2)


SCENARIOS = {
    "300 patients, 30% events": Scenario(300, -1.1),
    "1,000 patients, 5% events": Scenario(1000, -3.6),
    "300 patients, strong model": Scenario(300, -2.0, spread=3.0),
    "300 patients, weak model": Scenario(300, -1.1, spread=0.2),
    "300 patients, 4 examples each": Scenario(300, -1.1, examples_each=4),
    "500 patients, 5 folds": Scenario(500, -1.1, folds=5),
    "500 patients, 10 folds, 17% events": Scenario(500, -2.0, folds=10),
    "100 patients, 30% events": Scenario(100, -1.1),
    "18 patients, 30% events": Scenario(18, -1.1),
}


def coverage(scenario: Scenario, trials: int, population: int = POPULATION) -> dict[str, float]:
    """The share of intervals, among those defined, that hold the population's value."""
    random = np.random.default_rng(0)
    truth = headline_metrics(scenario.sample(random, population), Bootstrap(population, 0, 0))
    held: dict[str, list[bool]] = {name: [] for name in truth}
    for trial in range(trials):
        sample = scenario.sample(random, scenario.patients)
        for name, estimate in headline_metrics(sample, Bootstrap(scenario.patients, trial)).items():
            if estimate.is_defined:
                interval = estimate.interval()
                held[name].append(interval["low"] <= truth[name].value <= interval["high"])
    return {name: float(np.mean(hits)) for name, hits in held.items()}


def main() -> None:
    print(f"Coverage of 95% intervals in {TRIALS:,} simulated test sets")
    for title, scenario in SCENARIOS.items():
        shares = coverage(scenario, TRIALS)
        print(f"{title:36}", *(f"{name} {share:.1%}" for name, share in shares.items()), sep="  ")


if __name__ == "__main__":
    main()
