"""An input that gives the label away is named, with its place in the stay."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests import hazards
from tests.clinic import store_from

PATIENTS = 300


def flags_with(tmp_path, leak):
    rng = np.random.default_rng(0)
    stays = pl.DataFrame({"patient_id": range(PATIENTS), "died": rng.random(PATIENTS) < 0.2})
    start = pl.lit(datetime(2020, 1, 1, 8)) + pl.duration(days="patient_id")
    stays = stays.with_columns(start_time=start, noise=rng.normal(size=PATIENTS))
    at = pl.col("start_time") + timedelta(hours=3)
    signs = {
        "code": {"code": pl.when("died").then(pl.lit("X9"))},
        "some": {"code": pl.when(pl.col("died"), pl.col("noise") > 0).then(pl.lit("X9"))},
        "value": {"code": pl.lit("X9"), "value": pl.col("noise") - 4 * pl.col("died")},
        "result": {
            "code": pl.lit("X9"),
            "value": pl.when("died").then(pl.lit("POS")).otherwise(pl.lit("NEG")),
        },
        "weak": {"code": pl.lit("X9"), "value": pl.col("noise") + pl.col("died")},
    }
    common = {"time": at, "system": pl.lit("local"), "kind": pl.lit("measurement")}
    planted = stays.select("patient_id", **common, **signs.get(leak, {"code": pl.lit("X1")}))
    word = pl.when(pl.col("died") & (leak == "word")).then(pl.lit("Expired."))
    tables = {
        "patients": stays.select("patient_id", sex=pl.Series(rng.choice(["F", "M"], PATIENTS))),
        "visits": stays.select(
            "patient_id",
            "start_time",
            "died",
            visit_id=1,
            kind=pl.lit("inpatient"),
            end_time=pl.col("start_time") + timedelta(days=4),
        ),
        "events": planted.drop_nulls("code"),
        "notes": stays.select("patient_id", time=at, text=word.otherwise(pl.lit("Resting."))),
    }
    options = {"tune": False, "modalities": "demographics"}
    run = store_from(tmp_path, tables).run("lasso", "mortality", options=options)
    flags = [flag for flag in run.results["flags"] if flag.startswith("Possible leak")]
    assert ("Possible leak" in (run.folder / "report.html").read_text()) == bool(flags)
    return flags


@pytest.mark.parametrize(
    ("leak", "name"),
    {
        "code": "local X9 alone",
        "some": "local X9 alone",
        "value": "the value of local X9 alone",
        "result": "local X9 = POS alone",
        "word": 'the word "expired" alone',
    }.items(),
)
def test_a_deciding_input_is_named_with_its_time(tmp_path, leak, name):
    [flag] = [flag for flag in flags_with(tmp_path, leak) if name in flag]
    assert "3 h into the stay" in flag and "21 h before the cutoff" in flag


@pytest.mark.parametrize("leak", ["weak", "none"])
def test_an_ordinary_predictor_is_not(tmp_path, leak):
    assert flags_with(tmp_path, leak) == []


@pytest.mark.parametrize(
    ("target", "question"),
    {"regression": "label is above its median", "survival": "the event comes early"}.items(),
)
def test_an_input_that_gives_away_a_number_or_a_time_is_named(tmp_path, target, question):
    tables, rows, _ = hazards.extract(PATIENTS)
    told = rows.select(patient_id="source_id", code=pl.lit("X9"), value="duration")
    told = told.with_columns(system=pl.lit("local"), time=hazards.RECORDED)
    tables["events"] = pl.concat([tables["events"], told], how="diagonal")
    rows = rows.with_columns(label=pl.col("duration") if target == "regression" else True)
    options = {"tune": False, "modalities": "diagnoses"}
    run = store_from(tmp_path, tables).run(
        "lasso", "custom", query=rows, target=target, options=options
    )
    [flag] = [flag for flag in run.results["flags"] if flag.startswith("Possible leak")]
    assert f"the value of local X9 alone nearly decides whether {question}" in flag
