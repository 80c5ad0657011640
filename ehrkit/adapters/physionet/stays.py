"""What the two challenges share: a small file for each ICU stay, and no dates."""

import csv
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.resources import files

import pyarrow as pa

from ehrkit import EhrkitError, Staging
from ehrkit.ingest import InputFile

SYSTEM = "'PhysioNet'"
# Every stay begins a second before midnight. So no time is a midnight, which could be taken for a
# bare date, and follow-up, which is counted in whole days, can end exactly at 48 hours.
ADMITTED = "TIMESTAMP '2099-12-31 23:59:59'"
PLACE = {"file": "file", "place": "'line ' || line"}
_MOST_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Stay:
    file: str
    id: str
    group: str | None
    """Its set or hospital."""
    header: str
    rows: str


def read_text(file: InputFile) -> tuple[str, str]:
    """The header and the rows. No value of these formats holds a quote or a space."""
    with file.open() as content:
        data = content.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise EhrkitError(f"{file.name} is over {_MOST_BYTES >> 20} MB, too long for one stay.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise EhrkitError(f"{file.name} is not text. Copy or download it again.") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace('"', "").replace(" ", "")
    header, _, rows = text.partition("\n")
    return header, rows.rstrip("\n")


def load_lines(staging: Staging, stays: Iterable[Stay]) -> None:
    """Make the tables `stay_files` and `stay_lines`. A download has each file in several forms."""
    distinct: dict[str, Stay] = {}
    copies = 0
    for stay in stays:
        first = distinct.setdefault(stay.id, stay)
        if first.rows != stay.rows:
            raise EhrkitError(
                f"Both {first.file} and {stay.file} hold stay {stay.id}, and they differ. "
                "Name the folders or archives that you mean."
            )
        copies += first is not stay
    if copies:
        staging.remark(f"{copies:,} files are copies of others, and are read once.")
    names = ("file", "id", "group", "rows")
    columns = {name: [getattr(stay, name) for stay in distinct.values()] for name in names}
    # DuckDB gives each batch to a thread.
    table = pa.table(columns, pa.schema(dict.fromkeys(names, pa.string())))
    texts = staging.arrow("stays", pa.Table.from_batches(table.to_batches(2048))).relation
    staging.db.execute(
        rf"""CREATE TEMP TABLE stay_files AS SELECT file, id AS stay, "group" FROM {texts};
        CREATE TEMP TABLE stay_lines AS
        SELECT file, id AS stay, unnest(range(2, len(lines) + 2)) AS line, unnest(lines) AS text
        FROM (SELECT file, id, string_split(rows, e'\n') AS lines FROM {texts} WHERE rows <> '')"""
    )
    staging.date_shifted = True


def reject_lines(staging: Staging, name: str, fault: str) -> None:
    """Take out the empty lines, and those for which the SQL `fault` gives a reason."""
    blank = "FROM stay_lines WHERE regexp_full_match(text, '[,|]*')"
    [(empty,)] = staging.db.execute(f"DELETE {blank}").fetchall()
    faulty = f"FROM stay_lines WHERE ({fault}) IS NOT NULL"
    rejected = staging.db.execute(f"SELECT file, 'line ' || line, {fault} {faulty}").fetchall()
    if rejected:
        staging.db.execute(f"DELETE {faulty}")
    staging.leave_out(name, skipped={"empty row": empty}, rejected=rejected)


def add_stays(staging: Staging, facts: str, attributes: str) -> None:
    """`facts` is a query for each `stay`'s `age`, `gender`, and whole `days` of records.

    A stay has no end, since neither challenge says when a patient left the ICU.
    """
    staging.db.execute(
        f"CREATE TEMP TABLE stay_facts AS FROM stay_files LEFT JOIN ({facts}) USING (stay)"
    )
    owner = {"patient_id": "stay", "file": "file", "place": "NULL"}
    days_old = "ceil(365.25 * if(age BETWEEN 0 AND 400, least(age, 100), NULL))::INTEGER + 1"
    parts = {
        "patients": {
            "sex": "CASE gender WHEN 0 THEN 'F' WHEN 1 THEN 'M' END",
            "birth_date": f"{ADMITTED}::DATE - ({days_old})",
            "attributes": attributes,
        },
        "visits": {"visit_id": "stay", "start_time": ADMITTED, "kind": "'icu'"},
        "periods": {
            "start_time": ADMITTED,
            "end_time": f"{ADMITTED} + to_days(coalesce(days, 0)::INTEGER)",
            "kind": "'enrolment'",
        },
    }
    for into, columns in parts.items():
        staging.add(into, staging.query(f"stay files: {into}", "FROM stay_facts"), owner | columns)


def variables() -> list[dict[str, str]]:
    """Each `variable` of either challenge, with its `description`, `unit` and `loinc`."""
    text = files(__package__).joinpath("variables.csv").read_text(encoding="utf-8")
    rows = csv.DictReader(text.splitlines())
    return [{**row, "variable": variable} for row in rows for variable in row["names"].split()]


def add_measurements(
    staging: Staging, name: str, query: str, skip: Mapping[str, str] | None = None
) -> None:
    """`query` has `file`, `line`, `stay`, `time`, `variable`, `value`, and maybe `result`."""
    rows = staging.query(name, query)
    known = staging.arrow("names of variables", pa.Table.from_pylist(variables()))
    columns = {
        **PLACE,
        **{name: name for name in ("time", "value", "unit")},
        "result": rows.optional("result"),
        "patient_id": "stay",
        "visit_id": "stay",
        "kind": "'measurement'",
        "billed": "false",
        "system": SYSTEM,
        "code": "variable",
        "alt_system": "'LOINC'",
        "alt_code": "loinc",
    }
    join = f"LEFT JOIN {known.relation} USING (variable)"
    staging.add("events", rows, columns, skip=skip, join=join)
    described = {"system": SYSTEM, "code": "variable", "description": "description"}
    staging.add("codes", known, described)
