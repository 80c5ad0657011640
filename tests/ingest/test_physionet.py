"""The adapters of the PhysioNet challenges, and their tasks."""

import shutil
from datetime import timedelta

import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from tests.ingest.extracts import Bench

STAY = """Time,Parameter,Value
00:00,RecordID,{}
00:00,Age,54
00:00,Gender,0
00:00,Height,-1
00:00,ICUType,4
12:00,Temp,38.2
13:00,,1.9
48:00,HR,73
"""
OUTCOMES = """RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death
1,6,-1,5,4,1
2,16,8,8,-1,0
3,16,8,8,-1,0
"""
FILES_2012 = {
    "set-a/1.txt": STAY.format(1),
    "set-c/2.txt": STAY.format(2),
    "Outcomes-a.txt": OUTCOMES,
}
HOURS = """HR|Age|Gender|Unit1|HospAdmTime|ICULOS|SepsisLabel
NaN|83.14|1|1|-0.03|3|0
97|83.14|1|1|-0.03|4|1
"""


def put(bench, files):
    for name, text in files.items():
        (bench.folder / name).parent.mkdir(exist_ok=True)
        (bench.folder / name).write_bytes(text.encode())
    return bench


@pytest.fixture(scope="module")
def of_2012(tmp_path_factory):
    """As it is downloaded, with a set both packed and unpacked, and then saved on Windows."""
    saved = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in FILES_2012.items()}
    bench = put(Bench(tmp_path_factory.mktemp("2012")), saved)
    shutil.make_archive(bench.folder / "set-a", "zip", bench.folder, "set-a")
    bench.ingest("physionet2012")
    return bench


def test_outcomes_of_2012_are_labels_alone(of_2012):
    assert of_2012.rows("SELECT sex, deceased, attributes['set'] FROM patients") == [
        ("F", None, "A"),
        ("F", None, "C"),
    ]
    assert of_2012.rows("SELECT DISTINCT end_time, died FROM visits") == [(None, None)]
    assert of_2012.rows(
        """SELECT code, value, result, known_at - start_time
        FROM events JOIN visits USING (patient_id) WHERE patient_id = 1 ORDER BY known_at"""
    ) == [
        ("ICUType", None, "surgical", timedelta(0)),
        ("Temp", 38.2, None, timedelta(hours=12)),
        ("HR", 73, None, timedelta(hours=48)),
    ]
    assert dict(of_2012.rows("SELECT name, value FROM labels WHERE patient_id = 1")) == {
        "In-hospital_death": "1",
        "SAPS-I": "6",
        "SOFA": None,
        "Length_of_stay": "5",
        "Survival": "4",
    }
    table = ehrkit.open(of_2012.path).cohort("physionet2012").table
    assert table["label"].to_list() == [1, 0]
    assert (table["cutoff"] - table["start"]).to_list() == [timedelta(hours=48)] * 2


@pytest.mark.parametrize(
    "task",
    [
        "mortality",
        "readmission",
        "predict_at: {visit: icu, moment: start, after: 24h}\noutcome: {value: remaining_stay}",
        "sets: {fever: [LOINC:8310-5]}\npredict_at: {event: fever}\n"
        "outcome: {event: fever, within: 37h}",
    ],
)
def test_what_the_challenge_does_not_say_is_not_predicted(of_2012, tmp_path, task):
    if ":" in task:
        (tmp_path / "task.yaml").write_text(task)
        task = tmp_path / "task.yaml"
    with pytest.raises(EhrkitError, match="is empty"):
        ehrkit.open(of_2012.path).cohort(task)


def test_each_hour_of_2019_sees_its_own_row(bench):
    put(bench, {"training/p000001.psv": HOURS, "training_setB/p100001.psv": HOURS})
    bench.ingest("physionet2019")
    assert bench.column("SELECT attributes['hospital'] FROM patients") == ["A", "B"]
    assert bench.rows(
        """SELECT date_diff('hour', start_time, known_at), list(code ORDER BY code), labels.value
        FROM events JOIN visits USING (patient_id) JOIN labels USING (patient_id, time)
        WHERE source_id = 'p000001' AND end_time IS NULL GROUP BY ALL ORDER BY 1"""
    ) == [(3, ["HospAdmTime", "ICULOS", "Unit1"], "0"), (4, ["HR", "ICULOS"], "1")]
    table = ehrkit.open(bench.path).cohort("physionet2019", test_on="hospital=B").table
    assert table.select("label", "split").rows() == [
        (label, split) for split in ("train", "test") for label in (0, 1)
    ]


def test_only_the_challenges_own_columns_are_read(bench):
    put(bench, {"p1.psv": "hr|Outcome|iculos|sepsislabel\n80|died|1|1\n|||\n"})
    assert "no such column: Outcome." in " ".join(bench.ingest("physionet2019").remarks)
    found = bench.rows("SELECT code, alt_code, value FROM events ORDER BY code")
    assert found == [("HR", "8867-4", 80), ("ICULOS", None, 1)]
    assert bench.column("SELECT value FROM labels") == ["1"]


@pytest.mark.parametrize(
    ("adapter", "files", "message"),
    [
        ("2012", {"1.txt": STAY.format(1) + "47:00,H"}, r"3 values \(1.txt, line 10\)"),
        ("2012", {"a/1.txt": STAY.format(1), "b/1.txt": STAY.format(1)[:-2]}, "they differ"),
        ("2012", FILES_2012 | {"Outcomes-b.txt": OUTCOMES.replace("4,1", "4,0")}, "two outcomes"),
        ("2019", {"p1.psv": HOURS.replace("4|1", "4|NaN")}, "SepsisLabel is not 0 or 1"),
        ("2019", {"p1.psv": HOURS.replace("|4|", "|3|")}, "two rows for one hour"),
        ("2019", {"p1.psv": HOURS.replace("SepsisLabel", "sepsis")}, "Call it SepsisLabel"),
        ("2019", {"p1.psv": "Age|ICULOS\n83,14|1"}, "nor a number with a decimal point"),
    ],
)
def test_files_that_are_not_as_published(bench, adapter, files, message):
    with pytest.raises(EhrkitError, match=message):
        put(bench, files).ingest(f"physionet{adapter}")


BY_GROUP = """
    SELECT attributes['{}'], count(DISTINCT patient_id), count(*),
        count(DISTINCT patient_id) FILTER (value = '1')
    FROM labels JOIN patients USING (patient_id) WHERE name = '{}' GROUP BY 1 ORDER BY 1"""


def test_the_published_stays_of_2012(bench, shared_data):
    bench.ingest("physionet2012", *(shared_data / "physionet2012").glob("*-a.*"))
    found = bench.rows(BY_GROUP.format("set", "In-hospital_death"))
    assert found == [("A", 4000, 4000, 554)]


def test_the_default_split_does_not_follow_how_ill_the_invented_stays_are(tmp_path):
    ehrkit.synth("physionet2012", tmp_path / "stays", patients=300)
    store = ehrkit.open(tmp_path / "ehrkit.duckdb")
    store.ingest("physionet2012", tmp_path / "stays")
    rows = store.run("lasso", "physionet2012", options={"tune": False}).predictions
    survivors = rows.filter(label=0)
    train, test = (survivors.filter(split=part)["score"] for part in ("train", "test"))
    assert abs(train.mean() - test.mean()) < 0.5 * train.std()
