"""The one place where a user's word for a task becomes a task."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.cohorts.task import TASK_FILE, Task
from ehrkit.core.contracts.choosing import names_a_file, plugin_class

TaskChoice = str | os.PathLike[str] | type
"""A task's name, its class, or the path of a task file."""
_PROSPECTIVE = ("protocol", "prospective")


def choose_task(wanted: TaskChoice, options: Mapping[str, Any]) -> Task:
    if isinstance(wanted, type) or (isinstance(wanted, str) and not names_a_file(wanted)):
        return plugin_class("task", wanted)(**options)
    if given := [name for name, value in options.items() if (name, value) != _PROSPECTIVE]:
        raise EhrkitError(f"A task file takes no option {given[0]}. Write the design in {wanted}.")
    # Other tasks start sooner without YAML and the compiler.
    from ehrkit.core.taskfiles.task import TaskFile

    return TaskFile.read(Path(wanted).expanduser())


def restore_task(name: str, options: Mapping[str, Any]) -> Task:
    """The task that a run has recorded."""
    if name != TASK_FILE:
        return plugin_class("task", name)(**options)
    from ehrkit.core.taskfiles.task import TaskFile

    return TaskFile(**options)
