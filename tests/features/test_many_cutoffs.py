"""One pass over a shared timeline gives what each example would get alone."""

from collections import defaultdict
from datetime import datetime, timedelta
from statistics import median

import numpy as np
import polars as pl
import pytest

from ehrkit import Examples
from ehrkit.core.features import channels
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.features import (
    TIME,
    FeatureMatrix,
    FlatFeatures,
    Histories,
    Indicators,
    LabTrends,
    RecentCodes,
    Summaries,
    Totals,
    Utilisation,
    VisitFeatures,
)
from tests.features.records import context_in

START, HOUR, HALF_LIFE = datetime(2020, 1, 1), timedelta(hours=1), 0.5
MODALITIES = ["diagnoses", "labs", "topics", "demographics"]
THEMES = ["cardiac valve murmur artery " * 3, "tearful hopeless insomnia withdrawn " * 3]


def random_tables(seed, patients=6):
    """Times lie on a coarse grid, so that they tie; rows become known out of their order."""
    random = np.random.default_rng(seed)

    def dated(count):
        for hour, delay in random.integers((0, -2), (120, 30), (count, 2)).tolist():
            time = START + hour * HOUR
            patient = int(random.integers(patients - 1))
            yield {
                "patient": patient,
                "time": time if random.random() < 0.95 else None,
                "known_at": time + delay * HOUR,
            }

    def content():
        code = {"system": "local", "code": str(random.integers(5))}
        if random.random() < 0.4:
            return code | {"kind": "diagnosis"}
        value = random.choice([None, 0.0, *random.normal(size=8).round(1)])
        return code | {"kind": "measurement", "value": value}

    people = [
        {
            "patient": int(random.integers(patients)),
            "cutoff": START + hour * HOUR,
            "start": START + (hour - length) * HOUR if random.random() < seed % 3 / 2 else None,
        }
        for hour, length in random.integers((0, 0), (150, 80), (70, 2)).tolist()
    ]
    stays = pl.DataFrame(dated(20)).select("patient", start_time="time", end_time="known_at")
    return {
        "examples": pl.DataFrame(people, schema_overrides={"start": pl.Datetime}),
        "events": pl.DataFrame([row | content() for row in dated(500)], infer_schema_length=None),
        "notes": pl.DataFrame([row | {"text": THEMES[random.integers(2)]} for row in dated(60)]),
        "visits": stays.with_columns(kind=pl.lit("inpatient")),
    }


def fitted(examples, folder):
    topics = TopicOptions(count=2, iterations=10)
    visits = VisitFeatures(MODALITIES, topics).fit(examples, context_in(folder))
    groups = [Indicators(), Summaries(), Totals(), Utilisation()]
    groups += [RecentCodes(HALF_LIFE), LabTrends(HALF_LIFE)]
    return visits, FeatureMatrix(visits, groups).fit(examples)


def histories_by_hand(examples):
    found = defaultdict(list)
    for event in examples.events().with_columns(at=TIME).collect().iter_rows(named=True):
        found[event["row"], event["kind"], event["code"]].append(event)
    return found


