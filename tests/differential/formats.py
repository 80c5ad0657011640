"""A population in each format, as a hospital's own tools would write it.

Billing codes and summaries are dated at admission, as many exports date them.
"""

import json
from collections import defaultdict
from datetime import timedelta

import polars as pl

from tests.differential.population import END, LABS, START
from tests.formats import resources as fhir

BOOKED = END + timedelta(days=400, hours=10)


def write_table(people, out):
    tables = defaultdict(list)
    for person in people:
        who = {"patient_id": out.id(person.id)}
        facts = {"sex": person.sex, "birth_date": person.born, "death_time": out.death(person)}
        tables["patients"].append(who | facts)
        for visit in person.visits:
            times = {"start_time": out.time(visit.start), "end_time": out.time(visit.end)}
            stay = {"visit_id": out.id(visit.id), "kind": visit.kind, "died": int(visit.died)}
            tables["visits"].append(who | stay | times)
            separator = out.random.choice([";", ", ", "|"])
            events = [
                (out.time(visit.start), out.system("ICD10CM"), separator.join(cell), None, None)
                for cell in out.cells(visit.codes)
            ]
            events += [
                (out.time(lab.time, True), out.system("LOINC"), lab.code, lab.written, lab.unit)
                for lab in visit.labs
            ]
            events += [(out.time(time), "drug", drug, None, None) for time, drug in visit.orders]
            for event in events:
                row = dict(zip(("time", "system", "code", "value", "unit"), event, strict=True))
                tables["events"].append(who | row | {"visit_id": out.link(visit)})
            if visit.summary:
                name = out.random.choice(["Discharge summary", "Hospital course", "Death Summary"])
                note = {"time": out.time(visit.start), "category": name, "text": visit.summary}
                tables["notes"].append(who | note | {"visit_id": out.link(visit)})
    if out.habits.booked_visit:
        booked = {"visit_id": 1, "kind": "outpatient", "start_time": out.time(BOOKED)}
        tables["visits"].append({"patient_id": out.id(_alive(people).id), **booked})
    out.write_tables(**tables)


def write_mimic(people, out):
    """MIMIC-IV has no zones, and its diagnoses have only their link by which to be dated."""
    tables = defaultdict(list)
    for person in people:
        who = {"subject_id": out.id(person.id)}
        age = {"anchor_year": START.year, "anchor_age": START.year - person.born.year}
        dod = person.death and person.death.date()
        tables["patients"].append(who | age | {"gender": person.sex, "dod": dod})
        for visit in person.visits:
            stay = who | {"hadm_id": out.id(visit.id)}
            times = {"admittime": visit.start, "dischtime": visit.end}
            death = {"deathtime": visit.end if visit.died else None}
            tables["admissions"].append(
                stay | times | death | {"hospital_expire_flag": int(visit.died)}
            )
            for code in visit.codes:
                coded = {"icd_code": code.replace(".", ""), "icd_version": 10}
                tables["diagnoses_icd"].append(stay | coded)
            loose = who | {"hadm_id": out.link(visit)}
            for lab in visit.labs:
                found = {"itemid": LABS[lab.code], "value": lab.written, "valueuom": lab.unit}
                found["valuenum"] = None if lab.result or lab.comparator else lab.value
                tables["labevents"].append(
                    loose | found | {"charttime": lab.time, "storetime": lab.time}
                )
            for time, drug in visit.orders:
                tables["prescriptions"].append(loose | {"starttime": time, "drug": drug.title()})
            draft = {"charttime": visit.start, "storetime": visit.start + timedelta(hours=1)}
            tables["discharge"].append(loose | draft | {"note_id": visit.id, "text": visit.summary})
    out.write_tables(**tables)


