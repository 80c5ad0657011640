"""`--test-on` and `--split-by`: holding out whole hospitals, or the values of any attribute."""

import re

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError, NoData
from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.task import Exclusion

SPLIT_GROUP = "split_group"
"""The cohort's column for the value that must lie on one side of a split."""
_MOST_NAMED = 20


def attribute_key(db: DuckDBPyConnection, name: str, flag: str, remedy: str = "") -> str:
    """An attribute as the source spells it, whatever the letter case and spacing of `name`."""
    found = db.execute("SELECT DISTINCT unnest(map_keys(attributes)) FROM patients").fetchall()
    keys = {_plain(key): key for (key,) in found}
    if _plain(name) not in keys:
        raise NoData(
            f"{flag}: patients have no attribute {name!r}. They have: "
            f"{', '.join(sorted(keys)) or 'none'}. {remedy}".strip()
        )
    return keys[_plain(name)]


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def split_on_values(db: DuckDBPyConnection, choice: str) -> Exclusion:
    """Test on the patients of `hospital=B,C`. Returns the rule for those who fit neither side."""
    name, _, listed = (part.strip() for part in choice.partition("="))
    if not (name and listed):
        raise EhrkitError(f"--test-on takes ATTRIBUTE=VALUE, as in hospital=B, not {choice!r}.")
    _gather_values(db, name, "--test-on")
    found = db.execute("SELECT DISTINCT unnest(own_values) FROM held ORDER BY 1").fetchall()
    known = [value for (value,) in found]
    wanted = [listed.lower()]
    if wanted[0] not in known:
        wanted = [value.strip() for value in listed.lower().split(",")]
    if absent := [value for value in wanted if value not in known]:
        more = ", and others" * (len(known) > _MOST_NAMED)
        raise NoData(
            f"--test-on: no patient of this cohort has the {name} {absent[0]!r}. They have: "
            f"{', '.join(known[:_MOST_NAMED])}{more}."
        )
    if set(wanted) == set(known):
        raise EhrkitError(f"--test-on names every {name}, which leaves nobody to train on.")
    values = f"[{', '.join(map(literal, wanted))}]"
    db.execute(
        f"""UPDATE candidates SET split = CASE
            WHEN list_has_all({values}, own_values) THEN 'test'
            WHEN NOT list_has_any({values}, own_values) THEN 'train'
        END FROM held WHERE held.patient_id = candidates.patient_id"""
    )
    return Exclusion(f"{name} is unknown, or on both sides of --test-on", "split IS NULL")


def add_split_groups(db: DuckDBPyConnection, name: str) -> Exclusion:
    """Give the candidates the column `SPLIT_GROUP`. Returns the rule for those who have none."""
    _gather_values(db, name, "--split-by")
    db.execute(
        f"""ALTER TABLE candidates ADD {SPLIT_GROUP} VARCHAR;
        UPDATE candidates SET {SPLIT_GROUP} = own_values[1]
        FROM held WHERE held.patient_id = candidates.patient_id AND len(own_values) = 1"""
    )
    return Exclusion(f"{name} is unknown, or has several values", f"{SPLIT_GROUP} IS NULL")


def _gather_values(db: DuckDBPyConnection, name: str, flag: str) -> None:
    """A patient who was at several hospitals has them all, separated by |."""
    if db.execute("FROM candidates WHERE split IS NOT NULL LIMIT 1").fetchone():
        raise EhrkitError(f"This cohort comes with its own split. Leave out {flag}.")
    value = f"attributes[{literal(attribute_key(db, name, flag))}]"
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE held AS
        SELECT patient_id, [trim(one) FOR one IN string_split(lower({value}), '|')] AS own_values
        FROM patients SEMI JOIN candidates USING (patient_id) WHERE {value} IS NOT NULL"""
    )
