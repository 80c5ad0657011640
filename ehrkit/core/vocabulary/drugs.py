"""The ingredients in a drug's name, whatever its brand, salt, strength, form or letter case."""

import bz2
import csv
import json
import pickle
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest, write_text
from ehrkit.core.vocabulary.drug_words import (
    ABSENT,
    AFTER_A_COUNT,
    AFTER_A_DOSE,
    ALLERGY_REMEDIES,
    ANIONS,
    CATIONS,
    FORMS,
    ORDER_WORDS,
    SALTS,
    SHORT_FORMS,
    SHORT_PHRASES,
    VEHICLES,
)

_PACKAGE = "drug_named_entity_recognition"
_LONGEST_NAME = 5
"""In words."""
_SHORTEST_SYNONYM = 5
"""In letters. Shorter ones, such as `tris` or `dona`, are too often something else."""
_LONGEST_TEXT = 400
_OTHER_ENDING = re.compile(r"([a-z]{5,}(?:in|on|id|ol|am|il|an))(?:a|o|um)?")
_WORD = re.compile(r"[a-z]+|\d+")
_PARTS = re.compile(r"[/;:+&,]|\b(?:and|with)\b")
_BRACKETS = re.compile(r"[(\[][^()\[\]]*[)\]]")
_NOT_GIVEN = re.compile(
    r"^\W*(allerg(y|ies)\s*(:|-|to\b)|allergic\b|intoleran|do not (give|administer))"
    r"|^((?!\d ?(units?|mg)\b(?!/)).)*\b(pen needles?|test strips?|lancets?)\b"
    r"|^insulin (syringe|needle)|\bplacebo\b",
    re.DOTALL,
)
"""Allergies, warnings, placebos, and supplies that follow no dose."""
_RANGE_END = r"(-\d\d?| ?(-|to|or) ?[3-9])?[ -]?"
_DOSE_NUMBER = re.compile(
    r"(?<= )(?<!# )(?<!\bno )(?<!\bno\. )(?<!omega )("
    r"\d+(?=[.,:]\d| 000|/(7|24)\b| ?(/|per |a )(d|day)\b)"
    rf"|\d+(?={_RANGE_END}({'|'.join(AFTER_A_DOSE)})(?![a-z]))"
    rf"|[1-4](?={_RANGE_END}({'|'.join(AFTER_A_COUNT)})(?![a-z]| ?\d+ (day|dose)))"
    r"|1(?= (tab|cap)))"
)
"""An amount or a time. It is no part of a name, unlike the numbers of Tylenol #3 and omega 3."""
_SALT_WORDS = SALTS | CATIONS | {"alafenamide", "arginine", "erbumine", "hemihydrate", "lysine"}
_AS_SALT = re.compile(
    rf"\bas( the| [a-z]{{5,}})??( ({'|'.join(_SALT_WORDS)})\b)+"
    r"|\bas( [a-z]+ed|( [a-z]+){1,2} [\d.]+ ?(mg|mcg|g))(?=\s*\+|\s*/\s*[a-z]{5})"
)
"""More ingredients may follow a salt, or any short phrase that comes before a plus sign."""
_MEASURING = r"\b(levels?|lvl|troughs?|peak|random|monitor(ing)?|meter(?!\W+dose)|sensor)\b"
_DOSE = re.compile(r"\d ?(?!mcg/ml)(%|(mg|mcg|g|gm|grams?|units?|iu|meq|mmol|ml)\b(?!/d?l\b))")
"""Not a concentration in the blood, such as 15 mg/L."""
_ORDERED = re.compile(
    rf"{_DOSE.pattern}|\b(if|per|for pain|dos(e|ed|ing) by|(goal|target)(?= trough))\b"
    r"|\b(daily|q ?\d+ ?h(rs?)?)(?= ?[-,;.])"
    rf"|(?<!pre\W)(?<!post\W)\b({'|'.join(ORDER_WORDS)})\b(?! (level|trough|peak|random)\b(?! \d))"
)
"""A sign that a drug is given. A route may only describe a test: `post-infusion level`."""
_INSTRUCTION = re.compile(
    r"\b(adjust|aim|avoid|(re)?check|draw|goal|hold|keep|monitor(ing)?|obtain|stop|target)\b"
)
_MONITOR = re.compile(r"[-,;:.(] ?monitor (?!level|trough)\w|monitor (inr|a?ptt|for)\b")
"""The verb, which shows an order even with no dose: `warfarin, monitor INR`."""
_MEDICINES = {"drugbank_id", "medline_plus_id", "nhs_url", "wikipedia_url"}
"""The dictionary's other entries are MeSH headings, such as enzymes and classes of drugs."""
_VACCINES = {
    "influenza": "influenza|flu",
    "pneumococcal": "pneumococcal",
    "hepatitis a": "hepatitis a|hep a",
    "hepatitis b": "hepatitis b|hep b",
    "tetanus": "tetanus|tdap|dtap",
    "zoster": "zoster|shingles",
    "covid-19": "covid|sars cov 2",
}