def write_fhir(people, out):
    found = defaultdict(list)

    def add(type, /, **elements):
        found[type].append(
            fhir.record(type, elements.pop("id", f"r{len(found[type])}"), **elements)
        )

    for person in people:
        ids = [str(out.id(person.id))]
        facts = {
            "subject": None,
            "gender": {"F": "female", "M": "male"}[person.sex],
            "birthDate": person.born.isoformat(),
        }
        add("Patient", id=ids[0], deceasedDateTime=out.death(person), **facts)
        if out.habits.refreshed_ids and out.random.random() < 0.3:
            merged = [{"type": "replaced-by", "other": fhir.ref(f"Patient/{ids[0]}")}]
            ids.append(f"0-{person.id}")
            add("Patient", id=ids[1], link=merged, **facts)
        for visit in person.visits:
            subject = fhir.ref(f"Patient/{out.random.choice(ids)}")
            for type, elements in _resources(visit, out):
                link = type != "Encounter" and out.link(visit)
                stay = fhir.ref(f"Encounter/{link}") if link else None
                if type == "DocumentReference":
                    elements["context"], stay = stay and {"encounter": [stay]}, None
                add(type, subject=subject, encounter=stay, **elements)
    if out.habits.booked_visit:
        subject = fhir.ref(f"Patient/{out.id(_alive(people).id)}")
        booked = {"class": {"code": "AMB"}, "period": {"start": out.time(BOOKED)}}
        add("Encounter", subject=subject, status="unknown", **booked)
    for type, all_resources in found.items():
        for stem, resources in out.parts(type, all_resources).items():
            (out.folder / f"{stem}.ndjson").write_text(fhir.ndjson(*resources))


def _resources(visit, out):
    """With no discharge disposition, so that the date of death has to tell."""
    period = {"start": out.time(visit.start), "end": out.time(visit.end)}
    kind = {"class": {"code": "IMP" if visit.kind == "inpatient" else "AMB"}}
    yield "Encounter", {"id": str(out.id(visit.id)), "status": "finished", "period": period, **kind}
    for cell in out.cells(visit.codes):
        codings = [(out.system("ICD10CM", fhir.ICD10), code) for code in cell]
        yield "Condition", {"code": fhir.concept(*codings), "onsetDateTime": period["start"]}
    for lab in visit.labs:
        found = {"valueCodeableConcept": {"text": lab.result}}
        if lab.value is not None:
            bound = {"comparator": lab.comparator} if lab.comparator else {}
            flag = lab.result and [fhir.concept(("", lab.result))]
            found = {
                "valueQuantity": {"value": lab.value, "unit": lab.unit, **bound},
                "interpretation": flag,
            }
        code = fhir.concept((out.system("LOINC", fhir.LOINC), lab.code))
        yield "Observation", {"code": code, "effectiveDateTime": out.time(lab.time, True), **found}
    for time, drug in visit.orders:
        order = {"authoredOn": out.time(time), "medicationCodeableConcept": {"text": drug}}
        yield "MedicationRequest", order
    if visit.summary:
        kind = fhir.concept((fhir.LOINC, out.random.choice(["18842-5", "8648-8", "47046-8"])))
        content = [{"attachment": fhir.attachment(visit.summary)}]
        yield "DocumentReference", {"type": kind, "date": period["start"], "content": content}


def write_omop(people, out):
    """Without the vocabulary, so that source values have to tell."""
    tables = defaultdict(list)

    def when(name, time, from_laboratory=False):
        return {f"{name}_date": time.date(), f"{name}_datetime": out.time(time, from_laboratory)}

    for person in people:
        who = {"person_id": out.id(person.id)}
        born = {f"{part}_of_birth": getattr(person.born, part) for part in ("year", "month", "day")}
        tables["person"].append(who | born | {"gender_concept_id": 8532 - 25 * (person.sex == "M")})
        if person.death:
            exact = None if out.habits.deaths_by_date else out.time(person.death)
            tables["death"].append(
                who | {"death_date": person.death.date(), "death_datetime": exact}
            )
        first, last = START, person.death or END
        if out.habits.periods_from_records:
            first, last = person.visits[0].start, person.visits[-1].end
        period = {"observation_period_start_date": first.date(), "period_type_concept_id": 0}
        period["observation_period_end_date"] = last.date()
        tables["observation_period"].append(who | period)
        for visit in person.visits:
            stay = {"visit_occurrence_id": out.id(visit.id)}
            stay["visit_concept_id"] = 9201 if visit.kind == "inpatient" else 9202
            times = when("visit_start", visit.start) | when("visit_end", visit.end)
            tables["visit_occurrence"].append(who | stay | times)
            rows = [
                ("condition_occurrence", _coded("condition", ";".join(cell)))
                for cell in out.cells(visit.codes)
            ]
            rows = [(table, row | when("condition_start", visit.start)) for table, row in rows]
            for lab in visit.labs:
                found = {"value_as_number": lab.value, "value_source_value": lab.written}
                found["unit_source_value"] = lab.unit
                found["operator_concept_id"] = {"<": 4171756, ">": 4172704}.get(lab.comparator)
                found |= _coded("measurement", lab.code) | when("measurement", lab.time, True)
                rows.append(("measurement", found))
            for time, drug in visit.orders:
                rows.append(
                    ("drug_exposure", _coded("drug", drug) | when("drug_exposure_start", time))
                )
            if visit.summary:
                note = {"note_title": "Hospital Course", "note_text": visit.summary}
                rows.append(("note", note | when("note", visit.start)))
            for table, row in rows:
                tables[table].append(who | row | {"visit_occurrence_id": out.link(visit)})
    if out.habits.booked_visit:
        booked = {"person_id": out.id(_alive(people).id), "visit_occurrence_id": 1}
        booked |= when("visit_start", BOOKED) | when("visit_end", BOOKED)
        tables["visit_occurrence"].append(booked | {"visit_concept_id": 9202})
    out.write_tables(**tables)


