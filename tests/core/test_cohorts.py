import pytest

from ehrkit import EhrkitError
from tests.clinic import QUERY, clinic_tables, store_from, write_tables

BY_VISIT = (
    "SELECT patient_id, end_time AS cutoff, value::INT AS label "
    "FROM visits JOIN labels USING (patient_id)"
)


def test_attrition_accounts_for_every_patient(clinic, cli):
    men = clinic.sql("FROM patients WHERE sex = 'M'").height
    cohort = cli.json("cohort", "custom", "--query", QUERY, "--population", "sex = 'F'")
    assert cohort["examples"] == cohort["patients"] == 160 - men
    assert [step["patients"] for step in cohort["attrition"][:2]] == [160, 160 - men]
    assert sum(step["excluded"] for step in cohort["attrition"]) == men


def test_a_population_may_be_a_query(clinic):
    population = "SELECT patient_id FROM events WHERE code = '428'; -- heart failure"
    wanted = clinic.sql("SELECT DISTINCT patient_id FROM events WHERE code = '428'")["patient_id"]
    cohort = clinic.cohort("custom", query=QUERY, population=population)
    assert sorted(cohort.table["patient_id"]) == sorted(wanted)


def test_an_empty_cohort_names_the_rule_and_an_option(clinic, cli):
    message = cli.refusal("cohort", "custom", "--query", QUERY, "--population", "sex IS NULL")
    assert "outside --population" in message and "Widen --population" in message


def test_a_one_class_cohort_is_not_trained_on(clinic, cli):
    query = QUERY.replace("value::INT", "0")
    assert "only one class" in cli.refusal("run", "counting", "custom", "--query", query)
    assert clinic.runs() == []


def test_sources_never_mix(clinic, cli, tmp_path):
    store_from(tmp_path, clinic_tables(20, prefix="q"), source="it's other")
    message = cli.refusal("cohort", "custom", "--query", QUERY)
    assert "clinic (160 examples)" in message and "it's other (20 examples)" in message
    assert clinic.cohort("custom", query=QUERY, source="it's other").examples == 20
    assert clinic.cohort("custom", query=QUERY, population="source_id LIKE 'p%'").source == "clinic"


def test_test_after_keeps_training_earlier_and_patients_apart(clinic):
    cohort = clinic.cohort("custom", query=BY_VISIT, test_after="2020-02-15")
    train, test = (cohort.table.filter(split=name) for name in ("train", "test"))
    assert str(train["cutoff"].max()) < "2020-02-16" < str(test["cutoff"].min())
    assert not set(train["source_id"]) & set(test["source_id"])
    assert cohort.attrition[-1].excluded == clinic.sql("FROM visits").height - cohort.examples
    visits = clinic.cohort("custom", query=BY_VISIT).table
    left_out = visits.join(cohort.table, on=["source_id", "cutoff"], how="anti")
    assert cohort.attrition[-1].affected == left_out["source_id"].n_unique()


def test_test_after_is_refused_on_shifted_dates(shared_data, cli):
    cli("ingest", "mimic", shared_data / "mimic3-lowercase")
    assert "shifted" in cli.refusal("cohort", "mortality", "--test-after", "2150-01-01")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (QUERY.replace("value::INT", "0.7"), "0.7"),
        (f"{QUERY} UNION ALL {QUERY}", "same cutoff"),
        (
            f"SELECT *, if(month(cutoff) < 7, 'train', 'test') AS split FROM ({BY_VISIT})",
            "more than one split",
        ),
        (f"SELECT *, 'holdout' AS split FROM ({QUERY})", "holdout"),
    ],
)
def test_examples_that_would_mislead_are_refused(clinic, query, cause):
    with pytest.raises(EhrkitError, match=cause):
        clinic.cohort("custom", query=query)


def test_a_saved_cohort_goes_stale_with_its_source(clinic, cli, tmp_path):
    name = 'x"; DROP TABLE patients; --'
    cli("cohort", "custom", "--query", QUERY, "--save", name)
    cli("cohort", "custom", "--query", QUERY, "--save", "mine")
    assert cli.json("sql", 'SELECT count(*) AS n FROM cohorts."x""; DROP TABLE patients; --"') == [
        {"n": 160}
    ]
    assert clinic.cohort("custom", query="FROM cohorts.mine").examples == 160
    newer = write_tables(tmp_path / "newer", clinic_tables(30))
    clinic.ingest("table", newer, source="clinic", replace=True, allow_loss=True)
    assert [own["stale"] for own in clinic.info()["cohorts"]] == [True, True]
    assert "stale" in cli.refusal("cohort", "custom", "--query", "FROM cohorts.mine")


def test_an_unknown_label_is_no_negative(clinic):
    label = "['died', 'home', 'Unknown', 'rehab'][right(source_id, 2)::INT % 4 + 1] AS label"
    query = f"SELECT source_id, DATE '2020-07-01' AS cutoff, {label} FROM patients"
    cohort = clinic.cohort("custom", query=query, positive="died")
    assert (cohort.examples, cohort.positives) == (120, 40)
