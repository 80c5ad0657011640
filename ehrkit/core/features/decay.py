"""Column groups in which older records count for less, by exponential decay."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.blurring import blurred
from ehrkit.core.features.channels import UNDESCRIBED, step_of
from ehrkit.core.features.histories import TIME, Histories, days_before
from ehrkit.core.features.labs import LabBins, spell_test
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.standards import TEST
from ehrkit.core.features.vocabulary import Vocabulary

ORDER = "order of codes"
_SHORTEST_HALF_LIFE = 1 / 24
_MOST_CODES, _MOST_PAIRS = 300, 3_000
_FEWEST_IN_EACH_ORDER = 10
_UNUSUAL = 0.3
"""The standardised result beyond which lies about a quarter of them, on each side."""


def learn_half_life(features: Features, train: Examples) -> float:
    """In days: a fifth of the mean age of the records at each patient's last cutoff.

    So it follows the cohort: hours for a first day in hospital, years for a lifetime.
    """
    last = train.take(train.table["patient"].is_last_distinct().to_numpy())
    moments = [rows.select("patient", time=TIME) for rows in features.records(last).values()]
    found = (
        pl.concat(moments)
        .unique()
        .join(last.table.lazy(), on="patient")
        .select("row", "time")
        .collect()
    )
    ages = days_before(last, found["row"].to_numpy(), found["time"].to_numpy())
    ages = np.sort(ages[~np.isnan(ages)])
    return max(float(ages.mean()) / 5, _SHORTEST_HALF_LIFE) if len(ages) else 1.0


def decayed(ages: np.ndarray, half_life: float) -> np.ndarray:
    """1 at the cutoff, and 0 for what has no date."""
    return np.nan_to_num(0.5 ** (ages / half_life))


class RecentCodes(ColumnGroup):
    """In how many time steps each code occurs and how lately, and which of two came first."""

    pairs: np.ndarray
    """(2, pairs): the codes that occur most often in both orders. No label is looked at."""

    def __init__(self, half_life: float) -> None:
        self.half_life = half_life

    def fit(self, features: Features, train: Examples) -> None:
        self.pairs = np.zeros((2, 0), np.int64)
        if not _vocabularies(features):
            return
        found = _code_histories(features, train)
        ages, held = found.ages(found.latest()), found.key("feature").to_numpy()
        frequency = np.bincount(held[~np.isnan(ages)], minlength=1)
        codes = np.sort(np.argsort(-frequency, kind="stable")[:_MOST_CODES])
        ages = _ages_of(codes, found, ages)
        before = np.zeros((len(codes), len(codes)), np.int64)
        for code, own in enumerate(ages.T):
            has = ~np.isnan(own)
            before[code] = (own[has, None] > ages[has]).sum(axis=0)
        rarer = np.minimum(before, before.T).ravel()
        common = np.argsort(-rarer, kind="stable")[:_MOST_PAIRS]
        common = common[rarer[common] >= _FEWEST_IN_EACH_ORDER]
        self.pairs = codes[np.stack(np.divmod(common, len(codes)))]

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if not _vocabularies(features):
            return
        found = _code_histories(features, examples)
        labels = pl.concat(
            [each.labels for each in _vocabularies(features)], how="vertical_relaxed"
        )
        ages = found.ages(found.latest())
        steps = found.count_distinct(step_of(TIME, features.time_step))
        for recent, values in ((False, steps), (True, decayed(ages, self.half_life))):
            yield Columns(labels, found.matrix(values, len(labels)), "codes", True, recent)

        rows, held, ages = self._in_order(found, ages)
        names = (
            labels["name"].gather(self.pairs[0]) + ", then " + labels["name"].gather(self.pairs[1])
        )
        recency = decayed(ages, self.half_life)
        for recent, values in ((False, np.ones(len(rows))), (True, recency)):
            cells = values, (rows.astype(np.int32), held.astype(np.int32))
            matrix = sparse.coo_array(cells, shape=(len(examples), len(names)))
            yield Columns(names.to_frame(), matrix, ORDER, True, recent)

    def _in_order(self, found: Histories, ages: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row and pair that it has, with the age of the earlier code."""
        codes, places = np.unique(self.pairs, return_inverse=True)
        ages, (earlier, later) = _ages_of(codes, found, ages), places.reshape(self.pairs.shape)
        rows, held = np.nonzero(ages[:, earlier] > ages[:, later])
        return rows, held, ages[rows, earlier[held]]

    def redact(self, features: Features, train: Examples) -> None:
        if not self.pairs.size:
            return
        coded = (name for name, each in features.channels.items() if isinstance(each, Vocabulary))
        kept = np.concatenate([features.kept[name] for name in coded])
        self.pairs = (kept.cumsum() - 1)[self.pairs[:, kept[self.pairs].all(axis=0)]]
        found = _code_histories(features, train)
        rows, held, _ = self._in_order(found, found.ages(found.latest()))
        owners = pl.DataFrame({"pair": held, "patient": train.table["patient"].gather(rows)})
        patients = np.bincount(owners.unique()["pair"].to_numpy(), minlength=self.pairs.shape[1])
        self.pairs = self.pairs[:, patients >= MIN_PATIENTS]

    def save(self, folder: Path) -> None:
        settings = {"half_life": self.half_life, "pairs": self.pairs.tolist()}
        (folder / "columns.json").write_text(json.dumps(settings))

    def load(self, folder: Path) -> None:
        self.pairs = np.array(json.loads((folder / "columns.json").read_bytes())["pairs"], np.int64)


def _vocabularies(features: Features) -> list[Vocabulary]:
    return [each for each in features.channels.values() if isinstance(each, Vocabulary)]


