"""How long each task takes over a million patients, and how that grows with their number.

Also how fast notes are searched for antidepressants, against reading every note for negation.
"""

import tempfile
import time
from pathlib import Path

import ehrkit
from ehrkit.core.store.connection import writing
from ehrkit.text import mentions

PATIENTS = 1_000_000
NOTES = 100_000
TASKS = [
    ("depression", {"window": "6m"}),
    ("depression", {"window": "2w"}),
    ("depression", {"protocol": "paper", "require_windows": "this"}),
    ("mortality", {"window": "30d"}),
    ("readmission", {}),
    ("readmission", {"population": "SELECT patient_id FROM events WHERE code LIKE '25%'"}),
    ("phenotyping", {"labels": "icd"}),
]

# Five visits a patient on average, one in five of them a stay, with four codes each.
RECORDS = """
INSERT INTO sources VALUES ('bench', 'table', now(), true, false, '2020-01-01', NULL);
INSERT INTO patients BY NAME
SELECT i AS patient_id, 'bench' AS source, i AS source_id, DATE '1950-01-01' AS birth_date,
    if(i % 20 = 0, TIMESTAMP '2010-01-01' + to_days((i % 3650)::INTEGER), NULL) AS death_time
FROM range({patients}) AS t(i);
INSERT INTO visits BY NAME
SELECT 100 * patient_id + n AS visit_id, patient_id, visit_id AS source_id,
    TIMESTAMP '2010-01-01' + to_hours((hash(visit_id) % 87000)::INTEGER) AS start_time,
    start_time + INTERVAL 30 HOUR AS end_time,
    if(hash(visit_id, 1) % 5 = 0, 'inpatient', 'outpatient') AS kind
FROM (
    SELECT patient_id, unnest(range(if(patient_id % 100 = 0, 100, 1 + patient_id % 7))) AS n
    FROM patients
);
INSERT INTO events BY NAME
SELECT patient_id, visit_id, end_time AS time, end_time AS known_at,
    if(n = 0, 'medication', 'diagnosis') AS kind, if(n = 0, 'drug', 'ICD9CM') AS system,
    CASE WHEN n > 0 THEN (200 + hash(visit_id, n) % 400)::VARCHAR || '0'
        WHEN hash(visit_id, n) % 100 = 0 THEN 'sertraline'
        ELSE 'drug ' || hash(visit_id, n) % 3000 END AS code
FROM (SELECT *, unnest(range(4)) AS n FROM visits);
"""

# Notes of 1,800 characters, the mean in MIMIC-III. One in twenty names an antidepressant.
TEXTS = """
INSERT INTO notes BY NAME
SELECT i % 1000 AS patient_id, TIMESTAMP '2010-01-01' + to_days((i % 3641)::INTEGER) AS time,
    time AS known_at,
    repeat(repeat('Denies chest pain or fever. Seen by the team on day ' || i || '. ', 6)
        || e'\n\n', 5) || if(i % 20 = 0, 'Not on Prozac, but takes sertraline.', '') AS text
FROM range({notes}) AS t(i)
"""


def seconds(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def store_with(path, statements):
    with writing(path) as db:
        db.execute(statements)
    return ehrkit.open(path)


def main():
    with tempfile.TemporaryDirectory() as folder:
        small, large = [
            store_with(Path(folder, f"{count}.duckdb"), RECORDS.format(patients=count))
            for count in (PATIENTS // 10, PATIENTS)
        ]
        for task, options in TASKS:
            few, many = [seconds(store.cohort, task, **options) for store in (small, large)]
            print(f"{task} {options}: {many:.1f} s, {many / few:.1f}x the time for a tenth")

        statements = RECORDS.format(patients=1000) + TEXTS.format(notes=NOTES)
        written = store_with(Path(folder, "notes.duckdb"), statements)
        ours = seconds(written.cohort, "depression")
        tenth = written.sql("SELECT text FROM notes WHERE patient_id % 10 = 0")["text"]
        plain = 10 * seconds(mentions, tenth, ["sertraline", "fever"])
        print(f"{NOTES:,} notes: {ours:.1f} s, {plain / ours:.0f}x as fast as reading them all")


if __name__ == "__main__":
    main()
