"""Adding to a source. New files are staged apart, beside its patients and visits, then merged."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.ending import first_hole
from ehrkit.core.ingest.ledger import Ledger
from ehrkit.core.ingest.staging import Staging
from ehrkit.core.ingest.vocabularies import VOCABULARY_TABLES
from ehrkit.core.ingest.zones import Zones

STAGED_APART = (
    "patients", "visits", "events", "notes", "labels",
    "periods", "identifiers", "cohort_entries", "codes", "rejects",
)  # fmt: skip
_SEEDS = {"number_patients": "patients", "number_visits": "visits"}
# Corrections are a few rows among many. So many, and so large a share, are another numbering.
_FEWEST_STRANGE, _STRANGE_SHARE = 5, 1 / 3
_STRANGE = {
    "other people": "known patient ids have another sex or birth date, so they seem to name other "
    "people. Export them under the ids of the first extract",
    "lost zeros": "new patient ids differ from known ones only in their leading zeros, which a "
    "spreadsheet drops. Export the ids as text",
    "other visits": "known visit ids have other dates, so they seem to name other visits. Give "
    "each visit an id that stays its own",
}


def earlier_ingest(db: DuckDBPyConnection, source: str) -> dict[str, Any]:
    """What the store says of the source that is to grow."""
    rows = db.execute("SELECT source, date_shifted, data_until, summary FROM sources").fetchall()
    for name, date_shifted, data_until, summary in rows:
        if name == source:
            return json.loads(summary) | {"date_shifted": date_shifted, "data_until": data_until}
    raise EhrkitError(
        f"There is no source {source} to append to. Name one with --source: the store has "
        f"{', '.join(row[0] for row in rows) or 'none'}."
    )


class AppendingStaging(Staging):
    """Temporary tables hide the store's own, so that each step of an ingest sees only new rows."""

    is_appending = True

    def __init__(
        self, db: DuckDBPyConnection, source: str, scratch: Path, ledger: Ledger, zones: Zones
    ) -> None:
        self.earlier = earlier_ingest(db, source)
        if self.earlier.get("clock", "UTC") not in ("UTC", "local"):
            zones.timezone = zones.timezone or self.earlier["clock"]
        for table in STAGED_APART:
            db.execute(f"CREATE TEMP TABLE {table} AS FROM store.main.{table} LIMIT 0")
        super().__init__(db, source, scratch, ledger, zones)
        self._append("known_ids")
        # An adapter that works births out from ages must not move them with each delivery.
        db.execute(
            f"""CREATE TEMP VIEW known_births AS SELECT source_id, birth_date
                FROM store.main.patients WHERE source = {literal(source)}"""
        )
        self._vocabulary_ends = {
            table: db.execute(f"SELECT coalesce(max(rowid), -1) FROM {table}").fetchall()[0][0]
            for table in VOCABULARY_TABLES
        }

    def _run(self, script: str, **values: str) -> DuckDBPyConnection:
        if script in _SEEDS:
            self._refuse_other_ids(_SEEDS[script])
            self._append(f"seed_{_SEEDS[script]}")
            if _SEEDS[script] == "visits":
                self._refuse_moved_stays()
        return super()._run(script, **values)

    def _refuse_other_ids(self, table: str) -> None:
        for sign, count, total in self._append(f"strange_{table}").fetchall():
            if count >= _FEWEST_STRANGE and count > _STRANGE_SHARE * total:
                raise EhrkitError(
                    f"These files cannot be added to source {self._source}: {count:,} of {total:,} "
                    f"{_STRANGE[sign]}, or ingest a whole new extract with --replace."
                )

    def _refuse_moved_stays(self) -> None:
        if patients := self._append("lost_stays").fetchall()[0][0]:
            raise EhrkitError(
                f"These files repeat most stays of source {self._source}, but for {patients:,} of "
                "its patients they lack one and have another. With no visit_id, a stay whose dates "
                "were corrected would count twice. Ingest the whole extract with --replace."
            )

    def _append(self, script: str, **values: str) -> DuckDBPyConnection:
        return super()._run(f"append/{script}", **values)

    def finish(self, periods: str | None) -> None:
        if self.stays_unordered or self.earlier.get("stays_unordered"):
            raise EhrkitError(
                "Records without dates cannot be placed among others. Put all rows in one file, "
                "and give --replace."
            )
        if self._zones.clock == "UTC" and self.earlier.get("clock", "UTC") != "UTC":
            raise EhrkitError(
                f"These times are in UTC, and those of source {self._source} are on the hospital's "
                "clock. Give its zone with --timezone."
            )
        self.date_shifted = self.earlier["date_shifted"]
        self._run_steps(len(_SEEDS))
        # What periods mean was settled on all the records, and a few new ones must not reopen it.
        [(settled,)] = self._append("seed_periods").fetchall()
        if periods is None and "observed_until is mostly" in " ".join(self.earlier["remarks"]):
            self.db.execute(
                "UPDATE staged_patients SET observed_until = NULL, "
                "vital_status_until = nullif(vital_status_until, observed_until)"
            )
        super().finish(periods or settled)

    def merge(self, end: datetime | None, stated_end: datetime | None) -> bool:
        """Move what is new into the store. False if nothing is."""
        db, old_end = self.db, self.earlier["data_until"]
        if stated_end and old_end and stated_end < old_end:
            raise EhrkitError(
                f"--data-until is before {old_end:%Y-%m-%d}, where source {self._source} already "
                "ends. Give the day on which the new files were extracted."
            )
        # A shifted source has no clock on which to say when a correction came.
        latest = max(datetime.now(), end or old_end or datetime.min)
        arrival = None if self.date_shifted else stated_end or latest
        self._append("merge_people")
        self._append("follow_stays")
        self._append(
            "new_records", arrival=f"{literal(str(arrival)) if arrival else 'NULL'}::TIMESTAMP"
        )
        if end and old_end and not stated_end:
            end = self._supported_end(old_end, max(end, old_end))
        if end and old_end and (hole := first_hole(db, old_end, end)):
            end = hole[0]
            self.remark(
                f"Follow-up ends on {end:%Y-%m-%d}, since there are almost no visits from then "
                f"until {hole[1]}. Append the files for that time. If there are none, ingest a "
                "whole extract with --replace."
            )
        self._name_absent_records()
        self._append("merge_records")
        counts = dict(db.execute("FROM appended").fetchall())
        counts |= {table: self._drop_known_concepts(table) for table in VOCABULARY_TABLES}
        if not any(counts.values()) and (end or old_end) == old_end:
            self.remark("The source already has all of this, and is unchanged.")
            return False
        db.execute(
            f"""UPDATE sources SET ingested_at = now()::TIMESTAMP,
                    data_until = coalesce({literal(str(end)) if end else "NULL"}, data_until)
                WHERE source = {literal(self._source)};
                UPDATE saved_cohorts SET stale = true WHERE source = {literal(self._source)}"""
        )
        added = [f"{counts[table]:,} {table}" for table in STAGED_APART[:-1] if counts[table]]
        self.remark(
            f"Added {', '.join(added) or 'no rows'}; updated {counts['updated patients']:,} "
            f"patients and {counts['updated visits']:,} visits. The source had all other rows."
        )
        if corrections := counts["corrections"]:
            known = f"known from {arrival:%Y-%m-%d}" if arrival else "seen at no cutoff"
            self.remark(
                f"{corrections:,} rows correct an earlier result or note, which is kept. Unless "
                f"they say when they were recorded, they are {known}."
            )
        return True

    def _name_absent_records(self) -> None:
        """Files may hold any part of a source, so a row's absence does not withdraw it."""
        repeats = "SELECT (SELECT count(*) FROM given_events) > (SELECT count(*) FROM new_events)"
        if not self.db.execute(repeats).fetchall()[0][0]:
            return
        if absent := self._append("absent_records").fetchall():
            counts = ", ".join(f"{count:,} of kind {kind}" for kind, count in absent)
            self.remark(
                f"The files repeat most of the source's events, but lack some: {counts}. Those are "
                "kept. If they were withdrawn, ingest the whole extract with --replace."
            )

    def _supported_end(self, old_end: datetime, end: datetime) -> datetime:
        """Follow-up is no longer than that of the kind of record which stops first."""
        if end == old_end:
            return end
        times = {"old_end": literal(str(old_end)), "end": literal(str(end))}
        limits = self._append("ends", **times).fetchall()
        if lagging := [kind for kind, limit in limits if limit < end]:
            end = min(limit for _, limit in limits)
            self.remark(
                f"Follow-up ends on {end:%Y-%m-%d}, since no later records are of these kinds: "
                f"{', '.join(lagging)}. Append them too, or state the end with --data-until."
            )
        return end

    def _drop_known_concepts(self, table: str) -> int:
        last = self._vocabulary_ends[table]
        added = f"FROM {table} WHERE rowid > {last}"
        if self.db.execute(f"{added} LIMIT 1").fetchone():
            known = f"SELECT hash({table}) FROM {table} WHERE rowid <= {last}"
            self.db.execute(f"DELETE {added} AND hash({table}) IN ({known})")
        return self.db.execute(f"SELECT count(*) {added}").fetchall()[0][0]
