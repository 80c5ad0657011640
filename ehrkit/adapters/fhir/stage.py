"""From FHIR files to the store's tables, with an account for each resource type."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import duckdb

from ehrkit import EhrkitError, Staging, progress
from ehrkit.adapters.fhir.codings import Codings
from ehrkit.adapters.fhir.json_files import LINE_FORMATS
from ehrkit.adapters.fhir.options import FhirOptions
from ehrkit.adapters.fhir.reader import Reader
from ehrkit.ingest import InputFile, decide_kinds, died_by_destination, notice_shifted_dates
from ehrkit.sql import literal, load_sql, parquet_file

_FORMATS = ("json", "xml", *LINE_FORMATS)
_EVENT_KINDS = {
    "Condition": "diagnosis",
    "Condition.code": "diagnosis",
    "Procedure": "procedure",
    "Procedure.code": "procedure",
    "MedicationRequest": "medication",
    "MedicationStatement": "medication",
    "MedicationAdministration": "medication",
    "Observation": "measurement",
    "Observation.component": "measurement",
}
_NOTE_TYPES = ("DocumentReference", "DiagnosticReport")
_STRAY = "its patient is not in the files"
_FEW = 100
_FAULTS = [
    "its subject matches several patients",
    "its Medication is not in the files, or has no code",
]
_VISIT_EVIDENCE = """
    SELECT
        *, if(starts_with(visit, '?'), NULL, visit) AS parent, visit_class AS class,
        try_cast(time AS TIMESTAMPTZ) AS started, try_cast(end_time AS TIMESTAMPTZ) AS ended
    FROM settled WHERE type = 'Encounter' AND unfit IS NULL"""
_FILLED = """
    SELECT type, {
        known_at: count(known_at), value: count(value), result: count(result),
        alt_system: count(alt_code), alt_code: count(alt_code)
    }
    FROM settled WHERE unfit IS NULL GROUP BY type"""


def stage_resources(paths: Sequence[Path], staging: Staging, options: FhirOptions) -> None:
    files = [file for file in staging.find_files(paths) if file.format in _FORMATS]
    if not files:
        raise EhrkitError(
            f"There are no .json, .ndjson or .xml files in {', '.join(map(str, paths))}. "
            "Name the folder, archive or files of the FHIR export."
        )
    reader, settled = staging.once(lambda folder: _settle(files, folder, staging, options))
    for file in files:
        file.is_read = True
    staging.db.execute(f"CREATE TEMP VIEW settled AS FROM {parquet_file(settled)}")
    decide_kinds(staging, _VISIT_EVIDENCE, options)
    _account_for_the_rest(staging, reader)
    with progress("Storing"):
        _add_rows(staging, reader.files)
    notice_shifted_dates(staging, "SELECT started FROM decided_visits")


def _settle(
    files: list[InputFile], folder: Path, staging: Staging, options: FhirOptions
) -> tuple[Reader, Path]:
    """Read the files and resolve their references, into one Parquet file of rows."""
    db, find_faults = staging.db, None
    if options.validate:
        from ehrkit.adapters.fhir import validation

        find_faults = validation.find_faults
    reader = Reader(folder, Codings(db), options.skip_diagnoses, find_faults)
    with progress("Reading FHIR", sum(file.size for file in files)) as advance:
        for file in files:
            reader.read(file, advance)
    path = folder / "settled.parquet"
    with progress("Resolving references"):
        reader.rows.publish(db, "read_rows")
        reader.links.publish(db, "read_links")
        known = ["known"] if staging.is_appending else []
        for script in ("links", *known, "merges", "resources"):
            db.execute(load_sql(__package__, script))
        if staging.is_appending:
            db.execute(
                "INSERT INTO owners SELECT source_id, true "
                "FROM known_patient_ids ANTI JOIN owners ON patient = source_id"
            )
        for script in ("parts", "identifiers"):
            db.execute(load_sql(__package__, script))
        db.execute(load_sql(__package__, "settled").format(path=literal(path)))
    return reader, path


def _account_for_the_rest(staging: Staging, reader: Reader) -> None:
    """Enter all that will not be stored."""
    # The reader may serve a second reading.
    skipped, rejected = deepcopy((reader.skipped, reader.rejected))
    counts: dict[str, Counter[str | None]] = defaultdict(Counter)
    query = "SELECT type, unfit, count(*) FROM settled GROUP BY ALL ORDER BY ALL"
    for name, rule, rows in staging.db.execute(query).fetchall():
        counts[name][rule] = rows
    for name, rules in counts.items():
        # Exports often hold records of others. If nearly all seem to be, the ids do not match.
        faults = [*_FAULTS, _STRAY] if rules[_STRAY] > max(9 * rules[None], _FEW) else _FAULTS
        skipped[name].update({r: n for r, n in rules.items() if r and r not in faults})
        if any(rules[fault] for fault in faults):
            query = (
                "SELECT file, place, unfit FROM settled WHERE type = ? AND unfit IN ? ORDER BY ALL"
            )
            for file, place, fault in staging.db.execute(query, [name, faults]).fetchall():
                rejected[name].append((reader.files[file], place, fault))
    if strays := sum(rules[_STRAY] for rules in counts.values()):
        staging.remark(
            f"{strays:,} resources are left out because the files have no Patient for them."
        )
    order = ["Patient", "Encounter", *_EVENT_KINDS, *_NOTE_TYPES]
    present = {*skipped, *rejected}
    for name in [*(name for name in order if name in present), *sorted(present - {*order})]:
        staging.leave_out(name, skipped=skipped[name], rejected=rejected[name])


def _add_rows(staging: Staging, files: list[str]) -> None:
    staging.db.execute(
        f"""CREATE TEMP TABLE file_names AS SELECT number - 1 AS file, file_name
            FROM unnest({literal(json.dumps(files))}::JSON::VARCHAR[])
                WITH ORDINALITY AS files(file_name, number)"""
    )
    filled = dict(staging.db.execute(_FILLED).fetchall())

    def add(into: str, name: str, view: str, *same: str, **columns: str) -> None:
        if name in filled:
            rows = f"""FROM {view} LEFT JOIN file_names USING (file)
                       WHERE type = '{name}' AND unfit IS NULL"""
            located = {"patient_id": "patient", "file": "file_name", "place": "place"}
            # Each mapped column costs the core time, whether or not it holds anything.
            used = {column: column for column in same if filled[name].get(column) != 0}
            mapping = located | used | columns
            with _dates_explained(name):
                staging.add(into, staging.query(name, rows), mapping)

    facts = ("sex", "birth_date", "deceased", "death_time", "attributes")
    add("patients", "Patient", "settled", *facts)
    add(
        *("visits", "Encounter", "decided_visits", "end_time", "kind"),
        visit_id="key",
        source_id="id",
        parent_id="parent",
        start_time="time",
        died=died_by_destination("destination"),
    )
    coded = f"SELECT system FROM settled WHERE type IN {tuple(_EVENT_KINDS)}"
    staging.expect_systems(coded)
    for name, kind in _EVENT_KINDS.items():
        same = ["time", "known_at", "system", "code", "alt_system", "alt_code"]
        columns = {"visit_id": "visit", "kind": literal(kind), "billed": "billed"}
        if kind == "measurement":
            same += ["value", "unit", "result"]
            # Under a hospital's own code, only the name shows a DRG or a discharge disposition.
            columns["billed"] = "coalesce(billed, nullif(sums_up_stay(name), false))"
        add("events", name, "settled", *same, **columns)
    for name in _NOTE_TYPES:
        same_in_notes = ("time", "known_at", "category", "text")
        add("notes", name, "settled", *same_in_notes, visit_id="visit", note_id="id")
    _add_codes(staging)
    # The core may have rejected a patient, such as one whose birth date it cannot read.
    stored = "(FROM settled WHERE patient IN (SELECT source_id FROM staged_patients))"
    add("identifiers", "Patient.identifier", stored, "system", "value")


@contextmanager
def _dates_explained(name: str) -> Iterator[None]:
    """The core would suggest options that settle a spreadsheet's dates, which FHIR never has."""
    try:
        yield
    except duckdb.InvalidInputException as error:
        if " has dates " not in str(error):
            raise
        raise EhrkitError(
            f"{name} resources have dates such as 01/02/20, which could be read in two ways. "
            "Write them as FHIR does: 2020-02-01."
        ) from None


def _add_codes(staging: Staging) -> None:
    staging.db.execute(load_sql(__package__, "codes"))
    columns = {name: name for name in ("system", "code", "description", "common_description")}
    staging.add("codes", staging.query("Code names", "FROM code_names"), columns)
    [(nameless,)] = staging.db.execute(
        "SELECT sum(uses) FROM code_names WHERE is_drug AND description IS NULL"
    ).fetchall()
    if nameless:
        staging.remark(
            f"{nameless:,} medication records have a code but no drug name anywhere, so tasks "
            "find them only if a drug list has that very code."
        )
