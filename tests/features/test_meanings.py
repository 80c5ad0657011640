"""Features go by what a record means: its analyte, its ingredients, and its code's parents."""

import numpy as np
import polars as pl

import ehrkit
from ehrkit import Examples
from ehrkit.features import FlatFeatures, Indicators, Summaries
from tests.features.records import CUTOFF, context_in, diagnosis, event, examples_of


def fitted(folder, events, modality, group=Indicators, codes=(), **settings):
    """Saved and loaded, as for another store. Each event is a patient's."""
    events = [each | {"patient": number} for number, each in enumerate(events)]
    train = examples_of(folder / "train", len(events), events, codes=codes)
    features = FlatFeatures([modality], groups=[group()], **settings)
    features.fit(train, context_in(folder)).save(folder / "saved")
    return FlatFeatures([modality], groups=[group()], **settings).load(folder / "saved")


def rows_of(features, folder, events):
    events = [each | {"patient": number} for number, each in enumerate(events)]
    matrix = features.transform(examples_of(folder / "new", len(events), events)).matrix.toarray()
    names = features.columns["name"].to_numpy()
    return [dict(zip(names[row != 0], row[row != 0], strict=True)) for row in matrix]


def measured(system, code, value, unit):
    return event(0, 1, "measurement", system, code, value, unit)


def ordered(code, system="drug"):
    return event(0, 1, "medication", system, code)


def test_a_lab_meets_itself_across_sources_and_units(tmp_path):
    train = [measured("MIMIC-LAB", "50912", value, "mg/dL") for value in (1.0, 2.0, 9999.0)]
    train += [measured("site", "X1", 1.0, unit) for unit in ("mg/dL", "mg/dL", "MG/DL")]
    features = fitted(tmp_path, train, "labs", Summaries)
    new = [
        measured("LOINC", "2160-0", 2.0, "mg/dl"),
        measured("lab", "Creatinine", 176.803394625, "umol/L"),
        measured("site", "X1", 0.03, "g/L"),
        measured("LOINC", "2161-8", 2.0, "mg/dL"),
        measured("MIMIC-LAB", "50912", 9999.0, "mg/dL"),
    ]
    highest = [
        {name: value for name, value in row.items() if name.endswith("highest")}
        for row in rows_of(features, tmp_path, new)
    ]
    creatinine = {"LOINC 2160-0 (mg/dL), highest": 3}
    assert highest == [creatinine, creatinine, {"site X1 (mg/dL), highest": 4}, {}, {}]


def test_a_test_whose_values_belie_its_name_is_read_as_written(tmp_path):
    scores = [measured("lab", "heart rate", value, None) for value in np.linspace(-2, 2, 30)]
    features = fitted(tmp_path, scores, "labs", Summaries)
    assert rows_of(features, tmp_path, scores[:1])[0]["lab heart rate, lowest"] == -2


def test_placeholders_are_left_out_and_a_wrong_unit_is_kept_apart(tmp_path):
    train = [measured("lab", "Temp", value, "Cel") for value in [37] * 20 + [-999] * 30]
    train += [measured("lab", "Glucose", 5.5, "mg/dL")] * 20
    rows = rows_of(fitted(tmp_path, train, "labs", Summaries), tmp_path, train[19:51])
    assert "LOINC 8310-5 (Cel), lowest" in rows[0]
    assert rows[1] == {}
    assert "lab Glucose (mg/dL), lowest" in rows[-1]


def test_drugs_go_by_ingredient_unless_whole_codes_are_asked_for(tmp_path):
    train = [ordered(name) for name in ("acetaminophen iv", "oxycodone", "zzq 1")] * 2
    new = [ordered(name) for name in ("tylenol 325 mg", "percocet", "zzq 1", "zzq 2")]
    rows = rows_of(fitted(tmp_path / "a", train, "medications"), tmp_path, new)
    both = ["drug acetaminophen", "drug oxycodone"]
    assert [*map(sorted, rows)] == [both[:1], both, ["drug zzq 1"], []]
    whole = fitted(tmp_path / "b", train, "medications", code_level="code")
    assert [*map(sorted, rows_of(whole, tmp_path, new))] == [[], [], ["drug zzq 1"], []]


