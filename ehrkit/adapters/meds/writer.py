"""A source as a MEDS data set, in which no row is dated before it could be read."""

import json
from collections import Counter
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from pyarrow.parquet import ParquetWriter

from ehrkit import Export, __version__, private_folder, progress
from ehrkit.adapters.meds.dataset import OWN_FOLDER
from ehrkit.adapters.meds.labels import assign_splits, label_queries
from ehrkit.sql import literal, load_sql

_SUBJECTS_PER_SHARD = 5_000
_ROWS_PER_BATCH = 20_000
_DATA = pa.schema(
    [
        ("subject_id", pa.int64()),
        ("time", pa.timestamp("us")),
        ("code", pa.string()),
        ("numeric_value", pa.float32()),
        ("text_value", pa.large_string()),
        ("event_time", pa.timestamp("us")),
        ("exact_value", pa.float64()),
        ("unit", pa.string()),
        ("comparator", pa.string()),
        ("alt_system", pa.string()),
        ("alt_code", pa.string()),
        ("visit_id", pa.int64()),
        ("parent_visit_id", pa.int64()),
        ("source_id", pa.string()),
        ("died", pa.bool_()),
    ]
)
_UNDATED = f"{OWN_FOLDER}/undated"


def write_dataset(export: Export) -> dict[str, Any]:
    db, folder = export.source.db, export.folder
    db.execute(load_sql(__package__, "timeline"))
    assign_splits(export)
    with progress("Writing MEDS"):
        rows = _write_rows(db, folder)
    undated = rows.pop(_UNDATED, 0)
    labels = sum(
        _write(db, folder / "labels" / f"{name}.parquet", query)
        for name, query in label_queries(export).items()
    )
    subjects = _write_descriptions(db, folder)
    (folder / "metadata" / "dataset.json").write_text(json.dumps(_metadata(export), indent=2))
    return {"subjects": subjects, "rows": rows.total(), "undated": undated, "labels": labels}


def _write_rows(db: DuckDBPyConnection, folder: Path) -> Counter[str]:
    """Through pyarrow, because MEDS asks for a type of string that DuckDB does not write."""
    query = load_sql(__package__, "shards").format(
        columns=", ".join(_DATA.names), size=_SUBJECTS_PER_SHARD, undated=literal(_UNDATED)
    )
    parts = (
        (name, batch.filter(pc.field("file") == name).drop_columns("file"))
        for batch in db.sql(query).to_arrow_reader(_ROWS_PER_BATCH)
        for name in batch["file"].unique().to_pylist()
    )
    rows: Counter[str] = Counter()
    for name, batches in groupby(parts, key=itemgetter(0)):
        file = folder / f"{name}.parquet"
        private_folder(file.parent)
        with file.open("wb") as stream, ParquetWriter(stream, _DATA, compression="zstd") as writer:
            for _, batch in batches:
                writer.write_batch(batch.cast(_DATA))
                rows[name] += batch.num_rows
    return rows


def _write(db: DuckDBPyConnection, file: Path, query: str) -> int:
    private_folder(file.parent)
    [(rows,)] = db.execute(f"COPY ({query}) TO {literal(file)} (FORMAT parquet)").fetchall()
    return rows


def _write_descriptions(db: DuckDBPyConnection, folder: Path) -> int:
    codes = """SELECT code, description, NULL::VARCHAR[] AS parent_codes
        FROM (SELECT DISTINCT code FROM timeline) LEFT JOIN code_list USING (code) ORDER BY code"""
    _write(db, folder / "metadata" / "codes.parquet", codes)
    _write(db, folder / "metadata" / "subject_splits.parquet", "FROM splits ORDER BY subject_id")
    for table in ("labels", "periods"):
        rows = f"""SELECT subject_id, {table}.* EXCLUDE (patient_id)
            FROM {table} JOIN subjects USING (patient_id) ORDER BY ALL"""
        _write(db, folder / OWN_FOLDER / f"{table}.parquet", rows)
    patients = """
        SELECT subject_id, source_id, deceased, observed_until, vital_status_until, attributes
        FROM subjects ORDER BY subject_id"""
    return _write(db, folder / OWN_FOLDER / "patients.parquet", patients)


def _metadata(export: Export) -> dict[str, Any]:
    source = export.source
    [(synthetic, is_unordered)] = source.db.execute(
        f"""SELECT synthetic, coalesce((summary->>'stays_unordered')::BOOLEAN, false)
            FROM sources WHERE source = {literal(source.name)}"""
    ).fetchall()
    return {
        "dataset_name": source.name,
        "etl_name": "ehrkit",
        "etl_version": __version__,
        "meds_version": "0.4.1",
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "raw_source_id_columns": ["visit_id", "parent_visit_id", "source_id"],
        "code_modifier_columns": ["unit"],
        "other_extension_columns": [
            "event_time",
            "exact_value",
            "comparator",
            "alt_system",
            "alt_code",
            "died",
        ],
        "ehrkit": {
            "synthetic": synthetic,
            "date_shifted": source.date_shifted,
            "stays_unordered": is_unordered,
            "data_until": source.data_until and source.data_until.isoformat(),
        },
    }
