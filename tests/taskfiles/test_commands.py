"""Task files through the commands, and the gallery."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import ehrkit
from ehrkit.core.taskfiles.choosing import choose_task
from ehrkit.core.taskfiles.samples import gallery
from tests.tasks.timelines import Event, Patient, Visit, cut, day, store_of

FILE = """\
# Asked for by the clinic of p0007.
question: Will arthritis be recorded within four months?
sets:
  arthritis: [lists/arthritis.csv]
predict_at: {visit: outpatient, moment: end, which: first}
require:
  - sql: source_id <> 'p0007'
hindsight:
  - has: {visit: any}
withhold: ICD9CM:401
outcome: {event: arthritis, within: 4m}
"""


@pytest.mark.slow
def test_a_run_outlives_its_file_and_says_that_it_used_hindsight(cli, clinic):
    Path("study/lists").mkdir(parents=True)
    Path("study/lists/arthritis.csv").write_text("system,code\nICD9CM,715\n")
    Path("study/my task.yml").write_text(FILE)
    shown = cli("cohort", "study/my task.yml", "--save", "first").stdout
    assert "first qualifying outpatient visit" in shown
    assert "hindsight" in shown
    [summary] = cli.json("run", "lasso", "study/my task.yml", "-o", "tune=false")
    run = clinic.load_run("latest")
    assert summary["cohort"]["hindsight"]
    assert "my task.yml" in run.record.command
    assert "--hindsight" not in run.record.command
    assert (run.folder / "task" / "my task.yml").read_text() == FILE
    inputs = " ".join(clinic.cohort("study/my task.yml").features().names)
    assert "530" in inputs
    assert "401" not in inputs
    before = cli.json("predict", "latest")
    shutil.rmtree("study")
    after = cli("predict", "latest", "--json")
    assert "hindsight" in after.stderr
    assert cli.json("predict", "latest") == before
    assert len(before) == 159
    again = clinic.cohort(run.folder / "task" / "standalone.yaml")
    assert again.table.equals(clinic.sql("FROM cohorts.first"))
    cli("share", "latest", "copy")
    files = [file for file in Path("copy").rglob("*") if file.is_file()]
    assert not any(b"p0007" in file.read_bytes() for file in (*files, run.folder / "report.html"))


def test_a_file_takes_no_options_and_must_exist(cli, clinic):
    assert "lost.yaml cannot be read" in cli.refusal("cohort", "lost.yaml")
    assert "Did you mean icu-mortality?" in cli.refusal("gallery", "icu_mortality")
    with pytest.raises(ehrkit.EhrkitError, match="takes no option window"):
        clinic.cohort("task.yaml", window="1y")


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    """One patient with diabetes, whose second stay ends in death in the ICU."""
    first, last = Visit(day(0, 6), day(2, 6)), Visit(day(100, 6), day(103, 6), died=True)
    rows = [
        *(first, last, Visit(day(101, 6), day(103, 6), "icu", parent=last)),
        Event(day(-400, 6), "ICD10CM:E119"),
        Event(last.end, "ICD10CM:I509", visit=last),
        Event(day(100, 9), "drug:lasix 40 mg"),
        Event(day(101, 9), "drug:furosemide"),
        Event(day(102, 9), "LOINC:2823-3", value=3.1, unit="mmol/L"),
        *(Event(day(n, 9), "LOINC:2160-0", value=v) for n, v in ((0, 1.0), (100, 1.0), (101, 1.6))),
    ]
    return store_of(tmp_path_factory.mktemp("hospital"), {"a": Patient(rows, death=last.end)})


LABELS = {
    "heart-failure": ("heart_failure", [1]),
    "icu-mortality": ("death", [1]),
    "kidney-injury": ("kidney_injury", [0, 0, 0, 1, 1]),
    "length-of-stay": ("remaining_stay", [1, 2]),
    "new-user": ("low_potassium", [1]),
    "next-diagnoses": ("CCS:108", [1]),
    "next-drugs": ("furosemide", [1]),
    "time-to-readmission": ("admission", [1]),
}


@pytest.mark.parametrize("name", gallery())
def test_the_gallery(cli, hospital, name):
    Path("task.yaml").write_text(cli("gallery", name).stdout)
    cohort, (target, labels) = hospital.cohort("task.yaml"), LABELS[name]
    assert cohort.targets.items[0].name.startswith(target)
    assert cohort.table["label"].to_list() == labels
    assert not cohort.hindsight


def test_a_design_in_words(hospital, tmp_path):
    text = gallery()["new-user"].replace("[drug:furosemide]", "[drug:furosemide, -drug:oral]")
    (tmp_path / "task.yaml").write_text(text)
    said = " ".join(hospital.cohort(tmp_path / "task.yaml").description)
    assert "no other in the 30 days before it (a new-user design)" in said
    assert 'a record of furosemide, other than a drug named "oral".' in said
    assert "potassium (LOINC 2823-3) with a value below 3.5 mmol/L." in said
    assert "an order or an administration" in said


def test_codes_lists_the_sets_of_a_file(cli, hospital):
    more = """sets:
  high: {codes: [LOINC:2160-0], above: 1.5}
  loop: [ATC:C03C]
  harm: {any: [low_potassium, death]}
"""
    Path("task.yaml").write_text(gallery()["new-user"].replace("sets:\n", more))
    sets = hospital.codes("task.yaml")["sets"]
    assert [row["events"] for row in sets["furosemide"]["matches"]] == [1, 1]
    [high] = sets["high"]["chosen"]
    assert [high[key] for key in ("values", "median", "highest", "events")] == [3, 1.0, 1.6, 1]
    assert sets["harm"]["chosen"][0]["events"] == 2
    shown = " ".join(cli("codes", "task.yaml", "--db", hospital.path).stdout.split())
    assert "median of 3.1 mmol/L" in shown
    assert shown.count("needs Athena's vocabulary") == 1
    assert "list its ingredients" in hospital.codes("ACE inhibitor")["hints"][0]
    assert not hospital.codes("furosemide")["hints"]


def test_inputs_hides_all_other_records(hospital, tmp_path):
    def seen(line):
        (tmp_path / "task.yaml").write_text(gallery()["icu-mortality"] + line)
        _, snapshot = cut(hospital, choose_task(tmp_path / "task.yaml", {}))
        spellings, visits = (pl.read_parquet(snapshot.path(one)) for one in ("spellings", "visits"))
        return set(spellings["code"]), visits.height

    assert seen("inputs: [LOINC:2160-0]") == ({"2160-0"}, 0)
    both = "inputs: [drug:lasix, LOINC:2160-0]\nwithhold: LOINC:2160-0"
    assert seen(both) == ({"furosemide", "lasix 40 mg"}, 0)
