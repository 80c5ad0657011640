import gzip
import io
import pickle
from collections import defaultdict

import joblib
import numpy as np
import polars as pl
import pytest
import torch
from safetensors.numpy import save

import ehrkit
from ehrkit.authoring.pickles import holds_pickle
from tests.plugins import tally
from tests.plugins.tally import Tally

pytestmark = pytest.mark.usefixtures("fresh_registry")


class Unseeded(Tally):
    def fit(self, train, validation, context):
        super().fit(train, validation, context)
        self.weights = {code: w + np.random.normal(0, 0.01) for code, w in self.weights.items()}


class Forgetful(Tally):
    def load(self, folder):
        self.weights = {}


class LeansOnScratch(Tally):
    def fit(self, train, validation, context):
        super().fit(train, validation, context)
        self.kept = context.scratch
        super().save(self.kept)

    def save(self, folder):
        (folder / "place").write_text(str(self.kept))

    def load(self, folder):
        super().load(folder / (folder / "place").read_text())


class Pickled(Tally):
    def save(self, folder):
        (folder / "weights.bin").write_bytes(pickle.dumps(self.weights))

    def load(self, folder):
        self.weights = pickle.loads((folder / "weights.bin").read_bytes())


class Centred(Tally):
    def predict(self, examples):
        scores = super().predict(examples)
        return scores - scores.mean()


class ReadsThePatient(Tally):
    """Takes all that the batch holds of a patient, whichever example may see it."""

    def holders(self, examples):
        events = examples.timeline("events").join(examples.table.lazy(), on="patient")
        return dict(events.group_by("code").agg(pl.col("row").unique().sort()).collect().rows())


class Averaged(Tally):
    def predict(self, examples):
        counts = np.bincount(examples.events().collect()["row"], minlength=len(examples))
        return super().predict(examples) + np.where(counts, 0, np.nan)


class ClosedVocabulary(Tally):
    def weight(self, code):
        return self.weights[code]


class NeedsAge(Tally):
    def predict(self, examples):
        return super().predict(examples) + examples.table["age"].to_numpy() / 100


class Constant(Tally):
    def fit(self, train, validation, context):
        self.weights = defaultdict(float)


class Backwards(Tally):
    def predict(self, examples):
        return -super().predict(examples)


class Boastful(Tally):
    handles = ("binary", "multi-label")


class Peeking(Tally):
    def predict(self, examples):
        return examples.labels


class Unreportable(Tally):
    def sections(self, train, test):
        return ["<b>A finding</b>"]


class NeedsAnOption(Tally):
    class Needs(ehrkit.Options):
        depth: int

    options: Needs


@pytest.mark.parametrize(
    ("model", "check", "reason"),
    [
        (Unseeded, "determinism", "Two fits"),
        (Forgetful, "save and load", "a score differs"),
        (LeansOnScratch, "save and load", "FileNotFoundError"),
        (Pickled, "no pickle", "weights.bin holds a pickle"),
        (Centred, "batch independence", "A score moved"),
        (ReadsThePatient, "rewritten future", "also had a later example"),
        (Averaged, "empty histories", "not finite"),
        (ClosedVocabulary, "unseen codes", "test_broken_models.py, line"),
        (NeedsAge, "missing values", "not finite"),
        (Constant, "planted signal", "is 0.50"),
        (Backwards, "planted signal", "AUROC"),
        (Boastful, "multi-label targets", "shape"),
        (Peeking, "fit and predict", "carry no labels"),
        (Unreportable, "report", "sections"),
        (NeedsAnOption, "options", "check_options"),
    ],
)
def test_a_broken_model_fails_one_check_for_the_right_reason(model, check, reason):
    [failure] = [result for result in ehrkit.run_checks(model) if result.outcome == "failed"]
    assert failure.check == check
    assert reason in failure.reason


def test_pytest_gets_an_assertion_that_names_the_check():
    ehrkit.check_plugin(NeedsAnOption, depth=3)
    with pytest.raises(AssertionError, match='model tally failed "batch independence"'):
        ehrkit.check_plugin(Centred)


def test_the_command_reports_by_its_exit_status(cli, tmp_path):
    assert cli.json("plugins", "check", "tally", "--plugin", tally.__file__)["passed"]
    (tmp_path / "lazy.py").write_text(
        "from tests.plugins.tally import Tally\n"
        "class Lazy(Tally):\n"
        "    name = 'lazy'\n"
        "    def weight(self, code): return 0\n"
    )
    output = cli("plugins", "check", "lazy", "--plugin", "lazy.py", status=1).stdout
    assert 'model lazy failed "planted signal": Its AUROC' in output
    assert "no plugin 'nobody'" in cli.refusal("plugins", "check", "nobody")


@pytest.mark.slow
def test_the_command_takes_a_plugins_options(cli):
    checks = cli.json("plugins", "check", "hcet", "-o", "topics.count=2", "-o", "patience=9")[
        "checks"
    ]
    assert {check["kind"] for check in checks} == {"model"}
    assert (
        "topics.count" in cli("plugins", "check", "mime", "-o", "topics.count=1", status=1).stdout
    )


def written(write, value, **settings):
    stream = io.BytesIO()
    write(value, stream, **settings)
    return stream.getvalue()


def test_pickles_are_found_however_they_are_wrapped():
    plain = {"weights": np.arange(5.0)}
    objects = np.array([{"a": 1}], dtype=object)
    contents = [
        *(pickle.dumps(plain, protocol) for protocol in range(6)),
        gzip.compress(pickle.dumps(plain)),
        written(joblib.dump, plain),
        written(joblib.dump, plain, compress=3),
        written(torch.save, torch.ones(3)),
        written(lambda value, stream: np.save(stream, value), objects),
        written(lambda value, stream: np.savez_compressed(stream, value), objects),
    ]
    assert all(map(holds_pickle, contents))


def test_plain_files_are_not_taken_for_pickles():
    # A safetensors file begins with its header's length, which may look like a pickle's start.
    tensors = [save({"w" * length: np.ones(2)}) for length in range(560, 620)]
    arrays = written(lambda value, stream: np.savez(stream, value), np.arange(5.0))
    assert any(content.startswith(b"\x80\x02") for content in tensors)
    assert not any(map(holds_pickle, [b"", b"0.5", b"N.", b'{"a": 1}', arrays, *tensors]))
