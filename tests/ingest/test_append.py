"""Adding next month's files to a source."""

import json
import random
from datetime import datetime, timedelta

import pytest

import ehrkit
from ehrkit import EhrkitError
from tests.ingest.extracts import Bench

CONTENT = (
    "SELECT * EXCLUDE (patient_id) FROM patients",
    """SELECT patient_id, visit.source_id, parent.source_id, visit.start_time, visit.end_time,
       visit.died FROM visits AS visit LEFT JOIN visits AS parent USING (patient_id)
       WHERE parent.visit_id = coalesce(visit.parent_id, visit.visit_id)""",
    *(
        f"""SELECT row.* EXCLUDE (visit_id), source_id
            FROM {table} AS row LEFT JOIN visits USING (visit_id)"""
        for table in ("events", "notes")
    ),
)
START = datetime(2020, 1, 1, 8)


def content(bench):
    return [bench.rows(f"{query} ORDER BY ALL") for query in CONTENT]


def only(bench, **tables):
    for file in bench.folder.iterdir():
        file.unlink()
    return bench.write(**tables)


def extract(seed, since, until):
    """What a hospital would export on day `until` of all that has changed since day `since`."""
    rng, (since, until) = random.Random(seed), (START + timedelta(d) for d in (since, until))
    tables = {
        "patients": ["patient_id,sex,death_time"],
        "visits": ["patient_id,visit_id,parent_id,kind,start_time,end_time,died"],
        "events": ["patient_id,visit_id,time,system,code,value"],
        "notes": ["patient_id,visit_id,note_id,time,category,text"],
    }
    for patient in range(1, 25):
        start, visit = START + timedelta(hours=rng.randrange(900)), 0
        for visit in range(3):
            end = start + timedelta(hours=rng.randrange(30, 400), minutes=7)
            died, lab = visit == 2 and patient % 3 == 0, start + timedelta(hours=5)
            value, link = rng.randrange(3), rng.choice([visit, ""])
            ended = f"{end},{died}" if end <= until else ","
            if start <= until and end > since:
                tables["patients"].append(f"{patient},F,")
                tables["visits"].append(f"{patient},{visit},,inpatient,{start},{ended}")
                tables["visits"].append(f"{patient},u{visit},{visit},icu,{start},{start},")
            if since < start <= until:
                tables["events"].append(f"{patient},u{visit},,ICD10CM,I10,")
                tables["events"].append(f"{patient},{link},{start},ICD10CM,F329,")
                tables["notes"].append(f"{patient},{visit},n{visit},{start},discharge summary,Well")
            if since < lab <= until:
                tables["events"] += [f"{patient},{link},{lab},LOINC,2951-2,{value}"] * 2
            start = end + timedelta(days=rng.randrange(2, 20))
    return {name: "\n".join(rows) for name, rows in tables.items()}


@pytest.mark.parametrize("seed", range(2))
def test_appending_gives_what_one_ingest_gives(bench, tmp_path, seed):
    (tmp_path / "whole").mkdir()
    whole = Bench(tmp_path / "whole")
    whole.write(**extract(seed, -1, 200)).ingest()
    bench.write(**extract(seed, -1, 20)).ingest()
    assert None in bench.column("SELECT known_at FROM events")
    # The second part overlaps with the first.
    for since, until in ((10, 50), (50, 200)):
        bench.write(**extract(seed, since, until)).ingest(append=True)
    assert content(bench) == content(whole)
    sources = bench.rows("FROM sources")
    for since in (50, -1):
        remarks = bench.write(**extract(seed, since, 200)).ingest(append=True).remarks
        assert "unchanged" in remarks[-1]
    assert content(bench) == content(whole) and bench.rows("FROM sources") == sources


def test_a_correction_is_known_when_it_arrived(bench):
    header = "patient_id,time,known_at,code,value\n"
    labs = "1,2020-01-02 09:00,,na,{}\n1,2020-01-02 09:00,{},k,{}\n"
    bench.write(
        patients="patient_id\n1\n",
        events=header + labs.format(131, "", 4),
        notes="patient_id,note_id,time,text\n1,n,2020-01-02 10:00,Well\n",
    ).ingest()
    corrected = {
        "events": header + labs.format(141, "2020-01-05 12:00", 5),
        "notes": "patient_id,note_id,time,text\n1,n,2020-01-02 10:00,Died later\n",
    }
    for _ in range(2):
        only(bench, **corrected).ingest(append=True, data_until="2020-02-01 00:30")
    assert bench.rows("SELECT value, strftime(known_at, '%m-%d') FROM events ORDER BY 1") == [
        (4, "01-02"),
        (5, "01-05"),
        (131, "01-02"),
        (141, "02-01"),
    ]
    assert bench.column("SELECT month(known_at) FROM notes ORDER BY text") == [2, 1]
    only(bench, events=header + "1,2020-01-02 09:00,,na,151\n").ingest(append=True)
    assert bench.column("SELECT known_at::DATE >= today() FROM events WHERE value = 151") == [True]


