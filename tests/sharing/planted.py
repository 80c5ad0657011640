"""A clinic with a name, a record number and rare values in every input, and a search for them."""

import json
import re
import zipfile
from datetime import datetime

import numpy as np
import polars as pl
from safetensors.numpy import load_file

from tests.clinic import QUERY, clinic_tables

NAME, RECORD, RARE = "quixote", "7391846205", 987.654321
PATIENTS, FEW = 200, 10
POPULATION = f"source_id <> '{RECORD}' -- Mr {NAME}"
PLANTED_QUERY = f"{QUERY} WHERE patient_id <> {RECORD} -- Mr {NAME}"
_NUMBER = re.compile(rb"-?\d+\.\d+(?:e[-+]?\d+)?")


def lab_values():
    """One for each patient, which no other has."""
    return np.random.default_rng(1).uniform(200, 400, PATIENTS).round(5)


def planted_tables(named=("401", "4603", RECORD)):
    """`named` are the codes that the dictionary describes with the name."""
    tables = clinic_tables(PATIENTS)
    ids, labels = tables["patients"]["patient_id"], tables["labels"]["value"]
    # All are cases, so that what they alone have is worth learning.
    few = ids.filter(labels == 1).head(FEW)
    values = np.empty(PATIENTS)
    values[np.argsort(labels + np.random.default_rng(2).normal(0, 0.5, PATIENTS))] = np.sort(
        lab_values()
    )

    def events(patients, kind, system, code, **more):
        columns = {"kind": kind, "system": system, "code": code, **more}
        return pl.DataFrame({"patient_id": patients, "time": datetime(2020, 3, 1), **columns})

    planted = [
        events(ids, "measurement", "LOINC", "2345-7", value=values, unit="mg/dL"),
        events(ids, "medication", "drug", "aspirin"),
        events(ids.filter(labels == 1)[::2], "medication", "RxNorm", "4603"),
        events(few, "medication", "NDC", RECORD),
        events(few, "measurement", "LOINC", "2345-7", value=RARE, unit="mg/dL"),
        events(few, "measurement", "LOINC", "2345-7", value=RARE, unit=NAME),
        events(few, "measurement", "LOINC", "2345-7", result=f"ask dr {NAME}"),
        events(few, "measurement", "local", RECORD, value=RARE, comparator=">"),
        events(few, "medication", "drug", f"own tablets of {NAME}"),
        events(few, "diagnosis", "ICD9CM", f"428{RECORD}"),
        *(events(few, kind, NAME, RECORD) for kind in ("diagnosis", "procedure", "other")),
    ]
    tables["events"] = pl.concat([tables["events"], *planted], how="diagonal_relaxed")
    is_few = pl.col("patient_id").is_in(few.implode())
    text = pl.col("text") + f" Mr {NAME} MRN {RECORD} had {RARE}. No {NAME}."
    tables["notes"] = tables["notes"].with_columns(
        text=pl.when(is_few).then(text).otherwise("text")
    )
    site = pl.when(is_few).then(pl.lit(NAME)).otherwise("site")
    tables["patients"] = tables["patients"].with_columns(
        site=site, surname=pl.lit(NAME), mrn=pl.lit(RECORD)
    )
    described = {"system": ["ICD9CM", "RxNorm", "NDC"], "code": ["401", "4603", RECORD]}
    codes = pl.DataFrame(described | {"description": f"as told by {NAME}"})
    tables["codes"] = codes.filter(pl.col("code").is_in(named))
    renamed = pl.col("patient_id").replace(few[0], f"A{RECORD}")
    return {
        name: table if name == "codes" else table.with_columns(renamed)
        for name, table in tables.items()
    }


def found_in(folder):
    """Which planted things any file holds, as text or as numbers, compressed or not."""
    found = set()
    # Trees read each result raised by 1.
    wanted = np.r_[lab_values(), RARE]
    wanted = np.r_[wanted, wanted + 1]
    for file in (path for path in folder.rglob("*") if path.is_file()):
        text, arrays = _contents(file)
        arrays.append(np.array(_NUMBER.findall(text), float))
        text = (text + file.relative_to(folder).as_posix().encode()).lower()
        for word in (NAME, RECORD, str(RARE)[:7], "p0017"):
            if word.encode() in text or word.encode("utf-32-le") in text:
                found.add(word)
        for array in arrays:
            if array.dtype.kind == "f" and np.isin(array.astype("f4"), wanted.astype("f4")).any():
                found.add("value")
    return found


def _contents(file):
    text, arrays = file.read_bytes(), []
    if file.suffix == ".parquet":
        table = pl.read_parquet(file)
        text += json.dumps(table.rows(), default=str).encode()
    elif file.suffix == ".npz":
        with zipfile.ZipFile(file) as archive, np.load(file) as saved:
            text += b"".join(map(archive.read, archive.namelist()))
            arrays = list(saved.values())
    elif file.suffix == ".npy":
        arrays = [np.load(file)]
    elif file.suffix == ".safetensors":
        arrays = list(load_file(file).values())
    return text, arrays
