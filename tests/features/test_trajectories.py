"""The running summaries for trees, beside an obvious twin, and the clinical scores by hand."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from ehrkit import EhrkitError, Examples, FlatFeatures
from ehrkit.core.base.resources import Resources, using
from ehrkit.core.features import matrix as matrices
from ehrkit.features import Trajectories, tree_groups
from tests.features.records import context_in, lab
from tests.features.records import examples_of as whole_records
from tests.series.stays import START, draw, examples_of


def table_of(features, examples):
    return pl.from_numpy(features.transform(examples).matrix, features.columns["name"].to_list())


def fitted(examples, folder, groups=None):
    features = FlatFeatures(["labs"], groups=groups or tree_groups(), may_be_dense=True)
    return features.fit(examples, context_in(folder))


@pytest.mark.parametrize("late", [False, True])
def test_summaries_equal_those_of_each_example_alone(late, tmp_path):
    people, events = draw(int(late))
    examples = examples_of(people, events if late else events.with_columns(known_at="time"))
    found = table_of(fitted(examples, tmp_path, [Trajectories(["12h", "3h"])]), examples)
    rows = examples.events().collect().join(examples.table, on="row").sort("time")
    hours, value = (pl.col("cutoff") - pl.col("time")).dt.total_minutes() / 60, pl.col("value")
    course = {
        "number of values": pl.len(),
        "mean": value.mean(),
        "lowest": value.min(),
        "highest": value.max(),
        "spread": value.std(),
        "change": pl.when(pl.len() > 1).then(value.last() - value.first()),
    }
    whole = {
        "latest": value.last(),
        "first": value.first(),
        "latest change": value.diff().last(),
        "hours since the latest": hours.min(),
    }
    compared = set()
    for code in "abc":
        for period, length in {"": 1e6, " in 3 hours": 3, " in 12 hours": 12}.items():
            own = rows.filter(hours < length, code=code).group_by("row")
            twin = own.agg(**course, **({} if period else whole))
            twin = examples.table.select("row").join(twin, "row", "left").sort("row").drop("row")
            for column in twin:
                compared.add(name := f"local {code}, {column.name}{period}")
                assert ((found[name] == 0) == column.is_null()).all(), name
                np.testing.assert_allclose(
                    found[name], column.fill_null(0), atol=1e-4, err_msg=name
                )
    assert compared == {name for name in found.columns if name.startswith("local")}
    recent = rows.filter(hours < 3)["row"].to_numpy()
    counted = found["number of values of common tests in 3 hours"]
    np.testing.assert_allclose(counted, np.bincount(recent, minlength=len(examples)), atol=1e-6)


def test_no_other_row_block_or_thread_changes_a_bit(tmp_path, monkeypatch):
    people, events = draw(2)
    examples = examples_of(people, events)
    features = fitted(examples, tmp_path)
    values = features.transform(examples).matrix
    assert features.transform(examples.take(slice(0))).matrix.shape == (0, values.shape[1])
    for row in (4, 21, 40):
        person = people.row(row, named=True)
        sees = pl.col("known_at").is_between(person["start"], person["cutoff"])
        sees &= pl.col("patient") == person["patient"]
        others = events.remove(sees).with_columns(pl.col("value") * 1e300)
        others = others.with_columns(time=pl.col("known_at") - timedelta(hours=1))
        crowd = examples_of(people, pl.concat([events.filter(sees), others]))
        assert np.array_equal(features.transform(crowd).matrix[row], values[row])
        assert np.array_equal(features.transform(examples.take([row])).matrix[0], values[row])

    monkeypatch.setattr(matrices, "_BLOCK_CELLS", 30 * values.shape[1])
    with using(Resources(threads=2)):
        assert np.array_equal(features.map(np.array, examples), values)
    features.save(tmp_path)
    sparse = FlatFeatures(["labs"], groups=tree_groups()).load(tmp_path)
    assert np.array_equal(sparse.transform(examples).matrix.toarray(), values)


def test_a_memory_limit_makes_blocks_smaller_and_refuses_a_large_matrix(tmp_path):
    people, events = draw(0)
    features = fitted(examples_of(people, events), tmp_path)
    many = Examples.from_frames(pl.DataFrame({"patient": np.arange(100_000), "cutoff": START}))
    with using(Resources(threads=1, memory=250_000_000)):
        sizes = features.map(lambda block: np.array([block.nbytes]), many)
        with pytest.raises(EhrkitError, match=r"Give --memory 0\.6GB"):
            features.transform(many)
    assert sizes.sum() == 4 * len(many) * len(features.columns) > sizes.max() > 0
    assert sizes.max() < 250_000_000 / 15


def test_ratios_and_scores_of_undated_results_in_other_units(tmp_path):
    results = {
        "8867-4": (120, "/min"),
        "8480-6": (80, "mmHg"),
        "9279-1": (20, "/min"),
        "8310-5": (102.2, "[degF]"),
        "2703-7": (90, "mmHg"),
        "3150-0": (0.5, None),
    }
    events = [
        lab(patient, value, unit, None, code)
        for patient in range(12)
        for code, (value, unit) in results.items()
    ]
    events.append(lab(12, 60, "/min", None, "8867-4"))
    examples = whole_records(tmp_path, 14, events)
    found = table_of(fitted(examples, tmp_path), examples)
    names = "shock index", "PaO2/FiO2", "partial SIRS score", "partial NEWS score"
    found = found.select(f"{name}, latest" for name in names)
    # NEWS: 2 for the pulse, 3 for the pressure, 1 for 39 degrees and 2 for oxygen.
    assert found.row(0) == pytest.approx((1.5, 180, 2, 8))
    assert [value != 0 for value in found.row(12)] == [False, False, True, True]
    assert found.row(12) == pytest.approx((0, 0, 0, 0), abs=1e-6)
    assert found.row(13) == (0, 0, 0, 0)


def test_rare_tests_and_results_without_a_number_are_still_read(tmp_path):
    events = [lab(patient, 90 + patient) for patient in range(20)]
    events += [lab(20, None), lab(21, None)]
    events += [lab(patient, 1.5, code="2160-0") for patient in (0, 1)]
    examples = whole_records(tmp_path, 22, events)
    features = FlatFeatures(["labs"], groups=tree_groups()).fit(examples, context_in(tmp_path))
    names = features.columns["name"].to_list()
    values = features.transform(examples).matrix.toarray()
    assert len(names) == len({*names})
    assert values[21, names.index("LOINC 2345-7 (mg/dL), count")] == 1
    assert values[1, names.index("LOINC 2345-7 (mg/dL), latest")] == 91
    assert values[1, names.index("LOINC 2160-0 (mg/dL), latest")] == 2.5


def test_a_steady_value_on_the_edge_of_a_band_scores_alike_in_its_mean(tmp_path):
    steady = {"8867-4": (91, "/min"), "8480-6": (111, "mmHg"), "9279-1": (12, "/min")}
    events = [
        lab(patient, value - (patient >= 12) * (patient % 5 + 1), unit, days, code)
        for patient in range(24)
        for days in (0.1, 0.2)
        for code, (value, unit) in (steady | {"9269-2": (15, None)}).items()
    ]
    examples = whole_records(tmp_path, 24, events)
    found = table_of(fitted(examples, tmp_path, tree_groups(["1d"])), examples)
    latest, of_means = found.select("^partial NEWS score, .*$")
    assert of_means.to_list() == latest.to_list()
