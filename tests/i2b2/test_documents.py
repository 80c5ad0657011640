from io import BytesIO
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ehrkit.adapters.i2b2 import documents
from ehrkit.adapters.i2b2.documents import read_xml
from ehrkit.adapters.i2b2.layouts import read_layout
from ehrkit.adapters.i2b2.release import Release
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.ingest.inputs import InputFile
from tests.i2b2.releases import judgments, records, smokers, tagged

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
texts = st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]) | st.sampled_from("<&>\"'\n"))


def read(content, name="1-01.xml"):
    file = InputFile(name, len(content), lambda: BytesIO(content))
    return read_layout(read_xml(name, BytesIO(content)), file)


@seeded
@given(texts, st.sampled_from(["utf-8", "utf-16", "iso-8859-1", "windows-1252"]), st.booleans())
def test_any_text_survives_any_declared_encoding(text, encoding, windows):
    xml = f"<?xml version='1.0' encoding='{encoding}'?>\n"
    xml += f"<root><docs><doc id='1'><text>{escape(text)}</text></doc></docs></root>"
    xml = xml.replace("\n", "\r\n") if windows else xml
    [record] = read(xml.encode(encoding, "xmlcharrefreplace"))
    assert record.text == text.strip()


@seeded
@given(
    st.sampled_from(
        [
            "<?xml version='1.0' encoding='UTF-8'?>" + records(r1="One.", r2="Two."),
            judgments("textual Gout 1 Y"),
            smokers(r1="SMOKER"),
            tagged("Note.", '<CAD indicator="event"/><SMOKER status="past"/>'),
            tagged("Note.", '<ENGLISH met="met"/>'),
        ]
    ),
    st.integers(0, 150),
    st.integers(0, 12),
    st.binary(max_size=3),
)
def test_a_damaged_file_is_read_or_refused_by_name(xml, start, length, inserted):
    content = xml.encode()
    try:
        Release(read(content[:start] + inserted + content[start + length :]))
    except EhrkitError as error:
        assert "1-01.xml" in str(error)


def test_a_file_cut_anywhere_is_refused():
    content = records(r1="One.", r2="Two.").encode()
    for length in range(len(content)):
        with pytest.raises(EhrkitError, match="malformed"):
            read(content[:length])


@seeded
@given(
    st.dictionaries(
        st.tuples(st.integers(0, 11), st.sampled_from(["textual", "intuitive"]), st.integers(1, 2)),
        st.sampled_from("YNQ"),
    ),
    st.randoms(use_true_random=False),
)
def test_merging_equals_applying_the_addenda_in_order(judged, random):
    items = read(records(r1="One.", r2="Two.").encode())
    expected = {}
    for (revision, task, record), value in sorted(judged.items()):
        name = f"addendum{revision}.xml" if revision else "main.xml"
        items += read(judgments(f"{task} Gout {record} {value}").encode(), name)
        expected[task, str(record)] = value
    random.shuffle(items)
    merged = [((one.label_set, one.patient[1]), one.value) for one in Release(items).labels]
    assert sorted(merged) == sorted(expected.items())


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE r [<!ENTITY a "text">]><r>&a;</r>', "declares XML entities"),
        ('<!DOCTYPE r [<!ENTITY a SYSTEM "other.txt">]><r>&a;</r>', "declares XML entities"),
        ("<a>" * 33 + "</a>" * 33, "32 levels"),
        ("<?xml version='1.0' encoding='no-such'?><r/>", "encoding cannot be read"),
        ("<?xml version='1.0' encoding='shift_jis'?><r/>", "encoding cannot be read"),
    ],
)
def test_unsafe_or_unreadable_xml_is_refused(xml, message):
    with pytest.raises(EhrkitError, match=message):
        read(xml.encode())


@pytest.mark.parametrize(("limit", "size"), [("MOST_BYTES", 19), ("MOST_ELEMENTS", 4)])
def test_size_limits(monkeypatch, limit, size):
    monkeypatch.setattr(documents, limit, size)
    assert len(read_xml("a.xml", BytesIO(b"<r><a/><a/><a/></r>"))) == 3
    with pytest.raises(EhrkitError, match="past the limit"):
        read(b"<r><a/><a/><a/><a/></r>")


def test_a_doctype_is_allowed_but_adds_nothing():
    xml = b'<!DOCTYPE r [<!ATTLIST a b CDATA "default">]><r><a/></r>'
    assert read_xml("a.xml", BytesIO(xml))[0].attrib == {}