@pytest.mark.parametrize("seed", range(6))
def test_range_queries_equal_a_loop(seed):
    examples = Examples.from_frames(**random_tables(seed)).take(np.arange(70) % 5 > 0)
    rows = examples.timeline("events").with_columns(feature=pl.col("code").cast(int))
    found = Histories.of(examples, "events", rows).where(pl.col("value").is_not_null())
    values = found.column("value")
    [middle] = found.nth([pl.col("value")], lambda n: [n // 2])
    summaries = (
        found.count(),
        found.reduce(np.add, values),
        values[middle],
        found.count_distinct(TIME.dt.date()),
    )

    twin = []
    for (row, _, code), events in sorted(histories_by_hand(examples).items()):
        if events := [event for event in events if event["value"] is not None]:
            own, days = sorted(e["value"] for e in events), {e["at"].date() for e in events}
            twin.append((row, int(code), len(own), sum(own), own[len(own) // 2], len(days)))
    assert len(twin) > 50
    ours = np.column_stack([found.example, found.key("feature"), *summaries])
    np.testing.assert_allclose(ours, twin, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_columns_equal_an_obvious_twin(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(channels, "BLOCK", 40)
    examples = Examples.from_frames(**random_tables(seed), scratch=tmp_path)
    _, matrix = fitted(examples, tmp_path)
    values, cutoffs = matrix.transform(examples).toarray(), examples.table["cutoff"]
    columns = {key: i for i, key in enumerate(matrix.columns["group", "name", "recent"].rows())}
    scales = matrix.groups[-1].tests.rows_by_key("code", named=True, unique=True)

    def weight(row, event):
        return 0.5 ** ((cutoffs[row] - event["at"]) / timedelta(days=HALF_LIFE))

    twin = np.zeros_like(values)
    for (row, kind, code), events in histories_by_hand(examples).items():
        name, latest = f"local {code}", max(events, key=lambda event: event["at"])
        if kind == "diagnosis":
            days = len({event["at"].date() for event in events})
            twin[row, columns["codes", name, False]] = 1 + 0.3 * np.log(days)
            twin[row, columns["codes", name, True]] = weight(row, latest)
        elif numbers := [event for event in events if event["value"] is not None]:
            raw = [event["value"] for event in numbers]
            summaries = {"lowest": min(raw), "median": median(raw), "highest": max(raw)}
            if timed := [event["value"] for event in numbers if event["time"]]:
                summaries["latest"] = timed[-1]
            for summary, value in summaries.items():
                twin[row, columns["", f"{name}, {summary}", False]] = value + (value >= 0)

            numbers.sort(key=lambda event: (event["at"], event["value"]))
            raw = np.array([event["value"] for event in numbers])
            levels = np.arcsinh((raw - scales[code]["middle"]) / scales[code]["spread"]) / 2
            weights = np.array([weight(row, event) for event in numbers])
            for summary, value in {
                "latest": levels[-1],
                "mean": levels.mean(),
                "recent mean": levels @ weights / (weights.sum() + 1e-3),
                "lowest": levels.min(),
                "latest change": levels[-1] - levels[-2:][0],
                "change since the first": levels[-1] - levels[0],
            }.items():
                twin[row, columns["labs", f"{name}, {summary}", False]] = value
    checked = twin.any(axis=0)
    assert checked.sum() == 5 * 12
    np.testing.assert_allclose(values[:, checked], twin[:, checked], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_no_row_outside_its_range_changes_a_bit_of_an_example(tmp_path, seed):
    tables = random_tables(seed)
    examples = Examples.from_frames(**tables, scratch=tmp_path)
    visits, matrix = fitted(examples, tmp_path)
    values, sequences = matrix.transform(examples).toarray(), visits.transform(examples)
    assert matrix.transform(examples.take(slice(0))).shape == (0, values.shape[1])
    for row in np.argsort(examples.extent()["events"].to_numpy())[[20, 45, 69]].tolist():
        person = tables["examples"].row(row, named=True)
        sees = (pl.col("patient") == person["patient"]) & pl.col("known_at").is_between(
            person["start"] or datetime.min, person["cutoff"]
        )
        # A running sum that had taken in values like these would have lost the example's own.
        huge = tables["events"].remove(sees).with_columns(pl.col("value") * 1e30, time=START)
        rewritten = tables | {
            "events": pl.concat([tables["events"].filter(sees), huge, huge.head(77)]),
            "notes": tables["notes"].with_columns(
                text=pl.when(sees).then("text").otherwise(pl.lit(THEMES[0]))
            ),
        }
        crowd = Examples.from_frames(**rewritten, scratch=tmp_path)
        for batch, place in ((crowd, row), (examples.take([row]), 0)):
            assert np.array_equal(matrix.transform(batch).toarray()[place], values[row])
            found, wanted = visits.transform(batch).take([place]), sequences.take([row])
            np.testing.assert_equal(vars(found), vars(wanted))


def test_what_no_training_example_sees_is_not_learned(tmp_path):
    tables = random_tables(0)
    limit = START + 60 * HOUR
    late = tables["events"].filter(pl.col("known_at") > limit)
    changed = [late.with_columns(code=pl.lit("new")), late.with_columns(value=pl.lit(99.0))]
    learned = []
    for name, events in {
        "plain": tables["events"],
        "changed": pl.concat([tables["events"], *changed]),
    }.items():
        examples = Examples.from_frames(**tables | {"events": events})
        train = examples.take((examples.table["cutoff"] <= limit).to_numpy())
        features = FlatFeatures(["diagnoses", "labs"]).fit(train, context_in(tmp_path / name))
        learned.append((features.columns.rows(), features.channels["labs"].bins.rows()))
    assert learned[0] == learned[1]
    assert "new" in examples.events().collect()["code"]
