"""How far each cue reaches within its statement, and which cue wins.

A statement is cut into clauses, and a clause into the items of a list. A cue governs the rest of
its clause, or the item that stands before it. Roles in quotes are those of `cues.toml`.
"""

import numpy as np

from ehrkit.core.text.context.cues import Units
from ehrkit.core.text.context.masks import anywhere, following, latest, near, previous, since, until
from ehrkit.core.text.context.statements import Statements
from ehrkit.core.text.context.status import Status
from ehrkit.core.text.context.words import Gap

_LONGEST_ITEM = 12
"""In units. A cue reaches any number of items, but no further than this into one."""

_FORWARD = (
    *("denial", "not", "doubt", "differential", "condition", "warning", "proposal"),
    *("allergy", "family"),
)
_BACKWARD = ("denial_after", "doubt_after", "refusal")
_OTHER = (
    *("non", "free", "plus", "unticked", "versus", "question", "proposal_after", "topic"),
    *("allergy_after", "reaction", "reaction_after", "relative", "family_after", "nothing"),
    *("confirmed", "modal", "should", "advice"),
)


def may_change_status(units: Units, statements: Statements) -> np.ndarray:
    """In a statement without such a unit, every mention has the status of its section."""
    return units(*_FORWARD, *_BACKWARD, *_OTHER) | statements.answer


