"""A simulation may draw the same random numbers as the split."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

import ehrkit
from ehrkit.core.experiments.splits import TEST, make_splits
from tests.ingest.extracts import write

PATIENTS = 2000
IDS = [f"p{n:04}" for n in range(PATIENTS)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    write(
        folder / "files",
        patients="patient_id\n" + "".join(f"{id}\n" for id in IDS),
        events="patient_id,time,kind,code\n" + "".join(f"{id},2020-01-01,other,a\n" for id in IDS),
    )
    store = ehrkit.open(folder / "ehrkit.duckdb")
    store.ingest("table", folder / "files")
    return store


def simulate(store, seed):
    """Ages, and a cohort whose risk rises with them."""
    random = np.random.default_rng(seed)
    age = random.uniform(20, 90, PATIENTS)
    label = random.random(PATIENTS) < 1 / (1 + np.exp((60 - age) / 15))
    labels = pl.DataFrame({"source_id": IDS, "cutoff": datetime(2021, 1, 1), "label": label})
    return age, store.cohort("custom", query=labels)


@pytest.mark.parametrize("seed", [0, 42])
def test_test_patients_are_typical_when_the_seeds_are_equal(store, seed):
    age, cohort = simulate(store, seed)
    [split] = make_splits(cohort, seed, 1, None)
    assert age[split.parts == TEST].mean() == pytest.approx(age.mean(), abs=3)


def test_other_cohorts_keep_the_test_patients_of_the_first_release(store):
    _, cohort = simulate(store, 7)
    [split] = make_splits(cohort, 0, 1, None)
    draws = np.random.default_rng([0, 0]).random(PATIENTS)
    for label in (0, 1):
        has, tested = cohort.labels[:, 0] == label, split.parts == TEST
        assert draws[has & tested].max() < draws[has & ~tested].min()
