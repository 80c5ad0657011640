"""Which full stops end a sentence, and which line breaks end an item."""

import numpy as np

from ehrkit.core.text.context.cues import listed
from ehrkit.core.text.context.masks import Runs, following, previous, soonest
from ehrkit.core.text.context.words import Gap, Words

# Programs wrap lines at a width between these, in characters.
_NARROWEST, _USUAL, _WIDEST = 30, 72, 135
_TOO_LONG_FOR_AN_ITEM = 50


def sentence_stops(words: Words) -> np.ndarray:
    text = Runs(previous(words.gap == Gap.END, True))
    dot, digits = words.among("."), words.matching(r"\d+")
    glued = words.gap == Gap.NONE
    decimal = glued & text.following(digits) & (text.previous(digits) | ~text.previous(glued))
    initial = words.matching(r"\pL") & ~text.previous(words.gap == Gap.HYPHEN)
    shortened = text.previous(initial | words.among(listed()["abbreviation"]))
    goes_on = ~text.following(words.capital) | (
        glued & text.previous(initial) & text.following(initial)
    )
    leader = text.following(dot) | text.previous(dot)
    titled = text.previous(words.among(listed()["title"]))
    example = text.near(words.among("ei") & text.following(dot & glued), 3) & text.previous(
        words.among("ge")
    )
    # The mark of `? gout` belongs to what follows it.
    question = words.among("?") & text.previous(glued & ~words.among(",:;(/-"))
    return (
        words.among(";!。")
        | question
        | (dot & ~(leader | decimal | titled | example | (shortened & goes_on)))
    )


def line_ends(words: Words, stop: np.ndarray) -> np.ndarray:
    """The last word of each line, unless the sentence plainly goes on in the next."""
    text = Runs(previous(words.gap == Gap.END, True))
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
    numbered = number & text.following(words.among(".)") & (words.gap >= Gap.SPACE))
    bullet = (words.matching(r"[^\w(\"'/&,.]") | numbered)[first]
    bullet |= (words.among("(") & text.following(words.among("-+x)")))[first]
    pause = np.minimum(soonest(colon | stop | words.among(","))[first], last)
    label = colon[pause] & (pause - first <= 4)
    dose = holds(words.among(listed()["dose"]))
    lower = (letters & ~words.capital)[first]
    prose = holds(stop)

    answer = words.among(listed()["no"]) & text.previous(colon | words.among("-?=.|"))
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
