"""The tasks whose labels come from the user: phenotyping and custom."""

import polars as pl
import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.cohorts.classes import target_with
from ehrkit.core.targets import MISSING, Target
from ehrkit.plugins.tasks.custom.task import Custom
from ehrkit.plugins.tasks.phenotyping.task import Phenotyping
from tests.tasks.timelines import (
    Event,
    Label,
    Note,
    Patient,
    cut,
    day,
    examples_of,
    labels_of,
    store_of,
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    record = [Event(day(0)), Event(day(9), "drug:aspirin"), Note(None, "Undated.")]
    patients = {
        "a": Patient([*record, Label("Gout", "Y", "train"), Label("Crohn's", "N", "train")]),
        "b": Patient([Label("Gout", " y", "test", day(2)), Label("Gout", "N", "test", day(1))]),
        "c": Patient([Label("Gout", "Q", "train"), Label("Crohn's", None, "train")]),
        "d": Patient([Label("Gout", "N"), Label("Crohn's", "N"), Label("Crohn's", "Y")]),
        "e": Patient([Note(None, "Never judged.")]),
    }
    return store_of(tmp_path_factory.mktemp("labelled"), patients)


@pytest.mark.parametrize(
    "classes",
    [
        "N|Y",
        "0|1",
        "2|10",
        "not met|met",
        "U|Y",
        "N|U|Q|Y",
        "no|Asthma",
        "non-smoker|current",
        "alive|dead",
        "survived|died",
        "survivor|non-survivor",
        "healthy|diabetes",
        "low|high",
    ],
)
def test_the_positive_class_comes_last(classes):
    ordered = tuple(classes.split("|"))
    assert target_with("x", reversed(ordered)).classes == ordered


def test_a_label_set(store):
    cohort = store.cohort("phenotyping", labels="set")
    assert [*cohort.targets] == [Target("Crohn's", ("N", "Y")), Target("Gout", ("N", "Q", "Y"))]
    assert cohort.labels.tolist() == [[0, 2], [MISSING, 2], [MISSING, 1], [MISSING, 0]]
    assert cohort.table["split"].to_list() == ["train", "test", "train", None]
    assert [*cohort.tallies.values()] == [1]


def test_an_unknown_label_set(store):
    with pytest.raises(EhrkitError, match="one of: set, icd"):
        store.cohort("phenotyping", labels="other")


@pytest.mark.parametrize(("labelled", "patients"), [(True, {"a"}), (False, {"a", "e"})])
def test_icd_labels_withhold_diagnoses_from_the_whole_record(store, labelled, patients):
    cohort, inputs = cut(store, Phenotyping(labels="icd"), labelled)
    assert set(cohort.table["source_id"]) == patients
    assert inputs.scan("events").collect()["code"].to_list() == ["aspirin"]
    assert "Undated." in inputs.scan("texts").collect()["text"]


def test_a_phenotype_as_of_a_time_reads_nothing_later(store):
    _, inputs = cut(store, Phenotyping(labels="set"), False, day(5))
    assert inputs.scan("events").collect()["code"].to_list() == ["4019"]
    assert inputs.scan("texts").collect().is_empty()


def test_a_query_in_a_file(store, tmp_path):
    file = tmp_path / "my cohort.sql"
    file.write_text(
        """\ufeffSELECT patient_id, DATE '2020-01-10' AS Cutoff, Cutoff - 3 AS start,
            source_id = 'a' AS label, [sex] AS groups FROM patients; -- everyone""",
        encoding="utf-8",
    )
    task = Custom(query=str(file))
    file.unlink()
    cohort, _ = cut(store, task)
    assert labels_of(cohort) == {"a": 1, "b": 0, "c": 0, "d": 0, "e": 0}
    assert cohort.table["groups"].to_list() == [["F"]] * 5
    scored, _ = cut(store, task, False, day(20), cohort.frozen)
    assert examples_of(scored, "start", "cutoff") == {("a", day(17), day(20))}


def test_a_cutoff_given_as_text_keeps_its_wall_clock(store):
    query = "SELECT patient_id, '2020-01-02T00:00:00+05:00' AS cutoff, 1 AS label FROM patients"
    assert set(store.cohort("custom", query=query).table["cutoff"]) == {day(1)}


def test_a_cutoff_in_utc_is_put_on_the_hospitals_clock(tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id\na\n")
    (tmp_path / "visits.csv").write_text("patient_id,start_time\na,2020-01-01 09:00\n")
    files, store = [*tmp_path.glob("*.csv")], ehrkit.open(tmp_path / "store.duckdb")
    query = "SELECT 'a' AS source_id, TIMESTAMPTZ '2020-01-01 10:00-05:00' AS cutoff, 1 AS label"
    store.ingest("table", *files, source="zoned", timezone="America/New_York")
    assert store.cohort("custom", query=query).table["cutoff"].item() == day(0, 10)
    store.ingest("table", *files, source="local")
    with pytest.raises(EhrkitError, match="returns cutoff in UTC"):
        store.cohort("custom", query=query, source="local")


def test_a_population_of_ones_own_ids(store):
    chosen = "SELECT unnest(['a', 'c']) AS {}"
    cohort = store.cohort("phenotyping", labels="set", population=chosen.format("source_id"))
    assert set(labels_of(cohort)) == {"a", "c"}
    with pytest.raises(EhrkitError, match="own ids as source_id"):
        store.cohort("phenotyping", labels="set", population=chosen.format("patient_id"))


def test_text_labels_are_classes(store):
    query = "SELECT patient_id, now() AS cutoff, if(source_id = 'a', 'met', 'not met') AS label"
    cohort = store.cohort("custom", query=f"{query} FROM patients")
    assert [*cohort.targets] == [Target("label", ("not met", "met"))]
    assert cohort.positives == 1
    assert cohort.question.endswith("'met'?")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT patient_id, 1 AS label FROM patients", "lacks cutoff"),
        ("SELECT source_id AS patient_id, now() cutoff, 1 AS label FROM patients", "source_id"),
        ("SELECT 10006 AS patient_id, now() AS cutoff, 1 AS label", "no known patient"),
        ("SELECT patient_id, 2020 AS cutoff, 1 AS label FROM patients", "TIMESTAMP or a DATE"),
        ("SELECT patient_id, now() AS cutoff, 0.7 AS label FROM patients", "not 0.7"),
        ("SELECT patient_id, now() AS cutoff, [1, 0] AS label FROM patients", "a list"),
        ("SELECT patient_id FROM patient", "does not exist"),
        ("DELETE FROM patients", "one SELECT"),
        ("cohort.sql", "cannot be read"),
    ],
)
def test_mistaken_queries(store, query, message):
    with pytest.raises(EhrkitError, match=message):
        store.cohort("custom", query=query)


