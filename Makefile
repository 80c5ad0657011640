PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
TESTS := not slow

# The public test data is not part of the project. Tests that need it skip without it.
ifneq ($(wildcard ../shared/data),)
export EHRKIT_TEST_DATA ?= $(abspath ../shared/data)
endif

# Libraries are installed uncompiled. Without a cache, each process of a test would compile them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-all lint pytest docs reference benchmarks constraints

install: $(INSTALLED)

# On Linux, PyPI's torch is the CUDA build of several GB. The CPU build is taken from a source that
# pip already knows, else from PyTorch's own index.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
ifeq ($(shell uname -s),Linux)
	$(BIN)/pip install --quiet --no-deps "$$(grep ^torch== constraints.txt)+cpu" 2>/dev/null || \
	$(BIN)/pip install --quiet --no-deps "$$(grep ^torch== constraints.txt)+cpu" \
		--index-url https://download.pytorch.org/whl/cpu
endif
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/ehrkit demo

# mypy uses one core, so the tests run beside it.
test: install
	$(MAKE) --jobs 2 lint pytest

test-all:
	$(MAKE) test TESTS=

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m "$(TESTS)"

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# The manual's reference pages and notebook. A test fails while they are out of date.
reference: install
	$(BIN)/python -m docs.tools.generate

benchmarks: install
	$(BIN)/python -m benchmarks.commands

# Pins what is installed now. Run it after upgrading a library and seeing the tests pass.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
