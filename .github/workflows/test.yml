name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt

      - if: runner.os == 'Linux'
        run: pip install --no-deps --constraint constraints.txt torch --index-url https://download.pytorch.org/whl/cpu
      - if: runner.os == 'macOS'
        run: brew install libomp
      - run: pip install --constraint constraints.txt ".[dev]"

      # `make test` keeps to one thread, and it takes several to show a clash of OpenMP runtimes.
      - name: Use the installed package, outside the checkout
        working-directory: ${{ runner.temp }}
        shell: bash
        run: |
          ehrkit demo --patients 500
          ehrkit run lightgbm,fusion,hcet depression --db ehrkit-demo/ehrkit.duckdb

      - if: runner.os != 'Windows'
        run: make test PYTHON=python
      # Many of the other tests use bash, POSIX signals or file modes.
      - if: runner.os == 'Windows'
        run: pytest tests/platforms tests/stored tests/core/test_words.py tests/core/test_application.py -m "not slow"
