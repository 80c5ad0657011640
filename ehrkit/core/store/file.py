"""Where a store lies."""

from dataclasses import dataclass
from pathlib import Path

from ehrkit.core.base.resources import Resources


@dataclass(frozen=True, repr=False)
class StoreFile:
    """A store's path, and the limits of the work that is done on it."""

    path: Path
    resources: Resources
