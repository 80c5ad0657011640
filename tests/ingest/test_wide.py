"""Files as researchers have them: spreadsheets, statistical data sets and wide tables."""

import os
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

import ehrkit
from ehrkit import EhrkitError

PATIENTS = pl.DataFrame(
    {"patient_id": [7, 12], "sex": [1, 2], "birth_date": [date(1950, 3, 4), None]}
)
EVENTS = pl.DataFrame(
    {
        "patient_id": [7, 7, 12],
        "time": [datetime(2020, 1, 2, 13, 45), datetime(2020, 1, 3, 1, 9), datetime(2020, 2, 1, 8)],
        "code": ["Natrium ü", "0038", "troponin"],
        "value": [141.0, None, 0.00125],
    }
)
STORED = """SELECT source_id, sex, birth_date, time, known_at, code, value
            FROM patients JOIN events USING (patient_id) ORDER BY time"""
STAYS = """
    Ward export
    ID;Taken;Age;Gender;In;Out;Dead;Frailty;Na (mmol/L);Urine;Cost;dx1;dx2
    1;02.01.2020 09:00;70;2;02.01.2020 08:00;15.01.2020 10:00;0;3;140,5;neg;900;38;428.0
    ;03.01.2020 09:00;70;2;02.01.2020 08:00;15.01.2020 10:00;0;3;-99;POS;900;38;428.0
    ;;;;;;;;;;;;
    2;05.01.2020 09:00;[60-70);1;05.01.2020 08:00;06.01.2020 10:00;1;5;<120;;70;250.01;
"""
MAPPING = """
    columns:
      patient_id: {heading: ID, fill_down: yes}
      sex: {heading: Gender, recode: {1: M, 2: F}}
      age: Age
      time: Taken
      start_time: In
      end_time: Out
      died: Dead
    missing: -99
    known_at_start: Frailty
    known_at_time: Dead .. Urine
    categories: Frailty
    outcomes: Cost
    diagnoses: dx1 .. dx2
    system: ICD9CM
"""


def ingest(bench, mapping, **options):
    file = bench.folder.parent / "mapping.yaml"
    file.write_text(mapping)
    return bench.ingest(mapping=file, **options)


@pytest.mark.parametrize("format", ["xlsx", "sheets", "sav", "dta", "xpt"])
def test_every_format_gives_what_csv_gives(bench, format):
    worded = PATIENTS.with_columns(sex=pl.Series(["male", "female"]))
    bench.write(patients=worded.write_csv(), events=EVENTS.write_csv()).ingest()
    expected = bench.rows(STORED)
    for file in bench.folder.iterdir():
        file.unlink()
    if format == "sheets":
        with xlsxwriter.Workbook(bench.folder / "study.xlsx") as book:
            worded.write_excel(book, "Patients", position="B3")
            book.get_worksheet_by_name("Patients").write("A1", "Our patients")
            EVENTS.write_excel(book, "Events")
            book.add_worksheet("Read me").write("A1", "From the warehouse")
    for name, rows in {"patients": worded, "events": EVENTS}.items():
        file = bench.folder / f"{name}.{format}"
        if format == "xlsx":
            rows.write_excel(file)
        elif format == "xpt":
            pyreadstat.write_xport(rows, file)
        elif format != "sheets":
            labels = {"sex": {1: "male", 2: "female"}} if name == "patients" else None
            write = getattr(pyreadstat, f"write_{format}")
            write(PATIENTS if labels else rows, file, variable_value_labels=labels)
    remarks = bench.ingest(replace=True).remarks
    assert bench.rows(STORED) == expected and len(expected) == 3
    assert ("Sheets not read: study.xlsx/Read me." in remarks) == (format == "sheets")


@pytest.mark.parametrize("format", ["xlsx", "sas7bdat", "sav"])
def test_a_damaged_file_fails_only_if_it_is_needed(bench, format):
    bench.write(patients="patient_id\n1\n")
    (bench.folder / f"budget.{format}").write_text("not what it seems")
    assert f"Not read: budget.{format}." in bench.ingest().remarks
    (bench.folder / f"budget.{format}").rename(bench.folder / f"events.{format}")
    with pytest.raises(EhrkitError, match=f"events.{format} is damaged"):
        bench.ingest(replace=True)


