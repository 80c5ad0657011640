"""Seeded property tests of the JSON and XML readers."""

import io
import json
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

import duckdb
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ehrkit import EhrkitError
from ehrkit.adapters.fhir.codings import Codings
from ehrkit.adapters.fhir.reader import Reader
from ehrkit.core.ingest.inputs import InputFile
from tests.formats.resources import (
    LOINC,
    attachment,
    bundle,
    concept,
    condition,
    document,
    encounter,
    ingest_resources,
    ndjson,
    patient,
    record,
    ref,
    xml,
)

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=100, phases=[Phase.generate]
)

PART = {"code": concept((LOINC, "8480-6")), "valueQuantity": {"value": 1.5, "unit": "kg"}}
RACE = {"url": "us-core-race", "extension": [{"url": "text", "valueString": "Asian"}]}
SAMPLES = [
    patient(identifier=[{"system": "s", "value": "1"}], deceasedBoolean=True, extension=[RACE]),
    encounter(
        type=[concept(("s", "1", "Inpatient"))], diagnosis=[{"condition": ref("Condition/c")}]
    ),
    condition("c", verificationStatus=concept(("s", "refuted")), recordedDate="2020-01"),
    condition("stu3", verificationStatus="confirmed", context=ref("Encounter/e")),
    record(
        "Procedure", "r", code={"text": "Bath"}, notDone=False, performedPeriod={"start": "2020"}
    ),
    record("Observation", "o", **PART, component=[PART, PART], issued="2020-01-01T00:00:60Z"),
    record(
        "MedicationRequest",
        "m",
        medicationReference=ref("#d"),
        contained=[
            {"resourceType": "Medication", "id": "d", "code": concept(("s", "1", "Zoloft"))}
        ],
    ),
    document(
        "d", attachment("<p>Low.</p>", "text/html"), context={"encounter": [ref("Encounter/e")]}
    ),
    record("DiagnosticReport", "g", presentedForm=[{"url": "Binary/b"}], category=[{"text": "x"}]),
    {"resourceType": "Binary", "id": "b", **attachment("Text.")},
]
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8) | st.sampled_from(["", "#", "?", "Bundle", "Patient/", "2020-02-30"]),
    lambda inner: st.lists(inner, max_size=2)
    | st.dictionaries(st.sampled_from(["code", "reference"]), inner),
    max_leaves=3,
)  # fmt: skip


CODINGS = Codings(duckdb.connect().execute("CREATE MACRO read_system(url) AS url"))


class Kept(list):
    def add(self, group, row):
        self.append(row)


def read(name, content):
    """The reader, with its rows in lists."""
    with tempfile.TemporaryDirectory() as scratch:
        reader = Reader(Path(scratch), CODINGS, (), None)
    reader.rows, reader.links = Kept(), Kept()
    file = InputFile(name, len(content), lambda: nullcontext(io.BytesIO(content)))
    reader.read(file, lambda size: None)
    return reader


def places(value):
    """Every container in some JSON, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def altered(draw, values=junk, only=lambda key, old: key not in ("contained", "resourceType")):
    resource = json.loads(json.dumps(draw(st.sampled_from(SAMPLES))))
    choices = [(holder, key) for holder, key in places(resource) if only(key, holder[key])]
    for holder, key in draw(st.lists(st.sampled_from(choices), max_size=3)):
        holder[key] = draw(values)
    return resource


xml_text = st.text(st.characters(min_codepoint=32, max_codepoint=0xD7FF), min_size=1, max_size=12)


@seeded
@given(
    st.lists(
        altered(xml_text, lambda key, old: isinstance(old, str) and key != "resourceType"),
        max_size=4,
    )
)
def test_xml_and_json_give_the_same_rows(resources):
    whole = bundle(*resources)
    from_json, from_xml = (
        read("a.json", json.dumps(whole, indent=1).encode()),
        read("a.xml", xml(whole).encode()),
    )
    for row in (*from_json.rows, *from_xml.rows):
        row.home = row.home and "a digest of the content"
    assert (from_xml.rows, from_xml.links) == (from_json.rows, from_json.links)


@seeded
@given(st.lists(altered(), min_size=1, max_size=4))
def test_a_resource_of_any_shape_is_accounted_for_exactly_once(resources):
    reader = read("a.ndjson", ndjson(*resources).encode())
    seen = [row.place for row in reader.rows]
    seen += [place for rejected in reader.rejected.values() for _, place, _ in rejected]
    own = sorted(place for place in seen if "contained" not in place)
    assert own == [f"line {number + 1}" for number in range(len(resources))]


FILES = {
    "a.json": json.dumps(bundle(*SAMPLES), indent=1).encode(),
    "a.ndjson": ndjson(*SAMPLES).encode(),
    "a.xml": xml(bundle(*SAMPLES)).encode(),
}


@settings(seeded, max_examples=400)
@given(
    st.sampled_from(sorted(FILES)), st.integers(0, 9999), st.integers(0, 30), st.binary(max_size=3)
)
def test_damaged_bytes_never_end_in_a_traceback_or_in_more_rows(name, at, removed, inserted):
    content = FILES[name]
    at %= len(content)
    with suppress(EhrkitError):
        reader = read(name, content[:at] + inserted + content[at + removed :])
        assert len(reader.rows) <= len(SAMPLES) + 1


@settings(seeded, max_examples=3)
@given(st.lists(altered(), min_size=40, max_size=40))
def test_the_accounts_of_a_whole_ingest_add_up(resources):
    resources = [resource for resource in resources if resource["resourceType"] != "Patient"]
    with tempfile.TemporaryDirectory() as folder:
        found = ingest_resources(Path(folder), patient(), *resources, max_rejects=1)
    parts = ("Code names", "Observation.component", "Medication", "Other content")
    assert (
        sum(a.read for name, a in found.accounts.items() if name not in parts) == len(resources) + 1
    )
