"""Fits that share a cache: what one learned must not reach another that has fewer examples."""

import numpy as np
import pytest

from ehrkit.core.features.notes import NoteFeatures
from ehrkit.core.features.notes_options import NoteOptions
from ehrkit.core.features.topics import Topics
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.text.vocabulary import WordVocabulary
from tests.text.notes import context_in, examples_with


def words(train, context):
    return WordVocabulary.learn(train, context).words.to_numpy()


def word_vectors(train, context):
    return NoteFeatures(NoteOptions(dimensions=4), "1h").fit(train, context).vectors


def topics(train, context):
    return Topics(TopicOptions(count=2, iterations=5)).fit(train, context).topic_words


@pytest.mark.parametrize("learn", [words, word_vectors, topics])
def test_an_inner_fold_learns_from_its_own_examples_alone(tmp_path, learn):
    records = [["cough and fever " * 20]] * 6 + [["fever zebra " * 30]] * 3
    train, shared = examples_with(tmp_path, records), context_in(tmp_path / "shared")
    fold = train.take(range(6))
    of_all, of_fold = learn(train, shared), learn(fold, shared)
    np.testing.assert_array_equal(of_fold, learn(fold, context_in(tmp_path / "alone")))
    assert not np.array_equal(of_fold, of_all)
