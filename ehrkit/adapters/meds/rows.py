"""SQL for the rows of a shard, which is called `input`."""

from ehrkit import Staging
from ehrkit.adapters.meds.dataset import subject
from ehrkit.ingest import InputTable


def is_ours(shard: InputTable) -> bool:
    """ehrkit's export has both clocks: `time` is when a row was known, `event_time` the other."""
    return {"event_time", "exact_value"} <= {*shard.columns}


def copy_rows(staging: Staging, table: InputTable, into: str, select: str, rest: str = "") -> int:
    with table.scan(staging.db) as rows:
        statement = f"INSERT INTO {into} SELECT {select} FROM {rows} AS input {rest}"
        [(copied,)] = staging.db.execute(statement).fetchall()
    return copied


def origin(shard: InputTable) -> str:
    """Some conversions say which table a row came from."""
    return f"coalesce(lower({shard.optional('table', 'table_name', 'omop_table')}::VARCHAR), '')"


def with_meaning(shard: InputTable) -> str:
    return f"""LEFT JOIN meanings AS meaning
        ON meaning.written = input.code::VARCHAR AND meaning.origin = {origin(shard)}"""


def of_person(table: InputTable) -> str:
    return f"""LEFT JOIN (SELECT subject AS listed, person, split AS subject_split FROM people)
        ON listed = {subject(table)}::VARCHAR"""


def visit_of(shard: InputTable) -> str:
    names = ("visit_id", "visit_occurrence_id", "hadm_id", "encounter_id", "admission_id")
    return f"{shard.optional(*names)}::VARCHAR"
