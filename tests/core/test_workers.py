"""Fits on a real Dask scheduler with two worker processes, all on loopback."""

import pytest
from distributed import LocalCluster

import ehrkit
from tests.clinic import QUERY

FRAGILE = '''
import os, pathlib, signal
from tests.core.counting import Counting

class Fragile(Counting):
    """Kills its process, once."""
    name = "fragile"

    def fit(self, train, validation, context):
        marker = pathlib.Path(__file__).with_suffix(".killed")
        if context.seed == 2 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        super().fit(train, validation, context)
'''


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.slow
def test_workers_give_the_serial_predictions(clinic, scheduler):
    settings = {"query": QUERY, "repeats": 2, "options": {"steps": 5, "topics.count": 4}}
    stores = [ehrkit.open(clinic.path, threads=1, scheduler=own) for own in (None, scheduler)]
    serial, spread = (store.run("hcet", "custom", **settings) for store in stores)
    assert spread.predictions.equals(serial.predictions)
    assert spread.predict(stores[1]).equals(serial.predict(stores[0]))


@pytest.mark.slow
def test_workers_give_the_serial_search(clinic, scheduler):
    stores = [ehrkit.open(clinic.path, scheduler=own) for own in (None, scheduler)]
    serial, spread = (store.run("counting", "custom", query=QUERY, tune=6) for store in stores)
    assert spread.sections == serial.sections
    assert spread.predictions.equals(serial.predictions)


def test_the_work_finishes_after_a_worker_is_killed(clinic, scheduler, tmp_path):
    (tmp_path / "fragile.py").write_text(FRAGILE)
    ehrkit.load_plugin(tmp_path / "fragile.py")
    run = ehrkit.open(clinic.path, scheduler=scheduler).run(
        "fragile", "custom", query=QUERY, folds=4
    )
    assert (tmp_path / "fragile.killed").exists()
    assert run.predictions.equals(
        clinic.run("counting", "custom", query=QUERY, folds=4).predictions
    )


@pytest.mark.slow
def test_jobs_start_local_workers(clinic, cli):
    words = ("run", "counting", "custom", "--query", QUERY, "--repeats", "2")
    assert cli.json(*words, "--jobs", "2")[0]["metrics"] == cli.json(*words)[0]["metrics"]
