"""Small-cell suppression: which counts may be shown, so that none of 1 to 10 patients follows.

A count that is hidden can be had by subtraction only as part of a pool of hidden counts. So both
routines here pool until no pool is small. For all that a reader can then work out, any small
count might be `MIN_PATIENTS` or more.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ehrkit.core.base.sections import MIN_PATIENTS

WITHHELD = "withheld"
"""The one mark for a hidden cell. `<11` would tell the small cells from their complements."""
WITHHELD_MEANS = (
    f"A withheld figure rests on fewer than {MIN_PATIENTS} patients, or would reveal one that does."
)

_COUNTED = (
    r"(?:patient|person|people|example|event|case|death|stay|visit|admission|label|row|record|note"
    r"|positive|negative|outcome|order|result|measurement|procedure|diagnosis|diagnose)s?\b"
    r"|(?:with|without) the outcome"
)
_COUNT_IN_TEXT = re.compile(
    r"(?<![\w.,:/-])(?<!than )(?<!least )(?<! to )(?<!--folds )"
    rf"(\d[\d,]*)(?: of (?:the |its )?[\d,]+)?"
    rf"(?= (?:(?!(?:hour|day|week|month|year|in|to|or|and)s?\b)[a-z-]+ ){{0,2}}(?:{_COUNTED}))"
    r"|(?<=: )\d[\d,]*(?=\.(?: |$))"
)


def is_small(patients: ArrayLike) -> np.ndarray:
    """Whether each count is of so few people that it could single them out. Zero is not."""
    counts = np.asarray(patients)
    return (counts > 0) & (counts < MIN_PATIENTS)


def withheld_rows(
    patients: ArrayLike, hidden: Sequence[bool] | None = None, *, overlapping: bool = False
) -> list[bool]:
    """Which rows of a table to hide, given that its column totals may be known.

    `patients` has a row for each group, and a column for each part into which the row's figures
    divide it, counts and rates alike: "40 (9 died)" has the parts 9 and 31. The groups must add up
    to the total, so give a row for the rest. For the total itself, ask with a single row.

    Where a further table divides the same groups more finely, ask again with the finer parts, and
    pass the last answer as `hidden`. With `overlapping`, one patient may be in several rows.
    """
    cells = np.asarray(patients, dtype=float)
    if not len(cells):
        return []
    cells = cells.reshape(len(cells), -1)
    hide = np.zeros(len(cells), bool) if hidden is None else np.array(hidden, bool)
    hide |= is_small(cells).any(axis=1)
    while not hide.all():
        pool = cells[hide].max(axis=0, initial=0) if overlapping else cells[hide].sum(axis=0)
        if not (exposed := is_small(pool)).any():
            break
        # The smallest of the rows that cover most loses the least.
        covers = np.where(hide, -1, (cells[:, exposed] > 0).sum(axis=1))
        hide[np.lexsort((cells.sum(axis=1), -covers))[0]] = True
    return hide.tolist()


def pooled_steps(patients: ArrayLike) -> list[int]:
    """Where to cut a sequence, such as the steps of a curve, so that no stretch is small.

    `patients` has a row for each step, and a column for each kind of patient that a step counts.
    Each number returned is where a stretch ends, as in a slice. There are none if even the whole
    is small.
    """
    cells = np.asarray(patients, dtype=float)
    if not len(cells):
        return []
    reached = cells.reshape(len(cells), -1).cumsum(axis=0)
    ends, before = [], np.zeros(reached.shape[1])
    for end, total in enumerate(reached, start=1):
        if not is_small(np.r_[total - before, reached[-1] - total]).any():
            ends.append(end)
            before = total
    return ends


def at_least(patients: int) -> str:
    """A count as a rough lower bound, from which nothing can be subtracted: 137 is `100+`."""
    bounds = (step * 10**power for power in range(1, 10) for step in (1, 2, 5))
    return f"{max(MIN_PATIENTS, *(bound for bound in bounds if bound <= max(patients, 10))):,}+"


def without_small_counts(sentence: str) -> str:
    """Turn "3 of 40 patients" into "a few patients", in a sentence made for the terminal."""

    def vague(match: re.Match[str]) -> str:
        count, *total = (int(n.replace(",", "")) for n in re.findall(r"\d[\d,]*", match[0]))
        if is_small(count):
            words = "a few"
        elif total and is_small(total[0] - count):
            words = "nearly all"
        else:
            return match[0]
        return words.capitalize() if re.search(r"(^|\. )$", sentence[: match.start()]) else words

    return _COUNT_IN_TEXT.sub(vague, sentence)
