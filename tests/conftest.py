import json
import os
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ehrkit
from ehrkit.cli.main import app
from ehrkit.core.contracts.registry import registry
from tests.clinic import clinic_tables, store_from


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public test data, which is not part of the project."""
    folder = os.environ.get("EHRKIT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EHRKIT_TEST_DATA does not name a folder")
    return Path(folder).absolute()


class Cli:
    def __call__(self, *words, status=0):
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)

    def refusal(self, *words):
        """The message of a command that must end as a user's mistake."""
        result = self(*words, status=2)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs commands in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EHRKIT_DB", raising=False)
    return Cli()


@pytest.fixture(scope="session")
def clinic_original(tmp_path_factory):
    return store_from(tmp_path_factory.mktemp("clinic"), clinic_tables())


@pytest.fixture
def clinic(clinic_original, tmp_path):
    """A small store of its own, at the default place for `cli`. See `tests.clinic`."""
    return ehrkit.open(shutil.copy(clinic_original.path, tmp_path / "ehrkit.duckdb"))


@pytest.fixture
def fresh_registry():
    """Forgets the plugins that a test adds."""
    registry.cache_clear()
    yield
    registry.cache_clear()
