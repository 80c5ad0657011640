"""Short-lived connections to the store. DuckDB's readers and writer block each other."""

import logging
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import private_folder, put_in_place
from ehrkit.core.base.resources import current_resources
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.store import format1, replacement, scratch
from ehrkit.core.store.scratch import scratch_folder

log = logging.getLogger(__name__)

STORE_FORMAT = 2
# Older DuckDB clients refuse the storage version that DuckDB 2 writes by default.
_WRITE_OPTIONS = "STORAGE_VERSION 'v1.4.0'"


@contextmanager
def in_memory(spill: Path) -> Iterator[DuckDBPyConnection]:
    """A connection with no store, which keeps to the resource limits and spills into `spill`."""
    resources = current_resources()
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "threads": resources.thread_count,
        "temp_directory": str(spill / "spill"),
    }
    if resources.memory:
        # DuckDB's limit covers only its buffers; the rest of the process needs room as well.
        settings["memory_limit"] = f"{resources.memory * 6 // 10}B"
    with duckdb.connect(config=settings) as db:
        # In Jupyter without ipywidgets the bar is off, and DuckDB refuses even to turn it off.
        if db.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
            db.execute("SET enable_progress_bar = false")
        db.execute("SET TimeZone = 'UTC'")
        try:
            yield db
        except RuntimeError as error:
            if "Query interrupted" in str(error):
                raise KeyboardInterrupt from None
            raise
        except duckdb.OutOfMemoryException:
            raise EhrkitError(
                "The query ran out of memory or of disk space to spill into. "
                "Give a larger --memory or fewer --threads, or free some disk space."
            ) from None


@contextmanager
def reading(path: Path) -> Iterator[DuckDBPyConnection]:
    """The store, read-only, as the catalog `store`. Temporary tables can still be made.

    The table macro `numbered_notes()` gives the notes with their place in the file, `stored_row`.
    """
    if not path.exists():
        raise EhrkitError(
            f"There is no store at {path}. Make one with `ehrkit ingest` or `ehrkit demo`, "
            "or name yours with --db."
        )
    with scratch_folder(path) as spill, in_memory(spill) as db:
        _attach(db, path, "READ_ONLY")
        catalog = "store"
        if _format_of(db, path) == 1:
            db.execute("USE memory; DETACH store")
            _attach(db, path, "READ_ONLY", catalog := format1.CATALOG)
            format1.present(db)
        db.execute(
            "CREATE TEMP MACRO numbered_notes() AS TABLE "
            f"SELECT rowid AS stored_row, * FROM {catalog}.main.notes"
        )
        yield db


@contextmanager
def writing(path: Path, replacing: str | None = None) -> Iterator[DuckDBPyConnection]:
    """The store inside one transaction. A new store appears only if the block succeeds.

    If it has the source `replacing`, the block gets it without that source, in a new file.
    """
    private_folder(path.parent)
    # The file behind a link is the one to replace.
    real = path.resolve() if replacing and path.is_symlink() else path
    # A store that does not exist yet has no lock of its own to keep a second writer waiting.
    with _owner_only(), scratch.only_writer(real), scratch_folder(real) as spill:
        existed, new = path.exists(), spill / "new.duckdb"
        with in_memory(spill) as db:
            if existed:
                _attach(db, path, _WRITE_OPTIONS)
                _format_of(db, path)
            named = f"FROM sources WHERE source = {literal(replacing or '')}"
            replaces = existed and db.execute(named).fetchone()
            if replaces:
                db.execute("CHECKPOINT store; USE memory; DETACH store")
                _attach(db, path, _WRITE_OPTIONS, replacement.OLD)
            if replaces or not existed:
                # A new file that is cut short is thrown away, so it needs no write-ahead log.
                _attach(db, new, f"{_WRITE_OPTIONS}, RECOVERY_MODE no_wal_writes")
            db.begin()
            if not existed:
                db.execute(load_sql(__package__, "schema"))
                db.execute(f"INSERT INTO store_format VALUES ({STORE_FORMAT})")
            with replacement.carried_over(db, replacing or "") if replaces else nullcontext():
                if _format_of(db, path) == 1:
                    format1.upgrade(db)
                yield db
            db.commit()
            if new.exists():
                db.execute("CHECKPOINT store")
        if new.exists():
            _put_in_place(new, real)


def _put_in_place(new: Path, path: Path) -> None:
    if path.exists():
        # Colleagues who could read the old file can read the new one.
        with suppress(PermissionError, AttributeError):
            os.chown(new, -1, path.stat().st_gid)
            shutil.copymode(path, new)
    # A log left by a killed command, whose store was then deleted, is not this store's.
    path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
    put_in_place(new, path)


@contextmanager
def _owner_only() -> Iterator[None]:
    """DuckDB makes its own files, the write-ahead log among them, with the process's mask."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)


def _attach(db: DuckDBPyConnection, path: Path, options: str, name: str = "store") -> None:
    deadline = None
    while True:
        try:
            db.execute(f"ATTACH {literal(path.absolute())} AS {name} (TYPE duckdb, {options})")
            db.execute(f"USE {name}")
            return
        except duckdb.Error as error:
            holder = _lock_holder(error)
            if holder is None:
                raise EhrkitError(
                    f"{path} cannot be opened as a store: {error}. Check the --db option."
                ) from None
        if deadline is None:
            log.info(f"Waiting for {holder}, which has {path} open.")
            deadline = time.monotonic() + scratch.LOCK_WAIT_SECONDS
        elif time.monotonic() > deadline:
            raise EhrkitError(f"{path} is locked by {holder}. Close it there, and try again.")
        time.sleep(0.1)


def _lock_holder(error: duckdb.Error) -> str | None:
    if isinstance(error, duckdb.ResourceInUseException):
        return "another connection of this program"
    if holder := re.search(r"(?:lock is held|already open) in\s+(.+?\(PID \d+\))", str(error)):
        return holder[1]
    is_held = re.search("Could not set lock|used by another process|Sharing violation", str(error))
    return "another program" if is_held else None


def _format_of(db: DuckDBPyConnection, path: Path) -> int:
    try:
        [(version,)] = db.execute("SELECT max(version) FROM store_format").fetchall()
    except duckdb.CatalogException:
        raise EhrkitError(
            f"{path} is a DuckDB file, but not an ehrkit store. Name another file with --db."
        ) from None
    if version not in (1, STORE_FORMAT):
        raise EhrkitError(
            f"{path} has store format {version}, and this ehrkit reads format {STORE_FORMAT}. "
            "Upgrade ehrkit."
        )
    return int(version)