def test_a_corrected_stay_moves_its_death_and_its_diagnoses(bench, tmp_path):
    def tables(end, died):
        stays = f"1,a,inpatient,2020-01-01,{end},yes\n2,b,inpatient,2020-01-01,2020-01-05,{died}\n"
        return {
            "patients": "patient_id,death_time\n1,\n2,\n3,2019-05-01\n",
            "visits": "patient_id,visit_id,kind,start_time,end_time,died\n" + stays,
            "events": f"patient_id,visit_id,time,system,code\n1,a,{end},ICD10CM,I469\n",
        }

    bench.write(**tables("2020-01-05", "yes")).ingest()
    only(bench, **tables("2020-01-25", "no")).ingest(append=True)
    appended = content(bench)
    bench.ingest(replace=True)
    assert appended == content(bench)


def test_labs_do_not_lengthen_the_follow_up_of_diagnoses(bench):
    def year(number):
        days = [f"{number}-{month:02}-15" for month in range(1, 13)]
        return {
            "visits": "patient_id,visit_id,kind,start_time\n"
            + "".join(f"1,{day},outpatient,{day}\n" for day in days),
            "labs": "patient_id,time,code,value\n" + "".join(f"1,{day},na,140\n" for day in days),
            "diagnoses": "patient_id,time,code\n" + "".join(f"1,{day},I10\n" for day in days),
        }

    bench.write(patients="patient_id\n1\n2\n", **year(2019)).ingest()
    query = "SELECT patient_id, DATE '2019-06-01' AS cutoff, patient_id = 1 AS label FROM patients"
    ehrkit.open(bench.path).cohort("custom", query=query, save="mine")
    state = "SELECT year(data_until), stale FROM sources, saved_cohorts"
    bench.ingest(append=True)
    assert bench.rows(state) == [(2019, False)]
    diagnoses = (later := year(2020)).pop("diagnoses")
    assert "kinds: diagnosis." in " ".join(only(bench, **later).ingest(append=True).remarks)
    assert bench.rows(state) == [(2019, True)]
    only(bench, diagnoses=diagnoses).ingest(append=True)
    assert bench.rows(state) == [(2020, True)]


@pytest.mark.slow
def test_a_table_joins_a_source_of_another_adapter(bench, tmp_path):
    ehrkit.synth("mimic", tmp_path / "mimic", 20)
    store = ehrkit.open(bench.path)
    before = store.ingest("mimic", tmp_path / "mimic").stored
    [(patient, stay, end)] = bench.rows(
        """SELECT patients.source_id, visits.source_id, end_time FROM patients
           JOIN visits USING (patient_id) WHERE kind = 'inpatient' ORDER BY ALL LIMIT 1"""
    )
    bench.write(diagnoses=f"patient_id,visit_id,code\n{patient},{stay},U07.1\nstranger,,U07.1\n")
    with pytest.raises(EhrkitError, match="the store has mimic"):
        bench.ingest(append=True)
    with pytest.raises(EhrkitError, match="not among the patients"):
        bench.ingest(append=True, source="mimic")
    after = bench.ingest(append=True, source="mimic", max_rejects=0.5).stored
    assert (after["events"], after["visits"]) == (before["events"] + 1, before["visits"])
    assert bench.column("SELECT known_at FROM events WHERE code = 'U071'") == [end]
    assert "unchanged" in store.ingest("mimic", tmp_path / "mimic", append=True).remarks[-1]

    only(bench, patients=f"patient_id\n{patient}\n")
    with pytest.raises(EhrkitError, match="would lose most"):
        bench.ingest(replace=True, source="mimic")
    assert bench.column("SELECT count(*) FROM events") == [after["events"]]
    assert bench.ingest(replace=True, allow_loss=True, source="mimic").stored["events"] == 0


