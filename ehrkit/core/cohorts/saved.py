"""Keeping a cohort in the store, as the table `cohorts.NAME`."""

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import identifier, literal
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.cohorts.task import Task


def save_cohort(db: DuckDBPyConnection, name: str, task: Task, cohort: Cohort) -> None:
    """Store the temporary table `cohort`, in place of any saved under the same name."""
    if not name.strip():
        raise EhrkitError("--save needs a name for the cohort.")
    table = f"store.cohorts.{identifier(name)}"
    rows = f"FROM temp.cohort WHERE example_id < {cohort.examples} ORDER BY example_id"
    db.execute(f"CREATE OR REPLACE TABLE {table} AS {rows}")
    db.execute(f"DELETE FROM saved_cohorts WHERE lower(name) = lower({literal(name)})")
    row = map(literal, (name, cohort.source, task.name, task.options.model_dump_json()))
    db.execute(f"INSERT INTO saved_cohorts VALUES ({', '.join(row)}, now(), false)")


def saved_cohort_source(db: DuckDBPyConnection, name: str) -> str:
    """The source of a saved cohort that is still current."""
    saved = db.execute("SELECT name, source, stale FROM saved_cohorts ORDER BY name").fetchall()
    for saved_name, source, stale in saved:
        if saved_name.lower() == name.lower():
            if stale:
                raise stale_cohort(name)
            return source
    known = ", ".join(row[0] for row in saved) or "none"
    raise EhrkitError(f"There is no saved cohort {name!r}. The store has: {known}.")


def stale_cohort(name: str) -> EhrkitError:
    return EhrkitError(
        f"The saved cohort {name} is stale: its source has been replaced since. "
        f"Save it again with `ehrkit cohort ... --save {name}`."
    )
