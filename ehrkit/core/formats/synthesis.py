"""Writing invented patients in an adapter's format."""

import json
from pathlib import Path
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import new_folder
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.ingest.inputs import SYNTHETIC_MARKER

_MOST_PATIENTS = 10_000_000


def synth(adapter: str, folder: str | Path, patients: int = 1500, seed: int = 0) -> dict[str, Any]:
    """Fill a new or empty folder with synthetic records, and return figures about them."""
    if not 1 <= patients <= _MOST_PATIENTS or seed < 0:
        raise EhrkitError(f"--patients must be 1 to {_MOST_PATIENTS:,}, and --seed not negative.")
    writer = plugin_class("adapter", adapter)()
    with new_folder(Path(folder)) as draft:
        figures = {"synthetic": True, "format": writer.name, "patients": patients, "seed": seed}
        figures |= writer.synthesise(draft, patients, seed)
        (draft / SYNTHETIC_MARKER).write_text(json.dumps(figures, indent=2), encoding="utf-8")
    return figures
