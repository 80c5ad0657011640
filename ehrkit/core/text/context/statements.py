"""Where each statement begins: after a sentence or a line, or at a heading, label or tick box."""

from typing import NamedTuple

import numpy as np

from ehrkit.core.text.context.cues import Units
from ehrkit.core.text.context.masks import anywhere, following, near, previous, since, until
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
    sequel: np.ndarray
    """The start of a statement about the last treatment named, such as `She never took it`."""

    def take(self, kept: np.ndarray | slice) -> "Statements":
        return Statements(*(held[kept] for held in self))


def read_statements(units: Units) -> Statements:
    colon, spaced = units("colon"), units.gap >= Gap.WIDE
    new_line = previous(units.ends_line, True)
    answer = _answers(units)
    begins = new_line | previous(units.stop & ~following(units("closing_bracket")))
    begins |= (
        units.number
        & following(units("closing_bracket"))
        & ~since(units("opening_bracket"), previous(units("closing_bracket")) | new_line)
    )
    begins |= previous(answer) & ~units.mark

    # Only bullets and numbers may stand before a heading, unless a colon shows it to be one.
    leading = ~previous(since(~units.mark & ~units.number, begins)) | begins
    set_apart = leading | previous(spaced)
    alone = (units.gap >= Gap.LINE) & (new_line | previous(units.mark) | units.ends_line)
    # Where line breaks were lost, wide gaps still set a heading apart.
    alone |= spaced & previous(spaced) & units.capital
    alone |= new_line & following(units.number) & units("allergy_heading")
    introduces = following(colon) | alone | following(units("dash", "emphasis"))
    heading = units("heading", "family_heading", "allergy_heading", "list_heading") & (
        (set_apart & introduces) | (following(colon) & ~previous(units("light", "denial")))
    )
    heading |= units("short_allergy_heading") & set_apart & following(colon)
    heading |= units("heading") & set_apart & units.capital & units("unmistakable")

    # A label in the middle of a line begins after a wide gap, or else is the word at its colon.
    labelled = colon & ~(previous(units.number) & following(units.number))
    label = until(labelled, units.mark | units.ends_line) & near(labelled, -_LONGEST_LABEL)
    begins |= heading | (label & previous(spaced & ~units.mark & (units.gap == Gap.WIDE)))
    second = previous(since(labelled, begins | units("comma"))) & ~begins
    begins |= second & label & following(labelled) & ~previous(colon) & ~units("light")

    box = units("ticked", "unticked")
    ends_in_box = anywhere(box & (units.ends_line | following(units.stop)), new_line)
    box_after = box & ends_in_box & ~anywhere(box & leading, new_line)
    begins |= (box & ~box_after) | previous(box_after)
    begins &= ~(answer | following(answer) & units("patient", "he", "she")) | previous(
        units.gap == Gap.END, True
    )
    sequel = begins & anywhere(units("refusal", "accepted"), begins)
    sequel &= ~anywhere(units.treatment, begins) & previous(units.gap < Gap.PARAGRAPH)
    return Statements(begins, heading, answer, box_after, sequel)


def _answers(units: Units) -> np.ndarray:
    """`Gout: no` is an answer, and `Gout: no flares` is not."""
    said, colon = units("yes", "no"), units("colon")
    asked = previous(units("colon", "dash", "question") & (units.gap < Gap.PARAGRAPH))
    asked |= previous(units.mark & previous(units("dash")) & ~units.ends_line)
    asked |= previous(asked & units("patient", "he", "she"))
    asked |= previous(units.gap == Gap.HYPHEN) | units("boxed_answer")
    asked |= previous((units.gap == Gap.WIDE) & ~units.stop) & units.ends_line
    next_field = following(near(colon & following(said), -3)) | following(following(colon))
    ends = units.ends_line | following(units.mark & ~colon)
    wide = (units.gap == Gap.WIDE) & following(units.capital)
    ends = ends | wide | next_field | units("boxed_answer")
    return said & asked & (ends | following(until(ends & units("filler"), ~units("filler"))))