class Scopes:
    def __init__(self, units: Units, statements: Statements) -> None:
        self.units, self.statements = units, statements
        self.begins = begins = statements.begins
        self.ends = following(begins, True)
        self.comma, self.either = units("comma"), units("or")
        self.separator = self.comma | units("and")
        self.item = begins | self.separator | self.either

        # A cue such as `denied` looks back if nothing follows it, and otherwise ahead.
        self.final = self.ends | following(units.mark & ~units("colon", "quote"))
        self.closed = self.final | following(units("turn", "closing", "and"))
        self.backward = units(*_BACKWARD) & self.closed
        # `Not seen on CT` may look back, while `not started on Paxil` looks ahead.
        self.backward &= (
            ~(units("needs_ending") & following(units("light"))) | self.final | units("negative")
        )
        self.backward |= statements.answer | statements.box_after
        self.cue = ~self.backward & units(*_FORWARD)
        # `Cannot sleep without trazodone` is two negatives.
        self.cue &= ~(units("exception") & since(units("unable"), begins | self.comma))
        self.cue &= ~(units("may") & following(units.number))
        # In `never been treated with`, the small words belong to the cue and end nothing.
        self.attached = self.onward(self.cue, ~units("light", "colon"))
        self.clause = self._clause_starts()
        self.sheltered = self._sheltered()

    def onward(self, cues: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """True after each cue, up to a stop or the end of the statement."""
        reached = since(cues, stops | self.begins)
        return reached & previous(reached) & ~self.begins

    def _clause_starts(self) -> np.ndarray:
        units, free = self.units, ~self.attached
        opens_item = previous(self.separator | units("dash", "opening_bracket"))
        in_list = until(self.either, self.ends | self.cue | units("turn", "he", "she", "patient"))
        verb = units("verb", "using", "starting", "keeping", "he", "she", "patient")
        # `Denies smoking or taking warfarin` is one clause.
        verb = verb & (~since(self.either & following(verb), ~units("light")) | self.begins)
        starts = units("turn") | (verb | units("outcome")) & free
        starts |= opens_item & ~in_list & units("preposition", "finding")
        # An item with a dose or a verb of its own is no part of a list: `no pain, gout stable`.
        shared = units("plural") & until(self.backward, ~units("copula", "filler"))
        told = units("dose", "predicate") | units("copula") & free & ~shared
        told |= units.treatment & following(units.number | units("lapse"))
        stated = following(until(told, self.item | self.ends | self.cue | units("preposition")))
        starts |= (self.separator | units("dash")) & stated & ~in_list
        starts |= units("colon") & free & ~previous(units("light"))
        starts |= units("dash") & free & (units.gap >= Gap.SPACE) & ~in_list
        # A cue inside brackets stays inside them.
        aside = since(units("opening_bracket"), units("closing_bracket") | self.begins)
        inner = previous(since(self.cue & aside & ~self.onward(self.cue & ~aside, starts), ~aside))
        return starts & ~(aside & self.onward(self.cue & ~aside, starts & ~aside)) | inner & ~aside

    def _sheltered(self) -> np.ndarray:
        """What is taken for granted: `no nausea with sertraline`, `has not taken her Paxil`."""
        units = self.units
        ends = self.comma | self.cue | self.clause
        governed = self.onward(units("preposition") & ~self.attached, ends | self.either)
        return governed | self.onward(units("change"), ends)

    def ahead(self, cues: np.ndarray, stops: np.ndarray | bool = False) -> np.ndarray:
        """The rest of each cue's clause."""
        far = np.arange(len(cues)) - latest(self.item | cues) > _LONGEST_ITEM
        reached = previous(since(cues, self.clause | self.begins | far | stops)) & ~self.begins
        return reached & ~self.sheltered

    def behind(self, cues: np.ndarray) -> np.ndarray:
        """The item before each cue, or the whole list in `gout, asthma and OSA were excluded`."""
        units = self.units
        if not cues.any():
            return cues
        # `Gout, resolved.` is about the gout, but `Paxil, not taken with food` is no denial.
        mark = units.mark & ~(self.comma & following(units("needs_ending") & ~self.final))
        linking = until(cues, ~(units("copula", "filler", "relative_pronoun") | mark))
        plural = until(cues & near(units("plural"), 2) | cues & units("plural"), self.ends)
        listed = plural & until(units("and", "or"), cues | self.ends)
        stops = self.clause | self.cue | self.backward | units("with") | (self.comma & ~listed)
        stops |= units("and") & ~plural & until(cues & near(units("singular"), 1), self.ends)
        stops = stops & ~linking | self.ends | ~near(cues, -_LONGEST_ITEM) & ~listed
        return following(until(cues, stops)) & ~self.ends

    def statuses(self, first: np.ndarray, last: np.ndarray, section: np.ndarray) -> np.ndarray:
        """For mentions from unit `first` to unit `last`. The first rule that applies decides."""
        units, cue, answer = self.units, self.cue, self.statements.answer
        owned = near(units("possessive"), 2) & self.onward(units("possessive"), units("light"))
        owned = (previous(units("possessive")) | owned & ~near(self.item, 1))[first]
        kept = previous(since(units("keeping"), ~units("kin"))) & ~self.begins
        owned |= (kept & units.treatment)[first]
        subject = ~self.sheltered[first]

        def after(cues: np.ndarray) -> np.ndarray:
            return self.behind(cues)[last]

        def looking_back(role: str) -> np.ndarray:
            return after(units(role) & (self.backward | ~cue & self._is_final())) & subject

        box, box_after = units("unticked"), self.statements.box_after
        question = following(until(answer & units("no"), self.ends | answer))[last]
        question &= ~self.ends[last] & following(near(answer, -_LONGEST_ITEM))[last]
        confirmed = after(units("confirmed") & self.closed | answer & units("yes"))
        denied = self._denied()[first] & ~owned & ~after(units("lapse") & self._not_taken())
        doubted, proposed = self._unsettled(first, last, owned)
        ends = self.ends & ~following(self.statements.sequel)
        refused = following(until(units("refusal") & self.backward, ends | units.treatment))[last]
        refused &= (units.treatment[first] | proposed) & subject & ~owned
        refused &= ~self.onward(units("keeping", "using") & ~self.attached, self.clause)[first]
        accepted = until(units("accepted"), ends | units("denial", "not"))[last]
        foreseen = self.ahead(units("warning") & cue)[first] | following(units("topic"))[last]
        foreseen |= self._advised()[first]
        fruitless = after(units("fruitless") & self.closed) & (doubted | foreseen)
        rules = [
            (Status.FAMILY, (section == Status.FAMILY) | self._of_relative()[first]),
            (Status.FAMILY, after(self._relative_named_after())),
            (Status.NEGATED, question | after(box & box_after)),
            (Status.NEGATED, self.ahead(box & ~box_after)[first]),
            (Status.NEGATED, units("nothing")[first] & (section == Status.ALLERGY)),
            (Status.ALLERGY, (section == Status.ALLERGY) & ~denied),
            (Status.ALLERGY, after(units("reaction_after"))),
            (Status.HYPOTHETICAL, self._conditional()[first] & ~owned & ~confirmed),
            (Status.UNCERTAIN, looking_back("doubt_after") & ~denied),
            (Status.NEGATED, denied | looking_back("denial_after") | refused | fruitless),
            (Status.NEGATED, following(units("free") & ~self.begins)[last]),
            (Status.ALLERGY, self._allergic(first, last)),
            (Status.AFFIRMED, confirmed),
            (Status.UNCERTAIN, doubted | after(units("versus") | units("question") & self.ends)),
            (Status.HYPOTHETICAL, proposed & ~accepted),
            (Status.HYPOTHETICAL, foreseen & ~owned),
        ]
        statuses, tests = zip(*rules, strict=True)
        return np.select(tests, statuses, section).astype(np.uint8)

    def _unsettled(
        self, first: np.ndarray, last: np.ndarray, owned: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What is in doubt, and what is only proposed. Treatments and diseases differ here."""
        units = self.units
        treatment = units.treatment[first] | units.treatment[last]
        # A capital in the middle of a sentence suggests a brand.
        brand = (units.capital & ~previous(units.capital | units.mark) & ~self.begins)[first]
        subject = ~self.sheltered[first] & ~owned

        def around(role: str) -> np.ndarray:
            cues = units(role)
            return self.ahead(cues & self.cue)[first] | self.behind(cues & self.closed)[last]

        proposed = self.ahead(units("proposal") & self.cue)[first]
        proposed |= self.behind(units("proposal_after") & (self.closed | ~self.cue))[last]
        in_general = following(until(units("modal"), ~units("copula", "kin") | self.ends))[last]
        in_general &= ~self.onward(units("keeping", "using", "starting"), self.comma)[first]
        in_general &= ~following(units("modal") & following(units("keeping", "copula")))[last]
        proposed |= treatment & in_general

        doubted = self._doubted()[first]
        in_use = following(until(units("effect"), ~units("copula", "filler") | self.ends))[last]
        doubted &= ~(treatment & (in_use | in_general))
        # `Possibly adding sertraline` is a plan, and no doubt about the present.
        planned = self.onward(units("starting") & ~units("past") & self.attached, self.clause)[
            first
        ]
        proposed, doubted = proposed | doubted & planned, doubted & ~planned
        disease = ~treatment & ~brand & ~planned
        doubted |= disease & around("thought")
        proposed &= ~(disease & around("talk"))
        return doubted & ~owned, proposed & subject

    def _is_final(self) -> np.ndarray:
        """`HIV negative` and `gout was not seen` say it all; `not given with food` does not."""
        return self.closed | previous(self.units("copula")) | ~self.units("needs_ending")

    def _not_taken(self) -> np.ndarray:
        return self.onward(
            self.units("taken") & (self.attached | self.cue), self.comma
        ) & ~self.onward(self.units("never"), self.comma)

    def _denied(self) -> np.ndarray:
        units = self.units
        in_list = until(self.either, self.ends | self.clause)
        opening = self.begins | previous(units.mark | units("and", "with"))
        # A minus sign touches its word, and at the start of a line it is a bullet.
        minus = units("dash") & (units.gap == Gap.NONE) & following(~units.mark & ~units.number)
        minus &= ~self.begins & previous((units.gap >= Gap.SPACE) | self.comma)
        minus &= since(units("plus"), self.begins) | until(units("plus"), self.ends)
        signs = minus | units("negative") & opening & ~self.closed & ~self.backward
        return (
            self.ahead(units("denial") & self.cue & ~following(self.comma), units("plus"))
            | self.ahead(units("not") & self.cue, self.separator & ~in_list)
            | self.ahead(signs, self.separator | units("plus"))
            | previous(units("non"))
        )

    def _doubted(self) -> np.ndarray:
        units = self.units
        in_list = until(self.either | units("versus"), self.ends | self.clause)
        query = units("question") & (
            self.begins | previous(units.gap >= Gap.SPACE) | previous(units.mark)
        )
        queried = previous(query & ~units.ends_line)
        return (
            self.ahead(units("doubt") & self.cue | units("versus"), self.comma & ~in_list)
            | self.ahead(units("differential") & self.cue)
            | since(queried, self.item | self.clause | units("preposition"))
        )

    def _conditional(self) -> np.ndarray:
        """Both halves of `if she worsens, start sertraline`, in either order."""
        units = self.units
        condition = units("condition") & self.cue
        inverted = units("should") & ~previous(units("he", "she", "patient"))
        condition |= inverted & near(units("occur"), -4) & ~following(units("occur") | self.ends)
        facts = units("contrast", "keeping", "closing_bracket", "cause")
        # In `Tylenol if needed, sertraline daily`, the condition ends with its item.
        leading = condition & (self.begins | previous(units.mark | units("contrast", "and")))
        ends = self.comma & following(until(units("dose"), self.item | self.ends))
        ends &= ~since(leading, self.begins)
        pending = until(condition, self.ends | self.separator | facts)
        planned = self.onward(units("starting") & ~units("past") & pending, condition)
        return (
            self.onward(condition, facts | ends)
            & ~self.onward(
                units("preposition") & units("using") & ~self.attached & ~previous(units("light")),
                self.item,
            )
            | planned & ~self.sheltered
        )

    def _advised(self) -> np.ndarray:
        """`Come back sooner for any fever`."""
        units = self.units
        urged = self.begins | previous(units("urging", "comma", "colon", "dash", "emphasis"))
        advice = units("advice") & urged & ~anywhere(units("appointment"), self.begins)
        return self.onward(advice, units("contrast", "cause", "keeping"))

    def _allergic(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        units = self.units
        introduced = units("dash", "colon", "opening_bracket") & following(units("reaction"))
        named = following(units("allergy_after") & ~self.begins & ~self.cue)
        reacted = self.behind(introduced)
        return self.ahead(units("allergy") & self.cue)[first] | (named | reacted)[last]

    def _of_relative(self) -> np.ndarray:
        """From a relative to where the statement returns to the patient."""
        units = self.units
        relative = units("relative")
        naming = relative | units("possessive", "kin")
        lead = latest(~naming)
        outside = since(naming & self.begins, ~naming)
        companion = units("preposition", "companion", "keeping")[lead] & ~outside
        aside = units("subordinate")[lead] & ~outside
        small = units("copula", "filler", "kin", "and", "comma") | naming
        reports = following(until(units("reporting"), ~small | self.ends))
        described = following(until(units("relative_pronoun", "with"), ~self.comma | self.ends))
        is_patient = previous(units("patient_is")) | following(units("parenthood"))
        subject = relative & ~companion & ~reports & ~is_patient
        subject &= ~self._relative_named_after()[lead] | outside
        passing = relative & (companion & described & ~reports | subject & aside) & ~is_patient
        passing &= ~following(until(units("reporting"), ~(small | units("relative_pronoun"))))

        # A pronoun is the patient if it cannot be the relative, or if the relative has died.
        nearest = latest(relative)
        other = units("he") & ~units("male")[nearest] | units("she") & ~units("female")[nearest]
        pronoun = units("he", "she")
        back = units("patient", "patient_now", "keeping") | other
        back |= pronoun & (
            self.onward(units("died"), relative) | near(units("contrast", "cause"), 1)
        )
        back |= units("starting") & previous(self.comma | units("verb")) & ~units("past")
        back |= units("reporting") & previous(self.separator)
        new_clause = pronoun | self.comma | units("turn") | units("and") & following(self.clause)
        new_clause &= ~near(units("relative_pronoun"), -1)
        own = units("own") & self.onward(relative, units("patient"))
        return (
            self.onward(subject & ~passing | own, back)
            | self.onward(passing, back | new_clause)
            | self.onward(
                units("family") & self.cue,
                back | pronoun | units("contrast") | self.separator & following(self.clause),
            )
        )

    def _relative_named_after(self) -> np.ndarray:
        """The word that leads to the relative in `gout in his father` or `gout (father)`."""
        units = self.units
        relative = units("relative")
        naming = relative | units("possessive", "kin") | units.number
        ahead = following(until(relative, ~naming | self.ends))
        alone = following(until(relative & (self.closed | following(units.number)), ~naming))
        marked = units("dash", "colon", "opening_bracket") & alone
        return (units("in") & ahead | marked) & ~self.ends | units("family_after")
