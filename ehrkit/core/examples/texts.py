"""Numbers the notes of a snapshot and sorts their text, which is read from the store only once."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal, parquet_file

# Small groups of text let readers stream millions of notes in little memory.
_NOTES_PER_ROW_GROUP = 8192
_BLOCK_BYTES = 2**27
_TEXTS = pa.schema({"note": pa.int64(), "text": pa.string()})


def write_texts(db: DuckDBPyConnection, text: str, file: Path) -> None:
    """From the table `seen_notes`, make the table `cut_notes` and write the SQL `text` of each.

    DuckDB runs out of memory on one sort of gigabytes of text, so a block is sorted at a time.
    """
    unsorted = file.with_name("unsorted")
    db.execute(
        "CREATE OR REPLACE TEMP TABLE cut_notes AS "
        "SELECT *, 0::BIGINT AS note, 0 AS block FROM seen_notes LIMIT 0"
    )
    if parts := db.execute("SELECT DISTINCT part FROM seen_notes ORDER BY 1").fetchall():
        # Compression would halve these short-lived files, and take three times as long.
        db.execute(
            f"""SET partitioned_write_flush_threshold = {_NOTES_PER_ROW_GROUP};
                COPY (
                    SELECT part, stored_row, hash(text) AS content, strlen(text) AS bytes,
                        {text} AS text
                    FROM allowed_notes JOIN seen_notes USING (stored_row)
                ) TO {literal(unsorted)} (
                    FORMAT parquet, PARTITION_BY part,
                    COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0
                )"""
        )
    with pq.ParquetWriter(
        file, _TEXTS, use_dictionary=False, compression="none", write_statistics=["note"]
    ) as writer:
        for (part,) in parts:
            folder = unsorted / f"part={part}"
            files = list(folder.iterdir())
            _number_notes(db, files)
            for stored_rows, first in db.execute(
                f"""SELECT list(stored_row ORDER BY note), min(note) FROM cut_notes
                    WHERE part = {part} GROUP BY block ORDER BY block"""
            ).fetchall():
                block = [np.arange(first, first + len(stored_rows)), _gather(files, stored_rows)]
                writer.write_table(pa.table(block, schema=_TEXTS), _NOTES_PER_ROW_GROUP)
            shutil.rmtree(folder)


def _number_notes(db: DuckDBPyConnection, files: list[Path]) -> None:
    """By their content too, so that the order of rows in the source's files does not matter."""
    contents = " UNION ALL ".join(f"FROM {parquet_file(file)}" for file in files)
    db.execute(
        f"""INSERT INTO cut_notes
            SELECT seen_notes.*, (SELECT count(*) FROM cut_notes) + row_number() OVER in_order - 1,
                sum(bytes) OVER in_order // {_BLOCK_BYTES}
            FROM seen_notes JOIN ({contents}) USING (stored_row)
            WINDOW in_order AS (ORDER BY patient, time, known_at, category, content)"""
    )


def _gather(files: list[Path], stored_rows: list[int]) -> pa.ChunkedArray:
    """The texts of these rows, in this order. No others are held for long."""
    wanted, kept = np.array(stored_rows), []
    for file in files:
        with pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as unsorted:
            for batch in unsorted.iter_batches(
                512, columns=["stored_row", "text"], use_threads=False
            ):
                is_wanted = np.isin(batch["stored_row"].to_numpy(), wanted)
                kept.append(batch if is_wanted.all() else batch.filter(is_wanted))
    found = pa.Table.from_batches(kept)
    rows = found["stored_row"].to_numpy()
    order = rows.argsort()
    return found["text"].take(order[rows.searchsorted(wanted, sorter=order)])
