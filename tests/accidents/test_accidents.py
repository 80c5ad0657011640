import resource
import shutil
import signal

import numpy as np
import pytest

import ehrkit
from tests.accidents.killing import content, kill_training, kill_writing, start, writing_commands
from tests.clinic import QUERY


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return writing_commands(tmp_path_factory.mktemp("accidents"))


@pytest.mark.parametrize(
    ("name", "how"),
    [(name, signal.SIGKILL) for name in ("ingest", "replace", "save")]
    + [
        pytest.param(*case, marks=pytest.mark.slow)
        for case in [("export", signal.SIGKILL), ("replace", signal.SIGINT)]
    ],
)
def test_a_stopped_write_is_all_or_nothing(commands, tmp_path, name, how):
    kill_writing(*commands[name], tmp_path, np.random.default_rng(how), kills=1, how=how)


@pytest.mark.slow
def test_killed_training_resumes_to_the_same_run(tmp_path):
    kill_training("mime", 150, tmp_path, np.random.default_rng(0), kills=1)


def with_little_space():
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


@pytest.mark.parametrize("name", ["ingest", "replace", "export", "run"])
@pytest.mark.slow
def test_a_full_disk_loses_nothing(commands, tmp_path, name):
    training = (commands["save"][0], ["run", "mime", "custom", "--query", QUERY, "-o", "steps=2"])
    origin, words = commands.get(name, training)
    folder = shutil.copytree(origin, tmp_path / "full")
    with start(folder, *words, preexec_fn=with_little_space) as process:
        errors = process.communicate()[1]
    assert process.returncode == 2 and "Free some space" in errors, errors
    assert content(folder) == content(origin)
    assert ehrkit.open(folder / "ehrkit.duckdb").runs() == []


def test_two_ingests_at_once_both_land(commands, tmp_path):
    origin, words = commands["ingest"]
    folder = shutil.copytree(origin, tmp_path / "both")
    processes = [start(folder, *words, "--source", name) for name in ("a", "b")]
    assert [process.communicate()[1] * process.returncode for process in processes] == ["", ""]
    sources = ehrkit.open(folder / "ehrkit.duckdb").info()["sources"]
    assert [(own["source"], own["patients"]) for own in sources] == [("a", 1500), ("b", 1500)]
