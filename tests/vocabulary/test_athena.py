"""Code sets on OMOP data, with its vocabulary beside it, before it, after it or absent."""

import json
import shutil

import pytest

import ehrkit
from ehrkit import EhrkitError
from ehrkit.core.cohorts.sources import open_source
from ehrkit.core.store.connection import reading
from ehrkit.plugins.tasks.onset.task import Onset
from ehrkit.tasks import matching_events
from tests.formats.resources import write_files
from tests.tasks.timelines import cut, labels_of
from tests.vocabulary.athena import athena_files, omop_files, write_zip

HEART_FAILURE = {"parent", "child", "otherwise named", "dotted", "undotted", "unmapped"}
ON_SERTRALINE = {"product", "package"}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("athena")
    cdm = write_files(folder / "cdm", omop_files())
    download = write_zip(folder / "download.zip", athena_files())
    names = ("absent", "beside", "before", "after")
    stores = {name: ehrkit.open(folder / name / "store.duckdb") for name in names}
    stores["before"].ingest("vocabulary", download)
    for name in ("absent", "before"):
        stores[name].ingest("omop", cdm, data_until="2022-01-01")
    stores["beside"].ingest("omop", cdm, download, data_until="2022-01-01")
    shutil.copytree(folder / "absent", folder / "after")
    stores["after"].ingest("vocabulary", download)
    return stores


def matched(store, *sets):
    """The patients of each set."""
    with reading(store.path) as db:
        source = open_source(db, "omop")
        events = [matching_events(source, entries.split(",")) for entries in sets]
        query = "SELECT source_id FROM ({}) JOIN patients USING (patient_id)"
        return [{name for (name,) in db.execute(query.format(one)).fetchall()} for one in events]


def positives(cohort):
    return {patient for patient, label in labels_of(cohort).items() if label}


@pytest.mark.parametrize("when", ["beside", "before", "after"])
def test_the_order_of_ingest_changes_no_match(stores, when):
    expected = {
        "SNOMED:84114007": HEART_FAILURE,
        "OMOP:10": HEART_FAILURE,
        "exact:SNOMED:84114007": {"parent", "dotted", "undotted"},
        "SNOMED:84114007,-SNOMED:83291003,-I11": HEART_FAILURE - {"otherwise named", "unmapped"},
        "I50": {"dotted", "undotted"},
        "CCS:108": {"dotted", "undotted"},
        "Charlson:chf": {"dotted", "undotted", "unmapped"},
        "title:heart failure": {"parent", "child", "dotted", "undotted", "namesake"},
        "title:heart failure,SNOMED:84114007": HEART_FAILURE,
        "ATC:N06A": ON_SERTRALINE,
        "drug:zoloft": ON_SERTRALINE,
        "NDC:00049496030": {"package"},
        "cohort:17": {"child"},
        "cohort:our cases,I10": {"child", "hypertension"},
    }
    assert dict(zip(expected, matched(stores[when], *expected), strict=True)) == expected


def test_a_vocabulary_loses_no_case(stores):
    sets = ("I50", "I10", "OMOP:11", "NDC:0049-4960-30")
    before, after = (matched(stores[when], *sets) for when in ("absent", "beside"))
    assert all(few and few <= more for few, more in zip(before, after, strict=True))


def test_a_run_keeps_its_meaning_in_a_store_without_the_vocabulary(stores):
    task = Onset(codes="SNOMED:84114007,ATC:N06A")
    trained, _ = cut(stores["beside"], task)
    assert positives(trained) == HEART_FAILURE | ON_SERTRALINE
    frozen = json.loads(json.dumps(trained.frozen))
    applied, _ = cut(stores["absent"], task, frozen=frozen)
    assert labels_of(applied) == labels_of(trained)


def test_a_cohort_is_an_outcome_and_never_an_input(stores):
    cohort, _ = cut(stores["after"], Onset(codes="cohort:17"))
    assert positives(cohort) == {"child"}
    assert stores["after"].sql("FROM timeline WHERE system = 'cohort'").is_empty()
    with pytest.raises(EhrkitError, match=r"no cohort:18\. It has: 17"):
        matched(stores["after"], "cohort:18")


def test_a_concept_set_from_atlas(stores, tmp_path):
    def item(number, code, **flags):
        concept = {"CONCEPT_ID": number, "CONCEPT_CODE": code, "VOCABULARY_ID": "SNOMED"}
        return {"concept": concept, **flags}

    items = [item(10, "84114007", includeDescendants=True), item(12, "83291003", isExcluded=True)]
    (tmp_path / "set.json").write_text(json.dumps({"items": items}))
    cohort = stores["after"].cohort("onset", codes=tmp_path / "set.json")
    assert positives(cohort) == HEART_FAILURE - {"otherwise named"}


def test_codes_shows_matches_and_near_misses(stores, cli):
    found = cli.json("codes", "I50", "--db", stores["absent"].path)
    [match], [near] = found["matches"], found["near_misses"]
    assert (match["code"], match["patients"]) == ("I509", 2)
    assert match["description"] == "Heart failure, unspecified"
    assert (near["code"], near["further_patients"], near["reason"]) == ("I110", 1, "named alike")
    words = stores["beside"].codes("heart failure")
    assert words["patients"] == len(HEART_FAILURE - {"otherwise named"} | {"namesake"})
    assert "CCS:108" in [group["entry"] for group in words["groups"]]
    assert "no CCS code" in cli.refusal("codes", "CCS:heart", "--db", stores["absent"].path)


def test_a_vocabulary_is_replaced_only_on_request(stores, tmp_path):
    store = ehrkit.open(shutil.copy(stores["after"].path, tmp_path))
    smaller = write_files(tmp_path / "new", {"CONCEPT.csv": athena_files()["CONCEPT.csv"]})
    with pytest.raises(EhrkitError, match="--replace"):
        store.ingest("vocabulary", smaller)
    summary = store.ingest("vocabulary", smaller, replace=True)
    assert "CONCEPT_ANCESTOR.csv" in summary.remarks[0]
    assert matched(store, "SNOMED:84114007") == [{"parent", "dotted"}]
    assert [source["source"] for source in store.info()["sources"]] == ["omop"]


def test_source_values_that_only_look_like_icd_are_not_matched_as_icd(tmp_path):
    files = omop_files() | athena_files()
    header = files["condition_occurrence.csv"].splitlines()[0]
    files["condition_occurrence.csv"] = (
        f"{header}\nchild,2020-03-01,13,K86\nparent,2020-03-01,10,311"
    )
    store = ehrkit.open(tmp_path / "store.duckdb")
    store.ingest("omop", write_files(tmp_path / "cdm", files))
    assert matched(store, "K86,311", "SNOMED:38341003") == [set(), {"child"}]
