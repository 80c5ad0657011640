"""Invented extracts with the habits of real ones, each of which once gave a wrong result.

They lie in the folder `cases` beside the public test data, whose README gives the right results.
"""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from ehrkit.text import mentions
from tests.conftest import Cli

# Well beyond what 600 test patients give by chance, and far below any of the leaks.
CHANCE = pytest.approx(0.5, abs=0.08)


@pytest.fixture(scope="module")
def folders(shared_data, tmp_path_factory):
    given, written = shared_data.parent / "cases", tmp_path_factory.mktemp("cases")
    if not given.is_dir():
        pytest.skip("There is no folder of cases beside EHRKIT_TEST_DATA")
    subprocess.run([sys.executable, given / "make_extracts.py", written], check=True)
    return {folder.name: folder for root in (given, written) for folder in root.iterdir()}


class Case(Cli):
    """The command line, on a store that holds one case."""

    def __init__(self, folders):
        self.folders = folders

    def ingest(self, name, *flags, until="2024-01-01", inside=""):
        """A small case cannot show where its data ends, so it is told."""
        adapter = inside or name.split("-")[0]
        if adapter not in ("fhir", "meds", "mimic", "omop"):
            adapter = "table"
        flags += ("--data-until", until) if until else ()
        self(
            "ingest", adapter, Path(self.folders[name], inside), "--replace", "--allow-loss", *flags
        )
        return self

    def rows(self, query):
        return [tuple(row.values()) for row in self.json("sql", query)]

    def labels(self, *task):
        """Each patient's labels, in the order of their cutoffs."""
        name = f"saved_{len(self.rows('FROM saved_cohorts'))}"
        self("cohort", *task, "--save", name)
        query = f"""SELECT source_id, string_agg(label::INTEGER, '' ORDER BY cutoff)
            FROM cohorts.{name} WHERE label IS NOT NULL GROUP BY source_id"""
        return dict(self.rows(query))

    def positives(self, *task):
        return {patient for patient, labels in self.labels(*task).items() if "1" in labels}

    def auroc(self, model, task, *flags):
        [run] = self.json("run", model, task, *flags)
        return run["metrics"]["auroc"]["value"]


@pytest.fixture
def case(cli, folders):
    return Case(folders)


@pytest.mark.parametrize(
    "name", ["billing-linked", "billing-unlinked", "billing-other-heading", "zones-mixed"]
)
def test_noise_scores_as_noise(case, name):
    assert case.ingest(name, until=None).auroc("lightgbm", "mortality") == CHANCE


def test_a_drg_at_admission_is_unseen_through_meds_as_through_omop(case):
    for adapter in ("omop", "meds"):
        case.ingest("meds-etl-drg-leak", inside=adapter)
        drgs = "SELECT DISTINCT known_at::TEXT FROM events WHERE kind <> 'measurement'"
        assert case.rows(drgs) == [("2020-03-09 10:00:00",)]
    # There are only 60 test patients.
    assert case.auroc("fusion", "mortality", "--source", "meds") < 0.75


def test_meds_omop_meds(case):
    rows = case.ingest("meds-omop-meds").rows(
        "SELECT kind, known_at::TEXT FROM timeline WHERE kind <> 'measurement' ORDER BY ALL"
    )
    assert rows == [*[("diagnosis", "2020-03-09 10:00:00")] * 2, ("visit", "2020-03-01 10:00:00")]


def test_table_dead_before_cutoff(case):
    assert case.ingest("table-dead-before-cutoff").labels("mortality") == {"ok": "0"}


def test_same_people(case):
    for source in "ab":
        case.ingest(f"same-people-{source}", "--source", source, until=None)
    [run] = case.json("run", "rf", "mortality", "--source", "a")
    [validation] = case.json("evaluate", "latest", "--source", "b")
    split = pl.read_parquet(Path(run["run"], "cohort.parquet"))["split"]
    assert validation["cohort"]["patients"] == (split == "test").sum()
    assert validation["metrics"]["auroc"]["value"] == CHANCE


def test_omop_periods_from_records(case):
    labels = case.ingest("omop-periods-from-records", until="2019-01-01").labels("readmission")
    assert len(labels) == 3000
    assert sum(each[0] == "1" for each in labels.values()) / 3000 == pytest.approx(0.15, abs=0.01)
    # Nobody has a third stay, which a model may rightly learn from the count of visits.
    assert case.auroc("lasso", "readmission", "-o", "modalities=diagnoses") == CHANCE


@pytest.mark.parametrize(
    "variant",
    [
        "clean",
        "several-in-a-cell",
        "second-column",
        "two-files",
        "wrong-version",
        "pcornet",
        "no-system",
        "booked-visit",
    ],
)
def test_no_outcome_goes_missing(case, variant):
    cohort = case.ingest(f"outcomes-{variant}", until=None).json("cohort", "depression")
    assert (cohort["positives"], cohort["examples"]) == (471, 4495)


def test_joined_files_are_refused(case, folders):
    assert "second header" in case.refusal("ingest", "table", folders["outcomes-joined-files"])


