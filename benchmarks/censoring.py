"""Whether the censoring weights recover the truth, through the Python API on simulated stores.

python -m benchmarks.censoring [KIND...]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import ehrkit

PATIENTS, SEEDS, WINDOW = 10_000, range(3), 365
CODES = [f"{letter}{number}.0" for letter in "EIJK" for number in range(10, 20)]


@dataclass(frozen=True)
class People:
    """What is known of each patient at discharge."""

    has: np.ndarray
    """Of shape (patients, codes). The first two raise the risk a lot, the next 20 a little."""
    lab: np.ndarray
    age: np.ndarray
    day: np.ndarray
    """Of the discharge, within three years."""

    @classmethod
    def draw(cls, random: np.random.Generator, size: int) -> "People":
        has = random.random((size, len(CODES))) < np.linspace(0.35, 0.1, len(CODES))
        lab, age = random.normal(size=size).round(2), random.uniform(20, 88, size)
        return cls(has, lab, age, random.integers(1095, size=size))

    @property
    def burden(self) -> np.ndarray:
        """The number of weak codes, standardised."""
        count = self.has[:, 2:22].sum(axis=1)
        return (count - count.mean()) / count.std()

    @property
    def log_odds(self) -> np.ndarray:
        strong = self.has[:, :2] @ [1.2, 0.8]
        return -2.4 + strong + 0.9 * self.lab + 0.5 * self.burden + (self.age - 54) / 40


Loss = Callable[[People, np.random.Generator], np.ndarray]
"""The number of days for which each patient is followed."""


def at_rate(losses_a_year: Callable[[People], np.ndarray]) -> Loss:
    return lambda people, random: WINDOW * random.exponential(1 / losses_a_year(people))


def at_discharge(people: People, random: np.random.Generator) -> np.ndarray:
    """As when patients who came from afar go home."""
    gone = random.random(len(people.lab)) < 0.1 + 0.3 * people.has[:, 1] + 0.3 * (people.lab > 0)
    return np.where(gone, 0, 9999)


def ever_faster(people: People, random: np.random.Generator) -> np.ndarray:
    rate = 0.2 + 1.5 * ((people.age < 55) & (people.lab < 0.3))
    return WINDOW * random.exponential(1 / rate) ** (1 / 3)


KINDS: dict[str, Loss] = {
    # The estimator was developed on these.
    "random": at_rate(lambda people: np.full(len(people.lab), 0.8)),
    "one-code": at_rate(lambda people: np.where(people.has[:, 0], 1.6, 0.15)),
    "lab-extremes": at_rate(lambda people: 0.15 + 0.5 * (people.lab**2).clip(max=4)),
    "the-healthy": at_rate(lambda people: 2 * expit(-2 - people.log_odds)),
    "the-sick": at_rate(lambda people: 2.5 * expit(people.log_odds)),
    # It was only run on these once it was finished.
    "at-discharge": at_discharge,
    "ever-faster": ever_faster,
    "age-and-codes": at_rate(lambda people: 1.8 * expit((people.age - 60) / 12 + people.burden)),
    "lab-bands": at_rate(lambda people: np.where(np.sin(3 * people.lab) > 0, 1.5, 0.2)),
    "five-in-six": at_rate(lambda people: np.where(people.has[:, 1], 2.6, 1.8)),
}


class LabValue(ehrkit.Model):
    """Scores by the one lab result, so its uncensored AUROC is known."""

    name = "lab-value"

    def fit(self, train, validation, context):
        pass

    def predict(self, examples):
        return examples.events().filter(kind="measurement").collect()["value"].to_numpy()

    def save(self, folder):
        pass

    def load(self, folder):
        pass


def simulate(
    folder: Path, loss: Loss, seed: int, size: int, coin_toss: bool = False
) -> tuple[ehrkit.Store, People, np.ndarray]:
    """A store, its patients, and who is readmitted within the year, whether it is seen or not."""
    random = np.random.default_rng(seed)
    people = People.draw(random, size)
    readmitted = random.random(size) < (0.5 if coin_toss else expit(people.log_odds))
    after, followed = random.integers(1, WINDOW + 1, size), loss(people, random).clip(max=999)
    ids = np.char.add("p", np.arange(size).astype(str))
    discharge = np.datetime64("2015-01-01T12:00", "us") + people.day.astype("m8[D]")

    def time(days: np.ndarray | int) -> np.ndarray:
        return discharge + np.asarray(days).astype(int).astype("m8[D]")

    stays = pl.DataFrame({"patient_id": ids, "start_time": time(-3), "end_time": time(0)})
    # A readmission that has not ended is no example itself.
    returns = pl.DataFrame({"patient_id": ids, "start_time": time(after)})
    who, which = people.has.nonzero()
    diagnoses = {"patient_id": ids[who], "time": time(-2)[who], "code": np.array(CODES)[which]}
    labs = {"patient_id": ids, "time": time(-2), "code": "2160-0", "value": people.lab}
    tables = {
        "patients": pl.DataFrame(
            {
                "patient_id": ids,
                "birth_date": time(-365.25 * people.age),
                "observed_until": time(followed),
            }
        ),
        "visits": pl.concat(
            [stays, returns.filter(readmitted & (after <= followed))], how="diagonal"
        ).with_columns(kind=pl.lit("inpatient")),
        "events": pl.concat(
            [
                pl.DataFrame(diagnoses | {"system": "ICD10CM"}),
                pl.DataFrame(labs | {"system": "LOINC"}),
            ],
            how="diagonal",
        ),
    }
    (folder / "extract").mkdir(parents=True)
    for name, table in tables.items():
        table.write_parquet(folder / "extract" / f"{name}.parquet")
    store = ehrkit.open(folder / "store.duckdb")
    store.ingest("table", folder / "extract", data_until="2021-01-01")
    return store, people, readmitted


def measure(folder: Path, loss: Loss, seed: int, size: int) -> dict[str, float]:
    """Errors against the same patients' uncensored truth; `crude` ones ignore the weights.

    Two folds test every patient once, with weights that were fitted on others.
    """
    task = {"task": "readmission", "window": f"{WINDOW}d"}

    def crude_auroc(run: ehrkit.Run) -> float:
        folds = run.predictions.filter(split="test").partition_by("fold")
        return float(np.mean([roc_auc_score(rows["label"], rows["score"]) for rows in folds]))

    store, people, readmitted = simulate(folder / "informative", loss, seed, size)
    cohort, run = store.cohort(**task).summary(), store.run(LabValue, **task, folds=2)
    auroc = roc_auc_score(readmitted, people.lab)
    store, _, _ = simulate(folder / "coin", loss, seed, size, coin_toss=True)
    tossed = store.run(ehrkit.model("lightgbm", tune=False), **task, folds=2)
    return {
        "lost": 1 - cohort["examples"] / size,
        "prevalence": cohort["prevalence"] - readmitted.mean(),
        "crude prevalence": cohort["positives"] / cohort["examples"] - readmitted.mean(),
        "AUROC": run.metrics["auroc"]["value"] - auroc,
        "crude AUROC": crude_auroc(run) - auroc,
        "coin toss": tossed.metrics["auroc"]["value"] - 0.5,
        "crude coin toss": crude_auroc(tossed) - 0.5,
    }


def main(kinds: list[str]) -> None:
    print(f"{PATIENTS:,} patients. Mean error over {len(SEEDS)} seeds, and the worst, in points.")
    for kind in kinds:
        trials = []
        for seed in SEEDS:
            with TemporaryDirectory() as folder:
                trials.append(measure(Path(folder), KINDS[kind], seed, PATIENTS))
        errors = {name: 100 * np.array([trial[name] for trial in trials]) for name in trials[0]}
        cells = (
            f"{name} {each.mean():+.1f} ({max(each, key=abs):+.1f})"
            for name, each in errors.items()
        )
        print(f"{kind:14}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(KINDS))
