import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest

from ehrkit.core.store.scratch import resumable_folder, scratch_folder
from tests.platforms.windows import windows_rules

ROOT = Path(__file__).parents[2]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="The rules are enforced by /proc.")


@pytest.fixture
def rules(tmp_path, monkeypatch):
    monkeypatch.setattr("ehrkit.core.base.files._PAUSES", ())
    with windows_rules(tmp_path):
        yield


@pytest.mark.slow
@pytest.mark.parametrize("models", ["lasso", "han hcet lightgbm fusion transformer"])
def test_a_study_keeps_to_windows_rules(tmp_path, models):
    # ASCII stands in for Windows-1252, and is stricter.
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    settings = os.environ | locale | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(ROOT)}
    settings.pop("EHRKIT_DB", None)
    command = [sys.executable, "-m", "tests.platforms.study", *models.split()]
    done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert "place\nŁódź ≥ 5\n".encode() in done.stdout


@on_linux
def test_the_rules_see_other_libraries_files(rules, tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb"), pytest.raises(PermissionError):
        (tmp_path / "a.duckdb").rename(tmp_path / "b.duckdb")
    (tmp_path / "a.duckdb").unlink()
    for name in ("12:30.csv", "aux.txt", "etc."):
        with pytest.raises(OSError, match="no such name"):
            (tmp_path / name).touch()


@on_linux
def test_a_result_that_is_open_elsewhere_is_kept(rules, clinic, cli):
    Path("risks.csv").write_bytes(b"earlier")
    with Path("risks.csv").open("rb") as excel:
        assert "has it open" in cli.refusal("sql", "SELECT 1", "--out", "risks.csv")
        assert excel.read() == b"earlier"


@on_linux
@pytest.mark.parametrize("space", [scratch_folder, lambda store: resumable_folder(store, "fit")])
def test_a_file_that_is_still_mapped_goes_with_the_next_command(rules, tmp_path, space):
    with space(tmp_path / "store") as folder:
        kept = np.memmap(folder / "tokens", np.int32, "w+", shape=4)
    assert (folder / "tokens").exists()
    del kept
    with scratch_folder(tmp_path / "store"):
        pass
    assert not [*tmp_path.iterdir()]
