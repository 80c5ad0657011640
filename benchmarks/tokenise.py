"""Tokenising against a Python regex loop, and the memory that 100 million tokens take.

    python -m benchmarks.tokenise

Both read the same Parquet file and give word ids with sentence breaks. The text is real, and its
numbers are changed in each copy, so that new words keep arriving as they do in clinical notes.
De-identification spans are added.
"""

import re
import resource
import sys
import tempfile
import time
from array import array
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from benchmarks.real_text import abstracts, visit_notes
from ehrkit.core.base.resources import Resources, current_resources, using
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.notes import NoteFeatures
from ehrkit.core.features.notes_options import NoteOptions
from ehrkit.core.models.model import FitContext
from ehrkit.core.text.corpus import Corpus
from ehrkit.core.text.vocabulary import WordVocabulary

NOTES_PER_PATIENT = 30


def write_examples(folder, copies):
    texts = pl.concat([abstracts()["text"].rename("note"), visit_notes()])
    texts = texts.str.replace_all(r"\bpatient\b", "[**Known lastname 1**]")
    note = np.arange(copies * len(texts))
    ids = np.unique(note // NOTES_PER_PATIENT)
    notes = pl.DataFrame({"patient": note // NOTES_PER_PATIENT, "note": note, "time": note * 10**9})
    people = pl.DataFrame({"patient": ids})
    examples = Examples.from_frames(people, notes=notes, whole_record=True, scratch=folder)
    snapshot = examples.snapshot
    with pq.ParquetWriter(
        snapshot.path("texts"), snapshot.scan("texts").collect().to_arrow().schema
    ) as file:
        for copy, numbers in enumerate(np.split(note, copies)):
            changed = texts.str.replace_all("[0-9]+", f"${{0}}{copy}")
            file.write_table(pl.DataFrame({"note": numbers, "text": changed}).to_arrow())
    return examples


def regex_loop(examples):
    """It has simpler rules than ours, which favours it."""
    redaction, end, word = map(re.compile, (r"\[\*\*.*?\*\*\]", r"[.!?]\s|\n", r"\w+(?:[.']\w+)*"))
    ids, tokens, breaks = defaultdict(count().__next__), array("i"), array("q")
    for text in pl.read_parquet(examples.snapshot.path("texts"))["text"]:
        for sentence in end.split(redaction.sub(" ___ ", text).lower()):
            if words := word.findall(sentence):
                tokens.extend(map(ids.__getitem__, words))
                breaks.append(len(tokens))
    return len(tokens)


def tokens_per_second(function, examples):
    began = time.perf_counter()
    return function(examples) / (time.perf_counter() - began)


def ours(examples):
    return len(Corpus.of(examples).notes.values)


def prepare(examples):
    """All that precedes training but the word vectors, which see a sample of bounded size."""
    began, folder = time.perf_counter(), examples.snapshot.folder
    features = NoteFeatures(NoteOptions(), "1h")
    features.vocabulary = WordVocabulary.learn(examples, FitContext(0, folder, folder))
    tokens = features.transform(examples).tokens_per_example.sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return tokens, time.perf_counter() - began, peak


def main():
    with tempfile.TemporaryDirectory() as scratch:
        large = write_examples(Path(scratch, "large"), copies=170)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            tokens, seconds, peak = fresh.submit(prepare, large).result()
        print(f"{tokens:,} tokens prepared in {seconds:.1f} s, at most {peak / 1e9:.2f} GB")

        loop = tokens_per_second(regex_loop, write_examples(Path(scratch, "loop"), 10))
        print(f"regex loop       {loop:12,.0f} tokens a second")
        for threads in sorted({1, current_resources().thread_count}):
            examples = write_examples(Path(scratch, str(threads)), 40)
            with using(Resources(threads=threads)):
                speed = tokens_per_second(ours, examples)
            print(f"ours, {threads:2} threads {speed:12,.0f} tokens a second {speed / loop:5.1f}x")


if __name__ == "__main__":
    main()
