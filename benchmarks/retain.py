"""From MIMIC-III files to a trained and scored RETAIN, side by side with PyHealth 2.1.0.

    python -m benchmarks.retain peer/bin/python [--data diabetes] [--size 10000] [--epochs 5]

`benchmarks/peer.py` says how to install PyHealth. Both sides start with no cache, and read the same
files of admissions, diagnoses, procedures and prescriptions. Both are given the same labels and
split. An example is a discharge, with the codes of that stay and of those before. Each side trains
its own RETAIN of size 128 for the same epochs, and keeps the epoch that does best on validation.

| --data     | Patients, as many as --size                      | Label                      |
| `diabetes` | Real ones of Diabetes 130, in MIMIC's layout     | Readmission within 30 days |
| `mimic`    | Copies of the MIMIC-III demo's 100               | Death within a year        |

Copies stay on one side of the split, so the AUROC of `mimic` rests on 20 people and means little.
"""

import argparse
import tempfile
from pathlib import Path

import duckdb

from benchmarks.measuring import measure, python
from benchmarks.real_text import data_folder
from ehrkit.core.base.sql import literal

BATCH = 64
EXAMPLE = Path(__file__).parents[1] / "examples" / "retain" / "src"
TABLES = ["PATIENTS", "ADMISSIONS", "ICUSTAYS", "DIAGNOSES_ICD", "PROCEDURES_ICD", "PRESCRIPTIONS"]
IDS = ("ROW_ID", "SUBJECT_ID", "HADM_ID", "ICUSTAY_ID")

EHRKIT = """
import sys
import ehrkit
import polars as pl

files, epochs, batch, example = sys.argv[1:]
sys.path.append(example)
from ehrkit_retain import Retain

store = ehrkit.open()
store.ingest("mimic", files)
model = Retain(epochs=int(epochs), patience=int(epochs), batch_size=int(batch))
run = store.run(model, "custom", query=pl.read_csv("labels.csv", try_parse_dates=True))
print("RESULT", len(run.predictions.filter(split="test")), run.metrics["auroc"]["value"])
"""

PYHEALTH = """
import csv, sys
from collections import defaultdict
from pyhealth.datasets import MIMIC3Dataset, get_dataloader
from pyhealth.models import RETAIN
from pyhealth.tasks import BaseTask
from pyhealth.trainer import Trainer

class Discharges(BaseTask):
    task_name, output_schema = "discharges", {"label": "binary"}

    def __init__(self, labels, tables):
        super().__init__()
        self.labels, self.tables = labels, tables
        self.input_schema = dict.fromkeys(tables, "nested_sequence")

    def __call__(self, patient):
        stays = patient.get_events("admissions", return_df=True)["admissions/hadm_id"].to_list()
        codes = {table: defaultdict(set) for table in self.tables}
        for table, of_stay in codes.items():
            code = "drug" if table == "prescriptions" else "icd9_code"
            rows = patient.get_events(table, return_df=True)
            for stay, each in rows.select(f"{table}/hadm_id", f"{table}/{code}").iter_rows():
                of_stay[stay].add(str(each))
        return [
            {"patient_id": patient.patient_id, "label": self.labels[stay]}
            | {t: [sorted(codes[t][s]) or ["none"] for s in stays[:count]] for t in self.tables}
            for count, stay in enumerate(stays, 1)
            if stay in self.labels
        ]

if __name__ == "__main__":
    files, epochs, batch, workers, *tables = sys.argv[1:]
    with open("labels.csv") as file:
        rows = list(csv.DictReader(file))
    task = Discharges({row["stay"]: int(row["label"]) for row in rows}, tables)
    data = MIMIC3Dataset(files, tables, cache_dir="cache", num_workers=int(workers))
    samples = data.set_task(task, num_workers=int(workers))
    split, parts = {row["source_id"]: row["split"] for row in rows}, defaultdict(list)
    for patient, indices in samples.patient_to_index.items():
        parts[split[patient]] += indices
    train, validation, test = (
        get_dataloader(samples.subset(sorted(parts[name])), int(batch), shuffle=name == "train")
        for name in ("train", "validation", "test")
    )
    trainer = Trainer(RETAIN(samples), metrics=["roc_auc"], enable_logging=False)
    trainer.train(train, validation, epochs=int(epochs), monitor="roc_auc")
    print("RESULT", len(parts["test"]), trainer.evaluate(test)["roc_auc"])
"""

