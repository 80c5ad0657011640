"""The invented population as a FHIR R4 bulk export."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
from polars import col, concat_list, lit, struct

from ehrkit.testing import Population, code_descriptions, write_population

# Those of the MIMIC files, so that both formats give the very same timelines.
_YEARS = range(2100, 2190)
_HL7 = "http://terminology.hl7.org/CodeSystem"
_LOINC = "http://loinc.org"
_SYSTEMS = {
    "ICD9CM": "http://hl7.org/fhir/sid/icd-9-cm",
    "ICD9Proc": "http://hl7.org/fhir/sid/icd-9-cm",
    "CPT4": "http://www.ama-assn.org/go/cpt",
    "LOINC": _LOINC,
}
_NOTE_TYPES = {
    "physician": ("11506-3", "Progress note"),
    "nursing": ("34746-8", "Nurse Note"),
    "radiology": ("18748-4", "Diagnostic imaging study"),
    "ecg": ("11524-6", "EKG study"),
    "discharge_summary": ("18842-5", "Discharge summary"),
    "discharge_addendum": ("18842-5", "Discharge summary"),
}
_SUBJECT = struct(reference=pl.format("Patient/{}", "patient_id"))
_ENCOUNTER = pl.when(col("visit_id").is_not_null()).then(
    struct(reference=pl.format("Encounter/{}", "visit_id"))
)


def write_fhir(folder: Path, patients: int, seed: int) -> dict[str, Any]:
    """Write one NDJSON file for each type, and return counts and the best reachable AUROCs."""
    written: Counter[str] = Counter()

    def write(chunk: Population) -> None:
        for name, make in _RESOURCES.items():
            rows = make(chunk)
            if "id" not in rows.columns:
                rows = rows.with_row_index("id", written[name] + 1)
            written[name] += rows.height
            resource = struct(
                lit(name).alias("resourceType"), col("id").cast(pl.String), pl.exclude("id")
            )
            # FHIR has no nulls. No first element is ever one, and text has its quotes escaped.
            lines = rows.select(resource.struct.json_encode().str.replace_all(r',"\w+":null', ""))
            with (folder / f"{name}.ndjson").open("ab") as file:
                lines.write_csv(file, include_header=False, quote_style="never")

    return write_population(folder, patients, seed, _YEARS, write)


def _instant(time: pl.Expr) -> pl.Expr:
    return time.dt.strftime("%Y-%m-%dT%H:%M:%SZ")


def _moment(name: str) -> pl.Expr:
    """A bare date where the population has midnight, which means that only the day is known."""
    time = col(name)
    bare = time == time.dt.truncate("1d")
    return pl.when(bare).then(time.dt.strftime("%Y-%m-%d")).otherwise(_instant(time))


def _concept(system: pl.Expr, code: pl.Expr, display: pl.Expr) -> pl.Expr:
    return struct(coding=concat_list(struct(system=system, code=code, display=display)))


def _patients(chunk: Population) -> pl.DataFrame:
    race = struct(
        url=lit("http://hl7.org/fhir/us/core/StructureDefinition/us-core-race"),
        extension=concat_list(struct(url=lit("text"), valueString="ethnicity")),
    )
    return chunk.patients.select(
        id="patient_id",
        extension=concat_list(race),
        gender=col("sex").replace_strict({"F": "female", "M": "male"}),
        birthDate="birth_date",
        deceasedDateTime=_moment("death_time"),
    )


def _encounters(chunk: Population) -> pl.DataFrame:
    common = {
        "status": lit("finished"),
        "class": struct(system=lit(f"{_HL7}/v3-ActCode"), code=lit("IMP")),
        "subject": _SUBJECT,
    }
    went = pl.when("died").then(lit("exp")).otherwise(lit("home"))
    disposition = _concept(lit(f"{_HL7}/discharge-disposition"), went, lit(None, pl.String))
    stays = chunk.visits.select(
        id="visit_id",
        **common,
        period=struct(start=_instant(col("start")), end=_instant(col("end"))),
        hospitalization=struct(dischargeDisposition=disposition),
    )
    intensive = _concept(
        lit("http://snomed.info/sct"), lit("305351004"), lit("Admission to intensive care unit")
    )
    icu_stays = chunk.visits.drop_nulls("icu_start").select(
        id=pl.format("{}-icu", "visit_id"),
        **common,
        type=concat_list(intensive),
        period=struct(start=_instant(col("icu_start")), end=_instant(col("icu_end"))),
        partOf=_ENCOUNTER,
    )
    return pl.concat([stays, icu_stays], how="diagonal_relaxed")


def _coded(chunk: Population, kind: str, **elements: pl.Expr) -> pl.DataFrame:
    events = chunk.events.filter(kind=kind).join(
        code_descriptions(), on=["system", "code"], how="left", maintain_order="left"
    )
    dotted = (
        pl.when(system="ICD9CM")
        .then(col("code").str.replace(r"^(E...|[^E]..)(.+)", "${1}.${2}"))
        .when(system="ICD9Proc")
        .then(col("code").str.replace(r"^(..)(.+)", "${1}.${2}"))
        .otherwise("code")
    )
    code = _concept(col("system").replace_strict(_SYSTEMS), dotted, col("description"))
    return events.select(code=code, subject=_SUBJECT, encounter=_ENCOUNTER, **elements)


def _conditions(chunk: Population) -> pl.DataFrame:
    """Undated, as billing codes are, so a reader must hold them back until the stay ends."""
    return _coded(chunk, "diagnosis")


def _procedures(chunk: Population) -> pl.DataFrame:
    return _coded(chunk, "procedure", status=lit("completed"), performedDateTime=_moment("time"))


def _observations(chunk: Population) -> pl.DataFrame:
    return _coded(
        chunk,
        "measurement",
        status=lit("final"),
        effectiveDateTime=_instant(col("time")),
        valueQuantity=struct("value", "unit"),
    )


def _requests(chunk: Population) -> pl.DataFrame:
    orders = chunk.events.filter(kind="medication").with_columns(status=lit("completed"))
    # A reader that keeps these retracted orders will find depression where there is none.
    retracted = orders.gather_every(400).with_columns(
        code=lit("Sertraline"), status=lit("entered-in-error")
    )
    return pl.concat([orders, retracted]).select(
        "status",
        intent=lit("order"),
        medicationCodeableConcept=struct(text="code"),
        subject=_SUBJECT,
        encounter=_ENCOUNTER,
        authoredOn=_moment("time"),
    )


def _documents(chunk: Population) -> pl.DataFrame:
    code, display = (
        col("category").replace_strict({name: kind[part] for name, kind in _NOTE_TYPES.items()})
        for part in (0, 1)
    )
    timed = col("category").is_in(["physician", "nursing", "radiology"])
    signed = col("category").is_in(["physician", "nursing"])
    start = (
        pl.when(timed).then(_instant(col("time"))).otherwise(col("time").dt.strftime("%Y-%m-%d"))
    )
    data = col("text").str.encode("base64")
    return chunk.notes.select(
        status=lit("current"),
        type=_concept(lit(_LOINC), code, display),
        subject=_SUBJECT,
        date=pl.when(signed).then(_instant(col("time") + pl.duration(minutes=10))),
        content=concat_list(struct(attachment=struct(contentType=lit("text/plain"), data=data))),
        context=struct(
            period=struct(start=start),
            encounter=pl.when(col("visit_id").is_not_null()).then(concat_list(_ENCOUNTER)),
        ),
    )


_RESOURCES: dict[str, Callable[[Population], pl.DataFrame]] = {
    "Patient": _patients,
    "Encounter": _encounters,
    "Condition": _conditions,
    "Procedure": _procedures,
    "MedicationRequest": _requests,
    "Observation": _observations,
    "DocumentReference": _documents,
}
