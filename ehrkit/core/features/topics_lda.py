"""Latent Dirichlet allocation: two ways to learn a topic-word matrix, and one way to apply it."""

import numpy as np
from scipy import sparse

from ehrkit.core.base.progress import progress
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.text.ragged import Ragged, offsets_of

_TOPIC_PRIOR = 0.1
_WORD_PRIOR = 0.01
_SWEEPS_PER_PASS = 20
_INFERENCE_STEPS = 20
_CACHE_FLOATS = 2**17
_WIDTH_STEP = 8


def train(counts: sparse.csr_array, options: TopicOptions, seed: int) -> np.ndarray:
    """Each topic's distribution over words, (topics, words), from notes that are not empty."""
    engine = _train_tomotopy if options.engine == "tomotopy" else _train_gensim
    weights = engine(counts, options, seed % 2**31)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _train_tomotopy(counts: sparse.csr_array, options: TopicOptions, seed: int) -> np.ndarray:
    import tomotopy

    model = tomotopy.LDAModel(k=options.count, alpha=_TOPIC_PRIOR, eta=_WORD_PRIOR, seed=seed)
    # Inference assumes this prior, so training must not move it.
    model.optim_interval = 0
    repeats = counts.data.astype(np.intp)
    names = np.arange(counts.shape[1]).astype(str).astype(object)
    starts = offsets_of(repeats)[counts.indptr[1:-1]]
    for note in np.split(np.repeat(counts.indices, repeats), starts):
        model.add_doc(names[note].tolist())
    with progress("Learning topics", options.iterations) as advance:
        for done in range(0, options.iterations, 10):
            sweeps = min(10, options.iterations - done)
            # The result would change with the number of workers.
            model.train(sweeps, workers=1)
            advance(sweeps)
    weights = np.full((options.count, counts.shape[1]), _WORD_PRIOR)
    used = np.array(list(model.used_vocabs), np.intp)
    for topic in range(options.count):
        weights[topic, used] = model.get_topic_word_dist(topic, normalize=False)
    return weights


def _train_gensim(counts: sparse.csr_array, options: TopicOptions, seed: int) -> np.ndarray:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    with progress("Learning topics"):
        model = LdaModel(
            Sparse2Corpus(sparse.csr_matrix(counts), documents_columns=False),
            num_topics=options.count,
            id2word={word: str(word) for word in range(counts.shape[1])},
            alpha=_TOPIC_PRIOR,
            eta=_WORD_PRIOR,
            passes=-(-options.iterations // _SWEEPS_PER_PASS),
            chunksize=min(2000, max(counts.shape[0] // 10, 1)),
            eval_every=None,
            random_state=seed,
        )
    return model.get_topics()


def infer(counts: sparse.csr_array, topic_words: np.ndarray) -> np.ndarray:
    """Each note's topic shares, by a fixed number of EM steps. An empty note gets zeros."""
    word_topics = np.ascontiguousarray(topic_words.T)
    shares = np.zeros((counts.shape[0], len(topic_words)), np.float32)
    lengths = Ragged(counts.indices, counts.indptr).lengths
    # A note's padding depends on that note alone, so its shares do too, to the last bit.
    widths = -(-lengths // _WIDTH_STEP) * _WIDTH_STEP
    for width in np.unique(widths[widths > 0]):
        alike = np.flatnonzero(widths == width)
        at_once = max(_CACHE_FLOATS // (width * len(topic_words)), 1)
        for rows in np.split(alike, range(at_once, len(alike), at_once)):
            filled = np.arange(width) < lengths[rows, None]
            entries = (counts.indptr[rows, None] + np.arange(width)) * filled
            shares[rows] = _fit_shares(
                word_topics[counts.indices[entries]], counts.data[entries] * filled
            )
    return shares


def _fit_shares(likelihood: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`likelihood` is (notes, words, topics) and `counts` is (notes, words)."""
    weights = np.ones((len(counts), likelihood.shape[2]), np.float32)
    for _ in range(_INFERENCE_STEPS):
        expected = (likelihood @ weights[:, :, None])[:, :, 0]
        weights *= ((counts / expected)[:, None, :] @ likelihood)[:, 0, :]
        weights += _TOPIC_PRIOR
    return weights / weights.sum(axis=1, keepdims=True)