# The file has no dates. Its stays are put in the order of their ids, 100 days apart.
DIABETES = """
CREATE TABLE stays AS
SELECT *, patient_nbr AS SUBJECT_ID, encounter_id AS HADM_ID,
    TIMESTAMP '2100-01-01 12:00' + INTERVAL 100 DAY * row_number() OVER (
        PARTITION BY patient_nbr ORDER BY encounter_id::BIGINT) AS ADMITTIME,
    ADMITTIME + to_days(time_in_hospital::INT) AS DISCHTIME
FROM read_csv({file}, all_varchar = true, nullstr = '?')
QUALIFY dense_rank() OVER (ORDER BY md5(patient_nbr)) <= {size};

CREATE TABLE labels AS
SELECT SUBJECT_ID, HADM_ID, DISCHTIME, readmitted = '<30' AS label, SUBJECT_ID AS person FROM stays
WHERE discharge_disposition_id NOT IN ('11', '13', '14', '19', '20', '21');  -- Dead or dying

INSERT INTO PATIENTS BY NAME
SELECT DISTINCT SUBJECT_ID, 'F' AS GENDER, DATE '2040-01-01' AS DOB, 0 AS EXPIRE_FLAG FROM stays;
INSERT INTO ADMISSIONS BY NAME
SELECT SUBJECT_ID, HADM_ID, ADMITTIME, DISCHTIME, 'EMERGENCY' AS ADMISSION_TYPE,
    0 AS HOSPITAL_EXPIRE_FLAG
FROM stays;
INSERT INTO ICUSTAYS BY NAME  -- PyHealth always reads this table.
SELECT SUBJECT_ID, HADM_ID, 1 AS ICUSTAY_ID, ADMITTIME AS INTIME, DISCHTIME AS OUTTIME
FROM stays ORDER BY HADM_ID LIMIT 1;
INSERT INTO DIAGNOSES_ICD BY NAME  -- The codes have lost their leading zeros: 38.9 is 038.9.
SELECT SUBJECT_ID, HADM_ID, name[-1] AS SEQ_NUM,
    if(value LIKE 'E%', value, lpad(split_part(value, '.', 1), 3, '0') || split_part(value, '.', 2))
        AS ICD9_CODE
FROM (UNPIVOT stays ON diag_1, diag_2, diag_3);
INSERT INTO PRESCRIPTIONS BY NAME
SELECT SUBJECT_ID, HADM_ID, date_trunc('day', DISCHTIME) AS STARTDATE, name AS DRUG
FROM (UNPIVOT stays ON COLUMNS('formin|glinide|amide|piride|zide|uride|azone|bose|litol|insulin'))
WHERE value != 'No';
"""

MIMIC_LABELS = """
CREATE TABLE labels AS
SELECT SUBJECT_ID, HADM_ID, DISCHTIME, SUBJECT_ID::BIGINT % 100000000 AS person,
    DOD::TIMESTAMP < DISCHTIME::TIMESTAMP + INTERVAL 1 YEAR AS label
FROM ADMISSIONS JOIN PATIENTS USING (SUBJECT_ID)
WHERE HOSPITAL_EXPIRE_FLAG = '0' AND DOD::TIMESTAMP > DISCHTIME::TIMESTAMP + INTERVAL 2 DAY
"""

LABELS = """
SELECT SUBJECT_ID AS source_id, HADM_ID AS stay, DISCHTIME::TIMESTAMP + INTERVAL 1 DAY AS cutoff,
    label::INT AS label,
    CASE dense_rank() OVER (ORDER BY md5(person::VARCHAR)) % 10
        WHEN 0 THEN 'test' WHEN 1 THEN 'test' WHEN 2 THEN 'validation' ELSE 'train' END AS split
FROM labels
"""


def write_files(data, size, folder):
    """MIMIC's files go into `folder`, and the labels beside it. It returns the tables of codes."""
    db = duckdb.connect()
    for table in TABLES:
        file = literal(data_folder("mimic3-demo") / f"{table}.csv.gz")
        rows = f"read_csv({file}, all_varchar = true)"
        ids = [column for column in db.sql(f"FROM {rows}").columns if column in IDS]
        moved = ", ".join(f"{id}::BIGINT + copy * 100000000 AS {id}" for id in ids)
        copies = f"range({size // 100 if data == 'mimic' else 0}) AS copies(copy)"
        db.execute(f"CREATE TABLE {table} AS SELECT t.* REPLACE ({moved}) FROM {rows} t, {copies}")
    if data == "mimic":
        db.execute(MIMIC_LABELS)
    else:
        file = literal(data_folder("diabetes130") / "diabetic_data.csv.gz")
        db.execute(DIABETES.format(file=file, size=size))
    folder.mkdir()
    filled = [table for table in TABLES if db.sql(f"FROM {table} LIMIT 1").fetchall()]
    for table in filled:
        db.execute(f"COPY {table} TO {literal(folder / f'{table}.csv.gz')}")
    db.execute(f"COPY ({LABELS}) TO {literal(folder.parent / 'labels.csv')}")
    return [table.lower() for table in filled[3:]]


def outcome(cost):
    """How many examples were tested, and the AUROC."""
    tested, auroc = cost.output.split("RESULT")[-1].split()[:2]
    return int(tested), float(auroc)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interpreter", type=lambda path: Path(path).absolute())
    parser.add_argument("--data", choices=["diabetes", "mimic"], default="diabetes")
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--workers", type=int, default=1, help="PyHealth's. Try 1 and 2.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "files")
        tables = write_files(given.data, given.size, files)
        shared = files, given.epochs, BATCH
        ours = python(EHRKIT, *shared, EXAMPLE, folder=folder)
        print(f"ehrkit   {ours}, AUROC {outcome(ours)[1]:.3f}", flush=True)
        Path(folder, "peer.py").write_text(PYHEALTH, encoding="utf-8")
        theirs = measure(
            given.interpreter, "peer.py", *shared, given.workers, *tables, folder=folder
        )
        print(f"PyHealth {theirs}, AUROC {outcome(theirs)[1]:.3f}")
    assert outcome(ours)[0] == outcome(theirs)[0], "The two sides tested different examples."
    print(f"{theirs.seconds / ours.seconds:.1f}x as fast, with {outcome(ours)[0]:,} test examples")


if __name__ == "__main__":
    main()
