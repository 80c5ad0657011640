"""What a task file may say. The checks and the JSON Schema both come from these classes."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.base.yaml_forms import Form, Mistake, or_short, several, word
from ehrkit.core.taskfiles.forms import (
    Change,
    Clock,
    CodeEntry,
    Count,
    Duration,
    Number,
    SetName,
    SetNames,
    Sex,
    Text,
    VisitKinds,
    Years,
    duration_or,
)
from ehrkit.core.vocabulary import matching

Place = tuple[str | int, ...]
"""The keys and positions that lead to a part of the file."""
GROUPINGS = (*matching.GROUPINGS, "drug")
_VALUE_TESTS = ("above", "below", "min", "max", "rise", "fall")


class EventSet(Form):
    """Events, chosen by their codes and perhaps by their values."""

    codes: Annotated[tuple[CodeEntry, ...], several(CodeEntry)] = ()
    """Codes, or files of codes beside the task file."""
    any: SetNames = ()
    """In place of codes: any of these sets or, in an outcome, death or admission."""
    above: Number | None = None
    """The value is more than this."""
    below: Number | None = None
    """The value is less than this."""
    min: Number | None = None
    """The value is this or more."""
    max: Number | None = None
    """The value is this or less."""
    unit: Text | None = None
    """The unit of these numbers, into which values are converted."""
    result: Annotated[tuple[Text, ...], several(Text)] = ()
    """The result is one of these words, in any letter case."""
    rise: Change | None = None
    """The value exceeds an earlier one by at least this: 50%, or an amount."""
    fall: Change | None = None
    """The value is under an earlier one by at least this: 50%, or an amount."""
    within: Duration | None = None
    """How much earlier that value may be."""

    @classmethod
    def in_full(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"codes": given}

    @property
    def reads_values(self) -> bool:
        return bool(self.given(*_VALUE_TESTS))

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.one_of("codes", "any") == "any":
            self.refuse("beside `any`", *_VALUE_TESTS, "unit", "result", "within")
        if not (self.rise or self.fall):
            self.refuse("in a set without `rise` or `fall`", "within")
        elif self.one_of("rise", "fall") and not self.within:
            raise Mistake("a change needs `within`, such as within: 48h")
        for low in self.given("above", "min"):
            for high in self.given("below", "max"):
                room = getattr(self, high) - getattr(self, low)
                if room < 0 or (room == 0 and (low, high) != ("min", "max")):
                    raise Mistake(f"no value meets both {low} and {high}. Join two sets by `any`")
        return self


class PredictAt(Form):
    """When predictions are made."""

    visit: VisitKinds = ()
    """At each visit of this kind."""
    moment: Annotated[str, *word("start", "end")] | None = None
    """At the start or the end of the visit."""
    event: SetName | None = None
    """When an event of this set becomes known."""
    washout: Annotated[str, *duration_or("ever")] | None = None
    """Only an event with no other of its set in this time before it: a new user's first dose."""
    after: Duration | None = None
    """So much later."""
    every: Duration | None = None
    """Again at this interval, until the visit ends."""
    which: Annotated[str, *word("all", "first")] = "all"
    """All visits or events, or each patient's first that meets `require`."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.one_of("visit", "event") == "event":
            self.refuse("with an event", "moment")
        elif self.washout:
            raise Mistake(
                "washout is for an event. Under `require`, `lacks` takes a visit", "washout"
            )
        elif not self.given("moment", "after", "every"):
            raise Mistake("say when in the visit, by moment: start or moment: end")
        elif self.moment == "end":
            self.refuse("from the end of a visit. Use moment: start", "every")
        return self


class Has(Form):
    """Events or visits that are counted."""

    set: SetName | None = None
    visit: VisitKinds = ()
    """Alone: other visits of this kind. With a set: only its events during such a visit."""
    within: Annotated[str, *duration_or("visit")] | None = None
    """How far back to look or, under `hindsight`, how far forward."""
    at_least: Count = 1
    count: Annotated[str, *word("records", "days")] = "records"
    """Whether several records of one day each count."""
    after: SetName | None = None
    """Only those that come after an event of this set."""
    before: SetName | None = None
    """Only those that come before an event of this set."""
    clock: Clock | None = None
    """By default diagnoses are dated by when they were recorded, and all else as it happened."""

    @classmethod
    def in_full(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"set": given}

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not self.given("set", "visit"):
            raise Mistake("name a set, or a kind of visit")
        return self


class Age(Form):
    """In completed years, both ends included."""

    min: Years | None = None
    max: Years | None = None

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not self.given("min", "max") or (self.max is not None and (self.min or 0) > self.max):
            raise Mistake("give min, or max, or a min that is no more than max")
        return self


class Length(Form):
    """Both ends are included."""

    min: Duration | None = None
    max: Duration | None = None

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        lengths = [parse_duration(getattr(self, end)) for end in self.given("min", "max")]
        if not lengths or lengths[0] > lengths[-1]:
            raise Mistake("give min, or max, or a min that is no more than max")
        return self


class Condition(Form):
    """Several keys must all hold."""

    age: Age | None = None
    sex: Sex | None = None
    observed: Duration | None = None
    """The patient has been enrolled, or has had records, for this long."""
    visit_length: Length | None = None
    """How long the visit has lasted or, under `hindsight`, lasts in all."""
    has: Annotated[Has, or_short(Has, SetName)] | None = None
    lacks: Annotated[Has, or_short(Has, SetName)] | None = None
    any: "Conditions" = ()
    all: "Conditions" = ()
    not_: "Condition | None" = Field(None, alias="not")
    sql: Text | None = None
    """A condition on `patients`, or a query for patient_id, as for --population."""

    @classmethod
    def in_full(cls, given: Any) -> Any:
        if isinstance(given, list) and len(given) > 1:
            raise Mistake("this takes one condition. Join several by `any` or `all`")
        return given[0] if isinstance(given, list) and given else given

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not self.given(*Condition.model_fields):
            raise Mistake("this condition is empty")
        return self

    def split(self) -> list["Condition"]:
        """One condition for each key."""
        names = self.given(*Condition.model_fields)
        blank = {name: Condition.model_fields[name].default for name in names}
        return [self.model_copy(update=blank | {name: getattr(self, name)}) for name in names]

    def walk(self, *place: str | int) -> Iterator[tuple[Place, "Condition"]]:
        yield place, self
        if self.not_:
            yield from self.not_.walk(*place, "not")
        for key in ("any", "all"):
            for position, inner in enumerate(getattr(self, key)):
                yield from inner.walk(*place, key, position)


Conditions = Annotated[tuple[Condition, ...], several(Condition, may_be_empty=True)]


class Outcome(Form):
    """What is predicted."""

    event: SetName | None = None
    """Yes or no: an event of this set, or death, or admission."""
    value: SetName | None = None
    """A number: remaining_stay in days, or a value of this set."""
    time_to: SetName | None = None
    """A time: until an event of this set, or death, or admission."""
    each_of: SetNames = ()
    """Several labels: one for each of these sets, or for each group of a grouping such as CCS."""
    within: Annotated[str, *duration_or("visit", "next_visit")] | None = None
    """From just after the cutoff, with its end included."""
    after: Duration | None = None
    """A gap after the cutoff, in which an event removes the example."""
    take: Annotated[str, *word("max", "min", "mean", "first", "last")] | None = None
    """Which of the window's values."""
    horizon: Duration | None = None
    """How far ahead a time is followed."""
    visit: VisitKinds = ()
    """The kind of the next visit; by default any."""
    commonest: Count | None = None
    """Only so many groups of a grouping."""
    clock: Clock | None = None
    """By default diagnoses are dated by when they were recorded, and all else as it happened."""

    @property
    def kind(self) -> str:
        return self.one_of("event", "value", "time_to", "each_of")

    @property
    def events(self) -> tuple[str, ...]:
        """The names under `event`, `time_to` or `each_of`."""
        name = self.event or self.time_to
        return (name,) if name else self.each_of

    @property
    def window(self) -> str:
        """A duration, `visit` or `next_visit`."""
        return self.within or self.horizon or "visit"

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        needed, allowed = {
            "event": (["within"], ["after", "clock"]),
            "value": (["within", "take"], ["clock"]),
            "time_to": (["horizon"], ["clock"]),
            "each_of": (["within"], ["commonest", "clock"]),
        }[self.kind]
        if self.value == "remaining_stay":
            needed, allowed = [], []
        others = {"within", "after", "take", "horizon", "commonest", "clock"} - {*needed, *allowed}
        takes = f", which takes {' and '.join(needed)}" if needed else ": remaining_stay"
        self.refuse(f"with {self.kind}{takes}", *sorted(others))
        examples = {"within": "30d", "take": "max", "horizon": "5y"}
        if missing := [name for name in needed if not self.given(name)]:
            raise Mistake(f"{self.kind} needs a line such as {missing[0]}: {examples[missing[0]]}")
        if self.within != "next_visit":
            self.refuse("without within: next_visit", "visit")
        else:
            self.refuse("with within: next_visit", "after", "value", "clock")
        is_fixed = self.window[0].isdigit()
        if self.after and is_fixed and parse_duration(self.after) >= parse_duration(self.window):
            raise Mistake("the gap leaves no window: `within` counts from the cutoff too", "after")
        return self


