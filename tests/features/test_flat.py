from datetime import datetime

import numpy as np
import polars as pl
import pytest

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.features import channels
from ehrkit.core.features.flat import FlatFeatures
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.summaries import Summaries
from ehrkit.core.features.totals import Totals
from tests.features.records import context_in, diagnosis, examples_of, lab


def spelled(features, examples):
    """Per example, its columns that are not zero."""
    names = features.columns["name"].to_numpy()
    rows = features.transform(examples).matrix.toarray()
    return [dict(zip(names[row != 0], row[row != 0], strict=True)) for row in rows]


def test_the_window_is_multi_hot_with_counts_and_demographics(tmp_path, monkeypatch):
    monkeypatch.setattr(channels, "BLOCK", 1)
    events = [diagnosis(7, 9, "4019"), diagnosis(7, 2, "4011"), diagnosis(3, None, "4019")]
    # Two examples have this code, but they are one patient.
    events += [diagnosis(7, 9, "311")]
    births = [datetime(1950, 6, 1)] * 2 + [datetime(1970, 6, 1)] * 2
    people = {"patient": [7, 7, 3, 5], "sex": ["F", "F", "M", None], "birth_date": births}
    examples = examples_of(tmp_path / "data", 4, events, **people)
    features = FlatFeatures().fit(examples, context_in(tmp_path))

    count, sex = "number of diagnosis records", "sex (female)"
    assert dict(features.columns["name", "patients"].iter_rows()) == {
        "ICD9CM 401": 2,
        count: 2,
        sex: 2,
        "age": 3,
    }
    assert spelled(features, examples) == [
        pytest.approx({"ICD9CM 401": 1, count: np.log(4), sex: 1, "age": 1}),
        pytest.approx({"ICD9CM 401": 1, count: np.log(4), sex: 1, "age": 1}),
        pytest.approx({"ICD9CM 401": 1, count: np.log(2), sex: -1, "age": -1}),
        pytest.approx({"age": -1}),
    ]


def test_demographics_alone_are_enough(tmp_path):
    examples = examples_of(tmp_path / "data", 2, sex=["F", "M"])
    features = FlatFeatures().fit(examples, context_in(tmp_path))
    assert spelled(features, examples) == [{"sex (female)": 1}, {"sex (female)": -1}]


def test_patients_with_nothing_in_common_are_refused(tmp_path):
    examples = examples_of(tmp_path / "data", 2, [diagnosis(0, 1, "311")])
    with pytest.raises(EhrkitError, match="No two training patients share any diagnoses"):
        FlatFeatures().fit(examples, context_in(tmp_path))


def test_summaries_keep_units_apart_and_a_result_of_zero_from_none(tmp_path):
    events = []
    for example in (0, 1):
        events += [diagnosis(example, 9, "311"), diagnosis(example, 3, "311")]
        results = {8: 5.0, 7: -2.0, 4: 0.0, 1: None}
        events += [lab(example, value, "a", days) for days, value in results.items()]
        events.append(lab(example, 100.0, "b", None))
    examples = examples_of(tmp_path / "data", 3, events)
    features = FlatFeatures(["diagnoses", "labs"], groups=[Summaries(), Totals()])
    rows = spelled(features.fit(examples, context_in(tmp_path)), examples)

    in_a = {"count": 4, "recency": 1 / 2, "latest": 1, "lowest": -2, "median": 1, "highest": 6}
    in_b = {"count": 1, "lowest": 101, "median": 101, "highest": 101}
    assert rows[2] == {}
    assert rows[0] == pytest.approx(
        {"ICD9CM 311, count": 2, "ICD9CM 311, recency": 1 / 4}
        | {f"LOINC 2345-7 (a), {name}": value for name, value in in_a.items()}
        | {f"LOINC 2345-7 (b), {name}": value for name, value in in_b.items()}
        | {"number of diagnosis records": np.log(3), "number of measurement records": np.log(6)}
    )


def test_an_inner_fold_learns_from_its_own_rows_alone(tmp_path):
    events = [diagnosis(i, 1, "311" if i < 2 else "4019") for i in range(4)]
    examples = examples_of(tmp_path / "data", 4, events + [lab(i, float(i)) for i in range(4)])
    context = context_in(tmp_path)
    whole, fold = (
        FlatFeatures(["diagnoses", "labs"]).fit(part, context)
        for part in (examples, examples.take([0, 1]))
    )
    assert "ICD9CM 401" in whole.columns["name"]
    assert "ICD9CM 401" not in pl.concat([fold.columns["name"], fold.labels["name"]])
    assert fold.channels["labs"].bins["low"].to_list() == [0, 1]


def test_a_column_group_of_ones_own_stands_beside_the_others(tmp_path):
    class Weekday(ColumnGroup):
        def columns(self, features, examples):
            yield Columns.of(examples.table.select(weekday=pl.col("cutoff").dt.weekday()))

    examples, context = examples_of(tmp_path / "data", 2, sex=["F", "M"]), context_in(tmp_path)
    FlatFeatures().fit(examples, context)
    FlatFeatures(groups=[Weekday(), Totals()]).fit(examples, context).save(tmp_path / "saved")
    loaded = FlatFeatures(groups=[Weekday(), Totals()]).load(tmp_path / "saved")
    assert spelled(loaded, examples)[1] == {"weekday": 1, "sex (female)": -1}
