"""From a task file's text to a `Definition` that needs no other file, or to its first mistake."""

from collections.abc import Iterator
from pathlib import Path

from ehrkit.core.base.yaml_forms import Mistake, nearest, read_form
from ehrkit.core.taskfiles.definition import GROUPINGS, Definition, EventSet, Place
from ehrkit.core.vocabulary.lists import code_entries, typed_entries
from ehrkit.core.vocabulary.notation import Code

MOST_CONDITIONS = 200
MOST_SETS = 500
_EVENT_WORDS = ("admission", "death")


def read_definition(text: str, file: Path, keep_unused: bool = False) -> Definition:
    """Its sets are those that are used, with the codes of any file that they name."""

    def finish(definition: Definition) -> Definition:
        _check_together(definition)
        return _with_codes(definition, file.parent, keep_unused)

    return read_form(text, file, Definition, finish)


def _check_together(definition: Definition) -> None:
    """The mistakes that no single key shows."""
    conditions = list(definition.conditions())
    if len(conditions) > MOST_CONDITIONS:
        limit = f"a task file may have {MOST_CONDITIONS} conditions"
        raise Mistake(limit, *conditions[MOST_CONDITIONS][0])
    at, outcome = definition.predict_at, definition.outcome
    if at.moment == "end" and outcome.window == "visit":
        raise Mistake("nothing is left of a visit at its end. Use moment: start", "outcome")
    if outcome.commonest and not definition.grouping:
        raise Mistake("commonest needs a grouping, such as CCS", "outcome", "commonest")
    if len(set(outcome.each_of)) < len(outcome.each_of):
        raise Mistake("a set is listed twice", "outcome", "each_of")
    for name in outcome.events:
        if outcome.window == "next_visit" and definition.includes(name, "death"):
            raise Mistake("death takes a duration, or visit", "outcome", "within")
    for place, condition in conditions:
        for key in condition.given("has", "lacks"):
            has = getattr(condition, key)
            if has.count == "days" and (not has.set or definition.means(has.set, "admission")):
                raise Mistake("count is for sets of events", *place, key, "count")
            is_over = at.moment == "end" and has.within == "visit" and place[0] == "hindsight"
            # Its diagnoses may still be coded afterwards.
            if is_over and has.set in (None, "admission", "death"):
                raise Mistake("nothing is left of a visit at its end", *place, key, "within")


def _references(definition: Definition) -> Iterator[tuple[Place, str, tuple[str, ...]]]:
    """Each place that names a set, with the words that may stand there instead."""
    outcome = definition.outcome
    words: tuple[str, ...]
    if event := definition.predict_at.event:
        yield ("predict_at", "event"), event, ("admission",)
    for place, condition in definition.conditions():
        words = _EVENT_WORDS if place[0] == "hindsight" else ("admission",)
        for key in condition.given("has", "lacks"):
            has = getattr(condition, key)
            for part in has.given("set", "after", "before"):
                yield (*place, key, part), getattr(has, part), words
    for key in ("inputs", "withhold"):
        for position, name in enumerate(getattr(definition, key)):
            yield (key, position), name, ()
    for key in outcome.given("event", "time_to", "value"):
        words = ("remaining_stay",) if key == "value" else _EVENT_WORDS
        yield ("outcome", key), getattr(outcome, key), words
    words = (*_EVENT_WORDS, *(GROUPINGS if len(outcome.each_of) == 1 else ()))
    for position, name in enumerate(() if definition.grouping else outcome.each_of):
        yield ("outcome", "each_of", position), name, words


def _with_codes(definition: Definition, folder: Path, keep_unused: bool) -> Definition:
    written = {
        name: one.model_copy(update={"codes": _entries(one, folder, "sets", name, "codes")})
        for name, one in definition.sets.items()
    }
    used: dict[str, EventSet] = {}

    def use(place: Place, name: str, words: tuple[str, ...], depth: int = 0) -> None:
        if name in written:
            if depth and written[name].any:
                raise Mistake(f"{name} is made of other sets itself. List those here", *place)
            for position, inner in enumerate(written[name].any):
                if inner not in written and inner in _EVENT_WORDS:
                    if inner not in words or place[0] != "outcome":
                        raise Mistake(f"{name} holds {inner}, so it can only be an outcome", *place)
                    continue
                use(("sets", name, "any", position), inner, (), depth + 1)
            used[name] = written[name]
        elif ":" in name:
            used[name] = EventSet.model_construct(
                codes=_entries(EventSet.model_construct(codes=(name,)), folder, *place)
            )
        elif name == "death" and place[0] == "require":
            raise Mistake("every patient is alive at the cutoff. Use `hindsight`", *place)
        elif name not in words:
            hint = nearest(name, [*written, *words]) if written or words else ""
            remedy = hint if hint.endswith("?") else f"Define it under `sets`. {hint}".strip()
            raise Mistake(f"there is no set {name[:40]!r}. {remedy}", *place)
        if len(used) > MOST_SETS:
            raise Mistake(f"a task file may use {MOST_SETS} sets", *place)

    for reference in _references(definition):
        use(*reference)
    for name in written if keep_unused else ():
        use(("outcome",), name, _EVENT_WORDS)
    if (measured := used.get(definition.outcome.value or "")) and measured.any:
        raise Mistake("this takes a set of codes, whose values have one unit", "outcome", "value")
    return definition.model_copy(update={"sets": written | used if keep_unused else used})


def _entries(one: EventSet, folder: Path, *place: str | int) -> tuple[str, ...]:
    for position, given in enumerate(one.codes):
        try:
            for entry in typed_entries(given, folder=folder):
                Code.parse(entry)
        except ValueError as error:
            raise Mistake(str(error), *place, position) from None
    try:
        return code_entries(one.codes, folder) if one.codes else ()
    except ValueError as error:
        raise Mistake(str(error), *place) from None
