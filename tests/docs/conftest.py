import os
from unittest.mock import patch

import pytest


@pytest.fixture(autouse=True)
def own_surroundings(tmp_path, monkeypatch, fresh_registry):
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, EHRKIT_DB=""):
        yield
