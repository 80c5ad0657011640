"""The invented population as MIMIC-III files, with the oddities of the real ones."""

import gzip
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from polars import col, lit

from ehrkit.testing import LABS, Population, code_descriptions, write_population

_SHIFTED_YEARS = range(2100, 2190)
_NULL = lit(None, pl.String)
_KEYS = {"SUBJECT_ID": col("patient_id"), "HADM_ID": col("visit_id")}
_CATEGORIES = {
    "physician": "Physician ",
    "nursing": "Nursing/other",
    "radiology": "Radiology",
    "ecg": "ECG",
    "discharge_summary": "Discharge summary",
    "discharge_addendum": "Discharge summary",
}


def write_mimic(folder: Path, patients: int, seed: int) -> dict[str, Any]:
    """Write the tables and the true risks, and return counts and the best reachable AUROCs."""
    rows: Counter[str] = Counter()
    files: dict[str, gzip.GzipFile] = {}

    def append(name: str, table: pl.DataFrame) -> None:
        text = table.with_row_index("ROW_ID", rows[name] + 1).write_csv(
            include_header=name not in rows, datetime_format="%Y-%m-%d %H:%M:%S"
        )
        rows[name] += table.height
        if name not in files:
            file = gzip.GzipFile(folder / f"{name}.csv.gz", "wb", compresslevel=1, mtime=0)
            files[name] = stack.enter_context(file)
        files[name].write(text.encode())

    def write(chunk: Population) -> None:
        for name, table in _TABLES.items():
            append(name, table(chunk))

    with ExitStack() as stack:
        for name, table in _dictionaries().items():
            append(name, table)
        return write_population(folder, patients, seed, _SHIFTED_YEARS, write)


def _day(name: str) -> pl.Expr:
    return col(name).dt.truncate("1d")


def _nulls(*names: str) -> dict[str, pl.Expr]:
    return dict.fromkeys(names, _NULL)


def _patients(chunk: Population) -> pl.DataFrame:
    stays = chunk.visits.group_by("patient_id").agg(
        col("start").min(), col("end").max(), col("died").any()
    )
    born = col("birth_date").cast(pl.Datetime("us"))
    over_89 = born.dt.offset_by("89y") < col("end")
    return chunk.patients.join(stays, on="patient_id", maintain_order="left").select(
        SUBJECT_ID="patient_id",
        GENDER="sex",
        DOB=pl.when(over_89).then(_day("start").dt.offset_by("-300y")).otherwise(born),
        DOD=_day("death_time"),
        # The hospital also learns of some deaths that happen elsewhere.
        DOD_HOSP=pl.when(col("died") | (col("patient_id") % 4 == 0)).then(_day("death_time")),
        DOD_SSN=pl.when(~col("died")).then(_day("death_time")),
        EXPIRE_FLAG=col("death_time").is_not_null().cast(pl.Int8),
    )


def _admissions(chunk: Population) -> pl.DataFrame:
    stays = chunk.visits.join(chunk.patients, on="patient_id", maintain_order="left").with_columns(
        diagnosis=pl.when(col("visit_id") % 97 > 0).then(col("reason").str.replace("_", " "))
    )
    # A donor's account is a second admission, of negative length, that repeats the death.
    donors = stays.filter("died", col("patient_id") % 20 == 0).with_columns(
        visit_id=col("visit_id") + 99,
        start=col("end") + pl.duration(hours=2),
        diagnosis=lit("organ donor account"),
    )
    newborn = col("reason") == "birth"
    emergency = col("first") & ~newborn
    return pl.concat([stays, donors]).select(
        **_KEYS,
        ADMITTIME="start",
        DISCHTIME="end",
        DEATHTIME=pl.when("died").then("death_time"),
        ADMISSION_TYPE=pl.when(newborn)
        .then(lit("NEWBORN"))
        .otherwise(_either(emergency, "EMERGENCY", "ELECTIVE")),
        ADMISSION_LOCATION=_either(emergency, "EMERGENCY ROOM ADMIT", "PHYS REFERRAL/NORMAL DELI"),
        DISCHARGE_LOCATION=_either(col("died"), "DEAD/EXPIRED", "HOME"),
        INSURANCE="insurance",
        **_nulls("LANGUAGE", "RELIGION", "MARITAL_STATUS"),
        ETHNICITY=col("ethnicity").str.to_uppercase(),
        EDREGTIME=pl.when(emergency).then(col("start") - pl.duration(hours=3)),
        EDOUTTIME=pl.when(emergency).then("start"),
        DIAGNOSIS=col("diagnosis").str.to_uppercase(),
        HOSPITAL_EXPIRE_FLAG=col("died").cast(pl.Int8),
        HAS_CHARTEVENTS_DATA=0,
    )


def _either(condition: pl.Expr, if_true: str, if_false: str) -> pl.Expr:
    return pl.when(condition).then(lit(if_true)).otherwise(lit(if_false))


