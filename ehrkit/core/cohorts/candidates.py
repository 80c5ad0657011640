"""The table `candidates`: a task's rows, given standard types and checked."""

from datetime import date

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError, NoData
from ehrkit.core.base.sql import identifier, literal
from ehrkit.core.cohorts.follow_up import with_follow_up
from ehrkit.core.cohorts.separate_stays import within_own_stay
from ehrkit.core.cohorts.task import Design, Exclusion, Source
from ehrkit.core.targets import Targets

_SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev", "tuning"),
    "test": ("test", "testing", "held_out"),
}


def make_candidates(source: Source, design: Design, labelled: bool) -> list[str]:
    """Make the table, and return the names of the columns that the design gave."""
    db = source.db
    rows = db.sql(design.candidates)
    given = {name.lower(): str(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}
    needed = ["patient_id", "cutoff", *(["label"] if labelled else [])]
    follow_up = design.follow_up if labelled else None
    needed += ["window_end"] if follow_up else []
    if missing := [name for name in needed if name not in given]:
        raise EhrkitError(
            f"The task's query must return {', '.join(needed)}, but it lacks {', '.join(missing)}."
        )
    # Labels pass through DOUBLE so that a label of 0.7 is refused, not rounded.
    types = {
        "patient_id": "BIGINT",
        "cutoff": "TIMESTAMP",
        "start": "TIMESTAMP",
        "window_end": "TIMESTAMP",
        "label": "DOUBLE[]" if len(design.targets) > 1 else "DOUBLE",
        "groups": "VARCHAR[]",
        "split": "VARCHAR",
    }
    values = {name: identifier(name) if name in given else "NULL" for name in types}
    if len(design.targets) == 1 and given.get("label", "").endswith("]"):
        values["label"] += "[1]"
    if "groups" in given and not given["groups"].endswith("]"):
        values["groups"] = 'list_filter(["groups"], lambda name: name IS NOT NULL)'
    values["groups"] = f"coalesce({values['groups']}, [])"
    columns = [f"{values[name]}::{kind} AS {identifier(name)}" for name, kind in types.items()]
    columns += ["NULL::DOUBLE AS followed_days", "false AS censored"]
    columns += [identifier(name) for name in given if name not in types]
    query = f"SELECT {', '.join(columns)} FROM ({design.candidates}\n)"
    query = within_own_stay(query)
    if follow_up:
        query = with_follow_up(source, query, follow_up)
    db.execute(
        f"CREATE OR REPLACE TEMP TABLE candidates AS "
        f"FROM ({query}) SEMI JOIN patients USING (patient_id)"
    )
    return list(given)


def check_examples(db: DuckDBPyConnection, targets: Targets) -> None:
    """Refuse labels, splits and repeats that would give a plausible but wrong score."""
    if wrong := db.execute(targets.invalid_sql("candidates")).fetchone():
        target = targets.items[wrong[0]]
        raise EhrkitError(
            f"Labels of {target.name} must be {target.invalid_sql('label')[1]}, not {wrong[1]:g}. "
            f"{target.remedy}"
        )
    db.execute(f"ALTER TABLE candidates ALTER label TYPE {targets.sql_type}")
    grouped = "GROUP BY source_id, cutoff, start HAVING count(*) > 1"
    if repeated := _first(db, "source_id", grouped):
        raise EhrkitError(
            f"Patient {repeated[0]} has several examples with the same cutoff, which would count "
            "twice. Make the query return each once, with DISTINCT or GROUP BY."
        )
    if _first(db, "1", "WHERE split IS NOT NULL"):
        _check_split(db)


def _check_split(db: DuckDBPyConnection) -> None:
    for name, spellings in _SPLIT_NAMES.items():
        listed = ", ".join(map(literal, spellings))
        db.execute(f"UPDATE candidates SET split = '{name}' WHERE lower(trim(split)) IN ({listed})")
    if unknown := _first(db, "split", f"WHERE split NOT IN {tuple(_SPLIT_NAMES)}"):
        raise EhrkitError(f"A split must be train, validation or test, not {unknown[0]!r}.")
    grouped = "GROUP BY source_id HAVING count(DISTINCT coalesce(split, 'train')) > 1"
    if shared := _first(db, "source_id", grouped):
        raise EhrkitError(
            f"Patient {shared[0]} is in more than one split, so the model would be tested on "
            "someone it has learned from. Give each patient one split."
        )


def split_by_date(source: Source, day: date, whole_window: bool = True) -> Exclusion:
    """Test on patients first seen after `day`, and return the rule that keeps training earlier."""
    if source.date_shifted:
        raise NoData(
            f"--test-after cannot be used on source {source.name}: its dates are shifted for "
            "each patient, so they do not say who came later."
        )
    if _first(source.db, "1", "WHERE split IS NOT NULL"):
        raise EhrkitError("This cohort comes with its own split. Leave out --test-after.")
    later = f"cutoff::DATE > {literal(day.isoformat())}"
    newcomers = f"SELECT patient_id FROM candidates GROUP BY 1 HAVING bool_and({later})"
    source.db.execute(
        f"UPDATE candidates SET split = if(patient_id IN ({newcomers}), 'test', 'train')"
    )
    # A label that is settled after the date could not have been trained on by then.
    settled = "greatest(cutoff, window_end)" if whole_window else "cutoff"
    unsettled = f"split = 'train' AND {settled}::DATE > {literal(str(day))}"
    if not _first(source.db, "1", "WHERE split = 'test'"):
        raise EhrkitError(
            f"No patient has a first example after {day}. Give an earlier --test-after."
        )
    if not _first(source.db, "1", f"WHERE split = 'train' AND NOT ({unsettled})"):
        raise EhrkitError(f"No example's window ends by {day}. Give a later --test-after.")
    what = "window ends" if whole_window else "cutoff"
    return Exclusion(f"training patient, {what} after --test-after", unsettled)


def _first(db: DuckDBPyConnection, value: str, clauses: str) -> tuple | None:
    rows = (
        "SELECT patients.source_id, cutoff, start, window_end, label, split "
        "FROM candidates JOIN patients USING (patient_id)"
    )
    return db.execute(f"SELECT {value} FROM ({rows}) {clauses} LIMIT 1").fetchone()
