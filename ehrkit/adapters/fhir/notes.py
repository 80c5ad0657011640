"""Documents, reports and their binaries as rows."""

from collections.abc import Sequence
from functools import lru_cache

from ehrkit.adapters.fhir import elements as fhir
from ehrkit.adapters.fhir.attachments import best_text
from ehrkit.adapters.fhir.elements import several
from ehrkit.adapters.fhir.references import Linker
from ehrkit.adapters.fhir.rows import NoteRow

NO_TEXT = "has no text of its own"


def document_row(document: fhir.DocumentReference, link: Linker) -> NoteRow:
    contexts = several(document.context)
    visits = (visit for item in contexts for visit in several(item.encounter) or (item,))
    periods = (document.period, *(item.period for item in contexts))
    period = next(filter(None, periods), fhir.Period())
    attachments = [item.attachment for item in document.content or () if item.attachment]
    row = _note(attachments, link)
    created = document.created or next((item.creation for item in attachments), None)
    linked = (link(visit, "Encounter") for visit in visits)
    row.encounter = next((number for number in linked if number is not None), None)
    row.time = period.start or created
    row.known_at = document.date or document.indexed or created or period.end
    kinds = (*several(document.type), *(document.category or ()), *several(document.class_))
    titles = (document.description, *(item.title for item in attachments))
    row.category, row.labels = _described(kinds, titles)
    return row


def report_row(report: fhir.DiagnosticReport, link: Linker) -> NoteRow:
    attachments = report.presented_form or ()
    row = _note(attachments, link)
    if not row.text and not row.parts and report.conclusion:
        row.text = report.conclusion
    period = report.effective_period or fhir.Period()
    row.encounter = link(report.encounter or report.context, "Encounter")
    row.time = report.effective_date_time or period.start
    row.known_at = report.issued or period.end
    kinds = (*several(report.code), *several(report.category))
    row.category, row.labels = _described(kinds, tuple(item.title for item in attachments))
    if not row.text and not attachments:
        row.unfit = NO_TEXT
    return row


def binary_row(binary: fhir.Binary, link: Linker) -> NoteRow:
    attachment = fhir.Attachment(binary.content_type, binary.data or binary.content)
    return NoteRow(text=best_text([attachment]), category=binary.content_type)


def _note(attachments: Sequence[fhir.Attachment], link: Linker) -> NoteRow:
    if text := best_text(attachments):
        return NoteRow(text=text)
    linked = (link(fhir.Reference(item.url), "Binary") for item in attachments if not item.data)
    return NoteRow(parts=[number for number in linked if number is not None] or None)


@lru_cache(maxsize=4096)
def _described(
    kinds: tuple[fhir.Concept, ...], titles: tuple[str | None, ...]
) -> tuple[str | None, list[str]]:
    codes = [coding.code for kind in kinds for coding in kind.codings if coding.code]
    names = [name for kind in kinds for name in kind.names]
    return next(iter([*names, *codes]), None), list(filter(None, [*codes, *names, *titles]))
