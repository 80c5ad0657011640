"""The codes and phrases from which records are put together."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Comorbidity:
    """One of the 16 diseases of the i2b2 obesity challenge."""

    name: str
    share: float
    """Its prevalence among adults who are not obese."""
    codes: dict[str, str]
    terms: list[str]
    drugs: list[str]
    signs: list[str]
    """Sentences that imply the disease without naming it."""


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


_CODES = _read("codes")
DIAGNOSES: dict[str, dict[str, str]] = _CODES["diagnoses"]
PROCEDURES: dict[str, dict[str, str]] = _CODES["procedures"]
SERVICES: dict[str, dict[str, str]] = _CODES["services"]
DRUGS: dict[str, list[str]] = _CODES["drugs"]
LABS: dict[str, dict[str, Any]] = _CODES["labs"]
PHRASES: dict[str, list[str]] = _read("phrases")
COMORBIDITIES = [Comorbidity(name, **entry) for name, entry in _read("comorbidities").items()]


def code_descriptions() -> pl.DataFrame:
    """`system`, `code` and `description` of every code but the drugs, which are names."""
    groups = {
        "ICD9CM": [*DIAGNOSES.values(), *(disease.codes for disease in COMORBIDITIES)],
        "ICD9Proc": [*PROCEDURES.values()],
        "CPT4": [*SERVICES.values()],
        "LOINC": [{lab["loinc"]: lab["label"] for lab in LABS.values()}],
    }
    rows = {
        (system, code): description
        for system, tables in groups.items()
        for table in tables
        for code, description in table.items()
    }
    return pl.DataFrame(
        [(*key, description) for key, description in sorted(rows.items())],
        schema=["system", "code", "description"],
        orient="row",
    )
