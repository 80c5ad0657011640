"""Cutting a cohort's inputs out of the store, into a snapshot."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from ehrkit.core.base.files import digest, private_folder
from ehrkit.core.base.progress import progress
from ehrkit.core.base.sql import literal, load_sql, parquet_file
from ehrkit.core.cohorts.task import Design
from ehrkit.core.examples.snapshot import SCHEMAS, Snapshot
from ehrkit.core.vocabulary.meanings import code_meanings

# Small groups of text let readers stream millions of notes in little memory.
_NOTES_PER_ROW_GROUP = 8192
_TEXT_BLOCK_BYTES = 2**27
_TEXTS = pa.schema({"note": pa.int64(), "text": pa.string()})


def cut_examples(db: DuckDBPyConnection, design: Design, folder: Path) -> Snapshot:
    """Write what may be known to any row of the temporary table `cohort`, once."""
    snapshot = Snapshot(private_folder(folder))
    withheld = design.withheld
    text = "text"
    if withheld.words:
        text = f"regexp_replace(text, {literal(withheld.words)}, '', 'gi')"
    meanings = code_meanings(db)
    # Each join has its large table on the left. Left to itself, DuckDB may hold the text in memory.
    db.execute("SET disabled_optimizers = 'join_order, build_side_probe_side'")
    with progress("Cutting examples", total=len(SCHEMAS)) as advance:
        db.execute(
            load_sql(__package__, "cutoff").format(
                whole_record=design.whole_record,
                withheld_events=f"({withheld.events})",
                withheld_visits=f"({withheld.visits})",
                withheld_notes=f"({withheld.notes})",
                text=text,
                meanings=meanings,
                block_bytes=_TEXT_BLOCK_BYTES,
            )
        )
        for table, columns in SCHEMAS.items():
            if table == "texts":
                _write_texts(db, snapshot.path(table))
            else:
                rows = f"SELECT {', '.join(columns)} FROM cut_{table} ORDER BY ALL"
                db.execute(f"COPY ({rows}) TO {literal(snapshot.path(table))}")
            advance()
    db.execute("RESET disabled_optimizers")
    snapshot.find_ranges().write_parquet(snapshot.path("ranges"))
    return snapshot


def _write_texts(db: DuckDBPyConnection, file: Path) -> None:
    """Sort a block at a time: DuckDB runs out of memory on one sort of gigabytes of text."""
    parts = file.with_name("unsorted")
    db.execute(f"SET partitioned_write_flush_threshold = {_NOTES_PER_ROW_GROUP}")
    # Compression would halve these short-lived files, and take three times as long.
    layout = "FORMAT parquet, PARTITION_BY block, COMPRESSION uncompressed"
    db.execute(f"COPY cut_texts TO {literal(parts)} ({layout})")
    blocks = db.execute("SELECT DISTINCT block FROM cut_notes ORDER BY 1").fetchall()
    with pq.ParquetWriter(file, _TEXTS, use_dictionary=False, compression="none") as writer:
        for (block,) in blocks:
            folder = parts / f"block={block}"
            rows = " UNION ALL ".join(f"FROM {parquet_file(part)}" for part in folder.iterdir())
            for batch in db.sql(f"{rows} ORDER BY note").to_arrow_reader(_NOTES_PER_ROW_GROUP):
                writer.write(batch.cast(_TEXTS))
            shutil.rmtree(folder)


def fingerprint(db: DuckDBPyConnection, snapshot: Snapshot) -> str:
    """Changes with any input, label or given split, and not with the store that holds them."""

    def content(rows: str) -> list[tuple]:
        return db.execute(f"SELECT count(*), sum(hash(row)) FROM ({rows}) AS row").fetchall()

    inputs = [content(f"FROM {parquet_file(snapshot.path(table))}") for table in SCHEMAS]
    labels = "COLUMNS('^(label|duration|competing)$')"
    outcomes = f"SELECT example_id, source_id, {labels}, followed_days, split FROM cohort"
    return digest(inputs, content(outcomes))
