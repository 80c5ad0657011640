"""One ingest, from the user's paths to a committed source. It happens wholly or not at all."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import private_folder
from ehrkit.core.base.resources import current_resources
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.ingest.appending import AppendingStaging
from ehrkit.core.ingest.ending import source_end
from ehrkit.core.ingest.inputs import SYNTHETIC_MARKER
from ehrkit.core.ingest.ledger import Ledger
from ehrkit.core.ingest.quality import impossible_values
from ehrkit.core.ingest.staging import Staging
from ehrkit.core.ingest.summary import IngestSummary
from ehrkit.core.ingest.vocabularies import VOCABULARY_TABLES, make_way
from ehrkit.core.ingest.zones import Zones
from ehrkit.core.store.connection import in_memory, writing
from ehrkit.core.store.replacement import refuse_loss, source_counts
from ehrkit.core.store.scratch import scratch_folder

_STORE_TABLES = ("patients", "visits", "events", "notes", "labels", "codes", "rejects")
_BUFFER_MB_PER_THREAD = 600


class _ReadAgain(Exception):
    """Undoes a first reading that has shown what the source's UTC times mean."""


def ingest(
    store_path: Path,
    adapter: str,
    read: Callable[[Sequence[Path], Staging], None],
    paths: Sequence[Path],
    *,
    source: str,
    replace: bool = False,
    allow_loss: bool = False,
    append: bool = False,
    max_rejects: float = 0.01,
    data_until: datetime | None = None,
    timezone: str | None = None,
    periods: str | None = None,
) -> IngestSummary:
    """Read `paths` with an adapter's `read` into the store, as the source called `source`."""
    if not source.strip() or not source.isprintable():
        raise EhrkitError("--source needs a name of printable characters.")
    if not 0 <= max_rejects <= 1:
        raise EhrkitError("--max-rejects is a share between 0 and 1, such as 0.05 for 5%.")
    if periods not in (None, "enrolment", "records"):
        raise EhrkitError(f"--periods is enrolment or records, not {periods!r}.")
    if append and replace:
        raise EhrkitError("Give --append to add to a source, or --replace, but not both.")
    # Messages name the paths, and a lone dot would be lost among their words.
    paths = [Path.cwd() if path == Path() else path for path in paths]
    _require_paths(paths)

    def attempt(zones: Zones) -> IngestSummary:
        replacing = source if replace else None
        with writing(store_path, replacing) as db, scratch_folder(store_path) as scratch:
            _tune(db)
            before, ledger = dict.fromkeys(_row_counts(db), 0), Ledger(db, max_rejects)
            if append:
                staging: Staging = AppendingStaging(db, source, scratch, ledger, zones)
            else:
                _require_new(db, source)
                make_way(db, source, replace)
                before = _row_counts(db)
                staging = Staging(db, source, scratch, ledger, zones)
            folders = [*paths, *(path.resolve().parent for path in paths)]
            staging.synthetic = any((folder / SYNTHETIC_MARKER).is_file() for folder in folders)
            read(paths, staging)
            if zones.settle(db):
                raise _ReadAgain
            staging.finish(periods)
            stored = {
                table: rows - before[table]
                for table, rows in _row_counts(db).items()
                if table in _STORE_TABLES or rows > before[table] or staging.vocabulary_only
            }
            if staging.vocabulary_only:
                stored = {table: stored[table] for table in VOCABULARY_TABLES}
            elif not stored["patients"]:
                raise EhrkitError(
                    f"The {adapter} adapter found no patients in {', '.join(map(str, paths))}. "
                    "Check the path and the adapter."
                )
            staging.remarks += filter(None, [zones.remark()])
            for finding in impossible_values(db, source):
                staging.remark(f"{finding.count:,} {finding.name}. {finding.consequence}")
            end = _end(staging, data_until)
            summary = IngestSummary(
                source,
                adapter,
                staging.synthetic,
                ledger.accounts,
                stored,
                staging.remarks,
                zones.clock,
                staging.stays_unordered,
            )
            if isinstance(staging, AppendingStaging):
                if not staging.merge(end, data_until):
                    db.rollback()
                    db.begin()
                summary.stored = source_counts(db, "store", source)
            elif not staging.vocabulary_only:
                if replace and not allow_loss:
                    refuse_loss(db, source, stored)
                _record(db, summary, staging.date_shifted, end)
        return summary

    private_folder(store_path.parent)
    with scratch_folder(store_path) as kept, _ambiguity_explained():
        zones = Zones(timezone, kept)
        with suppress(_ReadAgain):
            return attempt(zones)
        return attempt(zones)


