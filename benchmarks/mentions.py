"""The accuracy of `ehrkit.text.mentions`, and its speed beside medspaCy 1.3.1.

medspaCy needs an environment of its own:

    python -m venv peer && peer/bin/pip install medspacy==1.3.1
    python -m benchmarks.mentions [peer/bin/python]
"""

import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import polars as pl

from benchmarks.real_text import data_folder, visit_notes
from ehrkit.text import mentions

TERMS = [
    *("pain", "fever", "chills", "nausea", "vomiting", "hypertension", "diabetes", "depression"),
    *("swelling", "edema", "cough", "shortness of breath", "numbness", "tingling", "murmur"),
    *("murmurs", "rash", "fracture", "headache", "weakness", "tenderness", "lisinopril"),
    *("metformin", "ibuprofen", "surgery", "infection", "anxiety", "dizziness", "cancer"),
]

# Its default pipeline: sentences, terms and ConText. Loading is not timed, on either side.
MEDSPACY = """
import json, sys, time
import medspacy
from loguru import logger
from medspacy.ner import TargetRule

logger.remove()
notes, terms = json.load(sys.stdin)
nlp = medspacy.load()
nlp.get_pipe("medspacy_target_matcher").add([TargetRule(term, "TERM") for term in terms])
nlp(notes[0])
began = time.process_time()
found = [entity._.is_negated for note in nlp.pipe(notes) for entity in note.ents]
print(time.process_time() - began, len(found))
"""


def hard_sentences():
    """Model-labelled. The term stands in angle brackets; `missed` marks those read wrongly."""
    marked = pl.col("text").str.replace_all(r"\\n", "\n").str.replace_all(r"\\r", "\r")
    return pl.read_csv(Path(__file__).with_name("hard_sentences.csv")).with_columns(
        text=marked.str.replace("<([^>]*)>", "$1"),
        term=marked.str.extract("<([^>]*)>"),
        start=marked.str.extract("^([^<]*)").str.len_chars().cast(pl.Int64),
    )


def statuses_of(sentences):
    """The status of each row's `term` at its `start`, or null if it is not found."""
    found = mentions(sentences["text"], sentences["term"])
    wanted = sentences.select("term", "start", text=pl.int_range(pl.len()))
    return wanted.join(found, ["text", "term", "start"], "left", maintain_order="left")["status"]


def negation_f1(rows):
    """On the NegEx kit, whose concepts stand in capitals. One that is not found is affirmed."""
    file = data_folder("negex") / "sentences.tsv"
    kit = pl.read_csv(file, separator="\t", has_header=False, quote_char=None)[rows]
    terms, texts, labels = (kit.to_series(column) for column in (2, 3, 4))
    found = mentions(texts, terms)
    spelled = pl.lit(texts).gather("text").str.slice("start", pl.col("end") - pl.col("start"))
    own = (
        found.filter(pl.col("term") == pl.lit(terms).gather("text"))
        .sort(spelled != spelled.str.to_uppercase(), maintain_order=True)
        .unique("text", keep="first")
    )
    predicted, true = (
        set(own.filter(status="negated")["text"]),
        set((labels == "Negated").arg_true()),
    )
    return 2 * len(predicted & true) / (len(predicted) + len(true))


def cpu_seconds(texts):
    began = time.process_time()
    mentions(texts, TERMS)
    return time.process_time() - began


def main():
    halves = {"odd rows": slice(0, None, 2), "even rows": slice(1, None, 2), "all": slice(None)}
    for name, rows in halves.items():
        print(f"NegEx, {name}: F1 {negation_f1(rows):.3f}")
    sentences = hard_sentences()
    right = statuses_of(sentences) == sentences["status"]
    print(f"Hard sentences, on which the rules were mended: {right.sum()} of {len(right)}")

    notes = visit_notes().to_list()
    wrapped = ["\n".join(textwrap.fill(line, 65) for line in note.split("\n")) for note in notes]
    changed = mentions(notes, TERMS)["status"] != mentions(wrapped, TERMS)["status"]
    print(f"Wrapping at 65 columns changes {changed.sum()} of {len(changed)} statuses")

    whole = "\n\n".join(notes)
    for copies in (2, 20):
        print(
            f"A note of {copies * len(whole) / 1e6:.0f} MB: {cpu_seconds([whole * copies]):.2f} s"
        )
    ours = cpu_seconds(notes)
    print(f"{len(notes)} notes: {ours:.3f} s of CPU, {len(changed)} mentions")
    if len(sys.argv) > 1:
        given = json.dumps([notes, TERMS])
        output = subprocess.check_output([sys.argv[1], "-c", MEDSPACY], input=given, text=True)
        seconds, count = output.split()[-2:]
        print(f"medspaCy: {float(seconds):.1f} s, {count} mentions; {float(seconds) / ours:.0f}x")


if __name__ == "__main__":
    main()
