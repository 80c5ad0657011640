"""Worded results and bounds are features wherever labs are read."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from ehrkit.features import FeatureMatrix, FlatFeatures, LabTrends, Summaries, VisitFeatures
from tests.clinic import CUTOFF, QUERY, clinic_tables, store_from
from tests.features.records import context_in, examples_of, lab

RESULTS = {
    "detected": {"result": " DETECTED"},
    "not detected": {"result": "Not  detected"},
    ">60": {"value": 60.0, "comparator": ">"},
    "60": {"value": 60.0},
    "60 H": {"value": 60.0, "result": "H"},
    "1:60": {"value": 60.0, "result": "1:60"},
}
REMARK = "called Ms Marchetti at home"


@pytest.fixture
def examples(tmp_path):
    """Eleven patients for each result, and ten with a remark."""
    results = [*RESULTS.values()] * 11 + [{"result": REMARK}] * 10
    events = [lab(patient, None, None) | result for patient, result in enumerate(results)]
    return examples_of(tmp_path / "data", len(events), events)


def test_each_result_differs_in_every_shape(examples, tmp_path):
    context = context_in(tmp_path)
    visits = VisitFeatures(["labs"]).fit(examples, context)
    found = visits.transform(examples)
    flats = [FlatFeatures(["labs"], groups=groups) for groups in ([], [Summaries()])]
    shapes = [
        np.split(found.features, found.feature_offsets[1:-1]),
        FeatureMatrix(visits, [LabTrends(1.0)]).fit(examples).transform(examples).toarray(),
        *(flat.fit(examples, context).transform(examples).matrix.toarray() for flat in flats),
    ]
    for rows in shapes:
        own = dict(zip(RESULTS, map(tuple, rows), strict=False))
        assert own.pop("1:60") == own["60"]
        assert len(set(own.values())) == len(own)


def test_rare_words_are_neither_features_nor_saved(examples, tmp_path):
    VisitFeatures(["labs"]).fit(examples, context_in(tmp_path)).save(tmp_path / "saved")
    features = VisitFeatures(["labs"]).load(tmp_path / "saved")
    assert [name.split(", ")[1] for name in features.labels["name"]] == [
        *("no number", "bin 1 of 1"),
        *("above a bound", "detected", "h", "not detected"),
    ]
    assert features.coverage(examples) == {"labs": (66, 76)}
    for file in tmp_path.rglob("*.parquet"):
        assert "marchetti" not in str(pl.read_parquet(file).rows()).lower()


def test_only_the_latest_measurement_is_marked_as_such(examples, tmp_path):
    features = FlatFeatures(["labs"], groups=[Summaries()]).fit(examples, context_in(tmp_path))
    days = {"detected": (3, 1, 2), "not detected": (2, 3, 3), "60": (4, 2, 1)}
    events = [
        lab(patient, None, None, before) | RESULTS[name]
        for name, each in days.items()
        for patient, before in enumerate(each)
    ]
    matrix = features.transform(examples_of(tmp_path / "new", 3, events)).matrix.toarray()
    chosen = features.columns["name"].str.ends_with("detected, latest").to_numpy()
    assert matrix[:, chosen].tolist() == [[0, 1], [1, 0], [0, 0]]


@pytest.mark.parametrize("texts", [("Not detected", "Detected"), ("60", ">60")])
def test_a_model_learns_from_them(tmp_path, texts):
    tables = clinic_tables(200)
    tables["events"] = tables["labels"].select(
        "patient_id",
        pl.col("value").replace_strict(dict(enumerate(texts))),
        time=CUTOFF - timedelta(days=2),
        system=pl.lit("LOINC"),
        code=pl.lit("600-7"),
    )
    options = {"modalities": "labs", "tune": False}
    run = store_from(tmp_path, tables).run("lightgbm", "custom", query=QUERY, options=options)
    assert run.metrics["auroc"]["value"] == 1
