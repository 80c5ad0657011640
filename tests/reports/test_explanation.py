from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from ehrkit.core.evaluation import attribution
from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.examples.examples import Examples
from ehrkit.core.reports.explanation import explain
from ehrkit.core.targets import Target, Targets
from tests.evaluation.frames import BINARY, cohort_of, simulated
from tests.reports.pages import MARKUP, Page, record_of

CUTOFF = datetime(2020, 6, 30, 12)
EVENTS = [(20, "780"), (20, "V70"), (3, "401")]
NOTES = [(3, f"cannot sleep {MARKUP}")]


class Adder:
    """Its score is a known sum: 2 for insomnia, -1 for a check-up, 0.5 for a note on sleep."""

    name, reads = "adder", "either"

    def __init__(self, targets, attention):
        self.targets, self.attention, self.scored = targets, attention, 0

    def predict(self, examples):
        self.scored += len(examples)
        scores = np.zeros(len(examples))
        for row, code in examples.events().select("row", "code").collect().rows():
            scores[row] += {"780": 2, "V70": -1}.get(code, 0)
        for note in examples.notes().join(examples.texts(), on="note").collect().rows(named=True):
            scores[note["row"]] += 0.5 * ("sleep" in note["text"])
        return np.outer(scores, np.arange(1, self.targets.width + 1))

    def contributions(self, examples):
        return None

    def attend(self, examples):
        return self.attention


def patient(folder, events=EVENTS, notes=NOTES, cutoff=CUTOFF):
    """Events and notes are dated in days before the cutoff. The patient is the second of two."""

    def table(rows, name):
        times = [None if days is None else CUTOFF - timedelta(days) for days, _ in rows]
        columns = {"time": times, name: [value for _, value in rows]}
        typed = pl.DataFrame(columns, schema={"time": pl.Datetime, name: pl.String})
        return typed.with_columns(patient=1)

    written = table(notes, "text").with_columns(note=pl.int_range(7, 7 + len(notes)))
    examples = Examples.from_frames(
        pl.DataFrame({"patient": [0, 1], "cutoff": cutoff}),
        whole_record=True,
        scratch=folder,
        events=table(events, "code").with_columns(
            kind=pl.lit("diagnosis"), system=pl.lit("ICD9CM")
        ),
        notes=written.drop("text"),
        texts=written,
        codes=pl.DataFrame(
            {"system": "ICD9CM", "code": ["780", "V70"], "description": ["Insomnia", MARKUP]}
        ),
    )
    return examples.take([1])


def run_of(targets=BINARY, attention=None):
    """Without validation labels, the risk is the plain sigmoid of the score."""
    no_labels = np.zeros((0, targets.width)), np.zeros((0, len(targets))), np.zeros(0)
    return SimpleNamespace(
        record=record_of(cohort_of(simulated(20)), targets),
        model=Adder(targets, attention),
        calibration=Calibration.fit(*no_labels, targets),
        targets=targets,
    )


def test_names_the_days_codes_and_notes_that_moved_the_risk(tmp_path):
    text = Page(explain(run_of(), patient(tmp_path), "p1")).text
    assert "This patient81.8%" in text
    assert "2020-06-102 events +1.000 62.2%" in text
    assert "InsomniaICD9CM 780; recorded 1 time, last on 2020-06-10 +2.000 37.8%" in text
    assert "V70; recorded 1 time, last on 2020-06-10 \N{MINUS SIGN}1.000 92.4%" in text
    assert f"{MARKUP} +0.500 73.1%" in text
    assert "ICD9CM 401" not in text


def test_age_has_an_effect_and_a_result_has_its_value_with_one_unit():
    born = pl.DataFrame({"patient": [0], "cutoff": CUTOFF, "birth_date": datetime(1950, 1, 1)})
    test = {"system": "column", "code": "Urea (mM)", "value": 7.5, "unit": "mM", "time": CUTOFF}
    events = pl.DataFrame(test | {"patient": 0, "kind": "measurement"})
    run = run_of()
    run.record = run.record.model_copy(update={"inputs": ["labs", "demographics"]})
    run.model.predict = lambda examples: (
        examples.table["age"].is_not_null().to_numpy()
        + np.bincount(examples.events().collect()["row"], minlength=len(examples)) / 2
    )[:, None]
    text = Page(
        explain(run, Examples.from_frames(born, whole_record=True, events=events), "p")
    ).text
    assert "Age70, against not recorded +1.000" in text
    assert "Urea (mM)7.5; recorded 1 time, last on 2020-06-30 +0.500" in text


