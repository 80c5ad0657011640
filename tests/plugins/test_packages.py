"""New packages and the RETAIN example, installed with pip into a folder of their own."""

import ast
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import ehrkit

pytestmark = pytest.mark.usefixtures("fresh_registry")

RETAIN = Path(__file__).parents[2] / "examples" / "retain"
# A hyphen, a keyword, and a module of the standard library.
NEW = {"model": "my-model", "task": "class", "adapter": "json"}


def python(*arguments, **settings):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    packages = [ehrkit.new_plugin(kind, name, folder) for kind, name in NEW.items()]
    packages.append(shutil.copytree(RETAIN, folder / "retain"))
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
    python("-m", "pip", "install", *offline, "--target", folder / "site", *packages)
    return folder


@pytest.fixture
def installed(workshop, monkeypatch):
    monkeypatch.syspath_prepend(workshop / "site")
    yield
    for name in ("my_model", "class", "json"):
        sys.modules.pop(f"ehrkit_{name}", None)


@pytest.mark.slow
def test_their_own_tests_pass(workshop):
    environment = os.environ | {"PYTHONPATH": str(workshop / "site")}
    python(
        "-m", "pytest", *NEW.values(), "retain", "-o", "pythonpath=", cwd=workshop, env=environment
    )


def test_none_would_make_pip_fetch_anything(workshop):
    packages = metadata.distributions(path=[str(workshop / "site")])
    assert [package.requires for package in packages] == [None] * 4


def test_they_work_through_their_entry_points(workshop, installed, cli):
    cli("synth", "mimic", "files", "--patients", 200)
    cli("ingest", "mimic", "files")

    own, retain = cli.json("run", "my-model,retain", "class", "--days", 4, "-o", "epochs=2")

    assert 0.1 < own["cohort"]["positives"] / own["cohort"]["examples"] < 0.9
    assert cli.json("predict", own["run"])
    contributions = ehrkit.load_run(retain["run"]).sections[0][0]
    [table] = contributions.blocks
    assert min(patients for _, _, patients, _ in table.rows) >= ehrkit.MIN_PATIENTS
    assert contributions.title in Path(retain["run"], "report.html").read_text()
    assert cli.json("ingest", "json", workshop / "json")["stored"]["patients"] == 3
    assert "would displace it" in cli.refusal("plugins", "new", "task", "my_model")


def test_the_example_uses_public_names_alone():
    trees = [ast.parse(file.read_text()) for file in RETAIN.rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    used = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ehrkit"
    }
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert used <= set(ehrkit.__all__)
    assert not [line for line in imports if "ehrkit." in line]


@pytest.mark.parametrize("name", ["model", "Big_Net2", "ehrkit", "ehrkit-2d"])
def test_an_awkward_name_gives_a_working_plugin(name, cli):
    folder = Path(cli.json("plugins", "new", "model", name)["folder"])
    [module] = folder.glob("src/*/__init__.py")
    listed = cli.json("plugins", "list", "--plugin", module)["models"]
    assert folder.name == name
    assert name in [model["name"] for model in listed]


@pytest.mark.parametrize(
    ("kind", "name", "cause"),
    [
        ("model", "lasso", "already has the model lasso"),
        ("task", "Mortality", "already has the task mortality"),
        ("task", "ehrkit-models", "would displace it"),
        ("study", "mine", "a model, a task or an adapter"),
        *(("model", name, "cannot name") for name in ("../up", "two words", "1st", "é", "a-", "")),
    ],
)
def test_a_name_that_would_not_work_is_refused(kind, name, cause, cli, tmp_path):
    assert cause in cli.refusal("plugins", "new", kind, name)
    assert not any(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "README.md").write_text("My work")
    assert "already exists" in cli.refusal("plugins", "new", "model", "mine")
    assert [file.read_text() for file in (tmp_path / "mine").iterdir()] == ["My work"]
