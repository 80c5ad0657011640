"""Every ```bash and ```python block of the manual runs, in order, beside a demo store."""

import os
import shutil

import pytest

import ehrkit
from tests.docs.blocks import PAGES, ROOT, Block, blocks_of, follow, run_bash

PATIENTS = 300
TUTORIALS = ("docs/tutorial.md", "docs/notebook.md")
# Their examples are costly, and repeat what the tests of those models and commands do.
SLOW = (
    "docs/plugins.md", "docs/plugins-check.md", "docs/synthetic.md", "docs/adapters/meds.md",
    "docs/models/fusion.md", "docs/models/han.md", "docs/models/hcet.md",
    "docs/models/transfer.md", "docs/models/transformer.md",
)  # fmt: skip


def pages_with_examples():
    for page in PAGES:
        name = page.relative_to(ROOT).as_posix()
        if name not in TUTORIALS and blocks_of(page, "bash", "python"):
            yield pytest.param(page, id=name, marks=[pytest.mark.slow] if name in SLOW else [])


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """What `ehrkit demo` leaves, but with a model that has hardly been trained."""
    folder = tmp_path_factory.mktemp("manual")
    ehrkit.synth("mimic", folder / "mimic", PATIENTS)
    store = ehrkit.open(folder / "ehrkit.duckdb")
    store.ingest("mimic", folder / "mimic")
    store.run(ehrkit.model("hcet", steps=2, modalities="diagnoses"), "depression", window="6m")
    return folder


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_page(page, demo_folder, tmp_path):
    os.chdir(shutil.copytree(demo_folder, tmp_path / "demo"))
    follow(page, tmp_path)


@pytest.mark.parametrize("command", ["ehrkit nonsense", "ehrkit info | cat", "x=$(ehrkit info)"])
def test_a_failing_command_fails_its_block(command, tmp_path):
    with pytest.raises(AssertionError, match="line 7"):
        run_bash(Block("bash", f"{command}\ntrue", 7), tmp_path / "relay")


def test_the_shell_gets_a_commands_output(tmp_path):
    run_bash(Block("bash", "mkdir a; cd a; ehrkit --version > out", 1), tmp_path / "relay")
    assert (tmp_path / "a" / "out").read_text() == f"ehrkit {ehrkit.__version__}\n"
