"""A user who waits for a cohort sees that it is under way."""

from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import duckdb
import pytest

from ehrkit.core.store import queries


@pytest.fixture
def shown(monkeypatch):
    statuses, has_one = [], Event()

    @contextmanager
    def progress(description):
        yield lambda amount, status: (statuses.append(f"{description}: {status}"), has_one.set())

    monkeypatch.setattr(queries, "progress", progress)
    monkeypatch.setattr(queries, "stderr_console", lambda: SimpleNamespace(is_terminal=True))
    return statuses, has_one


def test_a_long_block_shows_its_time(shown, monkeypatch):
    statuses, has_one = shown
    monkeypatch.setattr(queries, "_QUIET_SECONDS", 0)
    with duckdb.connect() as db, queries.query_progress(db, "Building"):
        assert has_one.wait(30)
    assert statuses[0].startswith("Building: ") and statuses[0].endswith(" s")


def test_a_short_one_shows_nothing(shown, monkeypatch):
    monkeypatch.setattr(queries, "_QUIET_SECONDS", 600)
    with duckdb.connect() as db, queries.query_progress(db, "Building"):
        db.execute("SELECT 1")
    assert shown[0] == []
