"""A run's predictions as RiskAssessment resources."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from fhir.resources.R4B.riskassessment import RiskAssessment

from ehrkit import EhrkitError, Export, Run, digest, progress

_FHIR_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}


def write_assessments(export: Export) -> dict[str, Any]:
    if export.run is None:
        raise EhrkitError(
            "The FHIR export writes a run's predictions: `ehrkit export fhir RUN DIR`. "
            "To write a source's records, export them as meds."
        )
    if export.run.record.targets[0].kind == "regression":
        raise EhrkitError(
            "A RiskAssessment holds a probability, and this run predicts a number. "
            "Write its predictions with `ehrkit predict RUN --out FILE`."
        )
    predictions = _one_per_outcome(export.run.predictions)
    [(clock,)] = export.source.db.execute(
        "SELECT coalesce(summary ->> 'clock', 'UTC') FROM store.main.sources WHERE source = ?",
        [export.source.name],
    ).fetchall()
    file = export.folder / "RiskAssessment.ndjson"
    with (
        file.open("w", encoding="utf-8") as out,
        progress("Writing", predictions.height) as advance,
    ):
        for row in predictions.iter_rows(named=True):
            out.write(_assessment(export.run, row, clock).model_dump_json() + "\n")
            advance()
    return {"assessments": predictions.height, "file": file.name}


def _one_per_outcome(predictions: pl.DataFrame) -> pl.DataFrame:
    """Of the first repeat; under cross-validation, from the fold that held the patient out."""
    return (
        predictions.filter(pl.col("repeat") == pl.col("repeat").min())
        .sort("example_id", pl.col("split") != "test", "fold", maintain_order=True)
        .unique(["example_id", "target", "class"], keep="first", maintain_order=True)
    )


def _moment(cutoff: datetime, clock: str) -> date:
    """FHIR demands an offset with any time of day, and a local clock does not show its own."""
    return cutoff.date() if clock == "local" else cutoff.replace(tzinfo=ZoneInfo(clock))


def _assessment(run: Run, row: dict[str, Any], clock: str) -> RiskAssessment:
    record, patient = run.record, row["source_id"]
    subject: dict[str, Any] = {"identifier": {"value": patient}}
    if _FHIR_ID.fullmatch(patient):
        subject["reference"] = f"Patient/{patient}"
    outcome = row["target"] if row["class"] == "1" else f"{row['target']}: {row['class']}"
    if horizon := getattr(record.targets[0], "horizon", None):
        outcome += f" within {horizon:g} days"
    tags = [{"system": "urn:ehrkit:split", "code": row["split"]}]
    return RiskAssessment.model_validate(
        {
            "id": digest(record.id, row["example_id"], row["target"], row["class"]),
            "meta": {"tag": tags, "security": [_TEST_DATA] if record.synthetic else None},
            "status": "final",
            "method": {
                "text": f"ehrkit {record.model}, {record.protocol} protocol, run {record.id}"
            },
            "code": {"text": record.question},
            "subject": subject,
            "occurrenceDateTime": row["cutoff"] and _moment(row["cutoff"], clock),
            "prediction": [
                {
                    "outcome": {"text": outcome},
                    "probabilityDecimal": Decimal(str(row["probability"])),
                }
            ],
        }
    )
