"""A task file as a `Task`."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import yaml

from ehrkit.core.base.yaml_files import read_text
from ehrkit.core.cohorts.task import TASK_FILE, Design, Source, Task, TaskOptions
from ehrkit.core.taskfiles.definition import Definition
from ehrkit.core.taskfiles.design import compile_design
from ehrkit.core.taskfiles.reading import read_definition


class TaskFileOptions(TaskOptions):
    protocol: Literal["prospective"] = "prospective"
    path: str = ""
    """Where the file was. It is never read again, so a run outlives it."""
    text: str = ""
    """The file as it was written."""
    definition: dict[str, Any]
    """What it says, with the codes of any file that it names."""


class TaskFile(Task):
    """A task that is written as a YAML file."""

    name = TASK_FILE
    options: TaskFileOptions

    @classmethod
    def read(cls, file: Path) -> "TaskFile":
        text = read_text(file)
        definition = read_definition(text, file).as_json()
        return cls(path=str(file.absolute()), text=text, definition=definition)

    @cached_property
    def definition(self) -> Definition:
        return Definition.model_validate(self.options.definition)

    @property
    def has_sql(self) -> bool:
        return any(condition.sql for _, condition in self.definition.conditions())

    def design(self, source: Source) -> Design:
        return compile_design(source, self.definition)

    def command(self) -> str:
        return self.options.path

    def files(self) -> dict[str, str]:
        """The file as written and, since it may name others, one that stands alone."""
        alone = yaml.safe_dump(self.options.definition, sort_keys=False, allow_unicode=True)
        written = {Path(self.options.path).name: self.options.text} if self.options.text else {}
        return {"standalone.yaml": alone} | written

    def shareable_options(self) -> dict[str, Any]:
        """Without the path, the comments or any SQL, each of which may name patients."""
        kept = {
            key: tuple(
                part
                for condition in getattr(self.definition, key)
                for part in condition.split()
                if not any(inner.sql for _, inner in part.walk())
            )
            for key in ("require", "hindsight")
        }
        return {"definition": self.definition.model_copy(update=kept).as_json()}
