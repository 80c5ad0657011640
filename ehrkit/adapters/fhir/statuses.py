"""The states in which a resource records nothing that happened.

Resolved conditions, stopped drugs and superseded notes are not among them: those did happen.
"""

from collections.abc import Collection

from ehrkit.adapters.fhir.elements import Concept, Condition, DocumentReference, Resource

NOT_DONE = "not done, or only planned"
_NOT_DONE = (
    *("not-done", "not-taken", "intended", "cancelled", "draft", "planned", "preparation"),
    # An appointment's states, which scheduling systems also give to the Encounter.
    *("proposed", "pending", "booked", "scheduled", "waitlist", "noshow", "no-show", "canceled"),
)
_RULES = {
    "entered-in-error": "entered in error",
    "refuted": "refuted",
    **dict.fromkeys(_NOT_DONE, NOT_DONE),
}


def skip_rule(resource: Resource, doubtful: Collection[str]) -> str | None:
    """`doubtful` are the verification statuses that the user does not count as diagnoses."""
    second: str | Concept | None = None
    if isinstance(resource, Condition):
        second = resource.verification_status
    elif isinstance(resource, DocumentReference):
        second = resource.doc_status
    if second is None:
        return _RULES.get((resource.status or "").lower())
    others = [coding.code for coding in second.codings] if isinstance(second, Concept) else [second]
    for status in (resource.status, *others):
        if status in _RULES:
            return _RULES[status]
        if status in doubtful:
            return f"{status} diagnosis"
    return None
