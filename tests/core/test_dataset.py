"""A cohort's inputs as arrays."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import ehrkit
from tests.clinic import QUERY, clinic_tables, store_from, write_tables


def test_the_matrix_has_a_runs_split_and_carries_the_signal(clinic):
    data = clinic.cohort("custom", query=QUERY).features(seed=3)
    run = clinic.run("counting", "custom", query=QUERY, seed=3)
    assert data.X.shape == (160, len(data.names))
    assert data.split.tolist() == run.cohort["split"].to_list()
    assert data.source_id.tolist() == run.cohort["source_id"].to_list()
    train, test = data.split == "train", data.split == "test"
    fitted = LogisticRegression().fit(data.X[train], data.y[train], data.weights[train])
    assert roc_auc_score(data.y[test], fitted.decision_function(data.X[test])) > 0.8


def test_nothing_is_learned_from_held_out_patients(clinic, tmp_path):
    data = clinic.cohort("custom", query=QUERY).features(ehrkit.FlatFeatures(["diagnoses"]))
    tables = clinic_tables()
    held_out = pl.col("patient_id").is_in(data.source_id[data.split != "train"].tolist())
    tables["events"] = tables["events"].with_columns(
        code=pl.when(held_out).then(pl.lit("999")).otherwise("code")
    )
    tables["notes"] = tables["notes"].with_columns(
        text=pl.when(held_out).then(pl.lit("zebra")).otherwise("text")
    )
    cohort = store_from(tmp_path / "changed", tables).cohort("custom", query=QUERY)
    assert cohort.features(ehrkit.FlatFeatures(["diagnoses"])).names == data.names
    assert "ICD9CM 428" in (names := cohort.visits().names) and "ICD9CM 999" not in names
    assert "breathless" in (words := cohort.notes().names) and "zebra" not in words


def test_visits_and_notes_come_as_tensors(clinic):
    cohort = clinic.cohort("custom", query=QUERY)
    visits, notes = cohort.visits(), cohort.notes()
    assert visits.X.visit_offsets.diff().tolist() == notes.X["groups_per_example"].tolist()
    assert notes.X["words_per_sentence"].sum() == len(notes.X["words"])
    assert np.array(notes.names)[notes.X["words"][0].item()].isalpha()


def test_a_cohort_is_not_joined_to_replaced_data(clinic, tmp_path):
    cohort = clinic.cohort("custom", query=QUERY)
    files = write_tables(tmp_path / "others", clinic_tables(seed=1))
    clinic.ingest("table", files, source="clinic", replace=True)
    with pytest.raises(ehrkit.EhrkitError, match="store has changed"):
        cohort.features()
