"""Task files through the commands, and the gallery."""

import shutil
from pathlib import Path

import pytest

import ehrkit
from ehrkit.core.taskfiles.samples import gallery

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
    assert [name for name in run.model.coefficients()["name"] if "401" in name] == []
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
    folder = tmp_path_factory.mktemp("hospital")
    ehrkit.synth("mimic", folder / "files", 200, 0)
    store = ehrkit.open(folder / "store.duckdb")
    store.ingest("mimic", folder / "files")
    return store


@pytest.mark.parametrize("name", gallery())
def test_the_gallery_gives_cohorts_with_varied_labels(cli, hospital, name):
    Path("task.yaml").write_text(cli("gallery", name).stdout)
    cohort = hospital.cohort("task.yaml")
    assert cohort.table["label"].n_unique() > 1
    assert not cohort.hindsight
