"""Cutting a cohort's inputs out of the store, into a snapshot."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from ehrkit.core.base.files import digest, private_folder
from ehrkit.core.base.progress import progress
from ehrkit.core.base.sql import literal, load_sql, parquet_file
from ehrkit.core.cohorts.task import Design
from ehrkit.core.examples.snapshot import SCHEMAS, SPELLING, Snapshot
from ehrkit.core.examples.texts import write_texts
from ehrkit.core.vocabulary.meanings import code_meanings

# Small parts reuse memory, but DuckDB is slow to write many at once.
_NOTES_PER_PART, _PARTS = (2**12, 2**15), 64


def cut_examples(db: DuckDBPyConnection, design: Design, folder: Path) -> Snapshot:
    """Write what may be known to any row of the temporary table `cohort`, once."""
    snapshot = Snapshot(private_folder(folder))
    withheld = design.withheld
    text = "text"
    if withheld.words:
        text = f"regexp_replace(text, {literal(withheld.words)}, '', 'gi')"
    meanings, (fewest, most) = code_meanings(db), _NOTES_PER_PART
    # Each join has its large table on the left. Left to itself, DuckDB may hold the text in memory.
    db.execute("SET disabled_optimizers = 'join_order, build_side_probe_side'")
    with progress("Cutting examples", total=len(SCHEMAS)) as advance:
        db.execute(
            load_sql(__package__, "cutoff").format(
                whole_record=design.whole_record,
                withheld_events=f"({withheld.events})",
                withheld_visits=f"({withheld.visits})",
                withheld_notes=f"({withheld.notes})",
                meanings=meanings,
                notes_per_part=f"least(greatest(count(*) OVER () // {_PARTS}, {fewest}), {most})",
            )
        )
        write_texts(db, text, snapshot.path("texts"))
        advance()
        _write_events(db, snapshot)
        advance()
        for table in ("examples", "visits", "notes", "codes"):
            rows = f"SELECT {', '.join(SCHEMAS[table])} FROM cut_{table} ORDER BY ALL"
            db.execute(f"COPY ({rows}) TO {literal(snapshot.path(table))}")
            advance()
    db.execute("RESET disabled_optimizers")
    snapshot.find_ranges().write_parquet(snapshot.path("ranges"))
    return snapshot


def _write_events(db: DuckDBPyConnection, snapshot: Snapshot) -> None:
    """Numbers are sorted and written in half the time of the six strings that they stand for."""
    words = ", ".join(SPELLING)
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE spellings AS
            SELECT *, (row_number() OVER (ORDER BY {words}) - 1)::INTEGER AS spelling,
                (dense_rank() OVER (ORDER BY kind, system, code))::INTEGER AS code_rank
            FROM (SELECT DISTINCT {words} FROM cut_events);
            COPY (SELECT {words} FROM spellings ORDER BY spelling)
            TO {literal(snapshot.path("spellings"))}"""
    )
    [(hashes_differ,)] = db.execute(
        f"SELECT count(DISTINCT hash({words})) = count(*) FROM spellings"
    ).fetchall()
    key = f"{'hash' if hashes_differ else 'row'}({words})"
    db.execute(
        f"""COPY (
                SELECT patient, known_at, time, value, spelling FROM cut_events
                JOIN (SELECT {key} AS key, code_rank, spelling FROM spellings) ON {key} = key
                ORDER BY patient, known_at, time, code_rank, value, spelling
            ) TO {literal(snapshot.path("events"))}"""
    )


def fingerprint(db: DuckDBPyConnection, snapshot: Snapshot) -> str:
    """Changes with any input, label or given split, and not with the store that holds them."""

    def content(rows: str) -> list[tuple]:
        return db.execute(f"SELECT count(*), sum(hash(row)) FROM ({rows}) AS row").fetchall()

    files = map(snapshot.path, (*SCHEMAS, "spellings"))
    inputs = [content(f"FROM {parquet_file(file)}") for file in files]
    labels = "COLUMNS('^(label|duration|competing)$')"
    outcomes = f"SELECT example_id, source_id, {labels}, followed_days, split FROM cohort"
    return digest(inputs, content(outcomes))
