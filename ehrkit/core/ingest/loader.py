"""Runs each transfer, and enters what became of its rows in the ledger."""

from dataclasses import replace
from functools import partial

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.ingest.ledger import Ledger
from ehrkit.core.ingest.tables import InputTable
from ehrkit.core.ingest.transfer import Transfer

_REJECTS_TO_EXPLAIN_FAILURE = 1000
# Below this, planning a statement takes about as long as running it.
_SMALL_INPUT_BYTES = 2**23


class Loader:
    def __init__(self, db: DuckDBPyConnection, ledger: Ledger) -> None:
        self._db, self._ledger = db, ledger
        self._tallies: list[int] = []
        self._has_only_iso_times = True

    def run(self, into: str, transfer: Transfer, input_bytes: int) -> None:
        """`input_bytes` is the size of all the source's files, or 0 if it is unknown."""
        tried = None
        if (
            self._has_only_iso_times
            and transfer.rows.times
            and 0 < input_bytes < _SMALL_INPUT_BYTES
        ):
            tried = self._try_iso_times(transfer)
        transfer, (stored, counts) = tried or (transfer, self._insert(transfer))
        table, destination = transfer.rows.table, transfer.rows.destination
        verdicts, flags, evidence = transfer.verdicts, destination.flags, transfer.zone_evidence
        judged = list(zip(verdicts, counts, strict=False))
        rejected = sum(rows for verdict, rows in judged if verdict.rejected)
        self.enter_unreadable(table)
        self._ledger.enter(
            table.name,
            into=into,
            stored=stored,
            skipped={verdict.reason: rows for verdict, rows in judged if not verdict.rejected},
            rejected=rejected,
            flagged=dict(zip(flags, counts[len(verdicts) :], strict=False)),
        )
        # A file can be judged at once. Rows that an adapter gathers may come in several batches.
        if rejected:
            doomed = table.is_file and self._ledger.is_over_limit(table.name)
            most = _REJECTS_TO_EXPLAIN_FAILURE if doomed else rejected
            with table.scan(self._db, transfer.rows.prose) as relation:
                self._db.execute(transfer.list_rejects(relation, most))
            self._ledger.claim_rejects(table.name)
        if table.is_file:
            self._ledger.check(table.name)
        self._refuse_repeats_between_inputs(transfer)
        shown = dict(zip(evidence, counts[len(verdicts) + len(flags) :], strict=True))
        transfer.rows.zones.enter(table.name, destination.table, shown)
        if any(rows for (_, what), rows in shown.items() if what == "offset"):
            transfer.rows.zones.offset_scans.append(partial(self._list_offsets, transfer))

    def _try_iso_times(self, transfer: Transfer) -> tuple[Transfer, tuple[int, list[int]]] | None:
        """Insert without the patterns for other spellings of time, and undo that if one is met."""
        quick, table = (
            Transfer(replace(transfer.rows, iso_only=True)),
            transfer.rows.destination.table,
        )
        stored, counts = self._insert(quick)
        if not counts[0]:
            return quick, (stored, counts)
        self._has_only_iso_times = False
        latest = f"SELECT rowid FROM {table} ORDER BY rowid DESC LIMIT {stored}"
        self._db.execute(f"DELETE FROM {table} WHERE rowid IN ({latest})")
        return None

    def _insert(self, transfer: Transfer) -> tuple[int, list[int]]:
        """How many rows were stored, and how many each of the transfer's tallies counted."""
        rows, tallies = transfer.rows, self._tallies
        needed = len(transfer.verdicts) + len(rows.destination.flags) + len(transfer.zone_evidence)
        if new := range(len(tallies), needed):
            self._db.execute(";".join(f"CREATE TEMP SEQUENCE tally_{n}" for n in new))
            tallies += [0] * len(new)
        with rows.table.scan(self._db, rows.prose) as relation:
            [(stored,)] = self._db.execute(transfer.insert(relation)).fetchall()
        totals = ", ".join(f"nextval('tally_{n}')" for n in range(needed))
        [now] = self._db.execute(f"SELECT {totals}").fetchall()
        # Reading a sequence advances it too.
        counts = [total - before - 1 for total, before in zip(now, tallies, strict=False)]
        tallies[:needed] = now
        return stored, counts

    def _list_offsets(self, transfer: Transfer) -> None:
        with transfer.rows.table.scan(self._db, transfer.rows.prose) as relation:
            self._db.execute(transfer.list_offsets(relation))

    def enter_unreadable(self, table: InputTable) -> None:
        rejected, blank = table.move_unreadable(self._db)
        if rejected or blank:
            self._ledger.enter(table.name, rejected=rejected, skipped={"empty row": blank})
            self._ledger.claim_rejects(table.name)

    def _refuse_repeats_between_inputs(self, transfer: Transfer) -> None:
        name, destination = transfer.rows.table.name, transfer.rows.destination
        if destination.key and (
            repeated := self._db.execute(
                f"""SELECT {destination.key[-1]} FROM {destination.table}
                    GROUP BY {", ".join(destination.key)} HAVING count(*) > 1 ORDER BY 1 LIMIT 1"""
            ).fetchone()
        ):
            raise EhrkitError(
                f"{name} has the {destination.required[-1]} {repeated[0][:64]!r}, "
                "which an earlier file has too. Ingest one copy of the data, or give each its "
                "own --source."
            )
