"""The status that a heading, or a sentence that ends in a colon, gives to the text under it."""

import numpy as np

from ehrkit.core.text.context.cues import Units
from ehrkit.core.text.context.masks import Runs, latest, previous
from ehrkit.core.text.context.statements import Statements
from ehrkit.core.text.context.status import Status
from ehrkit.core.text.context.words import Gap


def section_statuses(units: Units, statements: Statements) -> np.ndarray:
    begins, heading = statements.begins, statements.heading
    text, colon = Runs(previous(units.gap == Gap.END, True)), units("colon")
    # `Call us if you have any of these:` heads a list as a heading does.
    lead_in = colon & (units.ends_line | text.following(units("dash", "emphasis") | units.number))

    def leads(*roles: str) -> np.ndarray:
        return lead_in & text.since(units(*roles), begins | units("turn"))

    opened = {
        Status.FAMILY: heading & units("family_heading") | leads("family", "family_heading"),
        Status.ALLERGY: heading & units("allergy_heading", "short_allergy_heading")
        | leads("allergy"),
        Status.HYPOTHETICAL: heading & units("warning") | leads("condition", "warning"),
        Status.UNCERTAIN: heading & units("differential") | leads("differential"),
        Status.NEGATED: heading & units("denial") | leads("denial"),
    }
    status = np.select(list(opened.values()), list(opened), Status.AFFIRMED).astype(np.uint8)
    opens = status != Status.AFFIRMED
    if not opens.any():
        return status
    status = status[latest(opens)]
    return status * text.since(opens, heading | _ends(units, text, statements, opens, status))


def _ends(
    units: Units, text: Runs, statements: Statements, opens: np.ndarray, status: np.ndarray
) -> np.ndarray:
    """Where a section ends without a known heading to say so."""
    begins, colon = statements.begins, units("colon")
    statement = Runs(begins)
    new_line = previous(units.ends_line, True)
    content = ~units.mark & ~units.number & ~opens
    begun = text.previous(text.since(content, opens))
    first = content & ~begun
    family = status == Status.FAMILY

    # A list that starts on its heading's line ends with that line, unless bullets go on with it.
    inline = text.since(first & ~text.previous(text.since(new_line, opens)), opens)
    entry = np.where(family, statement.anywhere(units("relative")), False)
    entry |= (status == Status.ALLERGY) & statement.anywhere(units("reaction", "reaction_after"))
    bullet = units.mark | units.number
    ends = new_line & inline & ~bullet & ~entry
    ends |= text.previous(units.gap == Gap.PARAGRAPH) & ~entry

    # An unknown label is a heading, unless it is a row such as `Mother: gout` or `Gout: yes`.
    label = begins & text.near(colon, -4) & statement.anywhere(colon)
    ends |= label & ~entry & ~statement.anywhere(statements.answer)
    about_patient = units("patient", "keeping", "starting") | (
        units("he", "she", "using") & ~family
    )
    dosed = statement.anywhere(units("dose")) & ~family
    ends |= begins & (about_patient | dosed) & ~entry
    ends |= begins & inline & ~entry & (units("he", "she") | statement.anywhere(units("predicate")))
    ends &= begun

    ends |= text.previous(first & (units("nothing") | statements.answer))
    return ends | (units("patient_now") & begun)
