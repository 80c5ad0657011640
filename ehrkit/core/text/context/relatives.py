"""What a statement says of somebody other than the patient."""

import numpy as np

from ehrkit.core.text.context.masks import latest
from ehrkit.core.text.context.scopes import Scopes


def after_relative(scopes: Scopes) -> np.ndarray:
    """From a relative, or `family history of`, to where the statement returns to the patient."""
    units = scopes.units
    subject, in_passing = _relatives(scopes)
    pronoun, back = units("he", "she"), _back_to_patient(scopes)
    and_then = scopes.following(scopes.clause)
    new_clause = pronoun | scopes.comma | units("turn") | units("and") & and_then
    new_clause &= ~scopes.near(units("relative_pronoun"), -1)
    # `Mother reports her own depression`.
    own = units("own") & scopes.onward(units("relative"), units("patient"))
    history_ends = pronoun | units("contrast") | scopes.separator & and_then
    return (
        scopes.onward(subject | own, back)
        | scopes.onward(in_passing, back | new_clause)
        | scopes.onward(units("family") & scopes.cue, back | history_ends)
    )


def before_relative(scopes: Scopes) -> np.ndarray:
    """The item in `gout in his father` or `gout (father)`."""
    return scopes.behind(_introducing(scopes) | scopes.units("family_after"))


def _introducing(scopes: Scopes) -> np.ndarray:
    units, relative = scopes.units, scopes.units("relative")
    naming = units("relative", "possessive", "kin") | units.number
    alone = relative & (scopes.closed | scopes.following(units.number))
    marked = units("dash", "colon", "opening_bracket") & scopes.leads_to(alone, naming)
    return marked | units("in") & scopes.leads_to(relative, naming)


def _relatives(scopes: Scopes) -> tuple[np.ndarray, np.ndarray]:
    """Those whom the statement is about, and those of whom it says a few words in passing."""
    units = scopes.units
    naming = units("relative", "possessive", "kin")

    def led_by(words: np.ndarray) -> np.ndarray:
        return scopes.onward(words & ~naming, ~naming)

    is_patient = scopes.previous(units("patient_is")) | scopes.following(units("parenthood"))
    is_patient |= led_by(units("copula") & ~units("have"))
    small = units("copula", "filler", "and", "comma") | naming
    # Whatever the verb, `her son drove her here` is about her.
    patient = units("object") & (~units("possessive") | scopes.closed)
    helps = units("reporting") | scopes.following(patient) & ~units("light", "preposition") & ~small
    relative = units("relative") & ~is_patient & ~scopes.leads_to(helps, small)

    # `Lives with his wife`, unless it goes on `who has dementia`.
    companion = led_by(units("preposition", "companion", "keeping"))
    described = scopes.leads_to(units("relative_pronoun", "with"), scopes.comma)
    described &= ~scopes.leads_to(units("reporting"), small | units("relative_pronoun"))
    subject = relative & ~companion & ~led_by(_introducing(scopes))
    # `Since her father died, ...`
    aside = subject & led_by(units("subordinate"))
    return subject & ~aside, aside | relative & companion & described


def _back_to_patient(scopes: Scopes) -> np.ndarray:
    units = scopes.units
    # A pronoun is the patient if it cannot be the relative, or if the relative has died.
    nearest = latest(units("relative"))
    other_sex = units("he") & ~units("male")[nearest] | units("she") & ~units("female")[nearest]
    turned = scopes.onward(units("died"), units("relative"))
    turned |= scopes.previous(units("contrast", "cause"))
    order = units("starting") & ~units("past") & scopes.previous(units("comma", "verb"))
    return (
        units("patient", "patient_now")
        | units("keeping")
        & ~scopes.previous(scopes.since(units("relative"), ~units("light", "filler")))
        | other_sex
        | units("he", "she") & turned
        | order
        | units("reporting") & scopes.previous(scopes.separator)
        | units("and") & scopes.previous(scopes.comma) & scopes.clause
    )
