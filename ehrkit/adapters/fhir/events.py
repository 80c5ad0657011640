"""Diagnoses, procedures, drugs and measurements as rows.

`known_at` is set only where the resource says when it was recorded. A row that is `billed`, and
has no `known_at`, is held back by the core until its visit ends.
"""

from ehrkit.adapters.fhir import elements as fhir
from ehrkit.adapters.fhir.codings import DRUG_SYSTEMS, Code, Codings
from ehrkit.adapters.fhir.references import Linker
from ehrkit.adapters.fhir.results import result_of
from ehrkit.adapters.fhir.rows import EventRow, Measure
from ehrkit.adapters.fhir.statuses import NOT_DONE

_NO_PERIOD = fhir.Period()
_NO_DRUG = fhir.CodeableReference()


def condition_row(condition: fhir.Condition, link: Linker, codings: Codings) -> EventRow:
    row = _coded(condition, codings.choose(condition.code, "diagnosis"), link)
    row.time = condition.onset_date_time or (condition.onset_period or _NO_PERIOD).start
    row.known_at = condition.recorded_date or condition.asserted_date
    row.billed = True
    return row


def procedure_row(procedure: fhir.Procedure, link: Linker, codings: Codings) -> EventRow:
    row = _coded(procedure, codings.choose(procedure.code, "procedure"), link)
    period = procedure.performed_period or procedure.occurrence_period or _NO_PERIOD
    moment = procedure.performed_date_time or procedure.occurrence_date_time
    row.time = moment or period.start or period.end
    # What has a time of day and no billing code was charted as it was done.
    row.billed = codings.is_billing(procedure.code) or not _has_time_of_day(row.time)
    row.known_at = procedure.recorded or (None if row.billed else period.end)
    row.unfit = NOT_DONE if procedure.not_done else None
    return row


def observation_row(observation: fhir.Observation, link: Linker, codings: Codings) -> EventRow:
    row = _coded(observation, codings.choose(observation.code, "measurement"), link)
    row.value, row.unit, row.result = result_of(observation)
    period = observation.effective_period or _NO_PERIOD
    row.time = observation.effective_date_time or observation.effective_instant or period.start
    # A DRG or a discharge diagnosis may be sent as an answer. Other rows are judged by the core.
    is_billing = codings.is_billing(observation.value_codeable_concept)
    row.billed = row.time is None or is_billing or None
    row.known_at = observation.issued or (None if is_billing else period.end)
    if observation.component:
        row.components = [
            Measure(*codings.choose(part.code, "measurement")[0], *result_of(part))
            for part in observation.component
        ]
    return row


def request_row(request: fhir.MedicationRequest, link: Linker, codings: Codings) -> EventRow:
    row = _drug(request, link, codings)
    validity = request.dispense_request and request.dispense_request.validity_period
    row.time = request.authored_on or (validity or _NO_PERIOD).start
    row.billed = row.time is None
    row.unfit = NOT_DONE if request.do_not_perform or request.intent == "proposal" else None
    return row


def statement_row(statement: fhir.MedicationStatement, link: Linker, codings: Codings) -> EventRow:
    row = _drug(statement, link, codings)
    # A history may reach back years, and is known only from the visit at which it was taken.
    row.known_at, row.billed = statement.date_asserted, True
    adherence = (statement.adherence and statement.adherence.code) or fhir.Concept()
    if statement.taken == "n" or any(item.code == "not-taking" for item in adherence.codings):
        row.unfit = NOT_DONE
    return row


def administration_row(
    dose: fhir.MedicationAdministration, link: Linker, codings: Codings
) -> EventRow:
    row = _drug(dose, link, codings)
    row.time = row.time or dose.occurence_date_time or (dose.occurence_period or _NO_PERIOD).start
    row.known_at, row.billed = dose.recorded, row.time is None
    row.unfit = NOT_DONE if dose.not_given else None
    return row


def medication_row(medication: fhir.Medication, link: Linker, codings: Codings) -> EventRow:
    # MIMIC keeps a drug's name among its identifiers.
    names = [
        item.value
        for item in medication.identifier or ()
        if item.value and str(item.system).endswith("medication-name")
    ]
    product = medication.code or fhir.Concept()
    parts, all_codes = [], list(product.codings)
    for ingredient in medication.ingredient or ():
        item = ingredient.item or _NO_DRUG
        reference = ingredient.item_reference or item.reference
        substance = ingredient.item_codeable_concept or item.concept or fhir.Concept()
        names += substance.names[:1]
        names += [reference.display] if reference and reference.display else []
        all_codes += substance.codings
        parts.append(link(reference, "Medication"))
    [chosen] = codings.choose(product, "medication", tuple(names))
    # A national product number says less than the standard code of its one ingredient.
    if chosen.system not in DRUG_SYSTEMS and len(parts) == 1:
        both = fhir.Concept(coding=tuple(all_codes), text=product.text)
        [chosen] = codings.choose(both, "medication", tuple(names))
    linked = [number for number in parts if number is not None]
    return EventRow(**chosen._asdict(), parts=linked or None)


def _coded(event: fhir.Event, codes: tuple[Code, ...], link: Linker) -> EventRow:
    (system, code, name, *second), *others = codes
    visit = link(event.encounter or event.context, "Encounter")
    further = [Measure(*other) for other in others] if others else None
    row = EventRow(encounter=visit, system=system, code=code, name=name, components=further)
    row.alt_system, row.alt_code, row.alt_name = second
    return row


def _drug(event: fhir.DrugEvent, link: Linker, codings: Codings) -> EventRow:
    drug = event.medication or _NO_DRUG
    reference = event.medication_reference or drug.reference
    shown = (reference.display,) if reference and reference.display else ()
    concept = event.medication_codeable_concept or drug.concept
    row = _coded(event, codings.choose(concept, "medication", shown), link)
    if (number := link(reference, "Medication")) is not None:
        row.parts = [number]
    row.time = event.effective_date_time or (event.effective_period or _NO_PERIOD).start
    return row


def _has_time_of_day(time: str | None) -> bool:
    return time is not None and "T" in time and "T00:00:00" not in time
