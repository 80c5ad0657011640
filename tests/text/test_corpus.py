from collections import Counter

import numpy as np
import polars as pl
import pytest

from ehrkit.core.base.resources import Resources, using
from ehrkit.core.text import corpus as corpus_module
from ehrkit.core.text.corpus import Corpus
from ehrkit.core.text.vocabulary import WordVocabulary
from tests.text.notes import context_in, examples_with, obvious_sentences


def read_back(folder, texts):
    corpus = Corpus.of(examples_with(folder, [texts]))
    words = corpus.words.to_numpy()[corpus.sentences.values]
    sentences = [part.tolist() for part in np.split(words, corpus.sentences.offsets[1:-1])]
    starts = corpus.first_sentences
    return [sentences[starts[note] : starts[note + 1]] for note in range(len(corpus))]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("No fever. BP 98.6!\nWell", ["no fever", "bp 98.6", "well"]),
        (
            "Dr. [**Last Name (STitle) 12**] saw[**2164-3-9**]. Ms ____.",
            ["dr. ___ saw ___", "ms ___"],
        ),
        ("Übelkeit, fie\u0300vre; боль. बुखार", ["übelkeit fièvre боль", "बुखार"]),
        ("发热。咳嗽", ["发 热", "咳 嗽"]),
        ("Doesn\u2019t smoke\r\n\r\n(ever.) Fine", ["doesn't smoke", "ever", "fine"]),
        ("a " * 130, [" ".join("a" * 64)] * 2 + ["a a"]),
        (" ... ", []),
        ("", []),
    ],
)
def test_sentences_and_tokens(tmp_path, text, sentences):
    assert [" ".join(sentence) for sentence in read_back(tmp_path, [text])[0]] == sentences


def test_equals_a_regex_loop_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_module, "_BATCH_BYTES", 1)
    parts = [*"aB7é..  \n\t,!?')\u00a0", "dr", "[**", "**]", " ___ ", "word " * 40]
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(parts, rng.integers(30))) for _ in range(1500)]
    with using(Resources(threads=2)):
        assert read_back(tmp_path, texts) == [obvious_sentences(text) for text in texts]


def test_equals_a_regex_loop_on_real_notes(tmp_path, shared_data):
    texts = pl.read_csv(shared_data / "text-visit-notes" / "train.csv")["note"].to_list()
    assert read_back(tmp_path, texts) == [obvious_sentences(text) for text in texts]


def test_vocabulary_ignores_other_patients(tmp_path):
    train = [["cough cough fever", "rash"], ["fever rash"], ["fever ache"]]
    tables = []
    for name, other in (("a", "zebra ache ache"), ("b", "rash cough")):
        examples = examples_with(tmp_path / name, [[other], *train])
        tables.append(
            WordVocabulary.learn(examples.take([1, 2, 3]), context_in(tmp_path / name)).table
        )
    assert tables[0].rows() == tables[1].rows() == [("fever", 3, 3), ("rash", 2, 2)]


def test_counts_equal_a_counter(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_module, "_BLOCK_TOKENS", 25)
    rng = np.random.default_rng(1)
    records = [
        [" ".join(map(str, rng.zipf(1.5, rng.integers(20)))) for _ in range(rng.integers(4))]
        for _ in range(40)
    ]
    examples = examples_with(tmp_path, records)
    vocabulary = WordVocabulary.learn(examples, context_in(tmp_path))
    bags = [Counter(" ".join(record).split()) for record in records]
    expected = [[bag[word] for word in vocabulary.words] for bag in bags]
    assert vocabulary.counts(examples).toarray().tolist() == expected
    assert vocabulary.coverage(examples) == (np.sum(expected), sum(bag.total() for bag in bags))
