"""The primary diagnoses by which the paper protocol chooses and groups its patients."""

from importlib.resources import files
from typing import Annotated

from pydantic import BeforeValidator

from ehrkit import Source
from ehrkit.sql import literal
from ehrkit.tasks import Code, by_group, matching_events, read_codes, timestamp, typed_entries

PAPER_CONDITIONS = ("myocardial_infarction", "breast_cancer", "cirrhosis")
ANY = "any"


def _conditions(value: object) -> tuple[str, ...]:
    entries = []
    for entry in typed_entries(value):
        name = entry.lower().replace(" ", "_").replace("-", "_")
        name = PAPER_CONDITIONS[0] if name == "mi" else name
        if name in (*PAPER_CONDITIONS, ANY):
            entries.append(name)
        elif name.replace("_", "").isalpha():
            raise ValueError(
                f"{entry!r} is not built in: give {', '.join(PAPER_CONDITIONS)}, {ANY}, "
                "codes as in heart_failure=I50, or a CSV file"
            )
        else:
            code = Code.parse(entry)
            entries.append(str(code._replace(group=code.group or "primary_diagnosis")))
    if not entries:
        raise ValueError("give at least one condition")
    return tuple(entries)


Conditions = Annotated[tuple[str, ...], BeforeValidator(_conditions)]


def find_primary_diagnoses(source: Source, conditions: tuple[str, ...]) -> None:
    """Make `primary_diagnoses`: when each patient first had each."""
    known = f"known_at <= {timestamp(source.at)}" if source.at else "true"
    built_in = by_group(read_codes(files(__package__) / "conditions.csv"))
    entries = [code for item in conditions if item != ANY for code in built_in.get(item, [item])]
    rows = {name: matching_events(source, codes) for name, codes in by_group(entries).items()}
    if ANY in conditions:
        rows[ANY] = "FROM events WHERE kind = 'diagnosis'"
    firsts = " UNION ALL ".join(
        f"SELECT patient_id, {literal(name)} AS name, min(time) AS time FROM ({query}) "
        f"WHERE time IS NOT NULL AND {known} GROUP BY patient_id"
        for name, query in rows.items()
    )
    source.db.execute(f"CREATE OR REPLACE TEMP TABLE primary_diagnoses AS {firsts}")
