"""Persons, with their deaths and observation periods."""

from ehrkit import Staging
from ehrkit.adapters.omop.tables import Tables, concept_id, moment
from ehrkit.adapters.omop.vocabulary import name_of
from ehrkit.ingest import InputTable

# The model's own concepts, then the survey answers that All of Us uses.
_SEXES = {"F": (8532, 45878463), "M": (8507, 45880669)}
# Period covering healthcare encounters, period inferred by algorithm, EHR encounter record.
_SPANS_RECORDS = (44814724, 44814725, 32827)
# EHR, EHR episode record, and standard algorithms. Registration with a practice has these too.
_MAY_SPAN_RECORDS = (32817, 32828, 32880, 32882)
# Of a date and an exact time on that day, the exact one.
_FIRST_DEATHS = """
    SELECT dead, first(died ORDER BY parsed::DATE, parsed DESC) AS died FROM deaths GROUP BY ALL"""


def add_people(staging: Staging, tables: Tables) -> None:
    _gather_deaths(staging, tables)
    join = f"LEFT JOIN ({_FIRST_DEATHS}) ON dead = tidy_id(input.person_id::VARCHAR)"
    has_deaths = tables["death"] or any("death_datetime" in t.columns for t in tables["person"])
    for table in tables["person"]:
        attributes = {name: _named(table, name) for name in ("race", "ethnicity")}
        columns = {
            "patient_id": "input.person_id",
            "sex": f"""coalesce({_sex(table, "sex_at_birth")}, {_sex(table, "gender")},
                {table.optional("gender_source_value")}::VARCHAR)""",
            "birth_date": _birth(table),
            "deceased": "dead IS NOT NULL" if has_deaths else "NULL::BOOLEAN",
            # Version 6 has no death table.
            "death_time": f"coalesce(died, {moment(table, 'death')})",
            "attributes": f"MAP {{{', '.join(f'{k!r}: {v}' for k, v in attributes.items())}}}",
        }
        staging.add("patients", table, columns, join=join, dates_only=["death_time"])
    if staging.is_appending and tables["death"]:
        # An update may give the death of a person whose own row has not changed.
        staging.db.execute(
            f"""CREATE TEMP TABLE further_deaths AS FROM ({_FIRST_DEATHS})
                SEMI JOIN known_patient_ids ON source_id = dead
                ANTI JOIN staged_patients AS given ON given.source_id = dead"""
        )
        rows = staging.query("death: of known persons", "FROM further_deaths")
        facts = {"patient_id": "dead", "deceased": "true", "death_time": "died"}
        staging.add("patients", rows, facts, dates_only=["death_time"])
    if not has_deaths and not staging.is_appending:
        staging.remark("There is no death table, so only deaths that end a visit are known.")
    for table in tables["person"]:
        _add_identifiers(staging, table)


def _gather_deaths(staging: Staging, tables: Tables) -> None:
    db = staging.db
    db.execute("CREATE TEMP TABLE deaths (dead VARCHAR, died VARCHAR, parsed TIMESTAMP)")
    for table in tables["death"]:
        loaded = staging.load("death_shard", table)
        # The person table may order its dates otherwise, so those that start with no year are
        # respelled. One that cannot be read goes on as it was written, for the core to reject.
        [(rows,)] = db.execute(
            f"""INSERT INTO deaths
                SELECT dead, if(died LIKE '____-%' OR parsed IS NULL, died, parsed::VARCHAR), parsed
                FROM (
                    SELECT *, {table.read_time("died")} AS parsed
                    FROM (
                        SELECT tidy_id(person_id::VARCHAR) AS dead,
                            {moment(loaded, "death")} AS died
                        FROM death_shard AS input WHERE person_id IS NOT NULL))"""
        ).fetchall()
        [(total,)] = db.execute("SELECT count(*) FROM death_shard").fetchall()
        db.execute("DROP TABLE death_shard")
        staging.leave_out(table.name, skipped={"read with person": rows, "empty row": total - rows})


def _sex(table: InputTable, name: str) -> str:
    key = concept_id(table, f"{name}_concept_id")
    known = " ".join(f"WHEN {key} IN {ids} THEN '{sex}'" for sex, ids in _SEXES.items())
    written = f"replace({table.optional(f'{name}_source_value')}::VARCHAR, 'SexAtBirth_', '')"
    return f"CASE {known} ELSE coalesce(read_sex({written}), read_sex({name_of(key)})) END"


def _named(table: InputTable, name: str) -> str:
    key = concept_id(table, f"{name}_concept_id")
    written = table.optional(f"{name}_source_value")
    return f"coalesce({name_of(key)}, {written}::VARCHAR, {key}::VARCHAR)"


def _birth(table: InputTable) -> str:
    year, month, day = (
        f"nullif(tidy_id({table.optional(f'{part}_of_birth')}::VARCHAR), '0')"
        for part in ("year", "month", "day")
    )
    parts = f"concat_ws('-', {year}, {month}, if({month} IS NULL, NULL, {day}))"
    return f"if({year} IS NULL, {table.optional('birth_datetime')}::VARCHAR, {parts})"


def _add_identifiers(staging: Staging, table: InputTable) -> None:
    """Rebuilding the tables often renumbers `person_id`, but the source's own id stays."""
    if "person_source_value" not in table.columns:
        return
    with table.scan(staging.db) as rows:
        staging.db.execute(
            f"""CREATE OR REPLACE TEMP TABLE known_as AS SELECT person_id, person_source_value
                FROM {rows} WHERE person_id IS NOT NULL AND person_source_value IS NOT NULL"""
        )
    columns = {"patient_id": "person_id", "value": "person_source_value"}
    staging.add("identifiers", staging.query("person_source_value", "FROM known_as"), columns)


def add_periods(staging: Staging, tables: Tables) -> None:
    """The core sees periods that end with a record. Some conversions add a few months to that."""
    for number, table in enumerate(tables["observation_period"]):
        rows = staging.load(f"periods_{number}", table)
        start = moment(table, "observation_period_start")
        [(start_with_visits,)] = staging.db.execute(
            f"""SELECT 2 * count(day) > count(*) FROM {rows.relation} AS input
                LEFT JOIN (SELECT DISTINCT person, day FROM arrivals)
                    ON person = input.person_id::VARCHAR AND day = {table.read_time(start)}::DATE"""
        ).fetchall()
        types = _SPANS_RECORDS + (_MAY_SPAN_RECORDS if start_with_visits else ())
        origin = concept_id(table, "period_type_concept_id")
        columns = {
            "patient_id": "person_id",
            "start_time": start,
            "end_time": moment(table, "observation_period_end"),
            "kind": f"if({origin} IN {types}, 'records', NULL)",
        }
        filler = table.filler(["person_id"])
        staging.add("periods", rows, columns, skip=filler, dates_only=["end_time"])
