import gzip

import numpy as np
import pytest

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.features.notes import NoteFeatures
from ehrkit.core.features.notes_options import NoteOptions
from ehrkit.core.text.segmentation import segment
from ehrkit.core.text.vocabulary import WordVocabulary
from ehrkit.core.text.word_vectors import read_vectors
from tests.text.notes import context_in, examples_with


def obvious_groups(times, limit):
    groups = [[time] for time in times]
    while len(groups) > 1:
        span, at = min((groups[i + 1][-1] - groups[i][0], i) for i in range(len(groups) - 1))
        if span > limit:
            break
        groups[at : at + 2] = [groups[at] + groups[at + 1]]
    return groups


def test_segmentation_equals_merging_one_pair_at_a_time():
    random = np.random.default_rng(0)
    for _ in range(300):
        widest, limit = random.choice([2, 3, 6, 50]), random.integers(1, 40)
        records = [random.integers(widest, size=random.integers(25)).cumsum() for _ in range(4)]
        owners = np.repeat(range(4), [len(record) for record in records])
        times = np.concatenate(records)
        groups = np.split(times, np.flatnonzero(segment(owners, times, limit))[1:])
        expected = [group for record in records for group in obvious_groups(record, limit)]
        assert [group.tolist() for group in groups] == expected


def test_segments_thousands_of_evenly_spaced_notes():
    begins = segment(np.zeros(5000, int), np.arange(5000) * 10, 75)
    assert np.flatnonzero(begins).tolist() == list(range(0, 5000, 8))


def fitted(folder, records, span="1h", suggested="1h", **options):
    examples = examples_with(folder, records)
    context = context_in(folder, note_span=suggested)
    features = NoteFeatures(NoteOptions(dimensions=4, **options), span).fit(examples, context)
    return features, features.transform(examples), context


@pytest.mark.parametrize(
    ("span", "suggested", "groups"),
    [
        ("auto", "1h", [[4], [5], [1], [0, 2], [3]]),
        ("auto", "15h", [[4], [5], [1, 0, 2, 3]]),
        ("1h", "15h", [[4], [5], [1], [0, 2], [3]]),
        ("none", "1h", [[4], [5], [1], [0], [2], [3]]),
        ("all", "1h", [[4, 5, 1, 0, 2, 3]]),
    ],
)
def test_groups_follow_time_and_undated_notes_come_first(tmp_path, span, suggested, groups):
    record = [(minute, "ache") for minute in (50, 0, 70, 120, None, None)] + [(60, "...")]
    _, notes, context = fitted(tmp_path, [record, [], ["ache"]], span, suggested)
    assert notes.groups_per_example.tolist() == [len(groups), 0, 1]
    first = notes.take(np.array([0]))
    assert [g.tolist() for g in np.split(first.notes[:, 0], first.group_offsets[1:-1])] == groups
    assert context.remarks[0].startswith("1 of 3 training examples have no note text")


def test_the_budget_keeps_the_latest_whole_sentences(tmp_path):
    old, middle, new = "old " * 30, "middle " * 20 + ". " + "later " * 20, "new " * 40
    features, notes, context = fitted(tmp_path, [[old, middle, new]] * 2, max_tokens=64)
    words = features.vocabulary.words.gather(notes.words().values - 1)
    assert words.to_list() == (["later"] * 20 + ["new"] * 40) * 2
    assert "100 tokens (45.5%)" in context.remarks[0]


def test_word_vectors_ignore_test_notes(tmp_path):
    train = [[f"chest pain {i % 5} since {i % 3} days " * 9] for i in range(30)]
    vectors = []
    for name, other in (("a", ["pain"]), ("b", ["since when", "days 2"])):
        examples = examples_with(tmp_path / name, [other, *train]).take(range(1, 31))
        features = NoteFeatures(NoteOptions(dimensions=8), "1h")
        vectors.append(features.fit(examples, context_in(tmp_path / name)).vectors)
    np.testing.assert_array_equal(*vectors)


def test_notes_without_a_shared_word_are_refused(tmp_path):
    with pytest.raises(EhrkitError, match="No word occurs"):
        fitted(tmp_path, [["one"], ["two"], []])


@pytest.fixture
def vocabulary(tmp_path):
    return WordVocabulary.learn(
        examples_with(tmp_path, [["3 at fièvre rash"]] * 2), context_in(tmp_path)
    )


def binary_entry(word, *numbers):
    return f"{word} ".encode() + np.array(numbers, np.float32).tobytes() + b"\n"


GLOVE = "Fièvre 1 2\nat home 7 7\nfièvre 8 8\nother 9 9\nat 3 4\n"
VECTOR_FILES = {
    "glove.txt": GLOVE.encode(),
    "windows.txt": GLOVE.replace("\n", " \r\n").encode("utf-8-sig"),
    "word2vec.txt.gz": gzip.compress(f"3 2\n{GLOVE}".encode(), mtime=0),
    "word2vec.bin": b"2 2\n" + binary_entry("Fièvre", 1, 2) + binary_entry("at", 3, 4),
}


@pytest.mark.parametrize("name", VECTOR_FILES)
def test_reads_vector_files(tmp_path, vocabulary, name):
    (tmp_path / name).write_bytes(VECTOR_FILES[name])
    expected = [[np.nan] * 2, [3, 4], [1, 2], [np.nan] * 2]
    np.testing.assert_array_equal(read_vectors(tmp_path / name, vocabulary), expected)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"at 1 2 3\nrash 1 2", "line 2 has 2 numbers, not 3"),
        ("a.txt", b"other 1 2", "no word of the training notes"),
        ("a.txt", b"at nan 2", "not finite"),
        ("a.txt", VECTOR_FILES["word2vec.bin"], "named \\*.bin"),
        ("a.bin", VECTOR_FILES["word2vec.bin"][:-6], "cannot be read"),
        ("a.gz", VECTOR_FILES["word2vec.txt.gz"][:-12], "cannot be read"),
        ("absent.txt", None, "No such file"),
    ],
)
def test_bad_vector_files_are_explained(tmp_path, vocabulary, name, content, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(EhrkitError, match=cause):
        read_vectors(tmp_path / name, vocabulary)
