"""The words of a `drug:` entry that choose among an ingredient's products, such as `flush`."""

import re
from collections.abc import Sequence
from functools import cache

from ehrkit.core.vocabulary.drug_words import (
    CATIONS,
    FORMS,
    JOINTS,
    ROUTES,
    SALTS,
    SAME_FORMS,
    SHORT_FORMS,
    STRENGTH_UNITS,
)
from ehrkit.core.vocabulary.drugs import brand_words, ingredients_of
from ehrkit.core.vocabulary.notation import Code

_WORD = re.compile(r"[^\W\d_]+|\d+")
_MOST_WORDS = 100
"""`ingredients_of` reads no further."""


def product_words(name: str) -> frozenset[str]:
    """All the words of a name, each in one spelling."""
    return frozenset(map(_spelled, _words(name)))


@cache
def narrowing_words(name: str) -> frozenset[str]:
    """Those that give neither a known drug nor its brand, salt or strength."""
    if not (ingredients := ingredients_of(name)):
        return frozenset()
    words, found = _words(name), set()
    plain = set(_words(" ".join(ingredients))) | (brand_words(name) - FORMS - ROUTES) | JOINTS
    plain_places = _salts_and_strengths(words)
    spans = [word.span() for word in _WORD.finditer(name.lower())]
    for place, (word, (start, end)) in enumerate(zip(words, spans, strict=True)):
        if word in plain or place in plain_places:
            continue
        is_synonym = set(ingredients_of(word) or [""]) <= set(ingredients)
        # A word that the drug cannot be told without is part of its name, as in vitamin C.
        rest = f"{name.lower()[:start]} {name.lower()[end:]}"
        if place >= _MOST_WORDS or (not is_synonym and ingredients_of(rest) == ingredients):
            found.add(_spelled(word))
    return frozenset(found)


def check_exclusions(codes: Sequence[Code]) -> None:
    """Whoever leaves out one salt or strength of a listed drug does not mean to lose it all."""
    drugs = [code for code in codes if code.system == "drug" and not code.exact]
    for code in drugs:
        words = _words(code.code)
        if not code.excluded or not ingredients_of(code.code) or narrowing_words(code.code):
            continue
        stated = {words[place] for place in _salts_and_strengths(words)}
        stated -= set(_words(" ".join(ingredients_of(code.code))))
        listed = [
            other.code
            for other in drugs
            if not other.excluded and ingredients_of(other.code) == ingredients_of(code.code)
        ]
        if listed and not any(stated <= set(_words(name)) for name in listed):
            raise ValueError(
                f"-drug:{code.code} would leave out all of drug:{listed[0]}, since a salt or a "
                f"strength stands for its ingredient. For the products of just that name, write "
                f"-exact:drug:{code.code}"
            )


def _words(name: str) -> list[str]:
    return [SHORT_FORMS.get(word, word) for word in _WORD.findall(name.lower())]


def _spelled(word: str) -> str:
    singular = re.sub(r"(?<=[^\W\d]{3})((?<=sh|ch)es|(?<!s)s)$", "", word)
    return SAME_FORMS.get(singular, singular)


def _salts_and_strengths(words: Sequence[str]) -> set[int]:
    places, in_strength = set(), False
    for place, word in enumerate(words):
        in_strength = word.isdigit() or (in_strength and word in STRENGTH_UNITS)
        # Beside another drug, sodium chloride is what it is given in.
        is_saline = {"sodium", "chloride"} <= {*words[max(place - 1, 0) : place + 2]}
        if in_strength or (word in SALTS | CATIONS and not is_saline):
            places.add(place)
    return places
