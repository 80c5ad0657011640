"""A first vector for each word: learned from the training notes, or read from a file."""

import gzip
import math
import re
import zlib
from collections.abc import Container, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import linalg, sparse

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.progress import progress
from ehrkit.core.examples.examples import Examples
from ehrkit.core.text.corpus import Corpus
from ehrkit.core.text.ragged import Ragged, ranges
from ehrkit.core.text.vocabulary import UNKNOWN, WordVocabulary, sample_notes, singletons

SAMPLE_TOKENS = 30_000_000
"""Vectors are learned from randomly drawn training notes of about this many tokens."""

_LONGEST_PASSAGE = 200
_PASSES = 4
_MOST_FROM_BINARY_FILE = 1_000_000
_NOISE = 0.3


def learn_vectors(
    train: Examples, vocabulary: WordVocabulary, dimensions: int, seed: int
) -> np.ndarray:
    """Latent semantic analysis: a truncated SVD of the TF-IDF matrix of passages by words.

    The SVD is randomised (Halko et al. 2011) and reads a block of passages at a time. A word
    outside the sample gets NaN.
    """
    notes = np.sort(sample_notes(train, SAMPLE_TOKENS, seed))
    blocks = partial(_passages, Corpus.of(train), vocabulary, notes)
    passages, having = 0, np.zeros(len(vocabulary))
    for counts in blocks():
        passages += counts.shape[0]
        having += np.bincount(counts.indices, minlength=len(vocabulary))
    idf = (1 + np.log((1 + passages) / (1 + having))).astype(np.float32)

    shape = (len(vocabulary), min(dimensions, len(vocabulary)))
    # Its own stream, or the noise that `standardise` adds would be this same matrix.
    random = np.random.default_rng([seed, 1])
    image = random.standard_normal(shape, np.float32)
    with progress("Learning word vectors", _PASSES * passages) as advance:
        for _ in range(_PASSES):
            basis = linalg.qr(image, overwrite_a=True, mode="economic")[0]
            basis, image = np.ascontiguousarray(basis), np.zeros(shape, np.float32)
            for counts in blocks():
                counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
                image += counts.T @ (counts @ basis)
                advance(counts.shape[0])
    # A word's row is now what it occurs with, along the strongest directions. Only the direction
    # of that is kept, and common words, which say little, get the shorter vectors.
    lengths = np.linalg.norm(image, axis=1)
    image *= (np.sqrt(idf) / np.where(lengths > 0, lengths, np.nan))[:, None]
    # Rotated at random, so that every coordinate varies about as much as any other.
    rotation = linalg.qr(random.standard_normal((dimensions, dimensions), np.float32))[0]
    return image @ rotation[: shape[1]]


def _passages(
    corpus: Corpus, vocabulary: WordVocabulary, notes: np.ndarray
) -> Iterator[sparse.csr_array]:
    """Blocks of word counts. Each note is cut into equal passages, so that each has one subject."""
    ids = vocabulary.lookup(corpus)
    for text in corpus.in_blocks(singletons(notes)):
        words = ids[text.values]
        known = Ragged(words, text.offsets).keep(words != UNKNOWN)
        pieces = -(-known.lengths // _LONGEST_PASSAGE)
        note = np.repeat(np.arange(len(pieces)), pieces)
        into = ranges(np.zeros_like(pieces), pieces) * known.lengths[note] // pieces[note]
        offsets = np.append(known.offsets[note] + into, len(known.values))
        ones = np.ones(len(known.values), np.float32)
        counts = sparse.csr_array((ones, known.values, offsets), (len(note), len(vocabulary)))
        counts.sum_duplicates()
        yield counts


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