@pytest.mark.parametrize("variant", ["events-end-early", "row-cap"])
def test_absent_records_are_not_health(case, variant):
    case.ingest(f"outcomes-{variant}", until=None)
    assert "--allow-gaps" in case.refusal("cohort", "depression")


def test_table_snomed_no_system(case):
    case.ingest("table-snomed-no-system")
    assert case.rows("SELECT DISTINCT kind FROM visits") == [("outpatient",)]
    assert case.positives("onset", "--codes", "444814009", "--window", "1y") == {"a"}


def test_fhir_habits(case):
    depressed = case.ingest("fhir-habits").rows(
        "SELECT source_id FROM patients WHERE source_id ^@ 'icd-dep-' OR source_id ^@ 'sct-'"
    )
    assert len(depressed) == 5
    assert {patient for (patient,) in depressed} <= case.positives("depression")
    assert case.rows("SELECT count(DISTINCT result) FROM events WHERE code = '72166-2'") == [(2,)]
    clocks = (
        "SELECT DISTINCT hour(known_at) FROM timeline WHERE source_id = 'local' AND code = 'I10'"
    )
    assert case.rows(clocks) == [(23,)]
    assert case.rows(
        "SELECT kind FROM visits WHERE source_id LIKE 'epic-%' ORDER BY start_time"
    ) == [(kind,) for kind in ("outpatient", "outpatient", "emergency", "inpatient")]


def test_omop_descendants(case):
    assert case.ingest("omop-descendants").labels("depression") == {"1": "1", "2": "1", "4": "0"}


def test_fhir_german_atc(case):
    assert case.ingest("fhir-german-atc").positives("depression") == {"a", "b"}


def test_fhir_backdated(case):
    assert case.ingest("fhir-backdated").labels("depression") == {
        "recorded-in-window-backdated": "1",
        "recorded-in-window-year-only": "1",
        "plain": "1",
        "recorded-3y-later": "0",
        "healthy": "0",
    }


def test_fhir_utc(case):
    assert case.ingest("fhir-utc").positives("readmission") == {"night"}
    assert case.positives("mortality") == {"sydney"}
    assert case.rows("SELECT known_at > '2020-03-02 17:00' FROM events") == [(True,)]


def test_fhir_merged_patient(case):
    assert list(case.ingest("fhir-merged-patient").labels("readmission").values()) == ["10"]


def test_mimic_overlap_death(case):
    assert set(case.ingest("mimic-overlap-death", until=None).labels("mortality")["1"]) == {"1"}


def test_omop_period_gap(case):
    assert case.ingest("omop-period-gap").labels("readmission") == {"2": "10"}


def test_omop_still_patient(case):
    case.ingest("omop-still-patient", until="2020-06-30")
    assert case.labels("mortality") == {"2": "0", "3": "1"}


def test_omop_v6_death(case):
    assert case.ingest("omop-v6-death").labels("mortality", "--window", "30d") == {
        "1": "1",
        "2": "0",
    }


@pytest.mark.parametrize("form", ["numbers", "words", "bounds"])
def test_results_predict_in_any_form(case, form):
    auroc = case.ingest(f"results-{form}", until=None).auroc("lightgbm", "mortality")
    assert auroc == pytest.approx(0.80, abs=0.02)


def test_fhir_coded_results(case):
    results = "SELECT result, comparator, value FROM timeline ORDER BY code, source_id"
    assert case.ingest("fhir-coded-results").rows(results) == [
        (None, ">", 60),
        (None, None, 60),
        ("Detected", None, None),
        ("Not detected", None, None),
    ]


def test_omop_datetime_1900(case):
    known = case.ingest("omop-datetime-1900").rows("SELECT known_at::TEXT FROM events")
    assert known == [("2020-03-02 08:15:00",)]


def test_omop_allofus_sex(case):
    sexes = case.ingest("omop-allofus-sex").rows("SELECT sex FROM patients ORDER BY source_id")
    assert sexes == [("F",), ("M",)]


def test_fhir_bundle_and_loose(case):
    orders = case.ingest("fhir-bundle-and-loose").rows("SELECT kind, code FROM events")
    assert orders == [("medication", "36437")]


def test_only_a_drug_that_is_taken_marks_depression(case):
    taken = {"colon-yes-after-no", "no-space-after-stop", "allergy-then-meds", "with-no", "but"}
    labels = case.ingest("notes-negation").labels("depression")
    assert len(labels) == 18
    assert {patient for patient, label in labels.items() if "1" in label} == taken


def test_rules_tell_ruled_out_from_not_ruled_out(case):
    [run] = case.ingest("rules-ruled-out").json("run", "rules", "phenotyping", "--labels", "labels")
    assert run["metrics"]["macro_f1"]["value"] == 1


def test_hard_sentences_about_drugs(folders):
    sentences = pl.read_csv(folders["drug-mentions.csv"])
    drugs = """sertraline citalopram fluoxetine paroxetine mirtazapine bupropion wellbutrin zoloft
        prozac lexapro paxil cymbalta"""
    affirmed = mentions(sentences["text"], drugs.split()).filter(status="affirmed")
    assert set(affirmed["text"]) == set(sentences["takes_or_took_it"].cast(bool).arg_true())
