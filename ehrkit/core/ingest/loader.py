"""Runs each transfer, and enters what became of its rows in the ledger."""

from functools import partial

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.ingest.ledger import Ledger
from ehrkit.core.ingest.tables import InputTable
from ehrkit.core.ingest.transfer import Transfer

_REJECTS_TO_EXPLAIN_FAILURE = 1000


class Loader:
    def __init__(self, db: DuckDBPyConnection, ledger: Ledger) -> None:
        self._db, self._ledger = db, ledger

    def run(self, into: str, transfer: Transfer) -> None:
        table, verdicts, flags = transfer.table, transfer.verdicts, transfer.destination.flags
        evidence = transfer.zone_evidence
        tallies = [f"tally_{n}" for n in range(len(verdicts) + len(flags) + len(evidence))]
        self._db.execute(";".join(f"CREATE OR REPLACE TEMP SEQUENCE {name}" for name in tallies))
        with table.scan(self._db, transfer.prose) as relation:
            [(stored,)] = self._db.execute(transfer.insert(relation)).fetchall()
        totals = ", ".join(f"nextval('{name}') - 1" for name in tallies)
        [counts] = self._db.execute(f"SELECT {totals}").fetchall()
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
            with table.scan(self._db, transfer.prose) as relation:
                self._db.execute(transfer.list_rejects(relation, most))
            self._ledger.claim_rejects(table.name)
        if table.is_file:
            self._ledger.check(table.name)
        self._refuse_repeats_between_inputs(transfer)
        shown = dict(zip(evidence, counts[len(verdicts) + len(flags) :], strict=True))
        transfer.zones.enter(table.name, transfer.destination.table, shown)
        if any(rows for (_, what), rows in shown.items() if what == "offset"):
            transfer.zones.offset_scans.append(partial(self._list_offsets, transfer))

    def _list_offsets(self, transfer: Transfer) -> None:
        with transfer.table.scan(self._db, transfer.prose) as relation:
            self._db.execute(transfer.list_offsets(relation))

    def enter_unreadable(self, table: InputTable) -> None:
        rejected, blank = table.move_unreadable(self._db)
        if rejected or blank:
            self._ledger.enter(table.name, rejected=rejected, skipped={"empty row": blank})
            self._ledger.claim_rejects(table.name)

    def _refuse_repeats_between_inputs(self, transfer: Transfer) -> None:
        destination = transfer.destination
        if destination.key and (
            repeated := self._db.execute(
                f"""SELECT {destination.key[-1]} FROM {destination.table}
                    GROUP BY {", ".join(destination.key)} HAVING count(*) > 1 ORDER BY 1 LIMIT 1"""
            ).fetchone()
        ):
            raise EhrkitError(
                f"{transfer.table.name} has the {destination.required[-1]} {repeated[0][:64]!r}, "
                "which an earlier file has too. Ingest one copy of the data, or give each its "
                "own --source."
            )
