"""Where each statement begins: after a sentence or a line, or at a heading, label or tick box."""

from typing import NamedTuple

import numpy as np

from ehrkit.core.text.context.cues import Units
from ehrkit.core.text.context.masks import Runs, previous
from ehrkit.core.text.context.words import Gap

_LONGEST_LABEL = 5


class Statements(NamedTuple):
    begins: np.ndarray
    heading: np.ndarray
    """A known heading that is used as one."""
    answer: np.ndarray
    """A `yes` or `no` that fills in a form, and so is about what stands before it."""
    box_after: np.ndarray
    """A tick box that follows its item."""
    bare: np.ndarray
    """Whether only small words lead up to it in its clause, as in `but she declined`."""
    sequel: np.ndarray
    """The start of a statement about the last treatment named, such as `She never took it`."""

    def take(self, kept: np.ndarray | slice) -> "Statements":
        return Statements(*(held[kept] for held in self))


def read_statements(units: Units) -> Statements:
    text = Runs(previous(units.gap == Gap.END, True))
    colon, spaced = units("colon"), units.gap >= Gap.WIDE
    new_line = previous(units.ends_line, True)
    answer = _answers(units, text)
    begins = new_line | text.previous(units.stop & ~text.following(units("closing_bracket")))
    begins |= (
        units.number
        & text.following(units("closing_bracket"))
        & ~text.since(units("opening_bracket"), text.previous(units("closing_bracket")) | new_line)
    )
    begins |= text.previous(answer) & ~units.mark

    # Only bullets and numbers may stand before a heading, unless a colon shows it to be one.
    leading = ~text.previous(text.since(~units.mark & ~units.number, begins)) | begins
    set_apart = leading | text.previous(spaced)
    alone = (units.gap >= Gap.LINE) & (new_line | text.previous(units.mark) | units.ends_line)
    # Where line breaks were lost, wide gaps still set a heading apart.
    alone |= spaced & text.previous(spaced) & units.capital
    alone |= new_line & text.following(units.number) & units("allergy_heading")
    introduces = text.following(colon) | alone | text.following(units("dash", "emphasis"))
    heading = units("heading", "family_heading", "allergy_heading", "list_heading") & (
        (set_apart & introduces)
        | (text.following(colon) & ~text.previous(units("light", "denial")))
    )
    heading |= units("short_allergy_heading") & set_apart & text.following(colon)
    heading |= units("heading") & set_apart & units.capital & units("unmistakable")

    # A label in the middle of a line begins after a wide gap, or else is the word at its colon.
    labelled = colon & ~(text.previous(units.number) & text.following(units.number))
    label = text.until(labelled, units.mark | units.ends_line) & text.near(
        labelled, -_LONGEST_LABEL
    )
    begins |= heading | (label & text.previous(spaced & ~units.mark & (units.gap == Gap.WIDE)))
    second = text.previous(text.since(labelled, begins | units("comma"))) & ~begins
    begins |= second & label & text.following(labelled) & ~text.previous(colon) & ~units("light")

    line = Runs(new_line)
    box = units("ticked", "unticked")
    ends_in_box = line.anywhere(box & (units.ends_line | text.following(units.stop)))
    box_after = box & ends_in_box & ~line.anywhere(box & leading)
    begins |= (box & ~box_after) | text.previous(box_after)
    begins &= ~(answer | text.following(answer) & units("patient", "he", "she")) | text.begins
    statement, small = Runs(begins), units("light", "filler", "contrast", "comma")
    opening = statement.since(begins & small, ~small)
    bare = begins | statement.previous(
        statement.since(units("contrast", "comma", "and") | opening, ~small)
    )
    reply = units("refusal", "accepted") & (begins | statement.previous(opening))
    sequel = begins & statement.anywhere(reply) & ~statement.anywhere(units.treatment)
    sequel &= text.previous(units.gap < Gap.PARAGRAPH)
    return Statements(begins, heading, answer, box_after, bare, sequel)


def _answers(units: Units, text: Runs) -> np.ndarray:
    """`Gout: no` is an answer, and `Gout: no flares` is not."""
    said, colon = units("yes", "no"), units("colon")
    asked = text.previous(units("colon", "dash", "question") & (units.gap < Gap.PARAGRAPH))
    asked |= text.previous(units.mark & text.previous(units("dash")) & ~units.ends_line)
    asked |= text.previous(asked & units("patient", "he", "she"))
    asked |= text.previous(units.gap == Gap.HYPHEN) | units("boxed_answer")
    asked |= text.previous((units.gap == Gap.WIDE) & ~units.stop) & units.ends_line
    # The next field may follow at once, as in `Gout: no Chest pain: yes`.
    field = text.near(colon & text.following(said), -3) | text.following(colon)
    wide = (units.gap == Gap.WIDE) & text.following(units.capital)
    ends = units.ends_line | text.following(units.mark & ~colon | field) | wide
    # `None reported`.
    ends |= text.following(text.until(ends & units("filler"), ~units("filler")))
    return said & asked & (ends | units("boxed_answer"))
