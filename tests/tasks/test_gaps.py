"""A negative must be earned: a source that could not have shown the outcome is refused."""

import duckdb
import pytest

import ehrkit
from ehrkit import EhrkitError
from ehrkit.core.store.connection import writing
from ehrkit.plugins.tasks.onset.depression import Depression
from tests.tasks.timelines import Event, Patient, Visit, clinic, cut, day, labels_of, store_of

# 600 patients are seen about every two months for three years. Each visit leaves a diagnosis and a
# note, and one in three an order. One in eight is a stay, and one patient in four dies at home.
SOUND = """
CREATE TEMP MACRO draw(id, stream) AS hash(id || ' ' || stream);
INSERT INTO sources VALUES ('s', 't', now(), true, false, '2021-01-01', NULL);
INSERT INTO patients BY NAME
SELECT i AS patient_id, 's' AS source, i AS source_id, MAP {'site': hash(i) % 3} AS attributes,
    if(i % 4 = 0, TIMESTAMP '2018-01-20' + to_days((draw(i, 1) % 1070)::INT), NULL) AS death_time
FROM range(600) AS t(i);
INSERT INTO visits BY NAME
SELECT 100 * patient_id + n AS visit_id, patient_id, visit_id AS source_id,
    TIMESTAMP '2018-01-01 09:00' + to_days((60 * n + draw(visit_id, 0) % 55)::INT) AS start_time,
    start_time + INTERVAL 1 HOUR AS end_time,
    if(draw(visit_id, 1) % 8 = 0, 'inpatient', 'outpatient') AS kind
FROM patients, range(18) AS t(n) WHERE start_time < death_time - INTERVAL 3 DAY IS NOT false;
INSERT INTO events BY NAME
SELECT patient_id, visit_id, end_time AS time, time AS known_at, 'diagnosis' AS kind,
    'ICD10CM' AS system,
    if(draw(visit_id, 2) % 40 = 0, 'F329', 'I1' || draw(visit_id, 3) % 5) AS code
FROM visits;
INSERT INTO events BY NAME
SELECT patient_id, visit_id, end_time AS time, time AS known_at, 'medication' AS kind,
    'drug' AS system,
    if(draw(visit_id, 4) % 30 = 0, 'sertraline', 'pill ' || draw(visit_id, 5) % 9) AS code
FROM visits WHERE draw(visit_id, 6) % 3 = 0;
INSERT INTO notes BY NAME
SELECT patient_id, end_time AS time, time AS known_at, 'Takes lithium.' AS text FROM visits;
"""
SHIFTED = """;
UPDATE sources SET date_shifted = true, data_until = NULL;
UPDATE patients SET death_time = death_time + to_days(61 * patient_id::INT);
UPDATE visits SET start_time = start_time + to_days(61 * patient_id::INT),
    end_time = end_time + to_days(61 * patient_id::INT);
UPDATE events SET time = time + to_days(61 * patient_id::INT),
    known_at = known_at + to_days(61 * patient_id::INT);
DELETE FROM notes"""
DIAGNOSES = "DELETE FROM events WHERE kind = 'diagnosis' AND"
DRUGS = "DELETE FROM events WHERE kind = 'medication' AND"
SITE = "patient_id IN (SELECT patient_id FROM patients WHERE attributes['site'] = '1')"
RECODED = "UPDATE events SET {} WHERE kind = 'diagnosis' AND patient_id % 2 = 0"
TO_ICD9 = "code = if(code = 'F329', '29620', '4019')"
IN_HOSPITAL = {"task": "mortality", "observe": "30min"}
AFTER_DISCHARGE = {"task": "mortality", "window": "1y"}


