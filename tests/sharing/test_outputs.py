"""Nothing that was planted in the inputs is in any page, table or figure."""

import json
import shutil

import pytest

import ehrkit
from tests.clinic import CUTOFF, write_tables
from tests.sharing.planted import (
    NAME,
    PLANTED_QUERY,
    POPULATION,
    RARE,
    RECORD,
    found_in,
    planted_tables,
)

_FEW = f"patient_id IN (SELECT patient_id FROM events WHERE code = '{RECORD}')"
_ROWS = f"SELECT patient_id, TIMESTAMP '{CUTOFF}' AS cutoff, {{}} FROM labels -- Mr {NAME}"
_DAYS = f"if({_FEW}, {RARE}, 300 + patient_id % 50 * 20 - 250 * value::INT)"
QUERIES = {
    "classification": _ROWS.format(f"if({_FEW}, 'ward of {NAME}', 'class ' || value) AS label"),
    "regression": _ROWS.format(f"{_DAYS} AS label"),
    "survival": _ROWS.format(f"patient_id % 4 > 0 AS label, {_DAYS} AS duration"),
}
TASK_FILE = f"""# For Mr {NAME}, {RECORD}
question: Which of these will be recorded?
sets:
  heart: [ICD9CM:428]
  lungs: [ICD9CM:493]
predict_at: {{visit: outpatient, moment: end, which: first}}
require:
  - sql: patient_id NOT IN (SELECT patient_id FROM patients WHERE source_id = 'A{RECORD}')
hindsight:
  - has: {{set: lungs, within: 1y}}
outcome: {{each_of: [heart, lungs], within: 60d}}
"""
LASSO = ehrkit.model("lasso", tune=False, topics={"count": 4, "iterations": 10})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp(f"{NAME}-{RECORD}")
    store = ehrkit.open(folder / f"{NAME}.duckdb")
    # A dictionary's name for a common code is every such patient's, so only a rare one is planted.
    tables = planted_tables(named=[RECORD])
    store.ingest("table", write_tables(folder / NAME, tables), source="clinic")
    return store


def shareable(folder, *runs):
    """All that the manual calls safe, with pages written afresh too."""
    for run in runs:
        shutil.copytree(run.folder / "paper", folder / run.record.id)
        shutil.copy(run.folder / "report.html", folder / run.record.id)
    ehrkit.report(*runs, out=folder / "page.html")
    return found_in(folder)


def test_a_query_in_a_file_and_a_population(store, tmp_path):
    (query := store.path.with_name(f"{NAME}-{RECORD}.sql")).write_text(PLANTED_QUERY)
    (vectors := store.path.with_name(f"{NAME}.txt")).write_text("cough 0 1 0 1\n")
    words = ehrkit.model("han", steps=10, dimensions=4, hidden_size=4, word_vectors=vectors)
    runs = store.run([LASSO, words], "custom", query=query, population=POPULATION, subgroups="site")
    assert shareable(tmp_path, *runs) == set()
    assert found_in(runs[0].folder) >= {NAME, RECORD}

    exact = ehrkit.report(runs[0], out=tmp_path / "exact" / "page.html", exact=True)
    assert found_in(exact.parent) >= {NAME, RECORD}
    with pytest.raises(ehrkit.EhrkitError, match="must stay safe to share"):
        ehrkit.report(runs[0], out=runs[0].folder / "report.html", exact=True)


@pytest.mark.parametrize("target", QUERIES)
def test_every_kind_of_target(store, target, tmp_path):
    settings = {"query": QUERIES[target], "target": target, "folds": 2, "subgroups": "site"}
    run = store.run(LASSO, "custom", **settings)
    assert shareable(tmp_path, run) == set()
    figure = {"regression": "predicted-observed", "survival": "incidence"}.get(target, "roc")
    assert (run.folder / "paper" / f"{figure}.svg").exists()
    if target == "classification":
        return

    copy = run.share(store, tmp_path / "copy")
    assert found_in(copy.folder) == set()
    shared, column = copy.record.shared, run.targets.predicted
    first = run.predictions.filter(fold=0).join(copy.predict(store, at=CUTOFF), on="source_id")
    change = (first[column] - first[f"{column}_right"]).abs()
    assert shared.largest_change == pytest.approx(change.max(), abs=2e-4)
    assert shared.score_before == round(run.results["splits"][0][shared.metric], 3)


def test_a_task_file(store, tmp_path):
    (file := store.path.with_name(f"{NAME}-{RECORD}.yaml")).write_text(TASK_FILE)
    run = store.run(LASSO, file, allow_gaps=True)
    assert (run.folder / "task" / file.name).read_text() == TASK_FILE
    copy = run.share(store, tmp_path / "copy")
    assert shareable(tmp_path, run) == set()
    assert (run.folder / "paper" / "timeline.svg").exists()
    assert "Hindsight" in copy._repr_html_()
    with pytest.raises(ehrkit.EhrkitError, match="give that as --population"):
        copy.predict(store)
    assert len(copy.predict(store, population="true"))


def test_one_patients_words_do_not_name_a_common_code(tmp_path):
    resources = []
    for number in range(120):
        subject = {"reference": f"Patient/{number}"}
        words = f"own supply of Mr {NAME}, {RECORD}" if number == 1 else None
        resources.append({"resourceType": "Patient", "id": str(number)})
        coded = [("Condition", "code", "recordedDate", "http://snomed.info/sct", "38341003")]
        coded += [("Observation", "code", "effectiveDateTime", "http://example.org/lab", "77")]
        drugs = "medicationCodeableConcept", "authoredOn", "http://example.org/drugs", "12"
        for kind, field, time, system, code in [*coded, ("MedicationRequest", *drugs)]:
            concept = {"coding": [{"system": system, "code": code, "display": words}]}
            resource = {"resourceType": kind, "id": f"{kind}{number}", "subject": subject}
            resources += [resource | {field: concept, time: "2020-01-01"}] * (number % 2)
    (file := tmp_path / "all.ndjson").write_text("\n".join(map(json.dumps, resources)))
    store = ehrkit.open(tmp_path / "ehrkit.duckdb")
    store.ingest("fhir", file)
    query = f"SELECT patient_id, TIMESTAMP '{CUTOFF}' AS cutoff, source_id::INT % 2 AS label"
    run = store.run(LASSO, "custom", query=f"{query} FROM patients")
    assert "Possible leak" in (run.folder / "report.html").read_text(encoding="utf-8")
    assert shareable(tmp_path / "shared", run) == set()
