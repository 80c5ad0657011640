"""A cell in another unit than its heading's is still that test, for models and for thresholds."""

import numpy as np
import polars as pl
import pytest

import ehrkit

# By heading: its usual value, and the same value in another unit.
COLUMNS = {
    "Weight (kg)": (75, lambda kg: f"{kg / 0.45359237:.6f} lbs."),
    "Temp (C)": (37, lambda celsius: f"{celsius * 1.8 + 32:.6f} F"),
    "Creatinine (mg/dL)": (1.5, lambda mg: f"{mg * 88.4017:.6f} umol / L"),
    "height_cm": (170, lambda cm: f"{cm / 2.54:.6f} in"),
    "Delay (days)": (2, lambda days: f"{days * 24:.6f} h"),
}
SCORES = np.random.default_rng(0).normal(size=(len(COLUMNS), 300))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("units")
    store = ehrkit.open(folder / "store.duckdb", threads=1)
    mapping = folder / "mapping.yaml"
    mapping.write_text(
        "columns: {patient_id: ID, start_time: Start, end_time: End}\n"
        f"known_at_start: {list(COLUMNS)}\noutcomes: [Y]\n"
    )
    for source, first in ("plain", 0), ("mixed", 1000):
        table = {"ID": first + np.arange(300), "Y": (SCORES.sum(axis=0) > 0).astype(int)}
        for (heading, (usual, other)), scores in zip(COLUMNS.items(), SCORES, strict=True):
            table[heading] = [
                other(value) if first and n % 3 == 0 else str(value)
                for n, value in enumerate(usual * (1 + scores / 30))
            ]
        stay = {"Start": pl.lit("2020-01-01 10:00"), "End": pl.lit("2020-01-05 10:00")}
        pl.DataFrame(table).with_columns(**stay).write_csv(path := folder / f"{source}.csv")
        store.ingest("table", path, mapping=mapping, source=source, data_until="2020-12-31")
    return store


def test_risks_do_not_move(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = store.run("lasso", "outcome", column="Y", source="plain")
    plain, mixed = (
        run.predict(store, source=source).sort("patient_id")["probability"].to_numpy()
        for source in ("plain", "mixed")
    )
    assert plain.std() > 0.2
    # A value at the very edge of a bin may be rounded into the next.
    assert np.quantile(abs(plain - mixed), 0.95) < 1e-3


@pytest.mark.parametrize(
    ("column", "threshold"),
    list(
        enumerate(
            [
                "[LOINC:29463-7], above: 75, unit: kg",
                "[LOINC:8310-5], above: 98.6, unit: degF",
                "[LOINC:2160-0], above: 1.5, unit: mg/dL",
                "[LOINC:8302-2], above: 1.7, unit: m",
                "['column:Delay (days)'], above: 2",
            ]
        )
    ),
)
def test_thresholds_find_every_value(store, tmp_path, column, threshold):
    (task := tmp_path / "task.yaml").write_text(
        f"sets: {{high: {{codes: {threshold}}}}}\n"
        "predict_at: {visit: inpatient, moment: start, after: 1h}\n"
        "require: [{has: high}]\noutcome: {value: remaining_stay}\n"
    )
    found = store.cohort(task, source="mixed").table["patient_id"]
    assert sorted(found - 1000) == list(np.flatnonzero(SCORES[column] > 0))