def test_shows_worded_results_and_bounds(tmp_path):
    results = [
        ("culture", None, None, MARKUP, None),
        ("eGFR", 60.0, "mL/min", None, ">"),
        ("potassium", 7.2, "mmol/L", "H", None),
        ("titre", 160.0, None, "1:160", None),
    ]
    events = pl.DataFrame(results, ["code", "value", "unit", "result", "comparator"], orient="row")
    events = events.with_columns(
        patient=0, time=CUTOFF, known_at=CUTOFF, kind=pl.lit("measurement"), system=pl.lit("local")
    )
    people = pl.DataFrame({"patient": [0], "cutoff": CUTOFF})
    examples = Examples.from_frames(people, events=events, scratch=tmp_path)
    text = Page(explain(run_of(), examples, "p1")).text
    for shown in (f"culture: {MARKUP}", ">60 mL/min", "7.2 mmol/L (H)", "titre: 1:160"):
        assert shown in text


def test_leaves_no_copy_of_the_record_behind(tmp_path):
    examples = patient(tmp_path)
    before = {examples.snapshot.folder}
    explain(run_of(), examples, "p1")
    assert set(tmp_path.rglob("*")) == before


def test_markup_in_notes_codes_and_ids_stays_text(tmp_path):
    attention = pl.DataFrame(
        {"word": ["cannot", "sleep", MARKUP], "word_weight": [0.1, 0.8, 0.1]}
        | {"row": 0, "note": 7, "group": 0, "sentence": 0}
        | {"group_weight": 1.0, "sentence_weight": 1.0}
    )
    html = explain(run_of(attention=attention), patient(tmp_path), MARKUP)
    page = Page(html)
    assert page.is_inert
    assert page.text.count(f"cannot sleep {MARKUP}") == 3
    assert f"Patient {MARKUP}" in page.text
    assert 'cannot <mark class="shade4">sleep</mark>' in html


def test_a_long_record_gets_a_bounded_number_of_variants(tmp_path, monkeypatch):
    monkeypatch.setattr(attribution, "ITEMS_PER_KIND", 5000)
    run, events = run_of(), [(1, "780"), *((day, f"c{day}") for day in range(2, 500))]
    text = Page(explain(run, patient(tmp_path, events, []), "p1")).text
    assert run.model.scored == 2 * 20 + 1
    assert "20 of its 499 codes were tried" in text
    assert "2020-06-06 to 2020-06-2924 events +2.000" in text


def test_a_page_lists_only_the_latest_of_very_many_notes(tmp_path, monkeypatch):
    monkeypatch.setattr(attribution, "ITEMS_PER_KIND", 1000)
    run, notes = run_of(), [(1 + n // 100, f"entry{n}of many") for n in range(1500)]
    text = Page(explain(run, patient(tmp_path, [], notes), "p1")).text
    assert run.model.scored == 2 * attribution.FEWEST_VARIANTS + 1
    assert "the latest 1,000 of 1,500 notes" in text
    assert "entry999of" in text
    assert "entry1000of" not in text


@pytest.mark.parametrize(
    ("record", "wanted"),
    [
        ({"events": [], "notes": []}, "Nothing is recorded"),
        ({"events": [(None, "780")], "notes": [(None, "sleep")], "cutoff": None}, "Undated"),
    ],
)
def test_sparse_records(tmp_path, record, wanted):
    assert wanted in Page(explain(run_of(), patient(tmp_path, **record), "p1")).text


def test_several_targets_show_every_risk_and_explain_the_likeliest(tmp_path):
    targets = Targets(tuple(Target(name) for name in ("Gout", "GERD", "CAD", "Asthma")))
    page = Page(explain(run_of(targets), patient(tmp_path), "p1"))
    assert page.row("Gout") == ["81.8%"]
    assert "What moved Asthma (99.8%)" in page.text and "What moved Gout" not in page.text
