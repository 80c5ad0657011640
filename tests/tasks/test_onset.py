"""Depression and onset, case by case. Each patient is seen in clinic on day 0."""

from datetime import date

import pytest

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.vocabulary.notation import Code
from ehrkit.plugins.tasks.onset.depression import Depression
from ehrkit.plugins.tasks.onset.task import Onset
from tests.tasks.timelines import (
    Event,
    Note,
    Patient,
    Visit,
    clinic,
    cut,
    day,
    examples_of,
    excluded_from,
    labels_of,
    night,
    store_of,
)

DEPRESSION = "ICD9CM:311"


def seen(*rows, **life):
    return Patient([clinic(0), *rows], **life)


def test_what_counts_as_onset(tmp_path):
    cases = {
        "code": (Event(day(9), "ICD10CM:F32A"), "code", None),
        "snomed": (Event(day(9), "SNOMED:370143000"), "code", None),
        "tracheostomy": (Event(day(9), "ICD9Proc:311"), None, None),
        "premenstrual": (Event(day(9), "ICD10CM:F3281"), None, None),
        "bipolar": (Event(day(9), "ICD9CM:29650"), None, None),
        "brand": (Event(day(9), "drug:lexapro10mg"), "drug", "escitalopram"),
        "ingredient id": (Event(day(9), "RxNorm:36437"), "drug", "sertraline"),
        "product id": (Event(day(9), "RxNorm:310385"), "drug", "fluoxetine"),
        "sleep aid": (Event(day(9), "drug:trazodone"), None, None),
        "longer name": (Event(day(9), "drug:levomilnacipran"), "drug", "levomilnacipran"),
        "note": (Note(day(9), "Not on Paxil. Takes St. John's Wort."), "note", "st john's wort"),
        "inside a word": (Note(day(9), "Paxillin was raised."), None, None),
        "allergy": (Note(day(9), f"ALLERGIES\r\n\r\n{'Penicillin. ' * 9}Prozac."), None, None),
        "next section": (
            Note(day(9), f"ALLERGIES\n\n{'Penicillin. ' * 9}\n\nProzac helps."),
            "note",
            "fluoxetine",
        ),
        "phq9 is opt-in": (Event(day(9), "LOINC:44261-6", value=20), None, None),
    }
    store = store_of(tmp_path, {name: seen(row) for name, (row, *_) in cases.items()})
    cohort = store.cohort("depression")
    assert examples_of(cohort, "label", "criterion", "drug") == {
        (name, int(criterion is not None), criterion, drug)
        for name, (_, criterion, drug) in cases.items()
    }
    assert cohort.breakdowns["criterion"] == {"drug": 4, "code": 2, "note": 2}


def test_who_is_left_out_and_why(tmp_path):
    own = clinic(0)
    patients = {
        "last day": seen(Event(night(182), DEPRESSION)),
        "a day late": seen(Event(day(183), DEPRESSION)),
        "dies": seen(death=day(50), observed_until=night(50)),
        "onset, then lost": seen(Event(day(9), DEPRESSION), observed_until=night(50)),
        "no birth date": seen(born=None),
        "lost": seen(observed_until=night(181)),
        "child": seen(born=date(2002, 1, 2)),
        "unborn": seen(born=date(2021, 1, 1)),
        "dead that day": seen(death=day(0)),
        "dead before": seen(death=day(-1)),
        "prevalent": seen(Event(day(-900), DEPRESSION)),
        "own visit": Patient([own, Event(day(3), DEPRESSION, visit=own)]),
        "backdated": seen(Event(day(-5), DEPRESSION, known_at=day(30))),
        "recorded late": seen(Event(day(9), DEPRESSION, known_at=day(300))),
        "own visit, unlinked": seen(Event(day(0), DEPRESSION, known_at=day(30))),
        "order entered late": seen(Event(day(-5), "drug:zoloft", known_at=day(30))),
        "died, nobody knows when": seen(deceased=True),
        "undated": seen(Event(None, DEPRESSION)),
        "reversed": Patient([Visit(day(5), day(1))]),
        "too recent": Patient([clinic(300), Event(day(301), DEPRESSION)]),
    }
    cohort = store_of(tmp_path, patients, until=night(400)).cohort("depression")
    assert labels_of(cohort) == {
        "last day": 1,
        "a day late": 0,
        "dies": 0,
        "onset, then lost": 1,
        "no birth date": 0,
        "backdated": 1,
        "recorded late": 0,
    }
    excluded = excluded_from(cohort)
    assert excluded.pop("depression recorded later for the same visit") == 2
    assert list(excluded.values()) == [1] * 11
    assert cohort.tallies["age unknown"] == 1


def test_landmarks_are_spaced_from_the_last_one_kept(tmp_path):
    store = store_of(tmp_path, {"a": Patient([clinic(n) for n in (0, 10, 13, 14, 20, 27, 30)])})
    cutoffs = store.cohort("depression", window="2w").table["cutoff"]
    assert cutoffs.to_list() == [night(0), night(14), night(30)]


