"""`--tune` finds good settings without the test patients, prunes, and resumes."""

import json
from typing import ClassVar

import numpy as np
import pytest

import ehrkit
from ehrkit import EhrkitError
from tests.clinic import QUERY
from tests.core.counting import Counting, CountingOptions


class NoisyOptions(CountingOptions):
    noise: float = 30
    diverges: bool = False


class Noisy(Counting):
    """Is best without noise, and logs whom it meets."""

    name = "noisy"
    options: NoisyOptions
    search_space: ClassVar = {"noise": ehrkit.Range(0.01, 100.0, log=True), "smoothing": [1, 2]}
    met: ClassVar[list] = []
    fits_left: ClassVar[float] = np.inf

    def fit(self, train, validation, context):
        Noisy.fits_left -= 1
        if Noisy.fits_left < 0:
            raise KeyboardInterrupt
        if self.options.diverges:
            raise EhrkitError("It diverged.")
        self.met.append({*train.ids, *validation.ids})
        for step in range(6 * (context.on_validation is not None)):
            context.on_validation(step, self.options.noise)
        super().fit(train, validation, context)

    def predict(self, examples):
        self.met[-1] |= {*examples.ids}
        return super().predict(examples) + self.options.noise * np.sin(examples.ids * 1e3)


@pytest.fixture(autouse=True)
def _fresh(monkeypatch):
    monkeypatch.setattr(Noisy, "met", [])
    monkeypatch.setattr(Noisy, "fits_left", np.inf)


def test_a_search_improves_the_model_and_never_meets_a_test_patient(clinic):
    run = clinic.run(Noisy, "custom", query=QUERY, tune=12, options={"smoothing": 3})
    tested = set(run.cohort.filter(split="test")["example_id"])
    *trials, final = Noisy.met
    assert tested <= final
    assert not any(tested & met for met in trials)
    # Five folds for each of twelve trials, but for pruning.
    assert 12 < len(trials) < 60
    assert run.record.model_options["noise"] < 1
    assert run.model.options.smoothing == 3
    assert "--tune 12" in run.record.command
    assert "noise" not in run.record.command
    page = (run.folder / "report.html").read_text("utf-8")
    assert "The search for settings" in page
    assert "12 trials of a tree-structured Parzen estimator" in page


def test_an_interrupted_search_goes_on_to_the_same_result(clinic):
    settings = {"query": QUERY, "tune": 6, "seed": 4}
    whole = clinic.run(Noisy, "custom", **settings)
    fits, Noisy.fits_left = len(Noisy.met), 12
    with pytest.raises(KeyboardInterrupt):
        clinic.run(Noisy, "custom", **settings)
    Noisy.fits_left = fits - 10
    resumed = clinic.run(Noisy, "custom", **settings)
    assert resumed.sections == whole.sections
    assert resumed.predictions.equals(whole.predictions)


def test_a_fold_without_an_event_is_passed_over(clinic):
    few = QUERY.replace("value::INT", "(source_id < 'p0006')::INT")
    few += " JOIN patients USING (patient_id) WHERE source_id < 'p0040'"
    run = clinic.run(Noisy, "custom", query=few, tune=2, folds=2)
    assert "Of 2 trials, 2 finished" in run.sections[0][0].text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tune": 1}, "from 2 to"),
        ({"tune": 2, "options": {"noise": 1, "smoothing": 1}}, "you have set every option"),
        ({"tune": 2, "options": {"diverges": True}}, "Every trial of noisy failed.*diverged"),
    ],
)
def test_a_search_that_cannot_work_says_why(clinic, settings, message):
    with pytest.raises(EhrkitError, match=message):
        clinic.run(Noisy, "custom", query=QUERY, **settings)


def test_a_test_set_that_many_settings_have_met_is_flagged(clinic):
    def flags(smoothing, seed):
        options = {"smoothing": smoothing}
        run = clinic.run("counting", "custom", query=QUERY, seed=seed, options=options)
        return run, "have now been scored by" in json.dumps(run.results["flags"])

    first, flagged = flags(1, seed=71)
    assert not flagged
    for n in range(2, 10):
        earlier = first.record.model_copy(update={"model_options": {"smoothing": n}})
        (folder := first.folder.with_name(f"{first.folder.name}-{n}")).mkdir()
        (folder / "run.json").write_text(earlier.model_dump_json(), encoding="utf-8")
    assert flags(10, seed=71)[1]
    assert not flags(10, seed=72)[1]
