"""From MIMIC-III files to mortality examples, side by side with PyHealth 2.1.0.

PyHealth needs its own Python 3.12 environment:

    python3.12 -m venv peer && peer/bin/pip install pyhealth==2.1.0
    python -m benchmarks.peer peer/bin/python

Each side is one script, which reads the same files with its own mortality task. Neither has seen
the data before.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.measuring import measure, python
from benchmarks.mimic_copies import mimic_copies

PYHEALTH = """
import sys
from pyhealth.datasets import MIMIC3Dataset
from pyhealth.tasks import MortalityPredictionMIMIC3

if __name__ == "__main__":
    files, workers, *tables = sys.argv[1:]
    data = MIMIC3Dataset(files, tables, cache_dir="cache", num_workers=int(workers))
    print(len(data.set_task(MortalityPredictionMIMIC3(), num_workers=int(workers))))
"""
TABLES = ["diagnoses_icd", "procedures_icd", "prescriptions", "labevents"]

# As far as `ehrkit run` goes before its first training step: cut examples, as integer arrays.
EXAMPLES = """
import sys
import ehrkit
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.base.resources import using
from ehrkit.core.experiments.preparation import prepare

store = ehrkit.open(memory=sys.argv[1] or None)
task = plugin_class("task", sys.argv[2])(**dict(pair.split("=") for pair in sys.argv[3:]))
with using(store.resources):
    with prepare(store.path, CohortRequest(task, Selection())) as prepared:
        folder = prepared.examples.snapshot.folder
        features = ehrkit.VisitFeatures(["diagnoses", "procedures", "medications", "demographics"])
        features.fit(prepared.examples, ehrkit.FitContext(0, folder, folder))
        print(len(features.transform(prepared.examples)))
"""
INGEST = "import sys, ehrkit; ehrkit.open().ingest('mimic', sys.argv.pop())"


def pyhealth(interpreter, files, tables, workers):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "peer.py").write_text(PYHEALTH)
        return measure(interpreter, "peer.py", files, workers, *tables, folder=folder)


def ehrkit(files):
    with tempfile.TemporaryDirectory() as folder:
        return python(INGEST + EXAMPLES, "", "mortality", files, folder=folder)


def show(work, theirs, ours):
    print(
        f"{work}: PyHealth {theirs}; ehrkit {ours}. {theirs.seconds / ours.seconds:.1f}x as fast, "
        f"in {ours.megabytes / theirs.megabytes:.0%} of the memory."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interpreter", type=lambda path: Path(path).absolute())
    interpreter = parser.parse_args().interpreter
    copies = mimic_copies(100)
    demo = Path(os.environ["EHRKIT_TEST_DATA"], "mimic3-demo").absolute()
    # Small data is quicker without a second worker, so PyHealth gets the better of the two.
    theirs = min(pyhealth(interpreter, demo, TABLES, workers) for workers in (1, 2, 1))
    show("The demo", theirs, min(ehrkit(demo) for _ in range(3)))
    theirs = pyhealth(interpreter, copies, [*TABLES, "noteevents"], workers=2)
    show("100 copies", theirs, ehrkit(copies))


if __name__ == "__main__":
    main()
