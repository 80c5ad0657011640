"""Wide tables: a row for each patient, stay or time, and a column for each variable."""

import re
from collections.abc import Iterable, Sequence

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.table.mapping import FileMapping, cell, expand, require_heading
from ehrkit.adapters.table.wide_rows import WideRows
from ehrkit.ingest import InputTable
from ehrkit.sql import literal

SYSTEM = "column"
"""The code system of a variable that the mapping gives no code. Its code is its heading."""
_UNIT = re.compile(
    r".+[(\[]\s*([^()\[\]]*[/%°][^()\[\]]*|mm ?Hg|[km]?g|cm|lbs?|bpm|fL|pg)\s*[)\]]\s*"
)
_KNOWN = {"known_at_start": "_start_time", "known_at_time": "_time", "known_at_end": "_end_time"}
_BILLED = {"diagnoses": ("diagnosis", 3), "procedures": ("procedure", 2)}
_BLANK = {
    "empty cell": "is_no_result(cell)",
    "a spreadsheet's error, such as #DIV/0!": "cell LIKE '#%!' OR cell = '#NAME?'",
}


class WideFile(WideRows):
    """Stages what the rows say, each part when the store is ready for it."""

    def __init__(
        self, staging: Staging, table: InputTable, mapping: FileMapping, name: str
    ) -> None:
        super().__init__(staging, table, mapping, name)
        self._written = dict(zip(table.columns, table.headings or table.columns, strict=True))
        self._categories = expand(table, mapping.categories)
        self._units = {require_heading(table, key): unit for key, unit in mapping.units.items()}
        self._codes = {require_heading(table, key): code for key, code in mapping.codes.items()}

    @property
    def people(self) -> str:
        """A query for what each row says of its patient."""
        pairs = [f"{literal(name)}: tidy({self._cell(name)})" for name in self.attributes]
        return f"""
            SELECT {literal(self.name)} AS file, _row, _patient_id, _sex, _birth_date, _death_time,
                MAP {{{", ".join(pairs)}}}::MAP(VARCHAR, VARCHAR) AS attributes
            FROM {self._loaded}_rows JOIN {self._loaded} AS input ON data_row = _row"""

    def input(self, part: str, query: str) -> InputTable:
        """Rows that are accounted for under the file's name, and read with its spelling."""
        table = self._staging.query(f"{self.name}{part}", query)
        table.spelling = self._table.spelling
        return table

    def add_visits(self) -> None:
        stays = self.input(
            ": stays",
            f"""SELECT _patient_id, _stay, min(_row) AS _row, max(_start_time) AS start_time,
                    max(_end_time) AS end_time, max(_kind) AS kind, max(_died) AS died,
                    min(_time) AS first_time
                FROM {self._loaded}_rows WHERE _patient_id NOT NULL AND _stay NOT NULL
                GROUP BY ALL""",
        )
        self._refuse_changes(
            f"""UNPIVOT (SELECT _patient_id, _stay, _start_time AS start_time,
                    _end_time AS end_time, _died AS died FROM {self._loaded}_rows)
                ON start_time, end_time, died INTO NAME heading VALUE cell""",
            "Check the column visit_id in the mapping",
        )
        usual = "inpatient" if {"died", "end_time"} & self.roles else "other"
        columns = {name: name for name in ("start_time", "end_time", "died")}
        columns |= self._owner | {"kind": f"coalesce(kind, '{usual}')"}
        self._staging.add("visits", stays, columns)
        if self.is_undated:
            # Nothing is known of the time between stays, so no outcome can be looked for there.
            span = {"start_time": "least(start_time, first_time)", "end_time": "end_time"}
            span |= {"patient_id": "_patient_id", "kind": "'enrolment'"}
            stays.name = f"{self.name}: periods"
            self._staging.add("periods", stays, span)

    def add_events(self, system: str | None, links_visits: bool) -> None:
        owner = {k: v for k, v in self._owner.items() if links_visits or k != "visit_id"}
        for fate, when in _KNOWN.items():
            if not (names := self._listed(fate)):
                continue
            moment = self._stay_end() if fate == "known_at_end" else when
            variables = ", ".join(f"({', '.join(self._variable(name))})" for name in names)
            rows = self._cells(names) if fate == "known_at_time" else self._of_stays(names, fate)
            table = self.input(
                f": {fate}",
                f"""FROM ({rows}) JOIN (VALUES {variables})
                    AS variables(heading, system, code, unit, is_category) USING (heading)""",
            )
            columns = {name: name for name in ("system", "code", "unit")} | {
                "time": moment,
                "known_at": moment,
                "kind": "'measurement'",
                "value": "if(is_category, NULL, cell)",
                "result": "if(is_category, coalesce(tidy_id(cell), cell), NULL)",
            }
            self._staging.add("events", table, owner | columns, skip=_BLANK)
        for fate, (kind, digits) in _BILLED.items():
            if names := self._listed(fate):
                # Saved as a number, 038 is 38. Dots in the other codes show where the zeros go.
                padded = rf"""if(
                    regexp_full_match(cell, '\d{{1,{digits - 1}}}')
                        AND bool_or(regexp_full_match(cell, '\d+\.\d+')) OVER (),
                    lpad(cell, {digits}, '0'), cell)"""
                query = f"SELECT * REPLACE ({padded} AS cell) FROM ({self._of_stays(names, fate)})"
                columns = {
                    "time": "_end_time",
                    "kind": literal(kind),
                    "system": literal(self._mapping.system or system or "unknown"),
                    "code": "cell",
                }
                table = self.input(f": {fate}", query)
                self._staging.add("events", table, owner | columns, skip=_BLANK)

    def _stay_end(self) -> str:
        """One date may stand for both ends of a stay, and its records must tell them apart."""
        start, end = map(self._table.read_time, ("_start_time", "_end_time"))
        is_one_day = f"{end} = {start} AND {end}::TIME = '00:00'"
        return f"if({is_one_day}, end_of_day({end})::VARCHAR, _end_time)"

    def add_labels(self) -> None:
        if not (names := self._listed("outcomes")):
            return
        rows, moment = self._cells(names), "_time"
        if self.has_stays and not ({"time", "hours", "days"} & self.roles and self._changing(rows)):
            rows, moment = self._of_stays(names, "outcomes"), "_start_time"
        headings = ", ".join(f"{literal(name)}: {literal(self._heading(name))}" for name in names)
        # A task reads 1900.5, but not 1.900,5. A label such as 007 stays as it is.
        mark = literal(self._table.spelling.decimal or "")
        number = f"read_number(cell, {mark}, {literal(self.name)})::VARCHAR"
        columns = {
            "patient_id": "_patient_id",
            "label_set": "'outcomes'",
            "name": f"MAP {{{headings}}}[heading]",
            "value": f"if(regexp_matches(cell, '[., ]'), coalesce({number}, cell), cell)",
            "time": moment,
        }
        self._staging.add("labels", self.input(": outcomes", rows), columns | self.place)

    @property
    def place(self) -> dict[str, str]:
        return {"file": literal(self.name), "place": "'data row ' || _row"}

    @property
    def _owner(self) -> dict[str, str]:
        return {"patient_id": "_patient_id", "visit_id": "_stay", **self.place}

    def _listed(self, fate: str) -> list[str]:
        return [name for name, own in self._fates.items() if own == fate]

    def _heading(self, name: str) -> str:
        return " ".join(self._written[name].split()) or name

    def _cell(self, name: str) -> str:
        return cell(self._table.optional(name), self._mapping.missing)

    def _variable(self, name: str) -> Iterable[str]:
        system, _, code = self._codes.get(name, f"{SYSTEM}:{self._heading(name)}").partition(":")
        in_heading = _UNIT.fullmatch(self._heading(name))
        unit = self._units.get(name) or (in_heading and in_heading[1])
        texts = map(literal, (name, system, code.strip()))
        return *texts, literal(unit) if unit else "NULL::VARCHAR", str(name in self._categories)

    def _cells(self, names: Sequence[str]) -> str:
        """A query with a row for each cell of these columns that is not empty."""
        headings = ", ".join(map(literal, names))
        cells = ", ".join(map(self._cell, names))
        return f"""SELECT * REPLACE (tidy(cell) AS cell) FROM (
            SELECT _row, _patient_id, _stay, _start_time, _end_time, _time,
                unnest([{headings}]) AS heading, unnest([{cells}]) AS cell
            FROM {self._loaded}_rows JOIN {self._loaded} AS input ON data_row = _row
        ) WHERE trim(cell) <> '' AND _patient_id NOT NULL"""

    def _of_stays(self, names: Sequence[str], fate: str) -> str:
        """The same for what a stay has once, although each of its rows may repeat it."""
        cells = self._cells(names)
        repeated = f"FROM {self._loaded}_rows GROUP BY _patient_id, _stay HAVING count(*) > 1"
        if not self._staging.db.execute(f"SELECT 1 {repeated} LIMIT 1").fetchone():
            return cells
        if fate not in _BILLED:
            self._refuse_changes(cells, f"It is under {fate}; if it is dated, use known_at_time")
        return f"""SELECT _patient_id, _stay, heading, cell, min(_row) AS _row,
                       max(_start_time) AS _start_time, max(_end_time) AS _end_time
                   FROM ({cells}) GROUP BY ALL"""

    def _changing(self, cells: str) -> tuple[str] | None:
        return self._staging.db.execute(
            f"""SELECT heading FROM ({cells}) WHERE _stay NOT NULL AND _patient_id NOT NULL
                GROUP BY _patient_id, _stay, heading HAVING min(cell) <> max(cell)
                ORDER BY 1 LIMIT 1"""
        ).fetchone()

    def _refuse_changes(self, cells: str, remedy: str) -> None:
        if changing := self._changing(cells):
            raise EhrkitError(
                f"{self.name}: {changing[0]} differs between the rows of one stay. {remedy}."
            )