def _coded(prefix, written):
    return {f"{prefix}_concept_id": 0, f"{prefix}_source_value": written}


def write_meds(people, out):
    """In the codes of MIMIC's conversion or OMOP's. A column of times is in UTC or has no zone."""
    stamp = out.instant if out.habits.clock == "UTC" else lambda time: time
    like_mimic, subjects = out.random.random() < 0.5, []
    for person in people:
        rows = [(None, f"GENDER//{person.sex}", {})]
        rows.append((START.replace(*person.born.timetuple()[:3]), "MEDS_BIRTH", {}))
        if person.death:
            midnight = person.death.replace(hour=0, minute=0, second=0)
            rows.append((midnight if out.habits.deaths_by_date else person.death, "MEDS_DEATH", {}))
        for visit in person.visits:
            rows += _meds_rows(visit, like_mimic, stamp, out)
        who = {"subject_id": out.id(person.id)}
        subjects.append([who | {"time": t and stamp(t), "code": c} | more for t, c, more in rows])
    for folder in ("data", "metadata"):
        (out.folder / folder).mkdir()
    (out.folder / "metadata" / "dataset.json").write_text(json.dumps({"dataset_name": "invented"}))
    for stem, shard in out.parts("shard", subjects).items():
        table = pl.DataFrame([row for rows in shard for row in rows], infer_schema_length=None)
        table.sort("subject_id", "time").write_parquet(out.folder / "data" / f"{stem}.parquet")


def _meds_rows(visit, like_mimic, stamp, out):
    own, loose = {"visit_id": out.id(visit.id)}, {"visit_id": out.link(visit)}
    if like_mimic and visit.kind == "inpatient":
        yield visit.start, "HOSPITAL_ADMISSION//URGENT", own
        yield visit.end, f"HOSPITAL_DISCHARGE//{'DIED' if visit.died else 'HOME'}", own
    else:
        code = "Visit/IP" if visit.kind == "inpatient" else "Visit/OP"
        yield visit.start, code, own | {"end": stamp(visit.end)}
    for code in visit.codes:
        written = (
            f"DIAGNOSIS//ICD//10//{code.replace('.', '')}" if like_mimic else f"ICD10CM/{code}"
        )
        yield visit.start, written, loose
    for lab in visit.labs:
        worded = lab.result or lab.comparator
        found = {"text_value": lab.written} if worded else {"numeric_value": lab.value}
        yield lab.time, f"LOINC/{lab.code}", loose | found | {"unit": lab.unit}
    for time, drug in visit.orders:
        yield time, f"MEDICATION//START//{drug}", loose
    if visit.summary:
        yield visit.start, "NOTE//Discharge summary", loose | {"text_value": visit.summary}


def _alive(people):
    return next(person for person in people if not person.death)


WRITERS = {
    "table": write_table,
    "mimic": write_mimic,
    "fhir": write_fhir,
    "omop": write_omop,
    "meds": write_meds,
}
