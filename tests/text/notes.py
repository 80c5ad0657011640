"""Small snapshots of notes, and the obvious tokeniser."""

import re
import unicodedata
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.model import FitContext

START = datetime(2020, 1, 1)


def examples_with(folder, records, labels=None):
    """One patient per record: a list of texts a day apart, or of (minute or None, text)."""
    rows = []
    for example, record in enumerate(records):
        for day, note in enumerate(record):
            minute, text = note if isinstance(note, tuple) else (day * 24 * 60, note)
            time = None if minute is None else START + timedelta(minutes=int(minute))
            rows.append((example, time, text))
    schema = {"patient": pl.Int64, "time": pl.Datetime, "text": pl.String}
    return Examples.from_frames(
        pl.DataFrame({"patient": np.arange(len(records))}),
        notes=pl.DataFrame(rows, schema=schema, orient="row"),
        labels=None if labels is None else np.array(labels).reshape(len(records), -1),
        whole_record=True,
        scratch=folder,
    )


def context_in(folder, **settings):
    (folder / "scratch").mkdir(parents=True)
    return FitContext(seed=0, scratch=folder / "scratch", shared=folder / "shared", **settings)


_REDACTION = re.compile(r"\[\*\*[^\[\]]*\*\*\]|___+")
_TOKEN = re.compile(
    r"((?:dr|mr|mrs|vs|e\.g|i\.e|p\.o|[bt]\.i\.d)\.|[^\W_]+(?:\.[0-9][^\W_]*|'[^\W_]+)*|___)"
    r"""|[.!?]["')\]]*(?:\s|$)|[\n\r]"""
)


def obvious_sentences(text):
    """A loop over regular-expression matches, for scripts that use spaces."""
    text = unicodedata.normalize("NFKC", _REDACTION.sub(" ___ ", text)).lower()
    sentences = [[]]
    for word in _TOKEN.findall(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")):
        if not word or len(sentences[-1]) == 64:
            sentences.append([])
        if word:
            sentences[-1].append(word)
    return [sentence for sentence in sentences if sentence]
