"""What the four kinds of plugin have in common."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from ehrkit.core.contracts.options import Options

Kind = Literal["adapter", "task", "model", "study"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Plugin:
    """A named class with typed options. The constructor only stores them."""

    name: ClassVar[str]
    _kind: ClassVar[Kind]
    options: Any
    """Annotate this with your own `Options` subclass: `options: MyOptions`."""

    def __init__(self, **options: Any) -> None:
        self.options = self.options_class().parse(options, self.name)

    @classmethod
    def options_class(cls) -> type[Options]:
        for ancestor in cls.__mro__[: cls.__mro__.index(Plugin)]:
            declared = inspect.get_annotations(ancestor).get("options")
            if isinstance(declared, str):
                declared = eval(declared, vars(inspect.getmodule(ancestor)))
            if declared is not None:
                return declared
        return Options

    @classmethod
    def summary(cls) -> str:
        """The first line of the class's docstring."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @classmethod
    def check_options(cls, trial: Any) -> dict[str, Any]:
        """Options for `ehrkit plugins check`: those that are required, and any that save time.

        `trial` is an `ehrkit.Trial`, as it is for `check_sample`.
        """
        return {}

    @classmethod
    def check_sample(cls, trial: Any) -> Path | None:
        """Invented records to be checked on: an adapter's own files, or plain tables for a task."""
        return None