def test_oracle_and_hl7_times_and_day_zero(bench):
    times = {
        "31-JAN-2020 01.45.00.000000 PM": datetime(2020, 1, 31, 13, 45),
        "31-JAN-20 13.45.10": datetime(2020, 1, 31, 13, 45, 10),
        "202001311345": datetime(2020, 1, 31, 13, 45),
        "202001311345-0500": datetime(2020, 1, 31, 13, 45),
        "20200131134510.25": datetime(2020, 1, 31, 13, 45, 10, 250000),
        "2020013113": datetime(2020, 1, 31, 13, 59, 59),
        "202001310000": datetime(2020, 1, 31),
        "31.01.20": datetime(2020, 1, 31, 23, 59, 59, 999999),
        "1900-01-02 10:00:00": datetime(1900, 1, 2, 10),
        **dict.fromkeys(["1900-01-01", "1900-01-01 00:00:00.000", "1/1/1900", "01JAN1900"]),
        **dict.fromkeys(["19000101", "1899-12-30 00:00:00"]),
    }
    rows = [f"{number},{text}" for number, text in enumerate(times)]
    bench.write(patients="\n".join(["patient_id,death_time", *rows])).ingest(earliest_year=1950)
    assert bench.rows("SELECT death_time, deceased FROM patients ORDER BY patient_id") == [
        (time, time is not None) for time in times.values()
    ]


def test_each_column_of_a_wide_table_is_known_when_the_mapping_says(bench):
    summary = ingest(bench.write(export=STAYS), MAPPING)
    assert (summary.inputs[0].read, summary.inputs[0].skipped["empty row"]) == (4, 1)
    assert bench.rows(
        """SELECT code, value, unit, result, strftime(known_at, '%d %H') FROM events
           WHERE patient_id = 1 ORDER BY known_at, code"""
    ) == [
        ("Frailty", None, None, "3", "02 08"),
        ("Na (mmol/L)", 140.5, "mmol/L", None, "02 09"),
        ("Urine", None, None, "neg", "02 09"),
        ("Urine", None, None, "POS", "03 09"),
        ("038", None, None, None, "15 10"),
        ("4280", None, None, None, "15 10"),
    ]
    assert bench.rows(
        """SELECT sex, age_at(birth_date, start_time), kind, died, labels.value
           FROM patients JOIN visits USING (patient_id) JOIN labels USING (patient_id) ORDER BY 1"""
    ) == [("F", 70, "inpatient", False, "900"), ("M", 65, "inpatient", True, "70")]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("known_at_start: Frailty", "known_at_start: Urine", "urine differs between the rows"),
        ("known_at_start: Frailty", "known_at_start: Dead", "both under died"),
        ("known_at_start: Frailty", "known_at_start: Cost", "both under known_at_start"),
        ("known_at_start: Frailty", "known_at_start: Frailt", "Did you mean frailty"),
        ("known_at_start:", "known_at_strat:", "line 11: .* Did you mean known_at_start"),
        ("      end_time: Out\n", "", "no end_time .* which diagnoses needs"),
        (", fill_down: yes", "", "fill_down: yes"),
        ("age: Age", "age: Urine", "data row 1: age is not a number"),
    ],
)
def test_a_mistake_in_a_mapping_is_named(bench, old, new, cause):
    with pytest.raises(EhrkitError, match=cause):
        ingest(bench.write(export=STAYS), MAPPING.replace(old, new))


def test_a_draft_must_be_completed(bench, cli):
    rows = "".join(f"{n},{n % 2 + 1},5{n},{n},1\n" for n in range(9))
    bench.write(trial='Subject ID,Sex,Age,"BP: systolic",[died]\n' + rows)
    draft = bench.folder.parent / "draft.yaml"
    cli("draft", "table", bench.folder, "--out", draft)
    assert "move it to columns, as died: " in draft.read_text()
    with pytest.raises(EhrkitError, match="say when these columns became known"):
        bench.ingest(mapping=draft)
    text = (
        draft.read_text().replace("known_at_start: []", "").replace("undecided:", "known_at_start:")
    )
    ingest(bench, text.replace("1: unknown", "1: M"))
    assert bench.column("SELECT DISTINCT code FROM events ORDER BY 1") == ["BP: systolic", "[died]"]
    assert bench.column("SELECT count(sex) FROM patients") == [5]


