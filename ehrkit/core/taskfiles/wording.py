"""A definition in plain words. Reports are shared, so none of this quotes the file's SQL."""

from collections.abc import Sequence
from typing import Any

from ehrkit.core.base.durations import spell_duration
from ehrkit.core.cohorts.timeline import prediction_timeline
from ehrkit.core.taskfiles.definition import Condition, Definition, Has
from ehrkit.core.taskfiles.set_wording import definitions, joined, listed, spoken

_VISITS = {"inpatient": "inpatient stay", "icu": "ICU stay", "any": "visit"}
_TAKEN = {"max": "highest", "min": "lowest"}


def question(definition: Definition) -> str:
    if definition.question:
        return " ".join(definition.question.split())
    outcome, window = _outcome_name(definition), _window(definition)
    return {
        "event": f"Will {outcome} be recorded {window}?",
        "value": f"What will be {outcome}{f' {window}' * bool(definition.outcome.within)}?",
        "time_to": f"How long will it be until {outcome}?",
        "each_of": f"Which of {outcome} will be recorded {window}?",
    }[definition.outcome.kind]


def description(definition: Definition) -> list[str]:
    alive = ["alive", *["still in the visit"] * definition.during_visit]
    required = joined(
        [*alive, *(_bracketed(one, False) for one in _each(definition.require))], "and"
    )
    sentences = [
        *_prediction(definition),
        f"Patients are included if, as far as is known then, they are {required}.",
    ]
    if later := [_bracketed(one, True) for one in _each(definition.hindsight)]:
        sentences.append(f"With hindsight, they must also be {joined(later, 'and')}.")
    sentences += [*_predictors(definition), _outcome(definition)]
    if gap := definition.outcome.after:
        sentences.append(f"An outcome in the first {spell_duration(gap)} removes the example.")
    if clock := definition.outcome.clock:
        dated = "was recorded" if clock == "recorded" else clock
        sentences.append(f"The outcome is dated by when it {dated}.")
    return sentences + definitions(definition)


def _prediction(definition: Definition) -> list[str]:
    at = definition.predict_at
    when = f"{spell_duration(at.after)} after" if at.after else "at"
    which = "each" if at.which == "all" else "a patient's first qualifying"
    again = f", and every {spell_duration(at.every)} until the visit ends" if at.every else ""
    if not at.event:
        return [f"A prediction is made {when} the {_anchor(definition, which)}{again}."]
    noun = "start" if at.washout else "record"
    sentences = [f"A prediction is made {when} {which} {noun} of {spoken(at.event)}{again}."]
    if washout := at.washout:
        span = "at any time" if washout == "ever" else f"in the {spell_duration(washout)}"
        sentences.append(f"A start is a record with no other {span} before it (a new-user design).")
    return sentences


def _predictors(definition: Definition) -> list[str]:
    history = definition.history
    span = f"in the {spell_duration(history)}" if history else "at any time"
    names = definition.inputs
    what = f"nothing but {listed(['age', 'sex', *names], 'and')}, as" if names else "everything"
    sentences = [f"Predictors are drawn from {what} recorded {span} before the prediction."]
    if definition.withhold:
        sentences.append(f"Records of {listed(definition.withhold, 'and')} are withheld.")
    return sentences


def timeline(definition: Definition) -> dict[str, Any]:
    at, outcome = definition.predict_at, definition.outcome
    windows = {"visit": "the rest of the visit", "next_visit": "the next visit"}
    return prediction_timeline(
        _anchor(definition, "the"),
        _outcome_name(definition),
        windows.get(outcome.window, outcome.window),
        after=at.after,
        every=at.every,
        history=definition.history,
        gap=outcome.after,
    )