class _Match(NamedTuple):
    ingredients: tuple[str, ...]
    is_generic: bool
    """Otherwise it is a brand or another synonym, and might be an everyday word."""


def ingredients_for(
    system: str, code: str, description: str | None, listed: Iterable[str] = ()
) -> tuple[str, ...]:
    """The ingredients of a coded drug: those that Athena has `listed`, else those in its name."""
    if names := {each for name in listed for each in ingredients_of(name) or [name.lower()]}:
        return tuple(sorted(names))
    return ingredients_of(code if system == "drug" else description or code)


@cache
def ingredients_of(name: str) -> tuple[str, ...]:
    """In alphabetical order and lower case; none if the name is not understood."""
    text = unicodedata.normalize("NFKD", name[:_LONGEST_TEXT]).encode("ascii", "ignore").decode()
    text = text.lower().replace("w/o ", "without ")
    if _NOT_GIVEN.search(text):
        return ()
    for phrase, meaning in SHORT_PHRASES.items():
        text = re.sub(phrase, meaning, text)
    text = _without_measuring(_DOSE_NUMBER.sub("0", _AS_SALT.sub(" ", " ".join(text.split()))))
    words = _split(text)
    if {"vaccine", "toxoid", "toxoids"}.intersection(words):
        spaced = " ".join(words)
        named = (key for key, said in _VACCINES.items() if re.search(rf"\b({said})\b", spaced))
        return tuple(sorted(f"{disease} vaccine" for disease in named))
    # What a drug is given in, or for, is not that drug.
    product, *_ = re.split(r"(?<=\S)\s+(?:in|for|if|to|per|as)\s", _BRACKETS.sub(" ", text))
    found = _ingredients(product)
    if re.search(r"\b(allergy|intolerance)\W*$", product) and not found & ALLERGY_REMEDIES:
        return ()
    for aside in _BRACKETS.findall(text):
        generics = _ingredients(aside, brands=False) - VEHICLES - CATIONS
        if re.match(r".\s*(with\b|w/)", aside) or found == {"insulin"}:
            found |= generics
        elif not found - VEHICLES:
            found |= _ingredients(aside)
        elif generics and not _ingredients(product, brands=False):
            found = generics  # One brand may cover several products.
    found = found - VEHICLES or _ingredients(_BRACKETS.sub(" ", text)) - VEHICLES or found
    salts = {each.split()[0] for each in found if " " in each}
    return tuple(sorted(found - (CATIONS & salts)))


def brand_words(name: str) -> set[str]:
    """The words of any brand or synonym of several words in a name, such as normal saline."""
    words, found = _split(name[:_LONGEST_TEXT].lower()), set()
    for place in range(len(words)):
        size, match = _longest(words, place)
        phrase = set(words[place : place + size])
        if match and size > 1 and phrase.isdisjoint(" ".join(match.ingredients).split()):
            found |= phrase
    return found