def test_without_dates_no_stay_is_the_history_of_another(bench):
    rows = [
        f"{n // 3},{60 + n % 2},{hour},stay{n},{n},{n % 2}" for n in range(90) for hour in (1, 70)
    ]
    rows = [f"{row.split(',')[3]},{row}" for row in rows]
    bench.write(stays="\n".join(["stay,id,age,hour,ward,rate,back", *rows]))
    ingest(
        bench,
        """{columns: {patient_id: id, visit_id: stay, age: age, hours: hour, kind: {constant: IP}},
            known_at_time: rate, outcomes: back}""",
    )
    store = ehrkit.open(bench.path)
    with pytest.raises(EhrkitError, match="--moment start"):
        store.cohort("outcome")
    cohort = store.cohort("outcome", moment="end", save="all")
    assert (cohort.examples, cohort.patients, cohort.positives) == (90, 30, 45)
    assert set(cohort.table["age"].floor()) == {60, 61}
    assert bench.rows(
        """SELECT DISTINCT count(*), count(DISTINCT value)
           FROM cohorts.all JOIN events USING (patient_id)
           WHERE known_at BETWEEN coalesce(start, known_at) AND cutoff GROUP BY example_id"""
    ) == [(2, 1)]
    data = cohort.features()
    assert len(set(data.X[:, [data.names.index("age")]].toarray().ravel())) == 2
    with pytest.raises(EhrkitError, match="is empty"):
        store.cohort("readmission")
    run = store.run("lasso", "outcome", moment="end")
    assert run.predict(store).height == 30
    assert not run.results["task_metrics"]


def test_invented_dates_tell_nothing_of_other_stays(bench, tmp_path):
    # A patient's later stays are those with the outcome, and begin with a value from long before.
    rows = [
        f"{who},{stay},{60 + 10 * (stay == 2)},{hour},{stay},{int(stay > 0)}"
        for who in range(200)
        for stay in range(1 + who % 3)
        for hour in (-100 * stay, 24_000 if stay == 1 else 1)
    ]
    bench.write(stays="\n".join(["id,stay,age,hour,rate,back", *rows]))
    ingest(
        bench,
        """{columns: {patient_id: id, visit_id: stay, age: age, hours: hour},
            known_at_time: rate, outcomes: back}""",
    )
    store = ehrkit.open(bench.path)
    table = store.cohort("outcome", moment="start", save="all").table
    assert sorted(table["age"].round(1).unique()) == [60, 70]
    assert table["cutoff"].dt.ordinal_day().n_unique() > 100
    seen = bench.rows(
        """SELECT DISTINCT value, known_at - start FROM cohorts.all JOIN events USING (patient_id)
           WHERE known_at BETWEEN start AND cutoff ORDER BY 1"""
    )
    assert seen == [(rate, seen[0][1]) for rate in range(3)]
    store.export("meds", tmp_path / "meds")
    copy = ehrkit.open(tmp_path / "copy.duckdb")
    assert copy.ingest("meds", tmp_path / "meds").stays_unordered


@pytest.mark.slow
def test_two_undated_studies_may_number_their_patients_alike(tmp_path):
    mapping = tmp_path / "mapping.yaml"
    mapping.write_text(
        "{columns: {patient_id: id, age: age}, known_at_start: a .. h, outcomes: back}"
    )
    store, rng = ehrkit.open(tmp_path / "store.duckdb"), np.random.default_rng(0)
    ours, theirs = (
        pl.DataFrame(rng.integers(20, 80, (240, 8)), [*"abcdefgh"]).with_columns(
            id=pl.int_range(240) // 2 + 1,
            back=pl.int_range(240) % 2,
            age=rng.integers(20, 80, 120).repeat(2) + np.arange(240) % 2,
        )
        for _ in range(2)
    )
    renumbered = pl.concat([ours, theirs.with_columns(id=-pl.col("id"))]).with_columns(
        id=pl.col("id") + 5000
    )
    for name, table in {"ours": ours, "theirs": theirs, "renumbered": renumbered}.items():
        table.write_csv(tmp_path / f"{name}.csv")
        store.ingest("table", tmp_path / f"{name}.csv", mapping=mapping, source=name)
    run = store.run(ehrkit.model("lasso", tune=False), "outcome", source="ours")
    learned_from = run.predict(store, source="ours")["trained_on"].sum()
    assert run.predict(store, source="theirs")["trained_on"].sum() == 0
    assert run.predict(store, source="renumbered")["trained_on"].sum() == learned_from > 50


