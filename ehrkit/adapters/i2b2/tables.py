"""A merged release as the store's patients, notes and labels."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from ehrkit import Staging
from ehrkit.adapters.i2b2.layouts import Record
from ehrkit.adapters.i2b2.release import Patient, Release

_RULE = re.compile(r"^\*{10,}[ \t]*$(?=\s*(?:Record date:|\Z))", re.MULTILINE)
_RECORD_DATE = r"try_cast(regexp_extract(text, '^Record date:\s*(\d{4}-\d\d-\d\d)', 1) AS DATE)"


def stage(release: Release, staging: Staging) -> None:
    records = release.records.values()
    mixed = len({record.challenge for record in records}) > 1

    def source_id(patient: Patient) -> str:
        return ":".join(patient) if mixed else patient[1]

    def add(
        into: str, name: str, columns: Sequence[str], rows: Iterable[tuple], **sql: str
    ) -> None:
        values = list(zip(*rows, strict=True)) or [()] * len(columns)
        table = pa.table([pa.array(column, pa.string()) for column in values], names=columns)
        staging.add(into, staging.arrow(name, table), {column: column for column in columns} | sql)

    patients = {(source_id((record.challenge, record.patient)),) for record in records}
    add("patients", "patients", ["patient_id"], sorted(patients))
    notes = (
        (source_id((record.challenge, record.patient)), record.origin.file, *note)
        for record in records
        for note in _notes(record)
    )
    staging.leave_out("records", skipped=release.skipped_records)
    columns = ["patient_id", "file", "note_id", "category", "text"]
    add("notes", "records", columns, notes, time=_RECORD_DATE, place="'record ' || note_id")
    labels = (
        (source_id(one.patient), *one[1:], release.split(one.patient)) for one in release.labels
    )
    staging.leave_out("judgments", skipped=release.skipped_judgments)
    add("labels", "judgments", ["patient_id", "label_set", "name", "value", "split"], labels)

    staging.date_shifted = True
    if mixed:
        staging.remark("Challenges reuse ids, so each id starts with its challenge's year.")
    if unsplit := {label.patient for label in release.labels if not release.split(label.patient)}:
        staging.remark(
            f"Patients with no official split: {len(unsplit):,}. It is read from `training` or "
            "`test` in the names of the release's files and folders."
        )


def _notes(record: Record) -> Iterator[tuple[str, str | None, str]]:
    """The id, category and text of each note. Only a 2018 record holds several."""
    if record.challenge == "2018":
        texts = filter(None, map(str.strip, _RULE.split(record.text)))
        yield from ((f"{record.id}-{n}", None, text) for n, text in enumerate(texts, 1))
    else:
        yield record.id, None if record.challenge == "2014" else "discharge_summary", record.text
