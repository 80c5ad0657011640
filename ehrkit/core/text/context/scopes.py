"""How far a cue reaches within its statement.

A statement is cut into clauses, and a clause into the items of a list. A cue governs the rest of
its clause, or the item that stands before it. Roles in quotes are those of `cues.toml`.
"""

import numpy as np

from ehrkit.core.text.context.cues import Units
from ehrkit.core.text.context.masks import Runs, latest
from ehrkit.core.text.context.statements import Statements
from ehrkit.core.text.context.words import Gap

LONGEST_ITEM = 12
"""In units. A cue reaches any number of items, but no further than this into one."""

FORWARD = (
    *("denial", "not", "doubt", "differential", "condition", "warning", "proposal"),
    *("allergy", "family"),
)
BACKWARD = ("denial_after", "doubt_after", "refusal")


class Scopes(Runs):
    """Its runs are the statements."""

    def __init__(self, units: Units, statements: Statements) -> None:
        super().__init__(statements.begins)
        self.units, self.statements = units, statements
        self.comma, self.either = units("comma"), units("or")
        self.separator = self.comma | units("and")
        self.item = self.begins | self.separator | self.either

        # A cue such as `denied` looks back if nothing follows it, and otherwise ahead.
        self.final = self.ends | self.following(units.mark & ~units("colon", "quote"))
        self.closed = self.final | self.following(units("turn", "closing", "and"))
        # `Not started on Paxil` has more to say.
        unfinished = units("needs_ending") & ~units("negative") & self.following(units("light"))
        self.backward = units(*BACKWARD) & self.closed & ~unfinished
        self.backward |= statements.answer | statements.box_after
        self.cue = units(*FORWARD) & ~self.backward
        # `Cannot sleep without trazodone` is two negatives, and `May 5` is a date.
        self.cue &= ~(units("exception") & self.since(units("unable"), self.comma))
        self.cue &= ~(units("may") & self.following(units.number))

        # In `never been treated with`, the small words belong to the cue and end nothing.
        self.attached = self.onward(self.cue, ~units("light", "colon"))
        self.clause = self._past_brackets(self._clause_starts())
        self.sheltered = self._sheltered()

    def onward(self, cues: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """True after each cue, up to a stop or the end of the statement."""
        reached = self.since(cues, stops)
        return reached & self.previous(reached)

    def leads_to(self, wanted: np.ndarray, over: np.ndarray) -> np.ndarray:
        """Whether a wanted unit comes next, passing over these others."""
        return self.following(self.until(wanted, ~over))

    def ahead(self, cues: np.ndarray, stops: np.ndarray | bool = False) -> np.ndarray:
        """The rest of each cue's clause."""
        if not cues.any():
            return cues
        far = np.arange(len(cues)) - latest(self.item | cues) > LONGEST_ITEM
        return self.previous(self.since(cues, self.clause | far | stops)) & ~self.sheltered

    def behind(self, cues: np.ndarray) -> np.ndarray:
        """The item before each cue, or the whole list in `gout, asthma and OSA were excluded`."""
        if not cues.any():
            return cues
        units = self.units
        # `Gout, resolved.` is about the gout, but `Paxil, not taken with food` is no denial.
        mark = units.mark & ~(self.comma & self.following(units("needs_ending") & ~self.final))
        linking = self.until(cues, ~(units("copula", "filler", "relative_pronoun") | mark))
        plural = self.until(linking & units("plural"))
        listed = plural & self.until(units("and", "or"), cues)
        stops = self.clause | self.cue | self.backward | units("with") | self.comma & ~listed
        stops |= units("and") & ~plural & self.until(linking & units("singular"))
        far = ~self.near(cues, -LONGEST_ITEM) & ~listed
        return self.following(self.until(cues, stops & ~linking | far))

    def _clause_starts(self) -> np.ndarray:
        units, free = self.units, ~self.attached
        verb = units("verb", "using", "starting", "keeping", "he", "she", "patient")
        # `Denies smoking or taking warfarin` is one clause.
        alternative = self.onward(self.either, ~units("light")) & ~units(
            "copula", "he", "she", "patient"
        )
        starts = units("turn") | (verb & ~alternative | units("outcome")) & free
        starts |= units("colon") & free & ~self.previous(units("light"))

        # An item with a dose or a verb of its own is a clause, as in `no pain, gout stable`,
        # unless an `or` further on shows that the list goes on.
        linking = self.until(self.backward, ~units("copula", "filler"))
        shared_verb = self.since(linking & units("plural"), ~linking)
        told = units("dose", "predicate") | units("copula") & free & ~shared_verb
        told |= units.treatment & self.following(units.number | units("lapse"))
        stated = self.leads_to(told, ~(self.item | self.cue | units("preposition")))
        opens_item = self.previous(self.separator | units("dash", "opening_bracket"))
        breaks = (self.separator | units("dash")) & stated
        breaks |= opens_item & units("preposition", "finding")
        breaks |= units("dash") & free & (units.gap >= Gap.SPACE)
        in_list = self.until(self.either, self.cue | units("turn", "he", "she", "patient"))
        return starts | breaks & ~in_list

    def _past_brackets(self, starts: np.ndarray) -> np.ndarray:
        """A cue outside brackets reaches past them, and one inside stays inside."""
        inside = self.since(self.units("opening_bracket"), self.units("closing_bracket"))
        governed = self.onward(self.cue & ~inside, starts & ~inside)
        closes_cue = self.previous(self.since(self.cue & inside & ~governed, ~inside)) & ~inside
        return starts & ~(inside & governed) | closes_cue

    def _sheltered(self) -> np.ndarray:
        """What a cue passes over: `no nausea with sertraline`, `no change in gout`."""
        ends = self.comma | self.cue | self.clause
        governed = self.onward(self.units("preposition") & ~self.attached, ends | self.either)
        return governed | self.onward(self.units("change"), ends)