def test_what_a_vocabulary_said_in_training_holds_in_a_store_without_one(tmp_path):
    events = [ordered("1", "NDC"), measured("site", "7", 88.4, "umol/L")]
    codes = {"system": ["NDC", "site"], "code": ["1", "7"]}
    codes |= {"ingredients": ["furosemide", None], "loinc": [None, "14682-9"]}
    train = Examples.from_frames(
        pl.DataFrame({"patient": [0, 1], "cutoff": CUTOFF}),
        events=pl.DataFrame([each | {"patient": n} for each in events for n in (0, 1)]),
        codes=pl.DataFrame(codes),
    )
    features = FlatFeatures(["medications", "labs"], groups=[Indicators()])
    rows = rows_of(features.fit(train, context_in(tmp_path)), tmp_path, events)
    assert rows == [{"drug furosemide": 1}, {"LOINC 2160-0 (mg/dL), bin 1 of 1": 1}]


def test_codes_count_at_each_level_and_rare_ones_back_off(tmp_path):
    counts = {"4280": 20, "42823": 3, "39891": 2, "25000": 2, "25001": 2}
    train = [diagnosis(0, 1, code) for code, count in counts.items() for _ in range(count)]
    features = fitted(tmp_path, train, "diagnoses", code_level="all")
    new = [diagnosis(0, 1, code) for code in ("4280", "42823", "4289", "25013")]
    new += [diagnosis(0, 1, code, "ICD10CM") for code in ("I509", "E109", "E119")]
    failure = {"ICD9CM 428", "CCS 108"}
    assert [*map(set, rows_of(features, tmp_path, new))] == [
        failure | {"ICD9CM 4280"},
        failure,
        failure,
        {"ICD9CM 250", "ICD9CM 250, type 1"},
        failure | {"ICD9CM 4280"},
        {"ICD9CM 250", "ICD9CM 250, type 1"},
        {"ICD9CM 250", "ICD9CM 250, type 2"},
    ]
    known = examples_of(tmp_path / "some", 1, [new[0], diagnosis(0, 1, "311")])
    assert features.coverage(known) == {"diagnoses": (1, 2)}


def test_a_model_of_icd10_reads_icd9(tmp_path):
    train = [diagnosis(0, 1, code, "ICD10CM") for code in ("E109", "E119", "I509")] * 2
    features = fitted(tmp_path, train, "diagnoses", code_level="all")
    new = [diagnosis(0, 1, code) for code in ("25001", "25000", "4280")]
    rows = rows_of(features, tmp_path, new)
    assert rows == rows_of(features, tmp_path, train[:3])
    assert [name for row in rows for name in row if "ICD" in name] == [
        f"ICD10CM {category}" for category in ("E10", "E11", "I50")
    ]


def test_the_training_matrix_is_built_once(tmp_path):
    class Counted(Indicators):
        def columns(self, features, examples):
            sizes.append(len(examples))
            return super().columns(features, examples)

    sizes = []
    events = [diagnosis(n, 1, code) for n, code in enumerate(["311", "311", "4019"])]
    train = examples_of(tmp_path / "data", 3, events)
    features = FlatFeatures(["diagnoses"], groups=[Counted()]).fit(train, context_in(tmp_path))
    first = features.transform(train).matrix
    assert sizes.count(3) == 1
    assert first.toarray().tolist() == features.transform(train).matrix.toarray().tolist()


def test_impossible_values_are_counted_at_ingest_and_stay_in_the_store(tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id\n1\n")
    rows = "".join(f"1,2020-01-01 10:00,LOINC,8310-5,{value},Cel\n" for value in (37, 370))
    (tmp_path / "events.csv").write_text("patient_id,time,system,code,value,unit\n" + rows)
    store = ehrkit.open(tmp_path / "store" / "ehrkit.duckdb")
    remarks = store.ingest("table", tmp_path).remarks
    assert any(remark.startswith("1 impossible values (Body temperature)") for remark in remarks)
    assert store.sql("SELECT max(value) FROM events").item() == 370
