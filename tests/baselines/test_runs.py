import re
from pathlib import Path

import pytest

import ehrkit
from tests.clinic import QUERY

MANUAL = Path(__file__).parents[2] / "docs" / "models" / "baselines.md"


@pytest.mark.slow
def test_the_manuals_models_run_beside_the_lasso(cli, clinic, fresh_registry):
    plugins = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    Path("trees.py").write_text("\n".join(plugins))
    options = ["--plugin", "trees.py", "-o", "modalities=diagnoses,demographics"]
    runs = cli.json(
        "run", "extra-trees,lasso,lasso-and-trees", "custom", "--query", QUERY, *options
    )
    assert [run["metrics"]["auroc"]["value"] > 0.75 for run in runs] == [True, True, True]
    assert "ICD9CM 428" in (ehrkit.load_run(runs[1]["run"]).folder / "report.html").read_text()


def test_a_given_penalty_is_used_and_not_called_tuned(clinic):
    models = [ehrkit.model("lasso", penalty=penalty) for penalty in (0.1, 1e6)]
    options = {"modalities": "diagnoses"}
    weak, strong = clinic.run(models, "custom", query=QUERY, options=options)
    assert weak.metrics["auroc"]["value"] > 0.75
    assert strong.metrics["auroc"]["value"] == 0.5
    assert "cross-validation" not in weak.record.method.text
