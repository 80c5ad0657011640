"""`ingest vocabulary` on invented files of Athena's size and layout, and a cohort that uses them.

    python -m benchmarks.vocabulary [SCALE]

Scale 1 is 10 million concepts, 80 million ancestor rows and 40 million relationships, which must
take under 4 GB of memory. The files take 5 GB of disk.
"""

import resource
import sys
import tempfile
from pathlib import Path

import duckdb

import ehrkit
from benchmarks.measuring import EHRKIT, measure

_ATHENA = {
    "CONCEPT": """
        SELECT n AS concept_id,
            'Invented 5" concept ' || md5(n::VARCHAR) || ' of some length' AS concept_name,
            if(n % 2 = 0, 'Condition', 'Drug') AS domain_id,
            ['SNOMED', 'RxNorm', 'ICD10CM', 'NDC'][n % 4 + 1] AS vocabulary_id,
            if(n % 400 = 1, 'Ingredient', 'Other') AS concept_class_id,
            if(n % 4 < 2, 'S', NULL) AS standard_concept,
            if(n = 4, '35489007', (hash(n) % 100000000000)::VARCHAR) AS concept_code,
            19700101 AS valid_start_date, 20991231 AS valid_end_date, NULL AS invalid_reason
        FROM range(1, {concepts} + 1) AS numbers(n)""",
    # Concept 4 stands for depression, and has a thousand descendants.
    "CONCEPT_ANCESTOR": """
        SELECT if(n < 1000, 4, 5 + hash(n) % ({concepts} - 5)) AS ancestor_concept_id,
            if(n < 1000, 4 * n + 4, 1 + hash(n, 1) % {concepts}) AS descendant_concept_id,
            n % 7 AS min_levels_of_separation, n % 9 AS max_levels_of_separation
        FROM range(8 * {concepts}) AS numbers(n)""",
    "CONCEPT_RELATIONSHIP": """
        SELECT 1 + hash(n) % {concepts} AS concept_id_1,
            1 + hash(n, 1) % {concepts} AS concept_id_2,
            if(n % 8 = 0, 'Maps to', 'Is a') AS relationship_id,
            19700101 AS valid_start_date, 20991231 AS valid_end_date, NULL AS invalid_reason
        FROM range(4 * {concepts}) AS numbers(n)""",
}
_PATIENTS = {
    "person": "SELECT n AS person_id, 1950 AS year_of_birth FROM range(5000) AS numbers(n)",
    "visit_occurrence": """
        SELECT n AS person_id, n AS visit_occurrence_id, 9202 AS visit_concept_id,
            '2020-01-10' AS visit_start_date, '2020-01-10' AS visit_end_date
        FROM range(5000) AS numbers(n)""",
    "condition_occurrence": """
        SELECT n % 5000 AS person_id, 4 * (n + 1) AS condition_concept_id,
            '2020-03-01' AS condition_start_date
        FROM range(20000) AS numbers(n)""",
}


def write(folder: Path, tables: dict[str, str], concepts: int) -> Path:
    folder.mkdir()
    with duckdb.connect(config={"memory_limit": "1GB"}) as db:
        db.execute("SET enable_progress_bar = false")
        for name, query in tables.items():
            rows = query.format(concepts=concepts)
            db.execute(
                f"COPY ({rows}) TO '{folder / name}.csv' (DELIMITER '\t', QUOTE '', ESCAPE '')"
            )
    return folder


def processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main(scale: float) -> None:
    concepts = int(10_000_000 * scale)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commands = [
            ("ingest", "vocabulary", write(folder / "athena", _ATHENA, concepts)),
            (
                "ingest",
                "omop",
                write(folder / "cdm", _PATIENTS, concepts),
                "--data-until",
                "2022-01-01",
            ),
            ("cohort", "depression", "--criteria", "code"),
        ]
        for command in commands:
            before = processor_seconds()
            cost = measure(*EHRKIT, *command, folder=folder)
            print(f"{' '.join(command[:2])}: {cost}, {processor_seconds() - before:.1f} CPU s")
        store = ehrkit.open(folder / "ehrkit.duckdb")
        print(store.info()["vocabularies"], f"in {store.path.stat().st_size / 1e6:,.0f} MB")
        print(next(line for line in cost.output.splitlines() if "positive" in line))


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
