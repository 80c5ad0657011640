"""The rules of task files on patients who are written out, and whom `predict` scores."""

import pytest

from ehrkit import EhrkitError
from ehrkit.core.taskfiles.choosing import choose_task
from tests.tasks.timelines import (
    Event,
    Patient,
    Visit,
    cut,
    day,
    excluded_from,
    labels_of,
    night,
    store_of,
)

FAILURE, LAB = "ICD10CM:I509", "LOINC:2160-0"
HOURLY = """
sets:
  rise: {codes: [LOINC:2160-0], rise: 0.3, unit: mg/dL, within: 48h}
predict_at: {visit: inpatient, moment: start, after: 12h, every: 12h}
require: [lacks: rise]
outcome: {event: rise, within: 12h}
"""


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "task.yaml").write_text(text)
        return tmp_path / "task.yaml"

    return write


def test_a_window_counts_new_records_after_the_cutoff_up_to_its_end(tmp_path, file):
    def patient(time, known=None, linked=False, **life):
        stay = Visit(day(0, 8), day(2, 10))
        return Patient([stay, Event(time, FAILURE, known, stay if linked else None)], **life)

    patients = {
        "at the end": patient(day(12, 10)),
        "after the end": patient(day(12, 11)),
        "in the gap": patient(day(3, 10)),
        "known before": patient(day(2, 10)),
        "backdated": patient(day(-90, 1), day(5, 1)),
        "own, coded late": patient(day(2, 10), day(5, 1), linked=True),
        "own, without a link": patient(day(1, 10), day(5, 1)),
        "died": patient(day(99, 1), death=day(5, 1)),
        "lost": patient(day(9, 1), observed_until=day(5, 1)),
    }
    cohort = store_of(tmp_path, patients).cohort(
        file("""
        predict_at: {visit: inpatient, moment: end}
        require: [lacks: ICD10CM:I50]
        outcome: {event: ICD10CM:I50, within: 10d, after: 24h}""")
    )
    negative = ["after the end", "own, coded late", "own, without a link", "died"]
    assert labels_of(cohort) == {"at the end": 1, "backdated": 1} | dict.fromkeys(negative, 0)
    assert [*excluded_from(cohort)] == [
        "with ICD10CM:I50",
        "ICD10CM:I50 in the first 24 hours",
        "censored: follow-up ends inside the window",
    ]


def test_values_are_compared_in_the_named_unit(tmp_path, file):
    def patient(*results):
        labs = [Event(day(0, hour), LAB, value=value, unit=unit) for hour, value, unit in results]
        return Patient([Visit(day(0, 1), day(0, 20)), *labs])

    patients = {
        "just": patient((2, 1.1, "mg/dL"), (15, 1.4, "mg/dL")),
        "molar": patient((2, 1.0, "mg/dL"), (15, 130, "umol/L")),
        "steady": patient((2, 1.0, "mg/dL"), (15, 95, "umol/L")),
    }
    store = store_of(tmp_path, patients)
    assert labels_of(store.cohort(file(HOURLY))) == {"just": 1, "molar": 1, "steady": 0}
    with pytest.raises(EhrkitError, match="6 of 6 values of the set rise do not convert to kg"):
        store.cohort(file(HOURLY.replace("mg/dL", "kg")))


def test_a_day_counts_if_any_of_its_records_is_in_the_window(tmp_path, file):
    def patient(*times):
        return Patient([Visit(day(0, 8), day(3, 15)), *(Event(time, LAB) for time in times)])

    patients = {
        "two days": patient(day(1, 21), day(2, 21)),
        "and one just before": patient(day(1, 9), day(1, 21), day(2, 21)),
        "one day": patient(day(1, 9), day(2, 9), day(2, 21)),
    }
    cohort = store_of(tmp_path, patients).cohort(
        file("""
        predict_at: {visit: inpatient, moment: end}
        require: [has: {set: LOINC:2160-0, at_least: 2, count: days, within: 48h}]
        outcome: {event: admission, within: 10d}""")
    )
    assert set(labels_of(cohort)) == {"two days", "and one just before"}


def test_an_empty_cohort_is_blamed_on_its_set_first(tmp_path, file):
    rows = [Visit(day(0, 1), day(2, 1)), Event(day(0, 2), LAB, value=90.0)]
    store = store_of(tmp_path, {"a": Patient(rows)})
    text = """
        sets: {high: {codes: [LOINC:2160-0], above: 1.5, unit: mg/dL}}
        predict_at: {visit: inpatient, after: 12h}
        outcome: {value: remaining_stay}
        require: """
    for condition in ("has: high", "lacks: high"):
        with pytest.raises(EhrkitError, match=r"convert to mg/dL, so the wrong patients.*`units: "):
            store.cohort(file(f"{text}[{condition}]"))
    with pytest.raises(EhrkitError, match="matches the set ICD10CM:E11"):
        store.cohort(file(text + "[has: ICD10CM:E11]"))