def test_a_stated_age_tells_nothing_of_later_stays(bench):
    mapping = "{columns: {patient_id: id, age: age, start_time: day}, known_at_start: rate}"
    firsts = [f"{who},70,2020-01-01,1" for who in range(12)]
    bench.write(stays="\n".join(["id,age,day,rate", *firsts, "0,70,2020-03-01,1"]))
    ingest(bench, mapping)
    bench.write(stays="id,age,day,rate\n" + "".join(f"{n},71,2020-11-01,1\n" for n in range(6)))
    ingest(bench, mapping, append=True)
    assert bench.column("SELECT DISTINCT birth_date FROM patients") == [date(1949, 7, 2)]


def test_a_mapping_names_files_of_both_shapes(bench):
    bench.write(
        people="MRN,Born\na,1950-01-02\n",
        dx_2019="MRN,When,ICD,Text\na,2019-05-06,F32.9,Depression\n",
        dx_2020="MRN,When,ICD,Text\na,2020-05-06,I10,Hypertension\n",
        vitals="MRN,When,Pulse\na,2020-05-06 10:00,80\n",
    )
    ingest(
        bench,
        """
        files:
          people.csv: {table: patients, columns: {patient_id: MRN, birth_date: Born}}
          dx_*:
            table: events
            columns: {patient_id: MRN, time: When, code: ICD, description: Text}
          vitals:
            columns: {patient_id: MRN, time: When}
            known_at_time: Pulse
            codes: {Pulse: "LOINC:8867-4"}
            units: {Pulse: /min}
        """,
    )
    assert bench.rows("SELECT kind, system, code, description FROM timeline ORDER BY code") == [
        ("measurement", "LOINC", "8867-4", None),
        ("diagnosis", "ICD10CM", "F329", "Depression"),
        ("diagnosis", "ICD10CM", "I10", "Hypertension"),
    ]


def test_syntheas_layout_needs_no_mapping(bench):
    bench.write(
        patients="Id,BIRTHDATE,DEATHDATE,SSN,DRIVERS,PASSPORT,FIRST,RACE,GENDER\n"
        "p,1950-01-02,,999-1,S9,X9,Ab12,asian,F\n",
        encounters="Id,START,STOP,PATIENT,ENCOUNTERCLASS,CODE\n"
        "e,2020-01-02T10:00:00Z,2020-01-05T10:00:00Z,p,inpatient,32485007\n",
        conditions="START,STOP,PATIENT,ENCOUNTER,CODE,DESCRIPTION\n2020-01-02,,p,e,44054006,Diabetes\n",
        observations="DATE,PATIENT,ENCOUNTER,CODE,DESCRIPTION,VALUE,UNITS,TYPE\n"
        "2020-01-02T11:00:00Z,p,e,8302-2,Height,170.5,cm,numeric\n",
    ).ingest()
    assert bench.rows("SELECT sex, attributes FROM patients") == [("F", {"race": "asian"})]
    assert bench.rows(
        "SELECT system, description, value, day(known_at) FROM timeline WHERE code > '' ORDER BY 1"
    ) == [("LOINC", "Height", 170.5, 2), ("SNOMED", "Diabetes", None, 5)]


@pytest.mark.skipif(not os.environ.get("EHRKIT_TEST_DATA"), reason="needs the public data")
def test_the_covid_spreadsheet_as_published(bench):
    mapping = bench.folder.parent / "tjh.yaml"
    mapping.write_text("""
        columns:
          patient_id: {heading: PATIENT_ID, fill_down: yes}
          start_time: Admission time
          end_time: Discharge time
          died: outcome
          time: RE_DATE
        known_at_time: Hypersensitive cardiac troponinI .. creatinine""")
    folder = Path(os.environ["EHRKIT_TEST_DATA"], "tjh-covid")
    ehrkit.open(bench.path).ingest("table", folder, mapping=mapping)
    assert bench.rows("SELECT count(*), count_if(died) FROM visits") == [(375, 174)]


