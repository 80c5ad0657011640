"""A patient's number in the store is their own id, or else nothing like anybody's."""

import hashlib

FAR = 8 * 10**15


def numbers(bench, source):
    return dict(bench.rows(f"SELECT source_id, patient_id FROM patients WHERE source = '{source}'"))


def test_own_numbers_are_kept_where_they_name_nobody_else(bench):
    bench.write(
        patients="patient_id\n00000500\n123456789012\n7\n007\nA1\n-5\n1234567890123456789\n"
    )
    bench.ingest(source="a")
    first = numbers(bench, "a")
    assert (first.pop("00000500"), first.pop("123456789012")) == (500, 123456789012)
    assert sorted(first.values()) == [FAR + n for n in range(1, 6)]

    bench.write(patients="patient_id\n500\n501\n").ingest(source="b")
    assert numbers(bench, "b") == {"500": FAR + 6, "501": FAR + 7}
    bench.write(patients="patient_id\n501\n502\n").ingest(source="b", replace=True)
    assert numbers(bench, "b")["501"] == FAR + 7


def test_identifiers_are_stored_as_hashes_and_go_with_their_source(bench):
    bench.write(patients="patient_id\n1\n", identifiers="patient_id,system,value\n1,mrn,X9\n")
    bench.ingest()
    bench.ingest(replace=True)
    assert bench.rows("FROM identifiers") == [(1, hashlib.sha256(b"mrn|X9").hexdigest())]
