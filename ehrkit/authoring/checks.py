"""What a check is, and how running one becomes a result."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ehrkit.authoring.trial import Trial
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.experiments.model_options import configured


@dataclass(frozen=True)
class CheckResult:
    """How one plugin did in one check."""

    kind: str
    plugin: str
    check: str
    outcome: Literal["passed", "failed", "skipped"]
    reason: str = ""

    def __str__(self) -> str:
        subject = f"{self.kind} {self.plugin}".strip()
        return f'{subject} {self.outcome} "{self.check}": {self.reason}'.strip().removesuffix(":")


class Failed(Exception):
    """The plugin breaks its contract. The message says how."""


class Skipped(Exception):
    """The check does not apply. The message says why."""


class Checks:
    """The checks of one plugin class. Those of `essential` come first, and the rest need them."""

    kind: str

    def __init__(self, plugin: Any, trial: Trial, options: Mapping[str, Any]) -> None:
        self.plugin, self.trial, self.options = plugin, trial, dict(options)

    def essential(self) -> dict[str, Callable[[], object]]:
        return {}

    def further(self) -> dict[str, Callable[[], object]]:
        return {}

    def run(self) -> Iterator[CheckResult]:
        for name, check in {"options": self._settle_options, **self.essential()}.items():
            yield (result := self._attempt(name, check))
            if result.outcome == "failed":
                return
        for name, check in self.further().items():
            yield self._attempt(name, check)

    def _settle_options(self) -> None:
        """A run keeps options as JSON, and makes the plugin again from that."""
        typed = {
            key.removeprefix(f"{self.plugin.name}."): self.options[key] for key in self.options
        }
        given = self.plugin.check_options(self.trial) | typed
        try:
            options = configured(self.plugin, fixed=given).options
        except EhrkitError as error:
            raise Failed(f"{error} Give what the checks need in `check_options`.") from None
        self.options = options.model_dump(exclude_unset=True)
        self.recorded_options = options.model_dump(mode="json")
        if self.plugin(**self.recorded_options).options != options:
            raise Failed("Its options change when they are written as JSON and read again.")

    def _attempt(self, name: str, check: Callable[[], object]) -> CheckResult:
        subject = self.kind, self.plugin.name, name
        try:
            check()
        except Skipped as reason:
            return CheckResult(*subject, "skipped", str(reason))
        except (Failed, EhrkitError) as reason:
            return CheckResult(*subject, "failed", str(reason))
        except (Exception, SystemExit) as error:
            return CheckResult(*subject, "failed", self.describe(error))
        return CheckResult(*subject, "passed")

    def describe(self, error: BaseException) -> str:
        """The error, and the last line that was reached in the plugin's own folder, if any."""
        frames = traceback.extract_tb(error.__traceback__)
        home = Path(getattr(inspect.getmodule(self.plugin), "__file__", "")).parent
        in_plugin = [frame for frame in frames if Path(frame.filename).parent == home]
        last = (in_plugin or frames)[-1]
        message = str(error).strip().partition("\n")[0]
        return f"{type(error).__name__}: {message} ({last.filename}, line {last.lineno})"
