"""A first vector for each word: learned from the training notes, or read from a file."""

import gzip
import math
import re
import zlib
from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.progress import progress
from ehrkit.core.examples.examples import Examples
from ehrkit.core.text.corpus import Corpus
from ehrkit.core.text.vocabulary import UNKNOWN, WordVocabulary, sample_notes

SAMPLE_TOKENS = 30_000_000
"""Vectors are learned from randomly drawn training notes of about this many tokens."""

_LONGEST_CONTEXT = 10_000  # gensim ignores what lies further into a text.
_MOST_FROM_BINARY_FILE = 1_000_000
_NOISE = 0.3


def learn_vectors(
    train: Examples, vocabulary: WordVocabulary, dimensions: int, seed: int
) -> np.ndarray:
    """Skip-gram vectors (word2vec). A word outside the sample gets NaN."""
    from gensim.models import Word2Vec

    corpus = Corpus.of(train)
    ids, notes = vocabulary.lookup(corpus), sample_notes(train, SAMPLE_TOKENS, seed)
    tokens = int(corpus.notes.lengths_of(notes).sum())
    # A small corpus needs many passes before its vectors are of use: 8 at 400,000 tokens.
    epochs = min(max(round(5000 / math.sqrt(tokens)), 2), 20)

    with progress("Learning word vectors", (epochs + 1) * len(notes)) as advance:

        class Texts:
            def __iter__(self) -> Iterator[list[int]]:
                for start, stop in corpus.notes.offsets[np.stack([notes, notes + 1], axis=1)]:
                    words = ids[corpus.notes.values[start:stop]]
                    words = words[words != UNKNOWN]
                    for at in range(0, len(words), _LONGEST_CONTEXT):
                        yield words[at : at + _LONGEST_CONTEXT].tolist()
                    advance()

        learned = Word2Vec(
            Texts(),
            vector_size=dimensions,
            sg=1,
            # A wide window brings together words on one subject, which is what outcomes follow.
            window=15,
            negative=3,
            sample=1e-4,
            alpha=0.05,
            min_count=1,
            epochs=epochs,
            seed=seed % 2**32,
            workers=1,  # More would race, and no two runs would agree.
        ).wv
    vectors = np.full((len(vocabulary), dimensions), np.nan, np.float32)
    vectors[learned.index_to_key] = learned.vectors
    return vectors


def read_vectors(path: Path, vocabulary: WordVocabulary) -> np.ndarray:
    """Vectors from a GloVe or word2vec file. A word that it lacks gets NaN.

    Letter case is ignored, and the first spelling wins: such files list the commonest first.
    """
    reader = _read_binary if path.name.lower().endswith((".bin", ".bin.gz")) else _read_text
    ids = {word: index for index, word in enumerate(vocabulary.words)}
    found: dict[int, np.ndarray] = {}
    try:
        with progress("Reading word vectors"):
            for word, vector in reader(path, ids):
                found.setdefault(ids[word], vector)
        known = np.array(list(found.values()))
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise EhrkitError(
            f"{path} cannot be read as word vectors ({str(error)[:120]}). Give -o word_vectors a "
            "whole GloVe or word2vec file: UTF-8 text with a word and as many numbers on every "
            "line, or binary and named *.bin."
        ) from None
    if not known.size or not np.isfinite(known).all():
        problem = "values that are not finite" if known.size else "no word of the training notes"
        raise EhrkitError(
            f"{path} holds {problem}. Give -o word_vectors another file, or leave the option out "
            "to learn vectors from the notes."
        )
    vectors = np.full((len(vocabulary), known.shape[1]), np.nan, np.float32)
    vectors[list(found)] = known
    return vectors


def _read_binary(path: Path, wanted: Container[str]) -> Iterator[tuple[str, np.ndarray]]:
    from gensim.models import KeyedVectors

    loaded = KeyedVectors.load_word2vec_format(
        str(path.resolve()), binary=True, unicode_errors="replace", limit=_MOST_FROM_BINARY_FILE
    )
    for word, vector in zip(loaded.index_to_key, loaded.vectors, strict=True):
        if word and word.lower() in wanted:
            yield word.lower(), vector


def _read_text(path: Path, wanted: Container[str]) -> Iterator[tuple[str, np.ndarray]]:
    """A line at a time, since gensim would hold millions of vectors that nobody wants."""
    width = 0
    with (gzip.open if path.suffix.lower() == ".gz" else open)(
        path, "rt", encoding="utf-8-sig"
    ) as file:
        for number, line in enumerate(file, 1):
            word, _, rest = line.replace("\t", " ").partition(" ")
            if word.lower() not in wanted:
                continue
            fields = rest.split()
            width = width or (len(fields) if len(fields) > 1 else 0)
            # word2vec's first line gives two sizes, and a few of GloVe's words contain a space.
            if not width or (len(fields) > width and re.search(r"[^-+.\deE]|^\D+$", fields[0])):
                continue
            if len(fields) != width:
                raise ValueError(f"line {number:,} has {len(fields)} numbers, not {width}")
            yield word.lower(), np.array(fields, np.float32)


def standardise(vectors: np.ndarray, vocabulary: WordVocabulary, seed: int) -> np.ndarray:
    """Centre and scale vectors so that running text has mean 0 and variance 1, and fill gaps.

    Words that are used alike, such as `present` and `absent`, get nearly the same vector. A little
    noise tells every word apart, and is all that a word without a vector starts with.
    """
    known = ~np.isnan(vectors[:, 0])
    weights = vocabulary.table["count"].to_numpy()[known]
    centred = vectors[known] - np.average(vectors[known], axis=0, weights=weights)
    spread = math.sqrt(np.average((centred**2).mean(axis=1), weights=weights))
    result = _NOISE * np.random.default_rng(seed).standard_normal(vectors.shape, np.float32)
    result[known] += centred / (spread or 1)
    return result