def test_a_month_left_out_is_no_follow_up(bench):
    def month(number):
        rows = "".join(f"1,{number}-{d},outpatient,2020-{number:02}-{d:02}\n" for d in range(1, 29))
        return {"visits": "patient_id,visit_id,kind,start_time\n" + rows}

    bench.write(patients="patient_id\n1\n", **month(1)).ingest()
    remarks = only(bench, **month(3)).ingest(append=True, data_until="2020-03-31").remarks
    assert any("no visits from then until 2020-03-01" in remark for remark in remarks)
    assert bench.column("SELECT month(data_until) FROM sources") == [1]
    only(bench, **month(2)).ingest(append=True)
    assert bench.column("SELECT month(data_until) FROM sources") == [3]


def test_files_that_number_their_rows_otherwise_are_refused(bench):
    def patients(form="00{}", born=1950):
        rows = (f"{form.format(n)},{born}-01-01\n" for n in range(1, 7))
        return {"patients": "patient_id,birth_date\n" + "".join(rows)}

    def visits(start, end):
        rows = (f"00{n},1,inpatient,2020-{start} 09:00,2020-{end} 09:00\n" for n in range(1, 7))
        return {"visits": "patient_id,visit_id,kind,start_time,end_time\n" + "".join(rows)}

    billed = {"diagnoses": "patient_id,visit_id,code\n001,1,I10\n"}
    bench.write(**patients(), **visits("01-01", "01-20"), **billed).ingest()
    for files, cause in (
        (patients("{}"), "leading zeros"),
        (patients(born=1980), "other people"),
        (visits("02-01", "02-05"), "other visits"),
    ):
        with pytest.raises(EhrkitError, match=f"6 of 6 .*{cause}"):
            only(bench, **files).ingest(append=True)
    # An earlier discharge is a correction, and the stay's diagnosis is still one row.
    only(bench, **visits("01-01", "01-15"), **billed).ingest(append=True)
    assert bench.rows("SELECT day(time), day(known_at) FROM events") == [(15, 20)]


def test_a_fhir_export_of_changes_refers_to_the_store(bench):
    def ingest(*resources, **options):
        lines = (json.dumps({"subject": {"reference": "Patient/p"}} | one) for one in resources)
        (bench.folder / "export.ndjson").write_text("\n".join(lines))
        bench.ingest("fhir", **options)

    def condition(code):
        coding = {"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": code}
        about = {"encounter": {"reference": "Encounter/e"}, "code": {"coding": [coding]}}
        return {"resourceType": "Condition", "id": code, **about}

    stay = {"resourceType": "Encounter", "id": "e", "class": {"code": "IMP"}}
    period = {"start": "2020-01-01T09:00:00+01:00"}
    ingest({"resourceType": "Patient", "id": "p"}, stay | {"period": period}, condition("I10"))
    ingest(stay | {"period": period | {"end": "2020-01-09T09:00:00+01:00"}}, append=True)
    ingest(condition("I10"), condition("J45"), append=True)
    rows = "SELECT code, day(known_at), source_id FROM events JOIN visits USING (visit_id)"
    assert bench.rows(f"{rows} ORDER BY 1") == [("I10", 9, "e"), ("J45", 9, "e")]


def test_an_omop_update_gives_the_death_of_a_known_person(bench):
    bench.write(person="person_id,year_of_birth\n1,1950\n2,1960\n").ingest("omop")
    only(bench, death="person_id,death_date\n2,2020-03-01\n").ingest("omop", append=True)
    rows = "SELECT year(birth_date), year(death_time) FROM patients ORDER BY 1"
    assert bench.rows(rows) == [(1950, None), (1960, 2020)]


def test_rows_that_a_whole_extract_lacks_are_kept_and_named(bench):
    rows = [f"1,2020-01-0{day} 09:00,sodium,{130 + day}" for day in range(1, 7)]
    header = "patient_id,time,code,value"
    bench.write(patients="patient_id\n1\n", events="\n".join([header, *rows])).ingest()
    for kept, lacking in ((rows[:1], []), (rows, []), ([*rows[:4], f"{rows[4]}.5"], ["1 of kind"])):
        remarks = only(bench, events="\n".join([header, *kept])).ingest(append=True).remarks
        assert [text.split(": ")[1][:9] for text in remarks if "withdrawn" in text] == lacking
    assert bench.column("SELECT count(*) FROM events") == [7]