def _without_measuring(text: str) -> str:
    """An order up to its instruction to measure something. Nothing, for a test or a device."""
    # A level may be a step on a scale of doses, or an aside in the middle of an order.
    text = re.sub(r"\b((low|medium|high)\W+level|level \d)(?= (slid|protocol|corr|inf))", "", text)
    plain = _BRACKETS.sub(lambda aside: " " if re.search(_MEASURING, aside[0]) else aside[0], text)
    if _DOSE.search(plain) or "sliding scale" in plain:
        text = plain
    if not (measuring := re.search(_MEASURING, text)):
        return text
    signs = [sign.end() for sign in _ORDERED.finditer(text) if sign.end() <= measuring.start()]
    instruction = _INSTRUCTION.search(text, 0, measuring.end())
    if instruction and (signs or _MONITOR.search(text)):
        order = text[: instruction.start()]
    else:
        order = text[: max(signs, default=0)]  # A later drug is the one to be measured.
    # Glucose and minerals are more often measured than given, so they need a dose.
    return order if _DOSE.search(order) or _ingredients(order) - {"glucose"} - CATIONS else ""


def _split(text: str) -> list[str]:
    return [SHORT_FORMS.get(word, word) for word in _WORD.findall(text)]


def _ingredients(text: str, brands: bool = True) -> set[str]:
    found: set[str] = set()
    for part in _PARTS.split(text):
        found.update(*(match.ingredients for match in _matches(_split(part), brands)))
    # A cation beside another drug names its salt: losartan potassium, warfarin, sodium.
    first = next(iter(_split(re.sub(r"^[\W\d]+", "", text))), "")
    return {each for each in found if each not in CATIONS or each == first or found <= CATIONS}


def _matches(words: list[str], brands: bool) -> Iterator[_Match]:
    """The longest name at each place. A brand counts only as the first name of its part."""
    place, named, cation = 0, False, None
    while place < len(words) and words[place] not in ABSENT - {"non"}:
        size, match = _longest(words, place)
        is_absent = words[place - 1 : place] == ["non"] or words[place + size :][:1] == ["free"]
        if not match or is_absent:
            brands &= _is_form_or_dose(words[place]) or len(words[place]) < 4
        elif words[place] in CATIONS and size == 1:
            # Before an unknown word, it is some other salt.
            after = words[place + 1 : place + 2]
            cation = match if all(map(_is_form_or_dose, after)) else None
        elif named and words[place] in CATIONS and set(words[place + 1 : place + size]) <= SALTS:
            if words[place + 1] == "chloride" or (place and words[place - 1] in ANIONS):
                yield match  # Otherwise a salt, as in dexamethasone sodium phosphate.
        elif match.is_generic or brands:
            named, brands = True, False
            yield match
        elif words[place] in SALTS | CATIONS:
            size = 1  # A generic name may follow its salt, as in potassium clavulanate.
        place += size
    if cation and not named:
        yield cation


def _is_form_or_dose(word: str) -> bool:
    return word in FORMS or word.isdigit()


def _longest(words: list[str], place: int) -> tuple[int, _Match | None]:
    for size in range(min(_LONGEST_NAME, len(words) - place), 0, -1):
        if match := _look_up(tuple(words[place : place + size])):
            return size, match
    return 1, None


def _look_up(words: tuple[str, ...]) -> _Match | None:
    phrase = " ".join(words)
    if own := _own_names().get(phrase):
        return _Match(own, True)
    if words[0] in CATIONS and (len(words) == 1 or (len(words) == 2 and words[1] in ANIONS)):
        return _Match((phrase,), True)
    if all(word in FORMS or word in SALTS or word in CATIONS or word.isdigit() for word in words):
        return None
    for spelling in (phrase, "-".join(words)):
        entry = _dictionary().get(spelling)
        is_long = len(spelling) + (entry == spelling) >= _SHORTEST_SYNONYM
        if entry and is_long and (names := _entry_ingredients(entry)):
            return _Match(names, words[0] in re.split("[ /-]", " ".join([entry, *names])))
    # Other languages end a generic name otherwise: Sertralin, sertralina, omeprazolo.
    if len(words) == 1 and (stem := _OTHER_ENDING.fullmatch(phrase)):
        for english in (stem[1], f"{stem[1]}e"):
            if _dictionary().get(english) == english and (names := _entry_ingredients(english)):
                return _Match(names, True)
    return None