def outcomes(**labels):
    return pl.DataFrame({"source_id": [*labels], "cutoff": day(9), "label": [*labels.values()]})


def test_a_positive_that_is_not_plain_must_be_named(store):
    rows = outcomes(a="died", b="home")
    with pytest.raises(EhrkitError, match=r"'died' or 'home'.*--positive"):
        store.cohort("custom", query=rows)
    with pytest.raises(EhrkitError, match=r"no label has that value. They are: died, home"):
        store.cohort("custom", query=rows, positive="dead")
    cohort = store.cohort("custom", query=rows, positive="Died")
    assert labels_of(cohort) == {"a": 1, "b": 0}
    assert [*cohort.targets] == [Target("label", ("home", "died"))]


@pytest.mark.parametrize(("other", "label"), [("?", {}), ("transferred", {"c": 0})])
def test_every_yes_is_positive_beside_another_word(store, other, label):
    cohort = store.cohort("custom", query=outcomes(a="yes", b="Y", c=other), positive="yes")
    assert labels_of(cohort) == {"a": 1, "b": 1} | label


def test_letters_that_name_classes_are_no_answers(store):
    [target] = store.cohort("custom", query=outcomes(a="F", b="N", c="M")).targets
    assert set(target.classes) == {"F", "N", "M"}


def test_a_label_set_takes_a_positive_too(tmp_path):
    patients = {end: Patient([Label("end", end)]) for end in ("died", "home")}
    store = store_of(tmp_path, patients)
    with pytest.raises(EhrkitError, match="--positive"):
        store.cohort("phenotyping", labels="set")
    assert labels_of(store.cohort("phenotyping", labels="set", positive="died"))["died"] == 1


def test_classes_are_frozen(store):
    trained, _ = cut(store, Custom(query=outcomes(a="died", b="home", c="rehab"), positive="died"))
    assert labels_of(trained) == {"a": 1, "b": 0, "c": 0}
    task = Custom(query=outcomes(d="home"), positive="died")
    other, _ = cut(store, task, frozen=trained.frozen)
    assert (other.targets, labels_of(other)) == (trained.targets, {"d": 0})


def test_predict_keeps_the_history_of_training_whoever_is_scored(store):
    rows = outcomes(a=1, b=0, c=0).with_columns(start=pl.Series([day(8), day(2), day(2)]))
    task = Custom(query=rows)
    trained, _ = cut(store, task)
    recorded = task.options.model_dump(mode="json")
    assert recorded["query"].startswith("a data frame of 3 rows")
    assert recorded != Custom(query=rows.with_columns(label=1)).options.model_dump(mode="json")
    scored, _ = cut(store, Custom(**recorded), False, day(20), trained.frozen)
    assert examples_of(scored, "start") == {("a", day(13))}
    with pytest.raises(EhrkitError, match="which the run does not keep"):
        cut(store, Custom(**recorded), frozen=trained.frozen)


def test_a_data_frame_from_pandas(store):
    pytest.importorskip("pandas")
    cohort = store.cohort("custom", query=outcomes(a=True, b=False).to_pandas())
    assert labels_of(cohort) == {"a": 1, "b": 0}
    assert cohort.table.columns[0] == "source_id"


@pytest.mark.parametrize("positive", [(), "yes"])
def test_spelling_makes_no_class_and_a_missing_word_no_negative(store, positive):
    rows = pl.DataFrame({"source_id": [*"abcde"], "label": ["yes", "Yes ", "no", "NA", ""]})
    cohort = store.cohort("custom", query=rows.with_columns(cutoff=day(1)), positive=positive)
    assert labels_of(cohort) == {"a": 1, "b": 1, "c": 0}
