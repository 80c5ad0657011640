"""Benchmarks are too long to run here, but a renamed function should not break one unseen."""

import importlib
import pkgutil

import pytest

import benchmarks

# The others run in a peer's own environment.
OURS = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if "_peer" not in each.name]


@pytest.mark.parametrize("name", OURS)
def test_a_benchmark_imports_and_says_what_it_is_for(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