class Definition(Form):
    """An ehrkit task file."""

    question: Text | None = None
    """What is predicted, in one plain sentence."""
    sets: dict[str, Annotated[EventSet, or_short(EventSet, list[CodeEntry] | CodeEntry)]] = Field(
        {}
    )
    predict_at: PredictAt
    require: Conditions = ()
    """Who is in the cohort, judged on what is known at the cutoff."""
    hindsight: Conditions = ()
    """Conditions that look forward from the cutoff. Every output says that they were used."""
    history: Duration | None = None
    """How far back from the cutoff the inputs reach; by default all the way."""
    inputs: SetNames = ()
    """The only sets whose codes a model may see, besides age and sex; by default all records."""
    withhold: SetNames = ()
    """Sets whose codes no model may see."""
    outcome: Outcome

    @classmethod
    def in_full(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("sets") == "":
            return given | {"sets": {}}
        return given

    def means(self, name: str | None, word: str) -> bool:
        """Whether a name is this word of the language, and no set of the user's."""
        return name == word and name not in self.sets

    def parts(self, name: str) -> tuple[str, ...]:
        """The sets of codes, and the words, that a name stands for."""
        return (name in self.sets and self.sets[name].any) or (name,)

    def includes(self, name: str, word: str) -> bool:
        return any(self.means(part, word) for part in self.parts(name))

    @property
    def grouping(self) -> str | None:
        names = self.outcome.each_of
        if len(names) != 1 or names[0] in self.sets:
            return None
        return next((one for one in GROUPINGS if one.lower() == names[0].lower()), None)

    @property
    def during_visit(self) -> bool:
        """Whether the question is asked only of patients whose visit still goes on."""
        at = self.predict_at
        later_in_visit = at.visit and at.after and at.moment != "end"
        return bool(later_in_visit or at.every or self.outcome.window == "visit")

    def conditions(self) -> Iterator[tuple[Place, Condition]]:
        """All of them, the nested ones too."""
        for key in ("require", "hindsight"):
            for position, condition in enumerate(getattr(self, key)):
                yield from condition.walk(key, position)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
