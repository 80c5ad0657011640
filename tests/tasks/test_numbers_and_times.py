"""Numbers and times to an event, from a user's labels to risks, through the CLI and Python."""

import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import ehrkit
from ehrkit.core.statistics.survival import aalen_johansen
from tests import hazards
from tests.clinic import store_from, write_tables

PATIENTS, DAYS = 3000, [180, 730, 1460]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A store with the sources `here` and `there`, the labels of both, and the codes of `here`."""
    folder = tmp_path_factory.mktemp("hazards")
    tables, rows, codes = hazards.extract(PATIENTS)
    others, their_rows, their_codes = hazards.extract(300, seed=1, prefix="q")
    others["patients"] = others["patients"].with_columns(birth_date=pl.lit("1951-01-01"))
    store = store_from(folder, tables, "here")
    store.ingest("table", write_tables(folder / "there", others), source="there")
    mean = 3 + 4 * np.vstack([codes, their_codes])[:, 0]
    stay = np.random.default_rng(0).gamma(9, mean / 9)
    pl.concat([rows, their_rows]).with_columns(stay=stay).write_csv(folder / "labels.csv")
    return store, rows, codes


def query(store, label="label"):
    rows = f"'{store.path.with_name('labels.csv')}' SEMI JOIN patients USING (source_id)"
    return f"SELECT * REPLACE ({label} AS label) FROM {rows}"


@pytest.fixture(scope="module")
def survival_run(planted):
    store, options = planted[0], {"target": "survival", "horizon": "4y", "source": "here"}
    return store.run("cox", "custom", query=query(store), **options)


def test_a_saved_run_gives_the_true_risks_at_any_time(planted, survival_run, cli):
    store, _, codes = planted
    copy = shutil.copytree(survival_run.folder, Path("copy"))
    place = ("--db", store.path, "--source", "here")
    cli("predict", copy, *place, "--within", "4y,180d,730", "--out", "risks.csv")
    rows = pl.read_csv("risks.csv")
    assert rows["days"].to_list() == DAYS * PATIENTS
    risks = rows["probability"].to_numpy().reshape(-1, 3)
    # Sampling error alone is about 0.03 here. Ignoring the deaths would cost over 0.15.
    assert np.abs(risks - hazards.true_risks(codes, DAYS)).mean(axis=0).max() < 0.04
    np.testing.assert_allclose(risks[:, 2], survival_run.predictions["probability"], atol=1e-6)
    assert "horizon of 1460 days" in cli.refusal("predict", copy, *place, "--within", "5y")


def test_a_survival_run_is_validated_explained_and_exported(planted, survival_run, cli):
    store = planted[0]
    validation = survival_run.evaluate(store, source="there")
    assert validation.record.cohort["examples"] == 300
    assert validation.metrics["c_index"]["low"] > 0.5
    page = survival_run.explain(store, "p000003")
    assert "Risk within 1460 days" in page and "By day 292" in page

    cli("export", "meds", survival_run.folder, "meds", "--db", store.path)
    days = pl.read_parquet("meds/labels/label_duration.parquet")["float_value"]
    np.testing.assert_allclose(days.sort(), survival_run.cohort["duration"].sort(), rtol=1e-6)


def test_a_number_is_predicted_in_its_own_unit(planted, cli):
    store, _, codes = planted
    labels = query(store, "if(source_id LIKE '%00', 'NA', (1000 * stay)::VARCHAR)")
    options = {"query": labels, "target": "regression", "unit": "mL", "source": "here"}
    run = store.run(ehrkit.model("lasso", tune=False), "custom", **options)
    cohort = run.record.cohort
    assert {step["step"]: step["excluded"] for step in cohort["attrition"]}["no label"] == 30
    assert cohort["prevalence"] is None

    tested = run.predictions.filter(split="test")
    twins = {"mae": mean_absolute_error, "rmse": root_mean_squared_error, "r2": r2_score}
    for name, twin in twins.items():
        expected = twin(tested["label"], tested["prediction"])
        assert run.metrics[name]["value"] == pytest.approx(expected)
    predicted = run.predict(store, source="here")["prediction"].to_numpy()
    assert np.abs(predicted - 3000 - 4000 * codes[:, 0]).mean() < 200
    assert run.evaluate(store, source="there").metrics["r2"]["value"] > 0.4
    assert " mL</strong>" in run.explain(store, "p000003")
    with pytest.raises(ehrkit.EhrkitError, match="--within is for a run that predicts a time"):
        run.predict(store, within="1y")

    cli("export", "meds", run.folder, "meds", "--db", store.path)
    cli("ingest", "meds", "meds")
    back = "SELECT patient_id, time AS cutoff, value AS label FROM labels"
    again = cli.json("cohort", "custom", "--target", "regression", "--query", back)
    assert again["label"]["mean"] == pytest.approx(cohort["label"]["mean"])


def test_the_default_horizon_cuts_no_label_and_ignores_test_patients(planted):
    store, rows, _ = planted
    tested = pl.int_range(pl.len()) < 1000
    given = rows.with_columns(
        split=pl.when(tested).then(pl.lit("test")), duration=pl.col("duration") * (1 + tested)
    )
    cohort = store.cohort("custom", query=given, target="survival", source="here")
    horizon = cohort.summary()["follow_up"]["horizon"]
    assert (given["duration"][1000:] >= horizon).mean() == pytest.approx(0.1, abs=0.002)
    assert cohort.positives == rows["label"].sum()
    data = cohort.features()
    np.testing.assert_allclose(data.y[:, 0], given["duration"])
    assert cohort.prevalence == pytest.approx(aalen_johansen(*data.y.T, np.array([horizon]))[0][0])


def test_training_follow_up_ends_at_the_date_of_a_split_by_time(planted):
    store, rows, _ = planted
    later = pl.duration(days=400 * (pl.int_range(pl.len()) < 500).cast(int))
    given = rows.with_columns(cutoff=pl.col("cutoff") + later)
    options = {"target": "survival", "source": "here", "test_after": "2015-12-31"}
    table = store.cohort("custom", query=given, **options).table
    assert table["duration"].to_list() == [
        *rows["duration"][:500],
        *rows["duration"][500:].clip(0, 364),
    ]
    assert table["label"][500:].sum() == rows[500:].filter(pl.col("duration") <= 364)["label"].sum()


def test_lost_follow_up_and_death_become_part_of_the_label(tmp_path):
    # The cutoff, the event, the death and the end of follow-up, in days; then the label.
    people = {
        "followed": (0, None, None, None, [100, 0]),
        "event": (0, 40, None, None, [40, 1]),
        "event at the horizon": (0, 100, None, None, [100, 1]),
        "event, then death": (0, 40, 60, None, [40, 1]),
        "death": (0, None, 60, None, [60, 2]),
        "death after the horizon": (0, None, 101, None, [100, 0]),
        "lost": (0, None, None, 30, [30, 0]),
        "lost before the event": (0, 40, None, 30, [30, 0]),
        "event on the last day": (0, 30, None, 30, [30, 1]),
        "data ends": (180, None, None, None, [20, 0]),
        "event before the data ends": (180, 190, None, None, [10, 1]),
        "after the data": (201, None, None, None, None),
        "left before": (50, None, None, 30, None),
    }
    start = hazards.CUTOFF.date()
    rows = pl.DataFrame(
        [
            (name, *(None if day is None else start + timedelta(days=day) for day in days))
            for name, (*days, _) in people.items()
        ],
        schema=["source_id", "cutoff", "outcome_time", "death_time", "observed_until"],
        orient="row",
    )
    patients = rows.select("death_time", "observed_until", patient_id="source_id")
    store = ehrkit.open(tmp_path / "ehrkit.duckdb")
    folder = write_tables(tmp_path / "extract", {"patients": patients})
    store.ingest("table", folder, data_until=str(start + timedelta(days=200)))
    rows = rows.with_columns(
        label=pl.col("outcome_time").is_not_null(),
        window_end=pl.col("cutoff") + pl.duration(days=100),
    )
    cohort = store.cohort("custom", query=rows, target="survival", horizon="100d")
    found = dict(zip(cohort.table["source_id"], cohort.labels.tolist(), strict=True))
    assert found == {name: label for name, (*_, label) in people.items() if label}
    assert cohort.censored.is_empty()


@pytest.mark.parametrize(
    ("columns", "target", "message"),
    [
        ("label", "survival", "must also return duration"),
        ("label, duration - 10 AS duration", "survival", "has a duration of -"),
        ("label, if(label, duration, NULL) AS duration", "survival", "would inflate every risk"),
        ("label, cutoff AS duration", "survival", "returns duration as TIMESTAMP"),
        ("label::INT + 2 * competing::INT AS label, duration", "survival", "competing"),
        ("false AS label, duration", "survival", "nothing to learn"),
        ("'1,5' AS label", "regression", "such as '1,5'"),
        ("'inf'::DOUBLE AS label", "regression", "not inf"),
        ("7 AS label", "regression", "the same label throughout"),
        ("stay AS label", "classification", "--target regression"),
    ],
)
def test_labels_that_cannot_be_right_are_refused(planted, columns, target, message):
    store = planted[0]
    text = f"SELECT source_id, cutoff, {columns} FROM ({query(store)})"
    with pytest.raises(ehrkit.EhrkitError, match=message):
        store.run("lasso", "custom", query=text, target=target, source="here")


def test_a_horizon_beyond_all_follow_up_is_refused_unless_nobody_is_left(planted):
    store, rows, _ = planted
    options = {"target": "survival", "horizon": "10y", "source": "here"}
    late = pl.col("duration") > 500
    short = rows.with_columns(pl.col("label", "competing") & ~late, pl.col("duration").clip(0, 500))
    with pytest.raises(ehrkit.EhrkitError, match="followed for longer than 500"):
        store.run("cox", "custom", query=short, **options)
    assert "only a lower bound" in store.cohort("custom", query=short, **options).caveats[0]
    ended = store.cohort("custom", query=rows.with_columns(label=True), **options)
    assert ended.prevalence == 1 and not ended.caveats and len(ended.features().y) == PATIENTS


def test_a_model_is_refused_a_kind_that_it_does_not_handle(planted):
    store = planted[0]
    with pytest.raises(ehrkit.EhrkitError, match=r"rules handles .* but .* is survival"):
        store.run("rules", "custom", query=query(store), target="survival", source="here")


def test_a_third_label_is_not_taken_for_lost_follow_up(planted):
    store, rows, _ = planted
    ends = pl.col("label").cast(int) + 2 * pl.col("competing")
    named = rows.with_columns(label=ends.replace_strict({0: "lost", 1: "stroke", 2: "died"}))
    options = {"target": "survival", "positive": "stroke", "source": "here"}
    with pytest.raises(ehrkit.EhrkitError, match="in a column competing"):
        store.cohort("custom", query=named.drop("competing"), **options)
    assert store.cohort("custom", query=named, **options).labels[:, 1].tolist() == [
        *rows.select(ends).to_series()
    ]
