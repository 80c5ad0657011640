"""Run format 1 predicted only classes, and tuned each label's learner by itself."""

import json
from pathlib import Path
from typing import Any

_LAYOUT = {"scales": 1.0, "offsets": 0.0, "shares_setting": False, "screened_from": 0}


def read_layout(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.exists() else _LAYOUT
