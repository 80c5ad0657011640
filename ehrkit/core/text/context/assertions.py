"""The tests for each status, and which of them wins."""

import numpy as np

from ehrkit.core.text.context.cues import Units
from ehrkit.core.text.context.masks import Runs
from ehrkit.core.text.context.relatives import after_relative, before_relative
from ehrkit.core.text.context.scopes import BACKWARD, FORWARD, LONGEST_ITEM, Scopes
from ehrkit.core.text.context.statements import Statements
from ehrkit.core.text.context.status import Status
from ehrkit.core.text.context.words import Gap

_OTHER_CUES = (
    *("non", "free", "plus", "unticked", "versus", "question", "proposal_after", "topic"),
    *("allergy_after", "reaction", "reaction_after", "relative", "family_after", "nothing"),
    *("confirmed", "modal", "should", "advice"),
)


def may_change_status(units: Units, statements: Statements) -> np.ndarray:
    """In a statement without such a unit, every mention has the status of its section."""
    return units(*FORWARD, *BACKWARD, *_OTHER_CUES) | statements.answer


class Assertions(Scopes):
    """Each test answers for the mentions that run from unit `first` to unit `last`."""

    def __init__(
        self, units: Units, statements: Statements, first: np.ndarray, last: np.ndarray
    ) -> None:
        super().__init__(units, statements)
        self.first, self.last = first, last
        self.treatment = units.treatment[first] | units.treatment[last]
        self.granted = self._taken_for_granted()
        self.subject = ~self.sheltered[first]
        self.topic = Runs(self.begins & ~statements.sequel)

    def statuses(self, section: np.ndarray) -> np.ndarray:
        """The first rule that applies decides, and otherwise the section does."""
        units, first = self.units, self.first
        denied, foreseen = self._denied(), self._foreseen()
        doubted, proposed = self._doubted_and_proposed()
        confirmed = units("confirmed") & self.closed | self.statements.answer & units("yes")
        confirmed = self._before(confirmed)
        accepted = self.topic.until(units("accepted"), units("denial", "not"))[self.last]
        not_found = self._before(units("fruitless") & self.closed) & (doubted | foreseen)
        among_allergies = section == Status.ALLERGY
        rules = [
            (Status.FAMILY, section == Status.FAMILY),
            (Status.FAMILY, after_relative(self)[first] | before_relative(self)[self.last]),
            (Status.NEGATED, self._answered_no() | among_allergies & units("nothing")[first]),
            (Status.ALLERGY, among_allergies & ~denied | self._before(units("reaction_after"))),
            (Status.HYPOTHETICAL, self._conditional() & ~confirmed),
            (Status.UNCERTAIN, self._looked_back_on("doubt_after") & ~denied),
            (Status.NEGATED, denied | self._looked_back_on("denial_after") | not_found),
            (Status.NEGATED, self._refused(proposed)),
            (Status.ALLERGY, self._allergic()),
            (Status.AFFIRMED, confirmed),
            (Status.UNCERTAIN, doubted),
            (Status.HYPOTHETICAL, proposed & ~accepted | foreseen),
        ]
        statuses, tests = zip(*rules, strict=True)
        return np.select(tests, statuses, section).astype(np.uint8)

    def _after(self, role: str) -> np.ndarray:
        return self.ahead(self.units(role) & self.cue)[self.first]

    def _before(self, cues: np.ndarray) -> np.ndarray:
        return self.behind(cues)[self.last]

    def _looked_back_on(self, role: str) -> np.ndarray:
        """`HIV negative` and `gout was not seen` say it all; `negative inotropes` does not."""
        units = self.units
        complete = self.closed | self.previous(units("copula")) | ~units("needs_ending")
        return self._before(units(role) & (self.backward | ~self.cue & complete)) & self.subject

    def _taken_for_granted(self) -> np.ndarray:
        """No cue governs `her Paxil`, `about the Paxil`, `stopping Paxil` or `Paxil is helping`."""
        units, owner = self.units, self.units("possessive")
        described = self.near(owner, 2) & self.onward(owner, units("light") | self.item | self.cue)
        kept = self.previous(self.since(units("keeping"), ~units("kin")))
        in_use = self.leads_to(units("effect"), units("copula", "filler") & ~units("modal"))
        # At the start of a statement, the rest may still deny it: `The Paxil was never filled`.
        definite = units("the") & ~self.attached & ~self.begins
        owned = (self.previous(owner | definite) | described)[self.first]
        return owned | self.treatment & (kept[self.first] | in_use[self.last])

    def _answered_no(self) -> np.ndarray:
        units, answer, box_after = self.units, self.statements.answer, self.statements.box_after
        asked = self.leads_to(answer & units("no"), ~answer) & self.near(answer, -LONGEST_ITEM)
        unticked = self.ahead(units("unticked") & ~box_after)[self.first]
        return asked[self.last] | unticked | self._before(units("unticked") & box_after)

    def _denied(self) -> np.ndarray:
        units, plus = self.units, self.units("plus")
        # A minus sign touches its word, and has a plus nearby. Otherwise it is a bullet or a dash.
        minus = units("dash") & (units.gap == Gap.NONE) & self.anywhere(plus)
        minus &= self.following(~units.mark & ~units.number)
        minus &= self.previous((units.gap >= Gap.SPACE) | self.comma)
        opens_item = self.begins | self.previous(units.mark | units("and", "with"))
        signs = minus | units("negative") & opens_item & ~self.closed
        in_list = self.until(self.either, self.clause)
        denied = (
            self.ahead(units("denial") & self.cue & ~self.following(self.comma), plus)
            | self.ahead(units("not") & self.cue, self.separator & ~in_list)
            | self.ahead(signs, self.separator | plus)
            | self.previous(units("non"))
        )
        # `Has not taken Paxil since May` says that it was taken.
        untaken = self.onward(units("taken") & (self.attached | self.cue), self.comma)
        lapsed = self._before(units("lapse") & untaken & ~self.onward(units("never"), self.comma))
        free = self.following(units("free"))[self.last]
        return denied[self.first] & ~self.granted & ~lapsed | free

    def _refused(self, proposed: np.ndarray) -> np.ndarray:
        """`Offered Paxil, but she declined`, `Paxil was prescribed. She never took it.`"""
        units, topic = self.units, self.topic
        refusal = self.statements.bare & units("refusal") & self.backward
        refused = topic.following(topic.until(refusal, units.treatment | self.cue))[self.last]
        in_use = self.onward(units("keeping", "using") & ~self.attached, self.clause)[self.first]
        return refused & (self.treatment | proposed) & self.subject & ~self.granted & ~in_use

    def _doubted_and_proposed(self) -> tuple[np.ndarray, np.ndarray]:
        """The same words may propose a treatment, but suspect or merely name a disease."""
        units, first = self.units, self.first

        def around(role: str) -> np.ndarray:
            return self._after(role) | self._before(units(role) & self.closed)

        proposed = self._after("proposal") | self.treatment & self._in_general()
        proposed |= self._before(units("proposal_after") & (self.closed | ~self.cue))
        # `Possibly adding sertraline` is a plan, and no doubt about the present.
        planned = self.onward(units("starting") & ~units("past") & self.attached, self.clause)
        doubted = self._doubted() & ~(self.treatment & proposed)
        proposed, doubted = proposed | doubted & planned[first], doubted & ~planned[first]
        # A capital in the middle of a sentence suggests a brand.
        brand = units.capital & self.previous(~units.capital & ~units.mark)
        disease = ~self.treatment & ~(brand | planned)[first]
        doubted |= disease & around("thought")
        proposed &= ~(disease & around("talk"))
        return doubted & ~self.granted, proposed & self.subject & ~self.granted

    def _in_general(self) -> np.ndarray:
        """`Paroxetine can cause nausea`, unlike `paroxetine can be continued`."""
        units = self.units
        modal = units("modal") & ~self.leads_to(units("keeping"), units("copula"))
        in_use = self.onward(units("keeping", "using", "starting"), self.comma)
        return self.leads_to(modal, units("copula", "kin"))[self.last] & ~in_use[self.first]

    def _doubted(self) -> np.ndarray:
        units, question, versus = self.units, self.units("question"), self.units("versus")
        in_list = self.until(self.either | versus, self.clause)
        doubted = self.ahead(units("doubt") & self.cue | versus, self.comma & ~in_list)
        doubted |= self.onward(question & ~units.stop, self.item | self.clause) & ~self.sheltered
        left_open = self._before(versus | question & self.ends)
        return doubted[self.first] | self._after("differential") | left_open

    def _conditional(self) -> np.ndarray:
        """Both halves of `if she worsens, start sertraline`, in either order."""
        units = self.units
        inverted = units("should") & ~self.previous(units("he", "she", "patient"))
        inverted &= self.near(units("occur"), -4) & ~self.following(units("occur"))
        condition = units("condition") & self.cue | inverted
        facts = units("contrast", "keeping", "closing_bracket", "cause")
        # In `Tylenol if febrile, sertraline 50 mg daily`, the condition ends with its item.
        leading = condition & (self.begins | self.previous(units.mark | units("contrast", "and")))
        next_order = self.comma & self.leads_to(units("dose"), ~self.item) & ~self.since(leading)
        # `If you feel dizzy on sertraline`.
        already_on = units("preposition") & units("using") & ~self.previous(units("light"))
        already_on |= units("outcome")
        after = self.onward(condition, facts | next_order) & ~self.onward(already_on, self.item)
        pending = self.until(condition, self.separator | facts)
        before = self.onward(units("starting") & ~units("past") & pending, condition)
        return (after | before & ~self.sheltered)[self.first] & ~self.granted

    def _foreseen(self) -> np.ndarray:
        """`At risk of falls`, `DVT prophylaxis`, `come back sooner for any fever`."""
        units = self.units
        urged = self.begins | self.previous(units("urging", "comma", "colon", "dash", "emphasis"))
        advice = units("advice") & urged & ~self.anywhere(units("appointment"))
        advised = self.onward(advice, units("contrast", "cause", "keeping"))[self.first]
        as_topic = self.following(units("topic"))[self.last]
        return (self._after("warning") | advised | as_topic) & ~self.granted

    def _allergic(self) -> np.ndarray:
        units = self.units
        named = self.following(units("allergy_after") & ~self.cue)[self.last]
        reaction = units("dash", "colon", "opening_bracket") & self.following(units("reaction"))
        return self._after("allergy") | named | self._before(reaction)
