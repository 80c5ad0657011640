"""The records and judgments in a file of each challenge. The file's content says which it is."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element

from ehrkit import EhrkitError
from ehrkit.adapters.i2b2.documents import REMEDY
from ehrkit.ingest import InputFile

Challenge = Literal["2006", "2008", "2014", "2018"]

SMOKING_STATUSES = ("current smoker", "past smoker", "smoker", "non-smoker", "unknown")
RISK_FACTORS = ("CAD", "DIABETES", "FAMILY_HIST", "HYPERLIPIDEMIA", "HYPERTENSION", "OBESE")
_PATIENT_AND_RECORD = re.compile(r"(.+)-\d+")


@dataclass(frozen=True)
class Origin:
    """A file, and the two facts that a release gives only in its names."""

    file: str
    stem: str
    split: str | None
    revision: int
    """0 for a main file, and from 1 upwards for its addenda."""

    @classmethod
    def of(cls, file: InputFile, split_named_in: str) -> "Origin":
        splits = re.findall(r"(?<![a-z])(train|test)(?:ing)?(?![a-z])", split_named_in)
        addendum = re.search(r"addendum[ _-]?(\d{0,3})", file.stem)
        revision = int(addendum[1] or 1) if addendum else 0
        return cls(file.name, file.stem, splits[-1] if splits else None, revision)

    def fault(self, problem: str) -> EhrkitError:
        return EhrkitError(f"{self.file}: {problem}. {REMEDY}")


@dataclass(frozen=True)
class Record:
    origin: Origin
    challenge: Challenge
    id: str
    patient: str
    text: str
    provisional: bool = False
    """A copy from a file without judgments, which gives way to a judged record of the same id."""


@dataclass(frozen=True)
class Judgment:
    origin: Origin
    challenge: Challenge
    record: str
    label_set: str
    name: str
    value: str


def read_layout(root: Element, file: InputFile) -> list[Record | Judgment]:
    """Everything in the file, which is nothing if it belongs to none of the challenges."""
    if root.find("TEXT") is None:
        origin = Origin.of(file, split_named_in=file.stem)
        readers = (_obesity_records, _obesity_judgments, _smoking)
        return [item for read in readers for item in read(root, origin)]
    # The later challenges have a file for each record, in a folder for each split.
    origin = Origin.of(file, split_named_in="".join(file.parts[-1:]))
    tags = root.findall("TAGS/*")
    has_criteria = root.tag == "PatientMatching" or any("met" in tag.attrib for tag in tags)
    return [
        *(_cohort_selection if has_criteria else _risk_factors)(_text(root, "TEXT"), tags, origin)
    ]


def _obesity_records(root: Element, origin: Origin) -> Iterator[Record]:
    docs = (doc for block in root.iter("docs") for doc in block.findall("doc"))
    for number, doc in enumerate(docs, 1):
        record = _required(doc, "id", origin, f"record number {number}")
        if doc.find("text") is None:
            raise origin.fault(f"record {record} has no <text> element")
        yield Record(origin, "2008", record, record, _text(doc, "text"))


def _obesity_judgments(root: Element, origin: Origin) -> Iterator[Judgment]:
    for block in root.iter("diseases"):
        # File names do not reliably say which of the two tasks an addendum belongs to.
        task = _required(block, "source", origin, "a <diseases> element").lower()
        for disease in block.findall("disease"):
            name = _required(disease, "name", origin, "a <disease> element")
            for doc in disease.findall("doc"):
                record = _required(doc, "id", origin, f"a judgment of {name}")
                place = f"the {task} judgment of {name} for record {record}"
                value = _one_of(("Y", "N", "Q", "U"), doc, "judgment", origin, place)
                yield Judgment(origin, "2008", record, task, name, value)


def _smoking(root: Element, origin: Origin) -> Iterator[Record | Judgment]:
    for number, element in enumerate(root.findall("RECORD"), 1):
        record = _required(element, "ID", origin, f"record number {number}")
        if element.find("TEXT") is None:
            raise origin.fault(f"record {record} has no <TEXT> element")
        statuses = element.findall("SMOKING")
        yield Record(origin, "2006", record, record, _text(element, "TEXT"), not statuses)
        for status in statuses:
            value = _one_of(SMOKING_STATUSES, status, "STATUS", origin, f"record {record}")
            yield Judgment(origin, "2006", record, "smoking", "SMOKING", value)


def _cohort_selection(
    text: str, tags: list[Element], origin: Origin
) -> Iterator[Record | Judgment]:
    yield Record(origin, "2018", origin.stem, origin.stem, text, provisional=not tags)
    for tag in tags:
        met = _one_of(("met", "not met"), tag, "met", origin, f"the criterion {tag.tag}") == "met"
        yield Judgment(
            origin, "2018", origin.stem, "cohort_selection", tag.tag, "Y" if met else "N"
        )


def _risk_factors(text: str, tags: list[Element], origin: Origin) -> Iterator[Record | Judgment]:
    named = _PATIENT_AND_RECORD.fullmatch(origin.stem)
    if not named:
        raise origin.fault(
            "a 2014 file's name must be PATIENT-RECORD.xml, since nothing else names its patient"
        )
    # Tags nested in these are single annotators' spans, and others mark identifiers.
    findings = sorted({finding for tag in tags for finding in _findings(tag, origin)})
    yield Record(origin, "2014", origin.stem, named[1], text, provisional=not findings)
    for finding in findings:
        yield Judgment(origin, "2014", origin.stem, *finding)


def _findings(tag: Element, origin: Origin) -> Iterator[tuple[str, str, str]]:
    """The label set, name and value of each thing that a 2014 tag says of its record."""
    if tag.tag == "SMOKER":
        status = _required(tag, "status", origin, "a SMOKER tag").lower()
        yield "risk_factors", "SMOKER", status
    elif tag.tag == "MEDICATION":
        for kind in filter(None, (tag.get(name, "").strip() for name in ("type1", "type2"))):
            yield "risk_indicators", f"MEDICATION: {kind.lower()}", "Y"
    elif tag.tag in RISK_FACTORS:
        indicator = tag.get("indicator", "").strip().lower()
        yield "risk_factors", tag.tag, "N" if indicator == "not present" else "Y"
        if indicator and tag.tag != "FAMILY_HIST":
            yield "risk_indicators", f"{tag.tag}: {indicator}", "Y"


def _text(parent: Element, tag: str) -> str:
    return "\n".join("".join(element.itertext()) for element in parent.findall(tag)).strip()


def _required(element: Element, attribute: str, origin: Origin, place: str) -> str:
    value = element.get(attribute, "").strip()
    if not value:
        raise origin.fault(f"{place} lacks its `{attribute}` attribute")
    return value


def _one_of(
    allowed: Collection[str], element: Element, attribute: str, origin: Origin, place: str
) -> str:
    given = _required(element, attribute, origin, place).lower()
    for value in allowed:
        if value.lower() == given:
            return value
    raise origin.fault(f"{place} is {given[:20]!r}, not one of {', '.join(allowed)}")
