"""No code is left unread, or stored so that no list could match it."""

import pytest

from ehrkit import EhrkitError
from tests.ingest.extracts import PATIENTS, end_of

CODES = "SELECT system || ':' || code FROM events ORDER BY 1"


def events(heading, *rows):
    return f"patient_id,{heading}\n" + "".join(f"1,{row}\n" for row in rows)


def test_cells_and_shapes(bench):
    expected = {
        'ICD-10,"I10, F32.9"': ["ICD10CM:F329", "ICD10CM:I10"],
        "ICD-10,\"['E11.9', 'k21.9']\"": ["ICD10CM:E119", "ICD10CM:K219"],
        "ICD-9,38.9|311": ["ICD9CM:0389", "ICD9CM:311"],
        'ICD-9,"296,20"': ["ICD9CM:29620"],
        "ICD-10,J18.9 Pneumonia; N17.9 Kidney failure": ["ICD10CM:J189", "ICD10CM:N179"],
        "ICD-10-GM,E11.30† H36.0*": ["ICD10:E1130", "ICD10:H360"],
        "ICD-9,F33.1": ["ICD10CM:F331"],
        "ICD-9,E87.1": ["ICD10CM:E871"],
        "ICD-9,E849.0": ["ICD9CM:E8490"],
        "ICD-10,41.01": ["ICD9CM:04101"],
        "ICD-10,0DTJ4ZZ": ["ICD10PCS:0DTJ4ZZ"],
        "ICD,300.4": ["ICD9CM:3004"],
        ",ICD9:4280": ["ICD9CM:4280"],
        ",35489007;370143000": ["SNOMED:35489007", "SNOMED:370143000"],
        ",100001": ["unknown:100001"],
        'drug,"Insulin, regular"': ["drug:insulin, regular"],
        "local,100 200": ["local:100 200"],
    }
    rows = [f"{row},{n}" for n, row in enumerate(expected)]
    bench.write(
        patients=PATIENTS,
        events=events("system,code,unit", *rows),
        codes="system,code,description\nICD-9,F33.1,Depression\n",
    ).ingest()
    found = dict(bench.rows("SELECT unit::INT, list(system || ':' || code) FROM events GROUP BY 1"))
    assert {row: sorted(found[n]) for n, row in enumerate(expected)} == expected
    assert bench.column("SELECT code FROM timeline WHERE description = 'Depression'") == ["F331"]


@pytest.mark.parametrize(
    ("others", "system"),
    [(["4019", "V5869"], "ICD9CM"), (["99213", "F32.9"], "unknown"), (["101", "102"], "unknown")],
)
def test_bare_digits_are_judged_by_the_codes_beside_them(bench, others, system):
    bench.write(patients=PATIENTS, events=events("code", *["29620", *others] * 20)).ingest()
    assert bench.column("SELECT DISTINCT system FROM events WHERE code = '29620'") == [system]


def test_the_system_can_be_named_for_rows_that_have_none(bench):
    bench.write(patients=PATIENTS, events=events("system,code", ",311", "LOINC,1-8"))
    bench.ingest(system="ICD-9")
    assert bench.column(CODES) == ["ICD9CM:311", "LOINC:1-8"]


def test_diagnoses_that_are_no_codes_stop_the_ingest(bench):
    bench.write(patients=PATIENTS, events=events("system,code", *["10,I10", "10,Depression"] * 20))
    with pytest.raises(EhrkitError, match="20 of the 40 events of the system ICD10CM"):
        bench.ingest()


def test_numbered_columns_in_events_and_visits(bench):
    bench.write(
        patients=PATIENTS,
        visits="""
            patient_id,visit_id,start_time,end_time,kind,DX1,DX2,DX1_POA
            1,a,2020-01-01,2020-01-09,inpatient,4019,311,Y
        """,
        events=events(
            "system,code,code_2,system_2,px1", "10,I10,F32.9,10,", "9,4280,,,36.15", "9,,NA,,"
        ),
    ).ingest()
    assert bench.column(CODES) == [
        *("ICD10CM:F329", "ICD10CM:I10"),
        *("ICD9CM:311", "ICD9CM:4019", "ICD9CM:4280", "ICD9Proc:3615"),
    ]
    assert bench.column("SELECT known_at FROM events WHERE code = '311'") == [end_of("2020-01-09")]


def test_a_table_in_several_files(bench):
    (bench.folder / "events").mkdir()
    (bench.folder / "scan.pdf").write_text("")
    summary = bench.write(
        patients_1="patient_id\n1\n",
        patients_2="patient_id\n2\n",
        lab_events=events("code", "c"),
        diagnoses=events("code", "311"),
        procedures="patient_id,name\n1,d\n",
        **{"events/part-0": events("code", "a"), "events/part-1": "code,patient_id\nb,2\n"},
    ).ingest()
    assert bench.column(CODES) == ["ICD9CM:311", "unknown:a", "unknown:b", "unknown:c"]
    assert "Not read: procedures.csv, scan.pdf." in summary.remarks


@pytest.mark.parametrize("copy", ["events (1)", "events_old"])
def test_a_second_copy_is_not_taken_for_a_part(bench, copy):
    bench.write(patients=PATIENTS, events=events("code", "a"), **{copy: events("code", "a")})
    with pytest.raises(EhrkitError, match="hold the table events"):
        bench.ingest()


@pytest.mark.parametrize(
    "header", ["patient_id,code,system", "SUBJECT,Code,System", "patient_id,date,system,code"]
)
def test_joined_files_with_another_header_stop_the_ingest(bench, header):
    rows = events("system,code", *["10,I10"] * 300) + f"{header}\n1,F32.9,10\n"
    with pytest.raises(EhrkitError, match="second header"):
        bench.write(patients=PATIENTS, events=rows).ingest()


def test_a_file_that_may_be_a_part_or_a_copy_is_not_guessed_at(bench):
    bench.write(patients=PATIENTS, events=events("code", "a"), events_north=events("code", "b"))
    with pytest.raises(EhrkitError, match=r"events_north\.csv may be a part of events"):
        bench.ingest()


def test_a_type_column_names_the_system_only_if_it_can(bench):
    bench.write(patients=PATIENTS, events=events("dx_type,code", "09,311", "primary,F32.9"))
    bench.ingest()
    assert bench.column(CODES) == ["ICD10CM:F329", "ICD9CM:311"]


@pytest.mark.parametrize(
    "headings", ["dx,dx2", "icd9_code,icd10_code", "primary_dx,other_dx1", "dx1_code,dx2_code"]
)
def test_other_headings_of_codes_side_by_side(bench, headings):
    bench.write(patients=PATIENTS, events=events(headings, "311,", ",F329")).ingest()
    assert bench.column(CODES) == ["ICD10CM:F329", "ICD9CM:311"]


def test_a_file_of_diagnoses_is_read_or_stops_the_ingest(bench):
    with pytest.raises(EhrkitError, match=r"diagnoses\.csv has no column code"):
        bench.write(patients=PATIENTS, diagnoses=events("problem", "311")).ingest()
    bench.write(diagnoses=events("icd_code", "311")).ingest()
    assert bench.column(CODES) == ["ICD9CM:311"]
