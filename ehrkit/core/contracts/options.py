"""Typed options. One class gives a plugin its flags, help, validation and reference docs."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    field_validator,
)

from ehrkit.core.base.durations import tidy_duration
from ehrkit.core.base.errors import EhrkitError

Duration = Annotated[str, AfterValidator(tidy_duration)]
"""Text such as `6m`, checked. `parse_duration` gives its length."""


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return [part.strip() for item in value for part in item.split(",") if part.strip()]
    return value


CommaSeparated = BeforeValidator(_split_commas)
"""Lets `Annotated[tuple[str, ...], CommaSeparated]` be typed as `a,b,c`."""


class OptionHelp(NamedTuple):
    name: str
    type: Any
    values: str
    default: str
    help: str

    def admits(self, kind: type) -> bool:
        """Whether the option is of this type, alone or among others."""
        return kind in (self.type, *get_args(self.type))


def as_typed(value: Any) -> str:
    """An option's value as a user would type it."""
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


class Options(BaseModel):
    """Subclass this, and describe each field in a docstring beneath it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        # Schemas are built on first use, so that listing plugins stays quick.
        defer_build=True,
    )

    @field_validator("*")
    @classmethod
    def _anchor_paths(cls, value: Any) -> Any:
        """A run records its options, and workers get them: both may be read from elsewhere."""
        return value.expanduser().absolute() if isinstance(value, Path) else value

    @classmethod
    def parse(cls, values: Mapping[str, Any], owner: str) -> Self:
        """Validate a user's values; `owner` names whose options they are in the message."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problems = dict.fromkeys(cls._explain(problem) for problem in error.errors())
            raise EhrkitError(f"{owner}: {'; '.join(problems)}.") from None

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        path = [part for part in problem["loc"] if isinstance(part, str) and part.isidentifier()]
        name = ".".join(path)
        if problem["type"] == "extra_forbidden":
            unknown = ".".join(map(str, problem["loc"]))
            known = [option.name for option in cls.described()]
            close = get_close_matches(unknown, known, n=1)
            remedy = f"did you mean {close[0]}" if close else f"it has {', '.join(known) or 'none'}"
            return f"there is no option {unknown} ({remedy})"
        if problem["type"] == "missing":
            return f"the option {name} is required"
        if problem["type"] == "model_type":
            inner = (each.name for each in cls.described() if each.name.startswith(f"{name}."))
            return f"{name} is a group of options: set one of {', '.join(inner)}"
        if problem["type"] == "value_error":
            cause = str(problem["ctx"]["error"])
        else:
            cause = f"{problem['msg'].replace('Input should', 'should')}, not {problem['input']!r}"
        return f"option {name}: {cause}" if name else cause

    @classmethod
    def described(cls) -> list[OptionHelp]:
        """Every option, with those of a nested class as `outer.inner`."""
        options = []
        for name, field in cls.model_fields.items():
            kind = field.annotation
            default = field.get_default(call_default_factory=True)
            if isinstance(kind, type) and issubclass(kind, Options):
                options += [one._replace(name=f"{name}.{one.name}") for one in kind.described()]
                continue
            values = "|".join(map(str, get_args(kind))) if get_origin(kind) is Literal else "VALUE"
            shown = "required" if field.is_required() else as_typed(default) or "none"
            help = " ".join((field.description or "").split())
            options.append(OptionHelp(name, kind, values, shown, help))
        return options