def source(folder, damage=""):
    with writing(folder / "store.duckdb") as db:
        db.execute(SOUND + damage)
    return ehrkit.open(folder / "store.duckdb")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (f"{DIAGNOSES} time >= '2020-03-01'", "no diagnoses from 2020-03 to 2020-12"),
        (f"{DIAGNOSES} year(time) = 2019", "no diagnoses from 2019-01 to 2019-12"),
        (f"{DRUGS} year(time) = 2018", "no drug orders from 2018-03 to 2018-12.*--criteria"),
        ("DELETE FROM notes WHERE year(time) = 2020", "no notes from 2020-01"),
        (f"{DIAGNOSES} patient_id >= 480", "patients from about 48. to 599"),
        (f"{DRUGS} patient_id::VARCHAR >= '4'", "no drug orders for a run of.*from about"),
        (f"{DRUGS} {SITE}", "patients whose site is '1'"),
        (f"{DIAGNOSES} draw(patient_id, 9) % 2 = 0", "diagnoses cover only some patients"),
        (f"{DIAGNOSES} time >= '2020-03-01' {SHIFTED}", "diagnoses cover only some patients"),
        (f"{DIAGNOSES} year(time) = 2019 {SHIFTED}", "diagnoses cover only some patients"),
        (RECODED.format(TO_ICD9), "but for its system or kind.*'29620' of system ICD10CM"),
        (RECODED.format("system = 'ours', kind = 'other'"), "'F329' of system ours"),
        (RECODED.format("code = 'I10, ' || code"), "'I10, F329'"),
        (RECODED.format("system = 'Read', code = 'x' || hash(code) % 99"), "no Read entry"),
        ("UPDATE events SET kind = 'other' WHERE system = 'drug'", "'sertraline'"),
    ],
)
def test_depression_stops_at_a_gap(tmp_path, damage, message):
    with pytest.raises(EhrkitError, match=f"{message}.*--allow-gaps"):
        source(tmp_path, damage).cohort("depression")


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        ("UPDATE patients SET death_time = NULL", IN_HOSPITAL, "no death is recorded"),
        (
            "UPDATE patients SET death_time = last_day(death_time)",
            IN_HOSPITAL,
            "only by their month",
        ),
        ("UPDATE patients SET death_time = NULL", AFTER_DISCHARGE, "0 of 0 deaths"),
        (
            "UPDATE visits SET died = true WHERE visit_id % 100 = 0 AND patient_id % 4 = 0",
            AFTER_DISCHARGE,
            ". of 150 deaths",
        ),
        (
            "UPDATE patients SET death_time = NULL WHERE death_time > '2019-06-01'",
            AFTER_DISCHARGE,
            "no deaths outside hospital from 2019-0",
        ),
        (
            "DELETE FROM visits WHERE kind = 'inpatient' AND year(start_time) = 2019",
            {"task": "readmission", "window": "1y"},
            "no inpatient stays from 2019-01",
        ),
    ],
)
def test_stays_and_deaths_are_checked_too(tmp_path, damage, options, message):
    with pytest.raises(EhrkitError, match=message):
        source(tmp_path, damage).cohort(**options)


@pytest.mark.parametrize(
    "change",
    [
        "",
        SHIFTED,
        f"{DIAGNOSES} draw(visit_id, 7) % 10 < 8",
        f"{DRUGS} draw(patient_id, 7) % 10 < 6",
        f"{DRUGS} year(time) = 2018 AND draw(visit_id, 7) % 3 > 0",
        f"{DIAGNOSES} patient_id < 8",
        f"{DRUGS} true; DELETE FROM notes",
        f"{DIAGNOSES} code <> 'F329'",
        f"{DIAGNOSES} code <> 'F329' AND visit_id % 100 > 0",
        "INSERT INTO events SELECT * REPLACE ('ours' AS system) FROM events WHERE code < 'J'",
        "UPDATE events SET system = 'DRG', code = '311' WHERE code = 'I10'",
        "UPDATE events SET system = 'CPT4', code = '31100', kind = 'procedure' WHERE code = 'I10'",
    ],
)
def test_a_sound_source_is_not_refused(tmp_path, change):
    store = source(tmp_path, change)
    for options in ({"task": "depression"}, {"task": "readmission"}, AFTER_DISCHARGE):
        assert store.cohort(**options).positives


def test_deaths_in_hospital_that_stop_being_recorded(tmp_path):
    def stay(number):
        died = number % 3 == 0 and number < 300
        return Patient(
            [Visit(day(number), day(number + 3, 9), died=died)],
            death=day(number + 3, 9) if died else None,
        )

    store = store_of(tmp_path, {str(n): stay(n) for n in range(600)}, until=day(700))
    with pytest.raises(EhrkitError, match="no deaths in hospital from 2020-11"):
        store.cohort("mortality")


