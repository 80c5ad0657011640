"""Which full stops end a sentence, and which line breaks end an item."""

import numpy as np

from ehrkit.core.text.context.cues import listed
from ehrkit.core.text.context.masks import following, near, previous, soonest
from ehrkit.core.text.context.words import Gap, Words

# Programs wrap lines at a width between these, in characters.
_NARROWEST, _USUAL, _WIDEST = 30, 72, 135
_TOO_LONG_FOR_AN_ITEM = 50


def sentence_stops(words: Words) -> np.ndarray:
    dot, digits = words.among("."), words.matching(r"\d+")
    glued = words.gap == Gap.NONE
    decimal = glued & following(digits) & (previous(digits) | ~previous(glued))
    initial = words.matching(r"\pL") & (previous(words.gap) != Gap.HYPHEN)
    shortened = previous(initial | words.among(listed()["abbreviation"]))
    goes_on = ~following(words.capital) | (glued & previous(initial) & following(initial))
    leader = following(dot) | previous(dot)
    titled = previous(words.among(listed()["title"]))
    example = near(words.among("ei") & following(dot & glued), 3) & previous(words.among("ge"))
    return words.among(";!?。") | (
        dot & ~(leader | decimal | titled | example | (shortened & goes_on))
    )


def line_ends(words: Words, stop: np.ndarray) -> np.ndarray:
    """The last word of each line, unless the sentence plainly goes on in the next."""
    last = np.flatnonzero(words.gap >= Gap.LINE)
    first = np.append(0, last[:-1] + 1)
    length = words.end[last] - words.start[first]

    def holds(mask: np.ndarray) -> np.ndarray:
        return np.logical_or.reduceat(mask, first)

    # A line is full if the next one's first word would hardly have fitted on it.
    texts = np.flatnonzero(np.diff(words.text[first], prepend=-1))
    width = np.repeat(np.maximum.reduceat(length, texts), np.diff(texts, append=len(first)))
    opening = words.end[soonest(words.gap >= Gap.SPACE)[first]] - words.start[first]
    needed = length + 1 + following(opening)
    full = (needed >= np.clip(0.9 * width, _NARROWEST, _USUAL)) & (length <= _WIDEST)

    colon, letters = words.among(":"), words.matching(r"\pL.*")
    number = words.matching(r"\d+")
    numbered = number & following(words.among(".)") & (words.gap >= Gap.SPACE))
    bullet = (words.matching(r"[^\w(\"'/&,.]") | numbered)[first]
    bullet |= (words.among("(") & following(words.among("-+x)")))[first]
    pause = np.minimum(soonest(colon | stop | words.among(","))[first], last)
    label = colon[pause] & (pause - first <= 4)
    dose = holds(words.among(listed()["dose"]))
    lower = (letters & ~words.capital)[first]
    prose = holds(stop)

    answer = words.among(listed()["no"]) & previous(colon | words.among("-?=.|"))
    dangling = (words.among(listed()["dangling"]) & ~answer)[last]
    continuing = words.among(listed()["continuing"])[first] & (lower | ~letters[first])
    wrapped = full & (length >= _TOO_LONG_FOR_AN_ITEM) & following((prose | full) & ~label)
    sentence = (last > first) & following(lower & prose & ~dose & ~label)
    goes_on = dangling | following(continuing) | wrapped | sentence
    goes_on |= full & following(lower & ~label)
    goes_on &= (words.gap[last] == Gap.LINE) & ~following(bullet) & ~(colon[last] & ~full)
    ends = np.zeros(len(words), bool)
    ends[last[~goes_on]] = True
    return ends
