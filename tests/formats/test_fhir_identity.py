"""Merged patients, and the identifiers by which patients are recognised."""

from datetime import datetime
from itertools import pairwise
from random import Random

from tests.formats.resources import condition, encounter, ingest_resources, patient, ref

OWNERS = "SELECT code, source_id FROM events JOIN patients USING (patient_id)"


def linked(id, *links, **elements):
    listed = [{"type": type, "other": ref(f"Patient/{other}")} for type, other in links]
    return patient(id, link=listed, **elements)


def diagnoses(*ids):
    return [condition(id, subject=ref(f"Patient/{id}")) for id in ids]


def test_a_stay_under_the_new_record_is_a_readmission(tmp_path):
    old, new = {"subject": ref("Patient/old")}, {"subject": ref("Patient/new")}
    found = ingest_resources(
        tmp_path,
        linked("old", ("replaced-by", "new"), deceasedDateTime="2021-02-03"),
        {"resourceType": "Patient", "id": "new", "birthDate": "1960-01-05"},
        # Exported both before and after the merge.
        *(encounter("first", **old), encounter("first", **new)),
        encounter("second", "IMP", "2020-01-20T08:00:00Z", "2020-01-22T08:00:00Z", **new),
        data_until=datetime(2021, 3, 1),
    )
    facts = "SELECT source_id, sex, birth_date::VARCHAR, death_time::DATE::VARCHAR FROM patients"
    assert found.rows(facts) == [("new", "F", "1960-01-05", "2021-02-03")]
    assert found.store.cohort("readmission").table["label"].to_list() == [1, 0]
    assert found.accounts["Patient"].skipped == {"merged into another patient": 1}


def test_each_kind_of_link_leads_to_the_record_in_use(tmp_path):
    def at(year):
        return {"meta": {"lastUpdated": f"{year}-01-01T00:00:00Z"}}

    people = [
        *(linked("a1", ("replaced-by", "a2")), linked("a2", ("refer", "a3")), patient("a3")),
        *(patient("b1"), linked("b2", ("replaces", "b1"), ("replaces", "b0"))),
        *(linked("c1", ("replaced-by", "c2")), linked("c2", ("replaced-by", "c1"))),
        *(linked("d1", ("seealso", "d2"), active=False), patient("d2", birthDate="1960")),
        *(linked("e1", ("replaced-by", "e3")), linked("e2", ("replaced-by", "e3"))),
        *(linked("mother", ("seealso", "child")), patient("child", birthDate="1990-01-01")),
        *(linked("undone", ("replaced-by", "a3"), **at(2020)), patient("undone", **at(2021))),
        *(linked("sister", ("seealso", "brother")), patient("brother", gender="male")),
        linked("self", ("replaced-by", "self")),
    ]
    groups = {
        **{"a3": "a1 a2 a3", "b2": "b0 b1 b2", "c1": "c1 c2", "d2": "d1 d2", "e1": "e1 e2 e3"},
        **{id: id for id in ("mother", "child", "sister", "brother", "undone", "self")},
    }
    owners = {id: survivor for survivor, ids in groups.items() for id in ids.split()}
    found = ingest_resources(tmp_path, *people, *diagnoses(*owners))
    assert found.pairs(OWNERS) == owners
    assert found.summary.stored["patients"] == len(groups)


def test_random_links_join_exactly_the_records_that_they_connect(tmp_path):
    random, ids = Random(0), [f"p{number}" for number in range(80)]
    random.shuffle(ids)
    groups = [ids[start:end] for start, end in pairwise([0, 1, 3, 6, 12, 20, 45, 80])]
    links = {id: [] for id in ids}
    for group in groups:
        pairs = [(id, random.choice(group[:place])) for place, id in enumerate(group) if place]
        for pair in [*pairs, random.choices(group, k=2)]:
            own, other = random.sample(pair, 2)
            links[own].append((random.choice(["replaces", "replaced-by", "seealso"]), other))
    found = ingest_resources(tmp_path, *(linked(id, *links[id]) for id in ids), *diagnoses(*ids))
    stored = found.rows("SELECT list(code ORDER BY code) FROM events GROUP BY patient_id")
    assert sorted(codes for (codes,) in stored) == sorted(map(sorted, groups))


def test_only_identifiers_that_name_one_person_are_kept(tmp_path):
    def held(*values):
        return {"identifier": [{"system": "urn:mrn", "value": value} for value in values]}

    found = ingest_resources(
        tmp_path,
        linked("old", ("replaced-by", "new"), **held("1", "2")),
        patient("new", **held("2", "3")),
        *(patient("twice a", **held("4")), patient("twice b", **held("4"))),
        patient("wife", **held("policy", "5")),
        patient("husband", gender="male", **held("policy")),
        patient("blank", **held("999-99-9999", "000000", "UNKNOWN")),
        *(patient(f"ward {number}", **held("ward")) for number in range(4)),
    )
    query = """SELECT source_id, count(DISTINCT digest)
        FROM identifiers JOIN patients USING (patient_id) GROUP BY ALL"""
    assert found.pairs(query) == {"new": 3, "twice a": 1, "twice b": 1, "wife": 1}
    assert found.rows("SELECT count(DISTINCT digest) FROM identifiers") == [(5,)]
