"""Every task's SQL gives the same examples as its twin, on random timelines."""

from datetime import timedelta

import polars as pl
import pytest

from ehrkit.plugins.tasks.mortality.task import Mortality
from ehrkit.plugins.tasks.onset.depression import Depression
from ehrkit.plugins.tasks.readmission.task import Readmission
from tests.tasks import twins
from tests.tasks.timelines import (
    Event,
    Note,
    Visit,
    as_known,
    cut,
    day,
    night,
    random_patients,
    store_of,
)

DAYS = {"2w": 14, "30d": 30, "3m": 91, "6m": 182, "1y": 365}
SPAN = {name: timedelta(days=days) for name, days in DAYS.items()}
CODED = {"ICD9CM:311", "ICD10CM:F329"}
SPECIFIC = CODED | {"drug:sertraline hcl", "RxNorm:310385", "Started Zoloft."}
ALL_OF_N06A = SPECIFIC | {"drug:trazodone", "Not taking Zoloft."}


@pytest.fixture(scope="module", params=[(1, None), (2, night(700))], ids=["shifted", "dated"])
def world(request, tmp_path_factory):
    seed, until = request.param
    patients = random_patients(seed, 600)
    return patients, until, store_of(tmp_path_factory.mktemp("world"), patients, until)


def check(world, twin, table, columns=("cutoff", "start", "label")):
    patients, until, _ = world
    expected = {(name, *row) for name, patient in patients.items() for row in twin(patient, until)}
    assert set(table.select("source_id", *columns).rows()) == expected
    assert len(table) == len(expected)
    assert table["label"].n_unique() == 2


def among(signs):
    return lambda row: (row.code if isinstance(row, Event) else row.text) in signs


@pytest.mark.parametrize("protocol", ["prospective", "paper"])
@pytest.mark.parametrize("window", ["hospital", "30d", "1y"])
def test_mortality(world, protocol, window):
    table = world[2].cohort("mortality", window=window, protocol=protocol).table
    check(world, lambda *p: twins.mortality(*p, SPAN.get(window), protocol == "paper"), table)


def test_readmission(world):
    table = world[2].cohort("readmission", history="2w").table
    check(world, lambda *p: twins.readmission(*p, SPAN["30d"], SPAN["2w"]), table)


@pytest.mark.parametrize(
    ("task", "options", "shows"),
    [
        ("depression", {"window": "2w"}, among(SPECIFIC)),
        ("depression", {"window": "1y", "every": "2w"}, among(SPECIFIC)),
        ("depression", {"window": "3m", "drugs": "n06a"}, among(SPECIFIC | {"drug:trazodone"})),
        (
            "depression",
            {"window": "6m", "criteria": "code,phq9"},
            lambda row: among(CODED)(row) or (among({"LOINC:44261-6"})(row) and row.value >= 10),
        ),
        ("onset", {"window": "6m", "codes": "571.2,C50"}, among({"ICD9CM:5712", "ICD10CM:C50911"})),
    ],
)
def test_prospective_onset(world, task, options, shows):
    window, every = SPAN[options["window"]], SPAN[options.get("every", options["window"])]
    table = world[2].cohort(task, **options).table
    check(world, lambda *p: twins.prospective_onset(*p, shows, window, every, SPAN["6m"]), table)


@pytest.mark.parametrize(("window", "require"), [("2w", "this"), ("6m", "this"), ("30d", "all")])
def test_paper_depression(world, window, require):
    required = [SPAN[name] for name in ("2w", "3m", "6m", "1y") if require == "all"]
    cohort = world[2].cohort("depression", protocol="paper", window=window, require_windows=require)
    check(
        world,
        lambda *p: twins.paper_onset(*p, among(ALL_OF_N06A), SPAN[window], required, SPAN["6m"]),
        cohort.table.with_columns(pl.col("groups").list.join(",")),
        ("cutoff", "start", "label", "groups"),
    )


@pytest.mark.parametrize("protocol", ["prospective", "paper"])
def test_icd_phenotypes(world, protocol):
    cohort = world[2].cohort("phenotyping", labels="icd", protocol=protocol)
    labels = dict(zip([target.name for target in cohort.targets], cohort.labels.T, strict=True))
    table = cohort.table.with_columns(label=labels["Depression"], other=labels["Hypertension"])
    check(
        world, lambda p, _: twins.icd_phenotypes(p, protocol == "paper"), table, ("label", "other")
    )


@pytest.fixture(scope="module")
def then_and_now(tmp_path_factory):
    """A store, and the same store as it was on day 100. Faulty rows have no place in time."""

    def is_clean(patient):
        visits = patient.of(Visit)
        return (
            not patient.deceased
            and all(v.start and v.end and v.start <= v.end and not v.died for v in visits)
            and all(row.time for row in patient.of(Event, Note))
        )

    at = day(100, 6)
    now = {name: p for name, p in random_patients(3, 1000).items() if is_clean(p)}
    then = {name: as_known(patient, at) for name, patient in now.items()}
    return at, [store_of(tmp_path_factory.mktemp("store"), patients) for patients in (then, now)]


@pytest.mark.parametrize(
    "task",
    [
        Depression(),
        Depression(protocol="paper"),
        Mortality(),
        Mortality(window="30d"),
        Mortality(protocol="paper"),
        Readmission(),
    ],
)
def test_nothing_after_the_time_of_a_prediction_changes_it(then_and_now, task):
    at, stores = then_and_now
    (before, inputs_before), (after, inputs_after) = [cut(s, task, False, at) for s in stores]
    assert before.examples > 20
    assert before.table["cutoff"].max() <= at
    assert before.table.equals(after.table)
    for table in ("visits", "events", "notes", "texts"):
        assert inputs_before.scan(table).collect().equals(inputs_after.scan(table).collect())
