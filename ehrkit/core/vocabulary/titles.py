"""Recognising a condition by the description of a code, where no hierarchy can place the code."""

import re
from collections.abc import Iterable

from ehrkit.core.base.sql import literal

# With one of these, a description is about a condition without saying that the patient has it.
_QUALIFIERS = (
    r"\b(history|h/o|hx|fh|fhx|family|screen\w*|risk|suspect\w*|possible|probable"
    r"|query|rule out|ruled out|r/o|excluded|absent|absence|fear|worried|exposure|contact"
    r"|carrier|prevention|prophyla\w*|vaccin\w*|education|counsel\w*|advice|assessment|scale|score"
    r"|inventory|questionnaire|monitoring|referral|plan|declined|situation|procedure)\b"
    r"|^(no|not|denies|non)\b"
)
_EMPTY_WORDS = {"disorder", "disease", "unspecified", "nos", "of", "the", "and", "or", "mellitus"}
_TEXT = "lower(coalesce(description, code))"
MAY_BE_CONDITION = """(kind = 'diagnosis' OR kind = 'other' AND system IN ('SNOMED', 'OMOP'))
    AND NOT regexp_matches(system, '(?i)^icd|drg|hrg')"""
IS_CONDITION = f"({MAY_BE_CONDITION} AND NOT regexp_matches({_TEXT}, {literal(_QUALIFIERS)}))"
"""Holds for those rows of `code_names` whose description may state a diagnosis."""


def titled(phrases: Iterable[str], whole: Iterable[str] = (), text: str = _TEXT) -> str:
    """A condition on `code_names`: the description has all the words of one of the `phrases`, in
    any order, or is one of the `whole` ones. A word that ends in `*` is the start of a word.
    """
    tests = [
        " AND ".join(map(_has_word, re.findall(r"[^\W_]+\*?", phrase.lower())))
        for phrase in phrases
    ]
    tests += [f"words IN (' {one} ', ' {one} disorder ')" for one in map(_words_of, whole)]
    if not any(tests):
        return "false"
    words = rf"' ' || trim(regexp_replace({text}, '[^\pL\d]+', ' ', 'g')) || ' '"
    return f"list_transform([{words}], lambda words: {' OR '.join(filter(None, tests))})[1]"


def key_words(name: str) -> str:
    """A phrase for `titled` that finds a condition's narrower forms, by the condition's name."""
    words = re.findall(r"[^\W_]+", re.sub(r"\(.*?\)|\[.*?\]", "", name.lower()))
    return " ".join(
        re.sub(r"(?<=\w{5})(ion|ive|ic|ia|es|is|ed|y)$", "*", word)
        for word in words
        if word not in _EMPTY_WORDS
    )


def _words_of(phrase: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", phrase))


def _has_word(word: str) -> str:
    if word.endswith("*"):
        return f"contains(words, ' {word[:-1]}')"
    return f"(contains(words, ' {word} ') OR contains(words, ' {word}s '))"