def add_patients(staging: Staging, files: Sequence[WideFile]) -> None:
    """Everybody whom the files name, for an extract with no table of patients."""
    staging.db.execute(
        f"""CREATE TEMP TABLE wide_people AS
            SELECT
                file, _row, _patient_id,
                row_number() OVER (person ORDER BY file, _row) > 1 AND _patient_id <> '' AS again,
                if(count(DISTINCT read_sex(_sex)) OVER person > 1, NULL, coalesce(
                    max(read_sex(_sex)) OVER person, max(_sex) OVER person
                )) AS sex,
                min(_birth_date) OVER person AS birth_date,
                min(_death_time) OVER person AS death_time,
                min(attributes) OVER person AS attributes
            FROM ({" UNION ALL ".join(file.people for file in files)})
            WINDOW person AS (PARTITION BY _patient_id)"""
    )
    facts = ["sex", "birth_date", "attributes"]
    # Without the column, nobody is known to be alive.
    facts += ["death_time"] if any("death_time" in file.roles for file in files) else []
    columns = {"patient_id": "_patient_id", **{name: name for name in facts}}
    for file in files:
        rows = file.input("", f"FROM wide_people WHERE file = {literal(file.name)}")
        skip = {"the patient is already stored from an earlier row": "again"}
        staging.add("patients", rows, columns | file.place, skip=skip)
