"""From the values that labels take to a target's classes."""

from collections.abc import Iterable

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.targets import Target

MOST_CLASSES = 100

# From most negative to most positive. Any other word ranks between the doubtful and the positive.
_NEGATIVE = (
    *("n", "no", "false", "f", "negative", "neg", "absent", "control", "normal", "healthy"),
    *("alive", "living", "survived", "survivor", "low"),
)
_UNSTATED = ("u", "unknown", "unmentioned", "q", "questionable")
_POSITIVE = ("y", "yes", "true", "t", "positive", "pos", "present", "met", "case")
_NEGATING = ("no ", "no_", "not ", "not_", "non", "never")


def _rank(value: str) -> tuple[int, float, str]:
    word = value.lower()
    if word in _NEGATIVE:
        return 0, 0, word
    if word.startswith(_NEGATING):
        # Of survivor and non-survivor, it is the negated one that has the outcome.
        return 3 if word.endswith(("survivor", "normal", "healthy")) else 0, 0, word
    if word in _UNSTATED:
        return 1, _UNSTATED.index(word), word
    if word.lstrip("-").replace(".", "", 1).isdecimal():
        return 2, float(word), word
    return 4 if word in _POSITIVE else 3, 0, word


def target_with(name: str, values: Iterable[str]) -> Target:
    """A target whose classes are in order, so that of two the positive one is second."""
    classes = tuple(sorted(set(values), key=_rank))
    if len(classes) > MOST_CLASSES:
        raise EhrkitError(
            f"The label {name} takes {len(classes):,} values, and the limit is {MOST_CLASSES}. "
            "ehrkit predicts classes: group the values first."
        )
    return Target(name, classes)