@contextmanager
def trial_staging(store_path: Path, paths: Sequence[Path]) -> Iterator[Staging]:
    """A staging for looking at files, whose store is empty and in memory."""
    _require_paths(paths)
    with scratch_folder(store_path) as scratch, in_memory(scratch) as db, _ambiguity_explained():
        db.execute(load_sql("ehrkit.core.store", "schema"))
        yield Staging(db, "trial", scratch, Ledger(db, 1), Zones(None, scratch))


def _require_paths(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise EhrkitError(f"There is no file or folder {path}. Check the path.")


def _tune(db: duckdb.DuckDBPyConnection) -> None:
    # DuckDB cannot know how long a piped file is, takes it for the small side of a join, and
    # would hold it in memory. The input is always written first, so the order is kept as written.
    db.execute("SET disabled_optimizers = 'join_order, build_side_probe_side'")
    db.execute("SET preserve_insertion_order = false")
    if not current_resources().memory:
        threads = min(max(current_resources().thread_count, 2), 6)
        # Left alone, DuckDB keeps what it has written in memory, up to most of the machine's.
        db.execute(f"SET memory_limit = '{_BUFFER_MB_PER_THREAD * threads}MB'")
    # Each thread would hold five row groups before it wrote any: gigabytes, if they are notes.
    db.execute("SET write_buffer_row_group_count = 1")


def _require_new(db: duckdb.DuckDBPyConnection, source: str) -> None:
    if db.execute(f"FROM sources WHERE source = {literal(source)}").fetchone():
        raise EhrkitError(
            f"The store already has a source called {source}. Give --append to add these files "
            "to it, --replace to put them in its place, or --source NAME to keep both."
        )


def _row_counts(db: duckdb.DuckDBPyConnection) -> dict[str, int]:
    tables = (*_STORE_TABLES, "cohort_entries", *VOCABULARY_TABLES)
    counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in tables)
    return dict(zip(tables, db.execute(f"SELECT {counts}").fetchall()[0], strict=True))


def _end(staging: Staging, data_until: datetime | None) -> datetime | None:
    if staging.date_shifted:
        if data_until:
            raise EhrkitError(
                "--data-until has no meaning for this source, whose dates are shifted by a "
                "different amount for each patient. Leave it out."
            )
        return None
    if stated := data_until or staging.data_until:
        return stated
    end, strays = source_end(staging.db)
    if strays:
        staging.remark(
            f"The source ends on {end:%Y-%m-%d}. Later visits or records ({strays:,}) are taken "
            "to be booked or misdated. --data-until states another end."
        )
    return end


def _record(
    db: duckdb.DuckDBPyConnection,
    summary: IngestSummary,
    date_shifted: bool,
    data_until: datetime | None,
) -> None:
    now = datetime.now(UTC).replace(tzinfo=None)
    row = [summary.source, summary.adapter, now, summary.synthetic, date_shifted, data_until]
    row.append(json.dumps(asdict(summary)))
    # Constants, because DuckDB imports numpy and more to look at a parameter.
    values = ", ".join("NULL" if value is None else literal(str(value)) for value in row)
    db.execute(f"INSERT INTO sources VALUES ({values})")


@contextmanager
def _ambiguity_explained() -> Iterator[None]:
    """The macros stop at a value with two readings by raising a message marked as ours."""
    try:
        yield
    except duckdb.InvalidInputException as error:
        _, marked, message = str(error).partition("ehrkit: ")
        if not marked:
            raise
        raise EhrkitError(message) from None
