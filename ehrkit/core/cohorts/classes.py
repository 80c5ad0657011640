"""From the values that labels take to a target's classes."""

from collections.abc import Iterable, Sequence

from ehrkit.core.base.answers import ANSWERS
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.task import Source
from ehrkit.core.targets import Target

MOST_CLASSES = 100
_MOST_FRACTIONS = 20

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
            "Group the values first or, to predict a number, use custom --target regression."
        )
    numbers = [value for rank, value, _ in map(_rank, classes) if rank == 2]
    if len(numbers) > _MOST_FRACTIONS and any(value % 1 for value in numbers):
        raise EhrkitError(
            f"The label {name} is a number with {len(numbers):,} values. To predict it, give "
            "--target regression. To predict classes, group the values first."
        )
    return Target(name, classes)


def text_labels(
    source: Source, name: str, values: Sequence[str], label: str, positive: Sequence[str] = ()
) -> tuple[Target, str]:
    """The target whose labels take these values, and SQL for the class of the expression `label`.

    Values among `positive` are one class and all others the other, but `unknown` is no label. A
    design that has the result of `frozen_classes` as its `frozen` keeps its classes elsewhere.
    """
    trained = tuple((source.frozen or {}).get("classes", {}).get(name, ()))
    if same := _one_spelling(values, trained):
        cases = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in same.items())
        label = f"CASE lower({label}) {cases} ELSE {label} END"
        values = list(dict.fromkeys(same.get(value.lower(), value) for value in values))
        positive = [same.get(value.lower(), value) for value in positive]
    wanted = {value.lower() for value in positive}
    known = trained[-1].split(" or ") if trained else sorted(values)
    if chosen := [value for value in known if value.lower() in wanted]:
        unknown = sorted({"unknown", "unk", "?"} - wanted)
        others = [value for value in values if value not in chosen and value.lower() not in unknown]
        classes = (others[0] if len(others) == 1 else "other", " or ".join(chosen))
        is_positive = f"lower({label}) IN ({', '.join(map(literal, sorted(wanted)))})"
        is_known = f"lower({label}) NOT IN ({', '.join(map(literal, unknown))})"
        return Target(name, trained or classes), f"if({is_known}, ({is_positive})::INTEGER, NULL)"
    classes = tuple(dict.fromkeys(trained + target_with(name, values).classes))
    if len(classes) == 2 and source.frozen is None and not _is_plain(*classes):
        raise EhrkitError(
            f"The label {name} is {classes[0]!r} or {classes[1]!r}, and it is not plain which is "
            f"the outcome. Name it, as in --positive {classes[0]!r}."
        )
    return Target(
        name, classes
    ), f"list_position([{', '.join(map(literal, classes))}], {label}) - 1"


def _one_spelling(values: Sequence[str], trained: Sequence[str]) -> dict[str, str]:
    """For a label that is yes or no in several ways: the class of each, a model's own if any."""
    named = [part for name in trained for part in name.split(" or ")]
    named += sorted(values, key=lambda value: (-len(value), value))
    stated = [name for name in named if name.lower() in ANSWERS]
    # Among other words, 1, F or N may be a class of its own.
    words = {name.lower() for name in named} - {*_UNSTATED, "?", "other"}
    is_spelled_out = words & {"yes", "no", "true", "false"} or {"y", "n"} <= words
    if not (is_spelled_out or words <= ANSWERS.keys()):
        return {}
    classes = {ANSWERS[name.lower()]: name for name in reversed(stated)}
    if len(classes) == len(set(stated)):
        return {}
    return {word: classes[answer] for word, answer in ANSWERS.items() if answer in classes}


def frozen_classes(targets: Iterable[Target]) -> dict[str, dict[str, list[str]]]:
    return {"classes": {target.name: list(target.classes) for target in targets}}


def require_positive(source: Source, positive: Sequence[str], values: Iterable[str]) -> None:
    """Refuse a `--positive` that names no label."""
    taken = {value.lower(): value for value in values}
    if source.frozen is None and (absent := [one for one in positive if one.lower() not in taken]):
        listed = ", ".join(sorted(taken.values())[:10])
        raise EhrkitError(f"--positive {absent[0]}: no label has that value. They are: {listed}.")


def _is_plain(negative: str, positive: str) -> bool:
    """Whether something other than the alphabet has put two classes in this order."""
    low, high = _rank(negative), _rank(positive)
    return low[:2] != high[:2] and (low[0], high[0]) != (2, 3)
