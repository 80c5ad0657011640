"""The rows of a wide table: whose each is, and where it lies in time."""

from dataclasses import replace

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.table.mapping import WIDE_COLUMNS, FileMapping, expand
from ehrkit.ingest import InputTable
from ehrkit.sql import literal, load_sql

_OLDEST = 130
_TOTALS = "(grand )?(totals?|sum|mean|average|median):?"
_NESTING = ("patient_id", "visit_id", "start_time")
_OF_PATIENTS = ("sex", "birth_date", "death_time")


class WideRows:
    """The temporary tables NAME, a copy of the file, and NAME_rows, joined by the row's number."""

    def __init__(
        self, staging: Staging, table: InputTable, mapping: FileMapping, name: str
    ) -> None:
        self._staging, self._mapping, self._loaded = staging, mapping, name
        self.name, self.roles, self._fates = table.name, set(mapping.columns), mapping.fates(table)
        self.attributes = expand(table, mapping.attributes)
        self.is_undated = not {"start_time", "end_time", "time"} & self.roles
        self.has_stays = self.is_undated or "start_time" in self.roles
        self._check_roles()
        read = {column.found_in(table) or "" for column in mapping.columns.values()}
        if unread := [c for c in table.columns if c not in {*read, *self._fates, *self.attributes}]:
            staging.remark(f"{table.name}: {', '.join(unread)}: not in the mapping, so not read.")
        decimal = table.decimal(" ".join([*self._fates, *read]))
        self._table = staging.load(name, table, numbered=True)
        self._table.spelling = replace(table.spelling, decimal=decimal)
        self._read_rows()
        self._place_in_time()

    def _check_roles(self) -> None:
        roles, given = self.roles, {*self.roles, *self._fates.values()}

        def require(what: str, is_there: object, *users: str) -> None:
            for user in () if is_there else sorted(given & {*users}):
                raise EhrkitError(
                    f"The mapping of {self.name} has no {what} under `columns`, which {user} "
                    "needs. Say which heading it is."
                )

        require("patient_id", "patient_id" in roles, "time", "start_time", "hours", "days")
        of_stays = ("known_at_start", "end_time", "died", "hours", "days")
        require("start_time", self.has_stays, *of_stays)
        has_end = self.is_undated or "end_time" in roles
        require("end_time", has_end, "known_at_end", "diagnoses", "procedures")
        require("time, hours or days", {"time", "hours", "days"} & roles, "known_at_time")
        require("time or start_time", not self.is_undated, "birth_date", "death_time")

    def _read_rows(self) -> None:
        table, db = self._table, self._staging.db
        roles = dict.fromkeys(WIDE_COLUMNS, "NULL::VARCHAR") | {"patient_id": "data_row::VARCHAR"}
        for role, column in self._mapping.columns.items():
            roles[role] = f"nullif(trim({column.sql(table, self._mapping.missing)}), '')"
        cells = [table.optional(name) for name in table.columns]
        filler = table.filler(cells)
        person = self._mapping.columns.get("patient_id")
        first = table.optional((person and person.found_in(table)) or table.columns[0])
        filler["a row of totals"] = f"regexp_full_match(trim({first}::VARCHAR), '{_TOTALS}', 'i')"
        for reason, when in filler.items():
            count = f"SELECT count(*) FROM {self._loaded} AS input WHERE {when}"
            self._staging.leave_out(self.name, skipped={reason: db.execute(count).fetchall()[0][0]})
        # Without an id or a start, a row is a stay, unless the rows are its hours or days.
        stay = (
            "'stay'"
            if {"hours", "days"} & self.roles
            else "_content"
            if self.is_undated
            else "NULL"
        )
        content = ", ".join(f"coalesce({sql}::VARCHAR, '')" for sql in cells)
        is_filler = " OR ".join(f"({when})" for when in filler.values()) or "false"
        rows = f"""
            SELECT data_row AS _row, {", ".join(f"{sql} AS _{key}" for key, sql in roles.items())},
                md5(concat_ws('|', {content})) AS _content
            FROM {self._loaded} AS input WHERE NOT coalesce({is_filler}, false)"""
        db.execute(
            load_sql(__package__, "wide_rows").format(
                name=self._loaded,
                rows=self._filled_down(rows),
                stay=stay,
                decimal=literal(table.spelling.decimal or ""),
                file=literal(self.name),
            )
        )
        self._refuse(f"_years NOT BETWEEN 0 AND {_OLDEST}", "age is not a number of years")
        self._refuse(
            "_offset IS NULL AND NOT (is_blank(_hours) AND is_blank(_days)) OR abs(_offset) > 1e6",
            "hours or days is not a number",
        )
        if row := self._first_row("_patient_id IS NULL", share=0.2):
            raise EhrkitError(
                f"{self.name} has many rows with no patient_id, such as data row {row}. If an id "
                "stands only on a patient's first row, map it as {heading: ID, fill_down: yes}."
            )

    def _filled_down(self, rows: str) -> str:
        """Nothing passes on to another patient, and only what is the patient's to another stay."""
        columns = self._mapping.columns
        keys = [role for role in _NESTING if role in columns]
        for role in (*keys, *(role for role in columns if role not in keys)):
            if columns[role].fill_down:
                owners = keys[: keys.index(role)] if role in keys else keys
                owners = [key for key in owners if key == "patient_id" or role not in _OF_PATIENTS]
                within = ", ".join(f"_{key}" for key in owners) or "true"
                above = (
                    f"last_value(_{role} IGNORE NULLS) OVER (PARTITION BY {within} ORDER BY _row)"
                )
                rows = f"SELECT * REPLACE ({above} AS _{role}) FROM ({rows})"
        return rows

    def _first_row(self, when: str, share: float = 0) -> int | None:
        found = f"SELECT min(_row) FILTER ({when}) FROM {self._loaded}_rows"
        rows = self._staging.db.execute(
            f"{found} HAVING avg(coalesce({when}, false)::INTEGER) > {share}"
        ).fetchall()
        return rows[0][0] if rows else None

    def _refuse(self, when: str, cause: str) -> None:
        if row := self._first_row(when):
            raise EhrkitError(
                f"{self.name}, data row {row}: {cause}. Mend it or, if it stands for a missing "
                "value, list it under `missing` in the mapping."
            )

    def _place_in_time(self) -> None:
        db, rows, read = self._staging.db, f"{self._loaded}_rows", self._table.read_time
        if self.is_undated:
            db.execute(load_sql(__package__, "invented_dates").format(name=self._loaded))
        elif "age" in self.roles:
            # An age in whole years was reached half a year ago, on average. Only the first row
            # counts: from several, the fraction of an age would tell that there are later ones.
            days = "(365.25 * (_years + if(_years = trunc(_years), 0.5, 0)))::INTEGER"
            moment = read("coalesce(_start_time, _time)")
            births = f"""SELECT _patient_id AS patient,
                arg_min({moment}::DATE - {days}, ({moment}, _years)) AS born
                FROM {rows} GROUP BY 1"""
            if self._staging.is_appending:
                # A birth that is years off is passed on, as a sign that the id names another.
                births = f"""
                    SELECT patient, if(abs(born - birth_date) <= 731, birth_date, born) AS born
                    FROM ({births}) LEFT JOIN known_births ON source_id = patient"""
            db.execute(
                f"""UPDATE {rows} SET _birth_date = coalesce(_birth_date, born::VARCHAR)
                    FROM ({births}) WHERE patient = _patient_id"""
            )
        if "hours" in self.roles and not self.is_undated:
            times = {role: read(f"_{role}_time") for role in ("start", "end", "death")}
            db.execute(load_sql(__package__, "late_starts").format(name=self._loaded, **times))
        if {"hours", "days"} & self.roles:
            later = f"{read('_start_time')} + to_seconds(3600 * _offset)"
            # Days from a bare date have no time of day.
            later = f"if(contains(_start_time, ':'), {later}, end_of_day({later}))"
            db.execute(f"UPDATE {rows} SET _time = coalesce(_time, ({later})::VARCHAR)")