def test_what_defines_the_label_is_no_input(tmp_path):
    rows = [Event(day(0), "drug:trazodone"), Note(day(0), "Declined ZOLOFT and trazodone.")]
    _, inputs = cut(store_of(tmp_path, {"a": seen(*rows)}), Depression())
    assert inputs.scan("events").collect()["code"].to_list() == ["trazodone"]
    assert inputs.scan("texts").collect()["text"].item().split() == [
        "Declined",
        "and",
        "trazodone.",
    ]


def test_predict_scores_those_at_risk_on_the_same_history(tmp_path):
    patients = {
        "well": seen(Event(day(-300)), Event(day(5))),
        "onset to come": seen(Event(day(5), DEPRESSION, known_at=day(50))),
        "depressed": seen(Event(day(5), DEPRESSION)),
        "dead": seen(death=day(3)),
        "long gone": Patient([clinic(-300)]),
    }
    cohort, inputs = cut(store_of(tmp_path, patients), Depression(), False, day(10))
    assert examples_of(cohort, "cutoff") == {("well", day(10)), ("onset to come", day(10))}
    assert inputs.scan("events").collect()["time"].to_list() == [day(5)]


def test_own_conditions_and_lists(tmp_path):
    codes, drugs = tmp_path / "codes.csv", tmp_path / "drugs.csv"
    codes.write_text("\ufeffCode;Exclude\r\nF41;\r\nF41.0;yes\r\n;\r\n", encoding="utf-8")
    drugs.write_text("ingredient,names\nLithium,priadel|camcolit\n")
    later = ["ICD10CM:F411", "ICD10CM:F410", "drug:priadel", "drug:zoloft"]
    patients = {code: seen(Event(day(0), "ICD9CM:4280"), Event(day(99), code)) for code in later}
    options = {"protocol": "paper", "window": "2w", "require_windows": "this"}
    options |= {"codes": codes, "drug_list": str(drugs), "conditions": "chf=428,MI"}
    # A run stores the lists themselves, and so outlives their files.
    stored = Depression(**options).options.model_dump(mode="json")
    codes.unlink()
    drugs.unlink()
    cohort = store_of(tmp_path, patients).cohort("depression", **stored)
    assert labels_of(cohort) == dict(zip(later, [1, 0, 1, 0], strict=True))
    assert cohort.table["groups"].to_list() == [["chf"]] * 4


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("i10", "ICD10CM:I10"),
        ("E11.*", "ICD10CM:E11"),
        ("E03.9", "ICD10CM:E039"),
        ("E849.7", "ICD9CM:E8497"),
        ("296.2x", "ICD9CM:2962"),
        ("ICD9CM:38.9", "ICD9CM:0389"),
        ("38341003", "SNOMED:38341003"),
        ("-icd-9-cm:V45.81", "-ICD9CM:V4581"),
        ("local:it's", "local:it's"),
    ],
)
def test_codes_as_typed(typed, meant):
    assert str(Code.parse(typed)) == meant
    assert Code.parse(meant) == Code.parse(typed)


def test_records_that_no_list_can_match_are_pointed_out(tmp_path):
    codes = ["ICD10CM:I10", "ICD9CM:4019", "RxNorm:310385", "RxNorm:999", "drug:aspirin"]
    store = store_of(tmp_path, {"a": seen(*(Event(day(9), code) for code in codes))}, night(400))
    diagnoses, orders = store.cohort("onset", codes="I10", drug_list="aspirin").caveats
    assert "no ICD9CM entry" in diagnoses
    assert "1 orders whose RxNorm code has no name" in orders


def test_a_repeated_flag_adds_to_the_list():
    codes = Onset(codes=["401, I10", "I11"]).options.codes
    assert codes == ("ICD9CM:401", "ICD10CM:I10", "ICD10CM:I11")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codes": "V45.81"}, "system is not clear"),
        ({"codes": "42"}, "leading zeros"),
        ({"codes": "ICD10CM:I10-15"}, "both ends alike"),
        ({"codes": ""}, "at least one code"),
        ({"codes": "missing.csv"}, "missing.csv cannot be read"),
        ({"codes": "I10", "conditions": "cirrhosis"}, "--conditions needs --protocol paper"),
        ({"codes": "I10", "protocol": "paper", "conditions": "gout"}, "not built in"),
    ],
)
def test_mistaken_options(options, message):
    with pytest.raises(EhrkitError, match=message):
        Onset(**options)


def test_an_unquoted_separator_in_a_list_is_refused(tmp_path):
    (tmp_path / "codes.csv").write_text("code\nI10,I11\n")
    with pytest.raises(EhrkitError, match="more values than the header"):
        Onset(codes=str(tmp_path / "codes.csv"))
