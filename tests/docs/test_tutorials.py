"""Both tutorials run from an empty folder, and find what their text says that they find."""

import json
import subprocess
import sys

import pytest

import ehrkit
from tests.docs.blocks import ROOT, blocks_of, follow

TUTORIAL = ROOT / "docs" / "tutorial.md"


def in_one_line(text):
    return " ".join(text.split())


def test_the_tutorial(tmp_path, capfd):
    follow(TUTORIAL, tmp_path)

    printed = in_one_line(" ".join(capfd.readouterr()))
    for block in blocks_of(TUTORIAL, "text"):
        for line in block.code.splitlines():
            assert in_one_line(line) in printed
    assert "knows 100% of the 19,804 lab results" in printed

    north, south = ehrkit.open("ehrkit.duckdb").runs()
    for run in (north, south):
        assert run.metrics["auroc"]["value"] == pytest.approx(0.74, abs=0.02)
    assert south.metrics["calibration_intercept"]["value"] == pytest.approx(0.5, abs=0.1)

    lines = TUTORIAL.read_text(encoding="utf-8").splitlines()
    quoted = " ".join(line.removeprefix("> ") for line in lines if line.startswith("> "))
    assert quoted
    assert quoted in (north.folder / "paper" / "methods.txt").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_notebook():
    book = json.loads((ROOT / "docs" / "notebook.ipynb").read_text(encoding="utf-8"))
    names = {}
    for cell in book["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    for shown in ("store", "cohort", "fuller"):
        assert "<table>" in names[shown]._repr_html_()
    assert "Creatinine" in names["strongest"]["description"]
    assert names["differences"].filter(metric="c_index")["difference"].item() > 0


def test_a_store_opens_in_jupyter_without_its_widgets():
    """DuckDB then refuses any setting of its progress bar. It knows Jupyter by these signs."""
    program = """
import sys, types
kernel = types.SimpleNamespace(config={"IPKernelApp": {}})
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: kernel)
sys.modules["ipywidgets"] = None
import ehrkit
ehrkit.synth("table", "practice", patients=5)
print(ehrkit.open().draft("table", "practice/north.csv"))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "patient_id: MRN" in done.stdout, done.stderr
