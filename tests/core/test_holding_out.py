"""`--test-on` and `--split-by`."""

from pathlib import Path

import polars as pl
import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.experiments.splits import TEST, make_splits
from tests.ingest.extracts import write

QUERY = "SELECT patient_id, TIMESTAMP '2021-01-01' AS cutoff, patient_id % 2 AS label FROM patients"
# Eight hospitals of unequal size, a patient who was at two, and one of whom it is not known.
HOSPITALS = [name for size, name in enumerate("ABCDEFGH", 3) for _ in range(4 * size)] + ["A|B", ""]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospitals")
    people = list(enumerate(HOSPITALS))
    write(
        folder / "files",
        patients="patient_id,hospital\n" + "".join(f"{n},{name}\n" for n, name in people),
        events="patient_id,time,kind,code\n"
        + "".join(f"{n},2020-01-01,other,code{n % 2}\n" for n, _ in people),
    )
    store = ehrkit.open(folder / "ehrkit.duckdb")
    store.ingest("table", folder / "files")
    return store


def hospitals(table):
    return {HOSPITALS[int(patient)] for patient in table["source_id"]}


def test_named_hospitals_are_the_test_set(store, cli):
    words = "run", "lasso", "custom", "--query", QUERY, "--db", store.path, "-o", "tune=false"
    [summary] = cli.json(*words, "--test-on", "Hospital=b,C")
    folder = Path(summary["run"])
    cohort = pl.read_parquet(folder / "cohort.parquet")
    assert hospitals(cohort.filter(split="test")) == {"B", "C"}
    assert hospitals(cohort.remove(split="test")) == set("ADEFGH")
    assert "--test-on Hospital=b,C" in (folder / "run.json").read_text()


@pytest.mark.parametrize(("repeats", "folds"), [(5, None), (1, 3)])
def test_each_hospital_lies_on_one_side(store, repeats, folds):
    cohort = store.cohort("custom", query=QUERY, split_by="hospital")
    tested = []
    for split in make_splits(cohort, 0, repeats, folds):
        sides = [hospitals(cohort.table.filter(split.parts == part)) for part in range(3)]
        assert all(sides)
        assert sorted(name for side in sides for name in side) == list("ABCDEFGH")
        tested.append(frozenset(sides[TEST]))
    assert len(set(tested)) > 1
    if folds:
        assert sorted(name for side in tested for name in side) == list("ABCDEFGH")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_on": "hospital"}, "ATTRIBUTE=VALUE"),
        ({"test_on": "hospital=Z"}, "has the hospital 'z'. They have: a, b"),
        ({"test_on": "hospital=A,B,C,D,E,F,G,H"}, "nobody to train on"),
        ({"split_by": "ward"}, "no attribute 'ward'. They have: hospital"),
        ({"split_by": "hospital", "folds": 9}, "needs 9 values, and has 8"),
        ({"split_by": "hospital", "test_on": "hospital=A"}, "only one of"),
    ],
)
def test_what_cannot_be_held_out(store, options, message):
    with pytest.raises(EhrkitError, match=message):
        store.run("lasso", "custom", query=QUERY, **options)
