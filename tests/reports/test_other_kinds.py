"""The figures and tables of a time to an event, of missing data, and of coefficients."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import ehrkit
from tests.clinic import store_from
from tests.hazards import CODES, extract
from tests.reports.pages import read_table


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    tables, rows, codes = extract(1500, seed=3)
    ids = tables["patients"]["patient_id"]
    lab = {"kind": "measurement", "system": "local", "code": "k", "value": 4.0}
    measured = pl.DataFrame({"patient_id": ids[:700], "time": datetime(2014, 12, 1), **lab})
    events = tables["events"].with_columns(kind=pl.lit("diagnosis"))
    tables["events"] = pl.concat([events, measured], how="diagonal")
    return store_from(tmp_path_factory.mktemp("hazards"), tables), rows, codes


def test_incidence_by_risk_group_is_the_observed_one(study):
    store, rows, _ = study
    # With nobody censored, the incidence is a plain share, and those at risk a plain count.
    rows = rows.with_columns(competing=~pl.col("label"))
    run = store.run("cox", "custom", query=rows, target="survival", horizon="2y", folds=2)
    test = run.predictions.filter(split="test").sort("probability")
    at_risk, first = read_table(run.folder / "paper" / "at-risk.csv"), 0
    points = read_table(run.folder / "paper" / "incidence.csv")
    assert len(at_risk) == 3
    for name, size, *later in at_risk:
        group, first = test.slice(first, int(size)), first + int(size)
        times = np.array([[float(x), float(y)] for series, x, y in points if series == name])
        events = [
            ((group["duration"] <= 365 * x) & group["label"].cast(bool)).sum() for x in times[:, 0]
        ]
        assert times[:, 1] == pytest.approx(np.array(events) / len(group), abs=3e-3)
        assert len(events) > 3 and all(step == 0 or step >= 11 for step in np.diff(events))
        assert later[0] == str((group["duration"] > 365 / 2).sum())


def test_the_coefficients_give_the_risks_and_the_missing_are_counted(study):
    store, rows, codes = study
    model = ehrkit.model("lasso", tune=False, modalities="diagnoses", code_level="code")
    run = store.run(model, "custom", query=rows.select("source_id", "cutoff", "label"))
    terms = {
        row[0]: float(row[-1]) for row in read_table(run.folder / "paper" / "coefficients.csv")
    }
    score = terms["(intercept)"] + codes @ [terms.get(f"ICD10CM {code}", 0) for code in CODES]
    score += terms.get("ICD10CM Z0000", 0)
    score += terms.get("number of diagnosis records", 0) * np.log(2 + codes.sum(axis=1))
    risks = expit(terms["(calibration intercept)"] + terms["(calibration slope)"] * score)
    assert risks == pytest.approx(run.predictions["probability"].to_numpy(), abs=1e-4)

    missing = dict(read_table(run.folder / "paper" / "missing-data.csv"))
    assert missing["Any measurement"] == missing["local k"] == "800 (53.3%)"
    assert (missing["Any diagnosis"], missing["Any note"]) == ("0 (0.0%)", "1,500 (100.0%)")