def _icu_stays(chunk: Population) -> pl.DataFrame:
    unit = col("reason").replace_strict(
        {"infarction": "CCU", "injury": "TSICU", "birth": "NICU"}, default="MICU"
    )
    return chunk.visits.drop_nulls("icu_start").select(
        **_KEYS,
        ICUSTAY_ID=col("visit_id") + 1_000_000_000,
        DBSOURCE=lit("carevue"),
        FIRST_CAREUNIT=unit,
        LAST_CAREUNIT=unit,
        FIRST_WARDID=12,
        LAST_WARDID=12,
        INTIME="icu_start",
        OUTTIME="icu_end",
        LOS=((col("icu_end") - col("icu_start")).dt.total_minutes() / (24 * 60)).round(4),
    )


def _billed(chunk: Population, system: str) -> pl.DataFrame:
    return chunk.events.filter(system=system).select(
        **_KEYS, SEQ_NUM=col("code").cum_count().over("visit_id"), ICD9_CODE="code"
    )


def _cpt_events(chunk: Population) -> pl.DataFrame:
    # Only respiratory therapy dates its charges.
    dated = col("time") == _day("time")
    return chunk.events.filter(system="CPT4").select(
        **_KEYS,
        COSTCENTER=_either(dated, "Resp", "ICU"),
        CHARTDATE=pl.when(dated).then("time"),
        CPT_CD="code",
        CPT_NUMBER="code",
        **_nulls("CPT_SUFFIX", "TICKET_ID_SEQ"),
        SECTIONHEADER=_either(dated, "Medicine", "Evaluation and management"),
        **_nulls("SUBSECTIONHEADER", "DESCRIPTION"),
    )


def _prescriptions(chunk: Population) -> pl.DataFrame:
    return chunk.events.filter(system="drug").select(
        **_KEYS,
        ICUSTAY_ID=_NULL,
        STARTDATE="time",
        ENDDATE="time",
        DRUG_TYPE=lit("MAIN"),
        DRUG="code",
        DRUG_NAME_POE="code",
        DRUG_NAME_GENERIC="code",
        **_nulls("FORMULARY_DRUG_CD", "GSN"),
        NDC=lit("0"),
        **_nulls("PROD_STRENGTH", "DOSE_VAL_RX", "DOSE_UNIT_RX"),
        **_nulls("FORM_VAL_DISP", "FORM_UNIT_DISP", "ROUTE"),
    )


def _lab_events(chunk: Population) -> pl.DataFrame:
    item = col("code").replace_strict({lab["loinc"]: lab["item"] for lab in LABS.values()})
    limit = col("code").replace_strict(
        {lab["loinc"]: float(lab["usual"][1]) for lab in LABS.values()}
    )
    return chunk.events.filter(system="LOINC").select(
        **_KEYS,
        ITEMID=item,
        CHARTTIME="time",
        VALUE="value",
        VALUENUM="value",
        VALUEUOM="unit",
        FLAG=pl.when(col("value") > limit).then(lit("abnormal")),
    )


def _note_events(chunk: Population) -> pl.DataFrame:
    # A reader that keeps these retracted notes will find depression where there is none.
    retracted = chunk.notes.filter(category="nursing").gather_every(400)
    retracted = retracted.with_columns(text=lit("Started sertraline today."), error=1)
    timed = col("category").is_in(["physician", "nursing", "radiology"])
    signed = col("category").is_in(["physician", "nursing"])
    return pl.concat([chunk.notes, retracted], how="diagonal").select(
        **_KEYS,
        CHARTDATE=col("time").dt.date(),
        CHARTTIME=pl.when(timed).then("time"),
        STORETIME=pl.when(signed).then(col("time") + pl.duration(minutes=10)),
        CATEGORY=col("category").replace_strict(_CATEGORIES),
        DESCRIPTION=_either(col("category") == "discharge_addendum", "Addendum", "Report"),
        CGID=pl.when(signed).then(14_000 + col("visit_id") % 997),
        ISERROR="error",
        TEXT="text",
    )


def _dictionaries() -> dict[str, pl.DataFrame]:
    def titles(system: str) -> pl.DataFrame:
        codes, title = code_descriptions().filter(system=system), col("description")
        return codes.select(ICD9_CODE="code", SHORT_TITLE=title.str.head(24), LONG_TITLE=title)

    return {
        "D_ICD_DIAGNOSES": titles("ICD9CM"),
        "D_ICD_PROCEDURES": titles("ICD9Proc"),
        "D_LABITEMS": pl.DataFrame(list(LABS.values()), schema=["item", "label", "loinc"]).select(
            ITEMID="item",
            LABEL="label",
            FLUID=lit("Blood"),
            CATEGORY=lit("Chemistry"),
            LOINC_CODE="loinc",
        ),
    }


_TABLES: dict[str, Callable[[Population], pl.DataFrame]] = {
    "PATIENTS": _patients,
    "ADMISSIONS": _admissions,
    "ICUSTAYS": _icu_stays,
    "DIAGNOSES_ICD": partial(_billed, system="ICD9CM"),
    "PROCEDURES_ICD": partial(_billed, system="ICD9Proc"),
    "CPTEVENTS": _cpt_events,
    "PRESCRIPTIONS": _prescriptions,
    "LABEVENTS": _lab_events,
    "NOTEEVENTS": _note_events,
}