def _code_histories(features: Features, examples: Examples) -> Histories:
    events, first = [], 0
    for vocabulary in _vocabularies(features):
        known = vocabulary.featured(examples).drop_nulls("feature")
        events.append(known.with_columns(pl.col("feature") + first))
        first += len(vocabulary.labels)
    return Histories.of(examples, "events", pl.concat(events))


def _ages_of(codes: np.ndarray, found: Histories, ages: np.ndarray) -> np.ndarray:
    """(examples, codes), for ascending codes: the age of the latest occurrence, else NaN."""
    held = found.key("feature").to_numpy()
    wanted = np.isin(held, codes)
    table = np.full((len(found.examples), len(codes)), np.nan)
    table[found.example[wanted], codes.searchsorted(held[wanted])] = ages[wanted]
    return table


class LabTrends(ColumnGroup):
    """Each lab test's level and trend, on a scale that tames outliers; then its worded results."""

    tests: pl.DataFrame
    """Each test, as a `feature`, with the `middle` and `spread` of its training values."""

    def __init__(self, half_life: float) -> None:
        self.half_life = half_life

    def fit(self, features: Features, train: Examples) -> None:
        self.tests = pl.DataFrame()
        if isinstance(labs := features.channels.get("labs"), LabBins):
            value = pl.col("value")
            spread = (value.quantile(0.84) - value.quantile(0.16)) / 2
            spread = pl.when(spread > 0).then(spread).otherwise(value.max() - value.min())
            rows = labs.measurements(train)
            scales = rows.group_by(TEST).agg(middle=value.median(), spread=spread)
            described = scales.collect().join(labs.tests.drop("feature"), on=TEST)
            self.tests = described.sort(TEST).with_row_index("feature")

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if not isinstance(labs := features.channels.get("labs"), LabBins) or self.tests.is_empty():
            return
        labels = self.tests.select("description", name=spell_test())
        found = labs.histories_of(self.tests, examples)
        counts = found.matrix(found.count(), len(labels))
        yield Columns(labels, counts, "labs", counted=True).suffixed("measured")
        if len(results := labs.worded.labels):
            worded = labs.worded.histories(examples)
            recency = decayed(worded.ages(worded.latest()), self.half_life)
            for recent, values in ((False, worded.count()), (True, recency)):
                yield Columns(results, worded.matrix(values, len(results)), "labs", True, recent)
        # Like a z-score near the middle, and a logarithm far from it.
        middle, spread = (
            pl.lit(self.tests[name]).gather("feature") for name in ("middle", "spread")
        )
        level = ((pl.col("value") - middle) / spread).arcsinh() / 2
        found = found.where(level.is_finite())
        for name, summary in self._summaries(found, found.column(level)).items():
            yield Columns(labels, found.matrix(summary, len(labels)), "labs").suffixed(name)
        if len(results):
            yield Columns(results, labs.worded.latest(examples), "labs").suffixed("latest")

    def _summaries(self, found: Histories, levels: np.ndarray) -> dict[str, np.ndarray]:
        places = found.nth([TIME, pl.col("value")], lambda n: [0 * n, (n - 2).clip(min=0), n - 1])
        first, previous, latest = levels[places]
        return {
            "latest": latest,
            "recent mean": self._recent_mean(found, levels),
            "mean": found.reduce(np.add, levels) / found.count(),
            "highest": found.reduce(np.maximum, levels),
            "lowest": found.reduce(np.minimum, levels),
            "latest, far from the middle": np.abs(latest),
            "latest, if high": 3 * (latest - _UNUSUAL).clip(min=0),
            "latest, if low": 3 * (-latest - _UNUSUAL).clip(min=0),
            "latest change": latest - previous,
            "change since the first": latest - first,
            "rose since the first": np.sign(latest - first) / 2,
        }

    def _recent_mean(self, found: Histories, levels: np.ndarray) -> np.ndarray:
        def combine(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            """Rows of a time in half-lives, and the sums of weights and of levels as of then."""
            latest = np.maximum(one[:, :1], other[:, :1])
            sums = one * np.exp2(one[:, :1] - latest) + other * np.exp2(other[:, :1] - latest)
            sums[:, :1] = latest
            return sums

        # Undated results are so old that they weigh nothing.
        times = found.column(TIME.dt.epoch("s").fill_null(-(2**62))) / (86_400 * self.half_life)
        _, weights, sums = found.reduce(combine, np.array([times, np.ones_like(times), levels]).T).T
        since_latest = decayed(found.ages(found.latest()), self.half_life)
        return sums * since_latest / (weights * since_latest + 1e-3)

    def redact(self, features: Features, train: Examples) -> None:
        if not isinstance(labs := features.channels.get("labs"), LabBins) or self.tests.is_empty():
            return
        tests = self.tests.join(labs.tests, on=TEST, how="semi", maintain_order="left")
        common = labs.common_values(train)
        scales = np.full((2, len(tests)), np.nan)
        for row, test in enumerate(tests.select(TEST).iter_rows()):
            if test in common:
                points = np.quantile(common[test][0], [0, 0.16, 0.5, 0.84, 1], method="nearest")
                least, low, middle, high, most = blurred(points, *common[test])
                # A blurred point may lie a rounding error from another.
                spread = most - least if np.isclose(low, high) else (high - low) / 2
                scales[:, row] = middle, 0 if np.isclose(least, most) else spread
        tests = tests.with_columns(UNDESCRIBED, middle=scales[0], spread=scales[1])
        self.tests = tests.drop("feature").with_row_index("feature")

    def save(self, folder: Path) -> None:
        self.tests.write_parquet(folder / "tests.parquet")

    def load(self, folder: Path) -> None:
        self.tests = pl.read_parquet(folder / "tests.parquet", glob=False)