def condition(one: Condition, forward: bool) -> str:
    """A phrase that follows "they are"."""
    if len(parts := one.split()) > 1 or one.all or one.any:
        joint = " or " if one.any and len(parts) == 1 else " and "
        inner = parts if len(parts) > 1 else one.all or one.any
        return joint.join(_bracketed(part, forward) for part in inner)
    if one.not_:
        return f"not {_bracketed(one.not_, forward)}"
    if one.age:
        return f"aged {_between(one.age.min, one.age.max)}"
    if one.sex:
        return "female" if one.sex == "F" else "male"
    if one.observed:
        return f"observed for {'a further ' * forward}{spell_duration(one.observed)}"
    if length := one.visit_length:
        ends = [end and spell_duration(end) for end in (length.min, length.max)]
        return f"in a visit that {'lasts' if forward else 'has lasted'} {_between(*ends)}"
    if has := one.has or one.lacks:
        return _has(has, forward, lacking=one.has is None)
    return "chosen by a condition in SQL"


def unmet(one: Condition, forward: bool) -> str:
    """Whom a condition with one key leaves out."""
    if has := one.has or one.lacks:
        return _has(has, forward, lacking=one.lacks is None)
    return condition(one.not_, forward) if one.not_ else f"not {_bracketed(one, forward)}"


def visits(kinds: Sequence[str]) -> str:
    return " or ".join(_VISITS.get(kind, f"{kind} visit") for kind in kinds or ["any"])


def _each(conditions: Sequence[Condition]) -> list[Condition]:
    return [part for one in conditions for part in one.split()]


def _bracketed(one: Condition, forward: bool) -> str:
    is_compound = len(one.split()) > 1 or len(one.all or one.any) > 1
    return f"({condition(one, forward)})" if is_compound else condition(one, forward)


def _between(low: object, high: object) -> str:
    if low is None or high is None:
        return f"{high} or less" if low is None else f"{low} or more"
    return f"{low} to {high}"


def _has(has: Has, forward: bool, lacking: bool) -> str:
    what = spoken(has.set) if has.set else f"another {visits(has.visit)}"
    parts = ["without" if lacking else "with", what]
    if has.at_least > 1:
        times = f"on {has.at_least} days" if has.count == "days" else f"{has.at_least} times"
        parts.append(f"{times} or more")
    if has.set and has.visit:
        parts.append(f"during any {visits(has.visit)}")
    parts += [f"{key} {spoken(getattr(has, key))}" for key in has.given("after", "before")]
    if has.within == "visit":
        parts.append("later in the visit" if forward else "in the visit so far")
    elif has.within:
        parts.append(f"in the {'next' if forward else 'last'} {spell_duration(has.within)}")
    elif forward:
        parts.append("at any later time")
    return " ".join(parts)


def _anchor(definition: Definition, which: str) -> str:
    at = definition.predict_at
    if at.event:
        return f"recording of {which} {spoken(at.event)} event"
    return f"{at.moment or 'start'} of {which} {visits(at.visit)}"


def _window(definition: Definition) -> str:
    outcome = definition.outcome
    if outcome.window == "next_visit":
        return f"at the next {visits(outcome.visit)}"
    if outcome.window == "visit":
        return "before the visit ends"
    return f"within {spell_duration(outcome.window)}"


def _outcome_name(definition: Definition) -> str:
    outcome = definition.outcome
    if grouping := definition.grouping:
        groups = "drugs" if grouping == "drug" else f"{grouping} groups"
        return (
            f"the {outcome.commonest} commonest {groups}" if outcome.commonest else f"the {groups}"
        )
    if outcome.take:
        return (
            f"the {_TAKEN.get(outcome.take, outcome.take)} value of {spoken(outcome.value or '')}"
        )
    if outcome.value:
        return "the days until the visit ends"
    return listed(outcome.each_of or [getattr(outcome, outcome.kind)], "and")


def _outcome(definition: Definition) -> str:
    outcome, name, window = definition.outcome, _outcome_name(definition), _window(definition)
    if outcome.time_to:
        competing = (
            "" if definition.includes(outcome.time_to, "death") else " Death competes with it."
        )
        return (
            f"The outcome is the time to {name}, up to {spell_duration(outcome.window)}.{competing}"
        )
    if outcome.value:
        return f"The outcome is {name}{f' {window}' * bool(outcome.within)}."
    if outcome.each_of:
        return f"The outcomes are whether each of {name} is recorded {window}."
    return f"The outcome is whether {name} occurs {window}."
