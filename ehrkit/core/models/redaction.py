"""Asking a model, or a part of one, to forget whatever too few patients have."""

from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sections import MIN_PATIENTS


def unshareable(reason: str) -> EhrkitError:
    return EhrkitError(f"This run cannot be shared: {reason}")


def unknown_contents(part: object) -> EhrkitError:
    return unshareable(
        f"ehrkit cannot tell what {type(part).__name__} keeps of its training patients. Share "
        "another model, or ask this one's author to add `redact`."
    )


def require_some(count: int, what: str) -> None:
    if not count:
        raise unshareable(f"the model uses no {what} that {MIN_PATIENTS} training patients have.")


def redact(part: Any, *arguments: Any) -> Any:
    """Call `part.redact`, unless it is inherited from a class that knows less than is saved."""
    for ancestor in type(part).__mro__:
        if "redact" in vars(ancestor):
            return part.redact(*arguments)
        if vars(ancestor).keys() & {"save", "saved"}:
            break
    raise unknown_contents(part)