def test_predict_stops_where_a_condition_cannot_be_judged(tmp_path, file):
    odd = [Event(day(9, n), LAB, value=value, unit="kg") for n, value in ((2, 1.0), (3, 2.0))]
    store = store_of(tmp_path, {"ill already": Patient([Visit(day(9, 1), None), *odd])})
    with pytest.raises(EhrkitError, match="do not convert to mg/dL, so the wrong patients"):
        cut(store, choose_task(file(HOURLY), {}), False, day(10, 2), {})


def test_a_further_word_may_not_cost_a_set_all_orders_of_a_drug(tmp_path, file):
    orders = [Event(day(1), f"drug:{name}") for name in ("furosemide", "bumetanide oral")]
    store = store_of(tmp_path, {"a": Patient([Visit(day(0, 1), day(2, 1)), *orders])})

    def cohort(drugs):
        return store.cohort(
            file(f"""
                sets: {{diuretic: [drug:bumetanide iv, drug:bumetanide oral, {drugs}]}}
                predict_at: {{visit: inpatient, after: 36h}}
                require: [has: diuretic]
                outcome: {{value: remaining_stay}}""")
        )

    assert len(cohort("drug:torsemide iv").table) == 1
    with pytest.raises(EhrkitError, match="matches drug:furosemide iv in the set diuretic"):
        cohort("drug:furosemide iv")


def test_a_new_user_is_taken_at_a_start_and_never_at_a_later_dose(tmp_path, file):
    def patient(*days, ill=90):
        doses = [Event(day(n, 9), "drug:furosemide") for n in days]
        return Patient([*doses, Event(day(ill, 8), FAILURE)])

    patients = {
        "new": patient(0, 1, 2),
        "ill at the start": patient(0, 5, 35, ill=0),
        "starts again": patient(0, 5, 36, ill=0),
    }
    store = store_of(tmp_path, patients)
    text = """
        predict_at: {event: drug:furosemide, washout: 30d, which: first}
        require: [lacks: {set: ICD10CM:I50, within: 24h}]
        outcome: {event: ICD10CM:I50, within: 3d}"""
    cohort = store.cohort(file(text))
    assert cohort.table.select("source_id", "cutoff").rows() == [
        ("new", day(0, 9)),
        ("starts again", day(36, 9)),
    ]
    scored, _ = cut(store, choose_task(file(text), {}), False, day(3, 1), {})
    assert scored.table.select("source_id", "cutoff").rows() == [("new", day(0, 9))]
    with pytest.raises(EhrkitError, match=r"For new users.*washout: 24h"):
        store.cohort(file(text.replace("set: ICD10CM:I50", "set: drug:furosemide")))


def test_predict_scores_those_who_are_in_hospital_and_qualify(tmp_path, file):
    rise = [Event(day(9, hour), LAB, value=value) for hour, value in ((2, 1.0), (3, 2.0))]
    patients = {
        "here": Patient([Visit(day(9, 1), None)]),
        "just come": Patient([Visit(day(10, 1), None)]),
        "ill already": Patient([Visit(day(9, 1), None), *rise]),
        "ill since": Patient([Visit(day(9, 1), None), rise[0], Event(day(10, 3), LAB, value=2.0)]),
        "gone": Patient([Visit(day(9, 1), day(10, 4))]),
        "end missing": Patient([Visit(day(1, 1), None), Visit(day(3, 1), day(4, 1))]),
    }
    task = choose_task(file(HOURLY), {})

    def scored(at):
        (folder := tmp_path / ("then" if at else "now")).mkdir()
        cohort, _ = cut(store_of(folder, patients, day(10, 6)), task, False, at, {})
        return dict(cohort.table.select("source_id", "cutoff").rows())

    assert scored(None) == {"here": day(10, 1)}
    assert scored(day(9, 20)) == dict.fromkeys(["here", "ill since", "gone"], day(9, 13))


def test_sql_sees_the_future_only_with_hindsight(tmp_path, file):
    patients = {
        name: Patient([Visit(day(0, 8), day(2, 8)), Event(day(number, 9), FAILURE)])
        for name, number in (("early", 1), ("late", 9))
    }
    store = store_of(tmp_path, patients)
    text = """
        predict_at: {visit: inpatient, moment: start, after: 36h}
        require: [sql: SELECT patient_id FROM events]
        outcome: {value: remaining_stay}"""
    known = store.cohort(file(text))
    assert labels_of(known) == {"early": 0.5}
    assert not known.hindsight
    assert "FROM events" not in str(known.summary())
    later = store.cohort(file(text.replace("require", "hindsight")))
    assert (later.examples, later.hindsight) == (2, True)
    for table, said in (("store.events", "put it under `hindsight`"), ("stays", "does not exist")):
        with pytest.raises(EhrkitError, match=said):
            store.cohort(file(text.replace("FROM events", f"FROM {table}")))