def test_a_list_must_cover_even_a_short_era_of_the_other_revision(tmp_path):
    era = "kind = 'diagnosis' AND time < '2018-05-01'"
    store = source(tmp_path, f"UPDATE events SET system = 'ICD9CM', {TO_ICD9} WHERE {era}")
    with pytest.raises(EhrkitError, match="no ICD9CM entry"):
        store.cohort("onset", codes="F32")
    assert not store.cohort("onset", codes="F32,296.2").caveats


def test_a_stray_row_is_stated(tmp_path):
    well = "SELECT min(patient_id) FROM patients ANTI JOIN (FROM events WHERE code = 'F329')"
    stray = f"patient_id = ({well} USING (patient_id)) AND kind = 'diagnosis'"
    store = source(tmp_path, f"UPDATE events SET code = '311' WHERE {stray}")
    [caveat] = store.cohort("depression").caveats
    assert "would match but for its system or kind" in caveat


def test_the_ways_past_a_gap(tmp_path):
    store = source(tmp_path, f"{DIAGNOSES} (year(time) = 2020 OR {SITE})")
    assert "almost no diagnoses" in store.cohort("depression", allow_gaps=True).caveats[0]
    covered = "attributes['site'] <> '1' AND cutoff < '2019-07-01'"
    assert not store.cohort("depression", population=covered).caveats
    assert cut(store, Depression(drug_list="furosemid"), labelled=False)[0].examples


def test_a_list_of_the_users_must_match_something(tmp_path):
    store = source(tmp_path)
    for options in ({"codes": "I50"}, {"codes": "I10", "drug_list": "sertarline"}):
        with pytest.raises(EhrkitError, match=f"matches --{[*options][-1][:4]}.*--allow-unmatched"):
            store.cohort("onset", **options)
    assert store.cohort("onset", codes="I50", allow_unmatched=True).positives == 0
    assert store.cohort("onset", codes="I50,F32").positives
    with pytest.raises(EhrkitError, match="already recorded"):
        store.cohort("depression", drug_list="lithium")


def test_in_a_tiny_source_one_near_miss_is_enough(tmp_path):
    codes = {"a": "SNOMED:444814009", "b": "unknown:444814009"}
    store = store_of(
        tmp_path, {n: Patient([clinic(0), Event(day(9), c)]) for n, c in codes.items()}
    )
    with pytest.raises(EhrkitError, match="of system unknown"):
        store.cohort("onset", codes="444814009")
    assert labels_of(store.cohort("onset", codes="444814009,unknown:444814009")) == {"a": 1, "b": 1}


def test_patients_who_seldom_need_drugs_are_no_gap_where_dates_are_shifted(tmp_path):
    orders = """
        DELETE FROM events WHERE kind = 'medication';
        INSERT INTO events BY NAME
        SELECT patient_id, end_time AS time, time AS known_at, 'medication' AS kind,
            'drug' AS system, 'pill ' || draw(visit_id, 5) % 9 AS code
        FROM visits WHERE draw(visit_id, 6) % 100 < if(draw(patient_id, 7) % 20 < 11, 92, 15)"""
    cohort = source(tmp_path, orders + SHIFTED).cohort("depression")
    assert not [caveat for caveat in cohort.caveats if "may be missed" in caveat]


def test_copies_of_a_shifted_source_are_no_gap(shared_data, tmp_path):
    store = ehrkit.open(tmp_path / "ehrkit.duckdb")
    store.ingest("mimic", shared_data / "mimic3-demo")
    with duckdb.connect(store.path) as db:
        db.execute("DELETE FROM events WHERE kind = 'measurement'")
        moved = "patient_id + 100000 * copy AS patient_id"
        for table, ids in {
            "patients": "source_id || '-' || copy AS source_id",
            "visits": "visit_id + 1000 * copy AS visit_id, parent_id + 1000 * copy AS parent_id",
            "events": "visit_id + 1000 * copy AS visit_id",
        }.items():
            db.execute(
                f"INSERT INTO {table} SELECT rows.* REPLACE ({moved}, {ids}) "
                f"FROM {table} AS rows, range(1, 100) AS copies(copy)"
            )
    assert store.cohort("mortality").examples % 100 == 0