def test_the_end_of_a_one_day_stay_is_not_known_at_its_start(bench):
    rows = [
        f"{n},a,2020-01-01,2020-01-0{1 + n % 3},{n},{n % 7},{n % 5},I10,{n % 2}" for n in range(30)
    ]
    rows += ["1,b,2020-01-01,2020-01-09,1,1,1,I10,0", "Total,,,,,,,,15"]
    bench.write(stays="\n".join(["id,stay,in,out,Neut%,Neut#,cost,dx,bad", *rows]))
    summary = ingest(
        bench,
        """{columns: {patient_id: id, visit_id: stay, start_time: in, end_time: out}, outcomes: bad,
            known_at_start: ["Neut%", "Neut#"], known_at_end: cost, diagnoses: dx}""",
    )
    assert summary.stored["patients"] == 30
    store = ehrkit.open(bench.path)
    for moment, is_seen in (("start", False), ("end", True)):
        cohort = store.cohort("outcome", moment=moment)
        # Patient 1 has two stays of one day, whose outcomes differ.
        assert (cohort.examples, cohort.positives) == (29, 14)
        names = " ".join(cohort.features().names)
        assert "Neut%" in names and "Neut#" in names
        assert ("cost" in names, "I10" in names) == (is_seen, is_seen)


def test_a_scale_with_labelled_ends_stays_numeric(bench):
    frame = pl.DataFrame({"id": [1.0, 2, 3, 4, 5], "pain": [0.0, 1, 9, 10, 99]})
    labels = {"pain": {0: "None", 10: "Worst", 99: "Asleep"}}
    pyreadstat.write_sav(frame, str(bench.folder / "ward.sav"), variable_value_labels=labels)
    ingest(bench, "{columns: {patient_id: id}, known_at_start: pain}")
    values = bench.column("SELECT coalesce(value::VARCHAR, result) FROM events ORDER BY patient_id")
    assert values == ["0.0", "1.0", "9.0", "10.0", "Asleep"]


def sheet(store, name, smoker, outcome):
    """Smokers, who have the outcome. Each answer is spelled in turn in the ways given."""
    rows = [
        f"{name}{n},2020-01-{10 + n % 9},2020-02-01,{smoker[n % len(smoker)]},"
        f"{outcome[n % len(outcome)]}"
        for n in range(120)
    ]
    file, mapping = (store.path.with_name(each) for each in (f"{name}.csv", "mapping.yaml"))
    file.write_text("\n".join(["ID,In,Out,Smoker,Ill", *rows]))
    mapping.write_text("""
        columns: {patient_id: ID, start_time: In, end_time: Out}
        known_at_start: Smoker
        outcomes: Ill""")
    store.ingest("table", file, mapping=mapping, source=name)


@pytest.mark.parametrize("first", ["mixed", "digits"])
@pytest.mark.slow
def test_every_spelling_of_yes_is_one_answer(tmp_path, first):
    store = ehrkit.open(tmp_path / "store.duckdb")
    spellings = {
        "mixed": ["Yes", "No", "y", "0", "TRUE", "n"],
        "digits": ["1", "0"],
        "letters": ["Y", "N"],
    }
    for name, words in spellings.items():
        sheet(store, name, words, words)
    run = store.run(ehrkit.model("lasso", tune=False), "outcome", source=first)
    (task := tmp_path / "task.yaml").write_text("""
        sets: {smoker: {codes: ["column:Smoker"], result: yes}}
        predict_at: {visit: inpatient, moment: start}
        require: [has: smoker]
        outcome: {value: remaining_stay}""")
    risks = []
    for name in spellings:
        risks.append(run.predict(store, source=name)["probability"].sort().to_list())
        smokers = store.cohort(task, source=name).table
        assert len(smokers) == 60 and smokers["label"].max() == 22
    assert risks[0] == risks[1] == risks[2] and risks[0][0] < 0.2 and risks[0][-1] > 0.8
    assert run.evaluate(store, source="letters").metrics["auroc"]["value"] == 1


def test_a_unit_in_a_cell_overrules_the_heading(bench):
    bench.write(ward="ID,Glucose (mg/dL)\n1,100\n2,12 mmol/L\n")
    ingest(bench, "columns: {patient_id: ID}\nknown_at_start: Glucose (mg/dL)")
    assert bench.rows("SELECT value, unit FROM events ORDER BY 1") == [
        (12, "mmol/L"),
        (100, "mg/dL"),
    ]