def test_a_design_that_could_have_no_positive_stops(tmp_path, file):
    stay = Visit(day(0, 8), day(4, 8))
    store = store_of(tmp_path, {"a": Patient([stay, Event(stay.end, FAILURE, visit=stay)])})
    text = (
        "predict_at: {visit: inpatient, after: 24h}\noutcome: {event: ICD10CM:I50, within: visit}"
    )
    with pytest.raises(EhrkitError, match="only among the diagnoses of the visits themselves"):
        store.cohort(file(text))
    text = text.replace("visit}", "9d}")
    with pytest.raises(EhrkitError, match="matches the set ICD10CM:E11"):
        store.cohort(file(f"{text}\nrequire: [lacks: ICD10CM:E11]"))
    with pytest.raises(EhrkitError, match="no record of the set high has a number"):
        store.cohort(
            file(f"{text}\nrequire: [lacks: high]\nsets: {{high: {{codes: I50, above: 1}}}}")
        )


def test_a_stay_with_bare_dates_lasts_whole_days(tmp_path, file):
    stays = {"dates": Visit(day(0), night(3)), "times": Visit(day(0, 8), day(3, 20))}
    store = store_of(tmp_path, {name: Patient([stay]) for name, stay in stays.items()})
    text = "predict_at: {visit: inpatient, after: 24h}\noutcome: {value: remaining_stay}"
    assert labels_of(store.cohort(file(text))) == {"dates": 2, "times": 2.5}


def test_a_death_with_a_bare_date_counts_alike_in_every_form(tmp_path, file):
    patients = {
        "died": Patient([Visit(day(0, 8), day(3, 10), died=True)], death=night(3)),
        "died at home": Patient([Visit(day(0, 8), day(3, 10), died=False)], death=night(3)),
        "treated": Patient([Visit(day(0, 8), day(3, 10)), Event(day(2, 1), "drug:heparin")]),
    }
    store = store_of(tmp_path, patients)
    text = "sets: {harm: {any: [death, drug:heparin]}}\npredict_at: {visit: inpatient, after: 6h}\n"
    several = store.cohort(file(text + "outcome: {each_of: [death, harm], within: visit}"))
    assert labels_of(several) == {"died": [1, 1], "died at home": [0, 0], "treated": [0, 1]}
    with pytest.raises(EhrkitError, match=r"line 3: .*holds death, so it can only be an outcome"):
        store.cohort(file(text + "require: [lacks: harm]\noutcome: {value: remaining_stay}"))


def test_only_hindsight_removes_a_late_diagnosis_of_the_visit(tmp_path, file):
    stay = Visit(day(0, 8), day(2, 10))
    late, new = Event(stay.end, FAILURE, day(5, 1), stay), Event(day(9, 1), FAILURE)
    rows = {"late": [late], "late and again": [late, new], "new": [new]}
    store = store_of(tmp_path, {name: Patient([stay, *more]) for name, more in rows.items()})
    text = """
        predict_at: {visit: inpatient, moment: end}
        outcome: {event: ICD10CM:I50, within: 30d}"""
    cohort = store.cohort(file(text))
    assert labels_of(cohort) == {"late": 0, "late and again": 1, "new": 1}
    assert [n for phrase, n in cohort.tallies.items() if "own diagnoses" in phrase] == [1, 1]
    text += "\n        hindsight: [lacks: {set: ICD10CM:I50, within: visit}]"
    assert labels_of(store.cohort(file(text))) == {"new": 1}


def test_the_commonest_labels_are_chosen_by_training_patients(tmp_path, file):
    def cohort(folder, drug_of):
        folder.mkdir()
        patients = {
            str(n): Patient([Visit(day(0, 8), day(2, 8)), Event(day(5, 1), drug_of(str(n)))])
            for n in range(20)
        }
        return store_of(folder, patients).cohort(
            file("""
            predict_at: {visit: inpatient, moment: end}
            outcome: {each_of: drug, commonest: 1, within: 30d}""")
        )

    first = cohort(tmp_path / "a", lambda n: "drug:heparin" if n < "5" else "drug:aspirin")
    training = {name for name, split in first.table.select("source_id", "split").rows() if split}
    assert len(training) == 5
    second = cohort(tmp_path / "b", lambda n: "drug:heparin" if n in training else "drug:aspirin")
    assert [target.name for target in second.targets.items] == ["heparin"]
