import numpy as np
import pytest

from ehrkit.core.features.topics import Topics
from ehrkit.core.features.topics_options import TopicOptions
from tests.text.notes import context_in, examples_with

THEMES = [
    ["cough", "wheeze", "sputum", "inhaler", "lung"],
    ["knee", "joint", "swelling", "brace", "limp"],
]


def themed(count, seed=0):
    rng = np.random.default_rng(seed)
    return [[" the ".join(rng.choice(THEMES[i % 2], rng.integers(8, 30)))] for i in range(count)]


def fit(folder, records, train, **options):
    examples = examples_with(folder, records)
    context = context_in(folder)
    return Topics(TopicOptions(**options)).fit(examples.take(train), context), examples, context


@pytest.mark.parametrize("engine", ["tomotopy", "gensim"])
def test_finds_themes_whatever_the_test_notes(tmp_path, engine):
    train = np.arange(1, 61)
    topics, examples, _ = fit(
        tmp_path / "a", [["limp"], *themed(60)], train, count=2, engine=engine
    )
    other, *_ = fit(tmp_path / "b", [["new", "lung"], *themed(60)], train, count=2, engine=engine)
    np.testing.assert_array_equal(topics.topic_words, other.topic_words)
    assert sorted(map(sorted, topics.top_words())) == sorted(map(sorted, THEMES))
    shares = topics.shares(examples)[1:]
    lungs = shares[0].argmax()
    assert shares[::2, lungs].min() > 0.9 > 0.1 > shares[1::2, lungs].max()


def test_a_saved_model_gives_a_note_the_same_shares_in_any_company(tmp_path):
    records = themed(60)
    topics, examples, _ = fit(tmp_path / "a", records, np.arange(60), count=7)
    topics.save(tmp_path)
    loaded = Topics(topics.options).load(tmp_path)
    alone = examples_with(tmp_path / "b", [["unheard of"], records[17]])
    np.testing.assert_array_equal(loaded.shares(alone), [np.zeros(7), topics.shares(examples)[17]])
    np.testing.assert_array_equal(loaded.average_shares(alone), loaded.shares(alone)[1])
    assert not loaded.average_shares(alone.take([0])).any()


def test_a_sample_is_remarked_and_rare_words_are_not_shown(tmp_path):
    records = themed(60) + [["smithson " * 50]] * 10
    topics, examples, context = fit(tmp_path, records, np.arange(70), count=3, sample=2000)
    assert "sample" in context.remarks[0]
    assert "smithson" in topics.vocabulary.words
    shown = topics.sections(examples)[0].model_dump_json()
    assert "wheeze" in shown and "smithson" not in shown


@pytest.mark.parametrize("engine", ["tomotopy", "gensim"])
@pytest.mark.parametrize(
    ("records", "count"), [([[], []], 0), ([[""], ["the"]], 0), ([["ache"], ["ache"]], 100)]
)
def test_tiny_corpora(tmp_path, records, count, engine):
    topics, examples, _ = fit(tmp_path, records, [0, 1], engine=engine)
    assert len(topics) == topics.shares(examples).shape[1] == count
    assert np.isfinite(topics.shares(examples)).all()
    assert len(topics.sections(examples)) == bool(count)
