"""Reports of made-up runs, and what a browser would make of a page."""

import csv
import json
from datetime import datetime
from html.parser import HTMLParser

from ehrkit.core.evaluation.characteristics import characteristics
from ehrkit.core.evaluation.summary import summarise
from ehrkit.core.reports.material import Material
from ehrkit.core.runs.record import RunRecord
from tests.evaluation.frames import BINARY, cohort_of

MARKUP = '"><script>alert(1)</script><img src=x onerror=alert(2)>{{ 7*7 }}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.rows, self._pieces = set(), set(), [], []
        self._in_cell = False
        self.feed(html[html.index("<body>") :])
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self._pieces.append(data)
        if self._in_cell:
            self.rows[-1][-1] += data.replace("\N{NO-BREAK SPACE}", " ")

    def row(self, name):
        """The other cells of the last table row that starts with this one."""
        return next(row[1:] for row in reversed(self.rows) if row[0] == name)

    @property
    def is_inert(self):
        """Whether nothing on the page can run or be fetched."""
        active = {"script", "img", "link", "iframe"} & self.tags
        return not active and not {"src", "href", "onerror"} & self.attributes


def record_of(cohort, targets=BINARY, **changes):
    patients = cohort["source_id"].n_unique()
    steps = [
        ("patients in the source", 0, None, patients + 40),
        ("no visit", 25, cohort.height + 15, patients + 15),
        ("under 18", 0, cohort.height + 15, patients + 15),
        ("already depressed", 15, cohort.height, patients),
    ]
    summary = {
        "examples": cohort.height,
        "patients": patients,
        "positives": 0 if cohort["label"].dtype.is_nested() else cohort["label"].sum(),
        "attrition": [
            dict(zip(("step", "excluded", "examples", "patients"), step, strict=True))
            for step in steps
        ],
        "breakdowns": {},
        "tallies": {},
        "caveats": ["Follow-up is assumed."],
    }
    fields = {
        "id": "lasso-1",
        "created": datetime(2024, 5, 6),
        "command": "ehrkit run lasso depression --window 6m",
        "model": "lasso",
        "model_options": {"topics": {"count": 100}, "modalities": ["diagnoses", "topics"]},
        "task": "depression",
        "task_options": {"window": "6m"},
        "protocol": "prospective",
        "question": "Will depression first be recorded within six months?",
        "targets": targets.items,
        "source": "clinic",
        "synthetic": False,
        "seed": 0,
        "cohort": summary | changes.pop("summary", {}),
        "split_patients": {"train": 70, "validation": 15, "test": 20},
        "calibration": "sigmoid",
        "versions": {"ehrkit": "1"},
        "data_fingerprint": "0123abcd",
        "key": "k",
    }
    return RunRecord(**fields | changes)


def material_of(rows, cohort=None, targets=BINARY, sections=(), exact=False, **changes):
    cohort = cohort_of(rows) if cohort is None else cohort
    record = record_of(cohort, targets, **changes)
    metrics = metrics_of(rows, cohort, targets, record.subgroups)
    return Material(record, metrics, sections, cohort, rows, exact=exact)


def read_table(file):
    """The rows after the heading; none if there is no such file."""
    if not file.exists():
        return []
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))[1:]


def metrics_of(predictions, cohort, targets=BINARY, subgroups=()):
    """As they come back from `metrics.json`."""
    metrics = summarise(predictions, cohort, targets, subgroups=subgroups, seed=0)
    metrics["characteristics"] = characteristics(cohort, targets, subgroups)
    return json.loads(json.dumps(metrics, allow_nan=False))
