import random
import textwrap

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from benchmarks.mentions import TERMS, hard_sentences, negation_f1, statuses_of
from benchmarks.real_text import visit_notes
from ehrkit import EhrkitError, Examples
from ehrkit.text import Corpus, Status, mentions, token_statuses

SENTENCES = hard_sentences()


def found(text, *terms, **options):
    rows = mentions([text], terms, **options).rows()
    return [(text[start:end], status) for _, _, start, end, status in rows]


def test_hard_sentences_are_right_unless_marked_as_missed():
    read = SENTENCES.with_columns(got=statuses_of(SENTENCES))
    surprises = read.filter((pl.col("got") != pl.col("status")) != pl.col("missed"))
    assert surprises.select("text", "status", "got").rows() == []


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_any_line_ending(newline):
    lines = SENTENCES.filter(pl.col("text").str.contains("\n"), ~pl.col("text").str.contains("\r"))
    texts, terms = lines["text"], lines["term"]
    expected = mentions(texts, terms)["status"]
    assert mentions(texts.str.replace_all("\n", newline), terms)["status"].equals(expected)


def test_a_status_depends_on_neither_other_texts_nor_other_terms():
    """Texts are joined in one array, and statements without a term are dropped from it."""
    draw = random.Random(0)
    pieces = [word for text in SENTENCES["text"] for word in text.split(" ")]
    pieces += ["gout", "paxil", "\n", ":", "no", "?"] * 200
    texts = [" ".join(draw.choices(pieces, k=draw.randint(1, 12))) for _ in range(4000)]
    together = mentions(texts, ["gout", "paxil"])
    assert together["status"].n_unique() == len(Status)

    apart = mentions([each for text in texts for each in (text, "Gout")], ["gout", "paxil"])
    assert apart.filter(pl.col("text") % 2 == 0).drop("text").equals(together.drop("text"))
    among_all = mentions(texts, ["gout", "paxil", *(p for p in pieces if p.strip())])
    assert among_all.filter(pl.col("term").is_in(["gout", "paxil"])).equals(together)


def test_the_table():
    table = mentions(
        [None, "", "No Chest\n  pain; takes ASA.", " \n"], ["pain", "chest pain", "ASA"]
    )
    assert table.columns == ["text", "term", "start", "end", "status"]
    assert table.rows() == [
        (2, "chest pain", 3, 15, "negated"),
        (2, "pain", 11, 15, "negated"),
        (2, "ASA", 23, 26, "affirmed"),
    ]
    for texts, terms in [([], ["a"]), ([None, ""], ["a"]), (["a"], []), (["b"], ["a"])]:
        assert mentions(texts, terms).equals(table.clear())


def test_offsets_count_characters():
    text = "İstanbul 😀 Straße…\u00a0doesn\u2019t have MÉNIÈRE\u2019S. 抑郁症. Has ﬁbrosis"
    assert found(text, "ménière's", "抑郁", "fibrosis") == [
        ("MÉNIÈRE\u2019S", "negated"),
        ("抑郁", "affirmed"),
        ("ﬁbrosis", "affirmed"),
    ]


def test_terms_are_whole_words_and_no_patterns():
    text = (
        "T2DM, CD4, admit, axb, a.b, HER2+ (left), Paxil20mg, OxyContin, C. diff, ex-smoker, gouty"
    )
    terms = [
        "dm",
        "cd",
        "mi",
        "a.b",
        "her2+",
        "(left)",
        "paxil",
        "oxycontin",
        "c diff",
        "ex smoker",
    ]
    assert [words for words, _ in found(text, *terms, "gout*", ".*", "[")] == [
        *("a.b", "HER2+", "(left)", "Paxil", "OxyContin", "C. diff", "ex-smoker")
    ]
    assert found(text, "gout*", wildcards=True) == [("gouty", "affirmed")]
    assert found("Has coughDenies fever", "cough", "fever") == [
        ("cough", "affirmed"),
        ("fever", "negated"),
    ]


@pytest.mark.parametrize("column", [tuple, iter, pl.Series, pa.array, np.array])
def test_any_column_of_texts(column):
    assert mentions(column([None, "No gout"]), "gout").rows() == [(1, "gout", 3, 7, "negated")]


@pytest.mark.parametrize(
    ("texts", "terms", "message"),
    [
        ([1], ["a"], "texts must be strings"),
        (pl.DataFrame({"text": ["a"]}), ["a"], "one column"),
        (["a"], [" "], "terms is empty"),
    ],
)
def test_bad_input(texts, terms, message):
    with pytest.raises(EhrkitError, match=message):
        mentions(texts, terms)


def test_texts_beyond_one_batch():
    table = mentions(["Has gout", "no gout, " * 250_000, "Has gout"], ["gout"])
    assert table.group_by("text", "status").len().sort("text").rows() == [
        (0, "affirmed", 1),
        (1, "negated", 250_000),
        (2, "affirmed", 1),
    ]


def test_tokens_have_the_status_of_their_mentions(tmp_path):
    texts = ["", "Né e.g. [**A b**] doesn't have gout.Takes p.o. Paxil", "?!", "Mom: gout,asthma"]
    examples = Examples.from_frames(
        pl.DataFrame({"patient": range(4)}),
        notes=pl.DataFrame({"patient": range(4), "text": texts}),
        whole_record=True,
        scratch=tmp_path,
    )
    corpus = Corpus.of(examples)
    read = zip(
        corpus.words.gather(corpus.notes.values), token_statuses(examples).values, strict=True
    )
    assert [pair for pair in read if pair[0] in ("né", "gout", "takes", "paxil", "asthma")] == [
        ("né", Status.AFFIRMED),
        ("gout", Status.NEGATED),
        ("takes", Status.AFFIRMED),
        ("paxil", Status.AFFIRMED),
        ("gout", Status.FAMILY),
        ("asthma", Status.FAMILY),
    ]


@pytest.mark.usefixtures("shared_data")
def test_real_notes_read_the_same_wrapped_or_in_capitals():
    notes = visit_notes()
    wrapped = ["\n".join(textwrap.fill(line, 65) for line in note.split("\n")) for note in notes]
    status = mentions(notes, TERMS)["status"]
    for changed in (wrapped, notes.str.to_uppercase()):
        assert (mentions(changed, TERMS)["status"] != status).mean() < 0.01


@pytest.mark.usefixtures("shared_data")
def test_negex():
    assert negation_f1(slice(None)) >= 0.96


def test_no_longer_phrase_swallows_a_plain_negation():
    frames = {
        "He is not {} {}.": "taking,on,using,receiving,currently on,really taking,being given",
        "Not {} {}.": "taking,on,using,prescribed,started on,given,treated with",
        "She does not {} {}.": "take,use,have,report,endorse,describe,show,need,present with",
        "She has never {} {}.": "taken,used,had,tried,received,reported,been on,been given",
        "Denies {} {}.": "taking,using,having,any,ever using,a history of",
        "There is no {} {}.": "evidence of,sign of,history of,known,recent,mention of,need for",
    }
    for term in ("sertraline", "gout"):
        texts = [
            frame.format(words, term) for frame, all in frames.items() for words in all.split(",")
        ]
        statuses = mentions(texts, [term])["status"]
        assert [t for t, s in zip(texts, statuses, strict=True) if s != "negated"] == []
