"""Where a wide table's rows lie in time: merged cells, hours from a date, and corrected stays."""

import pytest

import ehrkit
from tests.ingest.extracts import Bench, at, end_of
from tests.ingest.test_wide import ingest

CONTENT = (
    "SELECT patient_id, start_time, end_time FROM visits",
    "SELECT patient_id, time, known_at, code, value, result FROM events",
    "SELECT patient_id, time, name, value FROM labels",
)


def test_filling_down_stops_at_a_new_patient_or_stay(bench):
    bench.write(
        stays="""
            ID,In,Out,Death,Taken,Pulse
            1,2020-01-01,2020-01-05,2020-09-01,2020-01-02,60
            ,,,,2020-01-03,61
            ,2020-02-01,,,2020-02-02,62
            2,2020-03-01,,,2020-03-02,63
        """
    )
    roles = {"patient_id": "ID", "start_time": "In", "end_time": "Out", "death_time": "Death"}
    filled = ", ".join(f"{key}: {{heading: {name}, fill_down: yes}}" for key, name in roles.items())
    ingest(bench, f"{{columns: {{{filled}, time: Taken}}, known_at_time: Pulse}}")
    deaths = dict(bench.rows("SELECT source_id, death_time FROM patients"))
    assert deaths == {"1": end_of("2020-09-01"), "2": None}
    assert bench.rows(
        """SELECT end_time, count(*) FROM visits JOIN events USING (visit_id)
           GROUP BY start_time, end_time ORDER BY start_time"""
    ) == [(end_of("2020-01-05"), 2), (None, 1), (None, 1)]


@pytest.mark.parametrize("midnight", ["", " 00:00:00"])
def test_hours_from_a_bare_date_keep_their_distances(bench, tmp_path, midnight):
    stay = f"2020-03-15{midnight},2020-03-20{midnight}"
    rows = [f"{p},{stay},{h},{6 if h == 20 and p < 3 else 1}" for p in range(9) for h in (0, 6, 20)]
    bench.write(vitals="\n".join(["ID,In,Out,Hour,Score", *rows]))
    columns = "patient_id: ID, start_time: In, end_time: Out, hours: Hour"
    ingest(bench, f"{{columns: {{{columns}}}, known_at_time: Score}}", data_until="2020-12-31")
    (tmp_path / "task.yaml").write_text("""
        sets: {high: {codes: [column:Score], above: 4}}
        predict_at: {visit: inpatient, moment: start, after: 6h}
        outcome: {event: high, within: 14h}""")
    cohort = ehrkit.open(bench.path).cohort(tmp_path / "task.yaml", save="all")
    assert (cohort.examples, cohort.positives) == (9, 3)
    assert bench.rows(
        """SELECT DISTINCT count(*), max(value) FROM cohorts.all JOIN events USING (patient_id)
           WHERE known_at <= cutoff GROUP BY example_id"""
    ) == [(2, 1)]
    # Admitted just before midnight, the patient reached hour 20 on the next evening.
    assert bench.column("SELECT max(known_at) FROM events") > [at("2020-03-16 19:59")]


def test_the_last_hours_from_a_bare_date_stay_within_their_stay(bench, tmp_path):
    # In on the morning of the 15th, and out on the evening of the 16th. Hour 200 is a later check.
    rows = [
        f"{p},2020-03-15,2020-03-16,{hour},{6 if hour == high else 1},home,"
        + "2020-03-16" * (p == 0)
        for p, high in enumerate([30, 30, 200, None])
        for hour in (0, 24, 30, 200)
    ]
    bench.write(vitals="\n".join(["ID,In,Out,Hour,Score,Destination,Death", *rows]))
    columns = "patient_id: ID, start_time: In, end_time: Out, hours: Hour, death_time: Death"
    mapping = f"{{columns: {{{columns}}}, known_at_time: Score, known_at_end: Destination}}"
    ingest(bench, mapping, data_until="2020-12-31")
    (tmp_path / "task.yaml").write_text("""
        sets: {high: {codes: [column:Score], above: 4}}
        predict_at: {visit: inpatient, moment: start, after: 6h}
        outcome: {event: high, within: visit}""")
    cohort = ehrkit.open(bench.path).cohort(tmp_path / "task.yaml")
    assert (cohort.examples, cohort.positives) == (4, 2)
    in_order = bench.column("SELECT code FROM events WHERE patient_id = 3 ORDER BY known_at, code")
    assert in_order == ["Score"] * 3 + ["Destination", "Score"]
    assert bench.column("SELECT max(death_time) FROM patients") > [at("2020-03-17 06:00")]


@pytest.mark.parametrize("time", ["", " 10:30"])
@pytest.mark.parametrize("ids", ["", ", visit_id: Stay"])
def test_a_corrected_stay_equals_one_that_was_right_at_first(tmp_path, ids, time):
    def sheet(*stays):
        rows = [
            f"{n},{n},2022-02-{start:02}{time},2022-02-{end}{time},{n},{70 + n},home,{label}"
            for n, (start, end, label) in enumerate(stays)
        ]
        return "\n".join(["ID,Stay,In,Out,Frailty,Weight,Destination,Ill", *rows])

    mapping = f"""{{columns: {{patient_id: ID, start_time: In, end_time: Out{ids}}},
        known_at_start: Frailty, known_at_end: [Weight, Destination], outcomes: Ill,
        codes: {{Weight: "LOINC:29463-7"}}}}"""
    right = sheet((10, 25, 0), (11, 15, 1), (8, 15, 0), (10, 13, 0), (10, 15, 0))
    contents = []
    for name, deliveries in {"once": [right], "twice": [sheet(*[(10, 15, 0)] * 5), right]}.items():
        (tmp_path / name).mkdir()
        bench = Bench(tmp_path / name)
        for number, text in enumerate(deliveries):
            ingest(bench.write(stays=text), mapping, append=number > 0, data_until="2022-12-31")
        contents.append([bench.rows(f"{query} ORDER BY ALL") for query in CONTENT])
    assert contents[1] == contents[0]


def test_a_later_discharge_alone_delays_what_was_known_at_the_end(bench):
    columns = "columns: {patient_id: ID, start_time: In, end_time: Out}"
    bench.write(stays="ID,In,Out,Destination\n1,2022-02-10,2022-02-15,hospice")
    ingest(bench, f"{{{columns}, known_at_end: Destination}}")
    ingest(bench.write(stays="ID,In,Out\n1,2022-02-10,2022-02-25"), columns, append=True)
    assert bench.column("SELECT known_at FROM events") == [end_of("2022-02-25")]


def test_a_stay_without_an_id_that_has_moved_is_not_counted_twice(bench):
    mapping = "columns: {patient_id: ID, start_time: In, end_time: Out}"
    stays = [f"{n},2022-0{n}-10,2022-0{n}-15" for n in range(1, 8)]

    def deliver(*rows, append=True):
        ingest(bench.write(stays="\n".join(["ID,In,Out", *rows])), mapping, append=append)

    deliver(*stays, append=False)
    with pytest.raises(ehrkit.EhrkitError, match=r"for 1 of its patients.*--replace"):
        deliver(*stays[:2], "3,2022-03-20,2022-03-25", *stays[3:])
    # A window of recent months with a late report, and a true readmission, are both sound.
    deliver(*stays[3:], "1,2022-05-20,2022-05-25")
    deliver(*stays, "1,2022-05-20,2022-05-25", "3,2022-03-20,2022-03-25")
    assert bench.column("SELECT count(*) FROM visits") == [9]