@cache
def _entry_ingredients(entry: str) -> tuple[str, ...]:
    """The dictionary's headings are such as `nicotine patch` and `piperacillin and tazobactam`."""
    names: list[str] = []
    # The commas of 2,4-dinitrophenol and of a vaccine's types 6, 11 part no ingredients.
    entry = re.sub(r",(?=\S)", "-", re.sub(r", types? \d.*", "", entry))
    if entry.count(", ") == 1 and " and " not in entry:
        entry = " ".join(reversed(entry.split(", ")))  # natriuretic peptide, brain
    for part in _PARTS.split(_BRACKETS.sub(" ", entry)):
        # The four letters after a biological's name only tell its maker.
        words = re.sub(r"(?<=mab)-[a-z]{4}\b", "", part).split()
        if " ".join(_split(part)) not in _own_names():
            words = [word for word in words if word not in FORMS]
            is_mineral = bool(words) and words[0] in CATIONS and set(words[1:]) <= SALTS
            while not is_mineral and len(words) > 1 and words[-1] in SALTS | CATIONS:
                words.pop()
            if not is_mineral and len(words) == 2 and words[0] in ("sodium", "calcium"):
                words = words[1:] if words[1] in _dictionary() else words
        name = " ".join(words)
        key = " ".join(_split(name))
        if key in _own_names():
            names += _own_names()[key]
        elif (other := _dictionary().get(name, name)) != name and not _PARTS.search(other):
            names += _entry_ingredients(other) if other != entry else [name]
        elif name:
            names += ["insulin", name] if name.startswith("insulin ") else [name]
    return tuple(names)


@cache
def _own_names() -> dict[str, tuple[str, ...]]:
    """What the dictionary lacks or gets wrong: fluids, vitamins, and ward abbreviations."""
    table = files(__package__).joinpath("drug_names.csv").read_text(encoding="utf-8")
    known: dict[str, tuple[str, ...]] = {}
    for row in csv.DictReader(table.splitlines()):
        ingredients = tuple(row["ingredients"].split(" + "))
        names = row["names"].split("|") + ([*ingredients] if len(ingredients) == 1 else [])
        names += [name.replace(" ", "", 1) for name in names if name.startswith("co ")]
        known |= {" ".join(_split(name)): ingredients for name in names if name}
    return known


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> None:
        raise pickle.UnpicklingError("The drug dictionary may hold nothing but plain data.")


@cache
def _dictionary() -> dict[str, str]:
    """Each name with its heading. Unpacking takes a second, so it is kept beside the bytecode."""
    key = digest(distribution(_PACKAGE).version, sorted(_own_names()), Path(__file__).read_bytes())
    kept = Path(cache_from_source(__file__)).with_name(f"drugs-{key}.json")
    with suppress(OSError, ValueError):
        return dict(json.loads(kept.read_bytes()))
    names = _unpack_dictionary()
    if not sys.dont_write_bytecode:
        with suppress(OSError, EhrkitError):
            write_text(kept, json.dumps(names))
    return names


def _unpack_dictionary() -> dict[str, str]:
    """Only the package's data is read. Importing it takes seconds, and unpickles a file in the
    home folder.
    """
    file = distribution(_PACKAGE).locate_file(f"{_PACKAGE}/drug_ner_dictionary.pkl.bz2")
    with bz2.open(str(file)) as stream:
        data = _DataOnly(stream).load()
    medicines = {
        heading
        for heading, facts in data["drug_canonical_to_data"].items()
        if not _MEDICINES.isdisjoint(facts) or heading in _own_names()
    }
    names = data["drug_variant_to_canonical"].items()
    listed = {name: heading for name, (heading, *_) in names if heading in medicines}
    # It leaves out names that are English words as well, such as mannitol.
    return {heading: heading for heading in medicines} | listed
