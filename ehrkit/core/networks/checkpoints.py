"""An unfinished fit on disk: one safetensors file, replaced whole."""

import json
import time
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ehrkit.core.base.files import built_aside
from ehrkit.core.networks.devices import ProcessGroup

SECONDS_BETWEEN_SAVES = 5.0
_MOST_TIME_SPENT_SAVING = 0.02


def copy_of(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies on the CPU that share no memory, which safetensors insists on."""
    return {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


class Checkpoint:
    """Groups of tensors, and facts as JSON. Only the first process touches the file."""

    def __init__(self, path: Path, fit: str, processes: ProcessGroup) -> None:
        """`fit` is a fingerprint of all that decides the result. Another fit's file is ignored."""
        self._path, self._fit, self._processes = path, fit, processes
        self._next_save = time.monotonic() + SECONDS_BETWEEN_SAVES

    @property
    def due(self) -> bool:
        return self._processes.rank == 0 and time.monotonic() >= self._next_save

    @property
    def exists(self) -> bool:
        return self._processes.rank == 0 and self._path.exists()

    def save(self, groups: dict[str, dict[str, Tensor]], facts: dict[str, Any]) -> None:
        began = time.monotonic()
        tensors = {
            f"{group}/{name}": tensor
            for group, members in groups.items()
            for name, tensor in copy_of(members).items()
        }
        text = bytearray(json.dumps({"fit": self._fit, "facts": facts}).encode())
        tensors["json"] = torch.frombuffer(text, dtype=torch.uint8)
        with built_aside(self._path) as draft:
            safetensors.torch.save_file(tensors, draft)
        ended = time.monotonic()
        pause = max(SECONDS_BETWEEN_SAVES, (ended - began) / _MOST_TIME_SPENT_SAVING)
        self._next_save = ended + pause

    def load(self) -> tuple[dict[str, dict[str, Tensor]], dict[str, Any]] | None:
        """What this fit last saved, if anything."""
        data = self._processes.broadcast(self._path.read_bytes() if self.exists else b"")
        try:
            tensors = safetensors.torch.load(data)
        except SafetensorError:  # Absent, or cut short by a power failure: start afresh.
            return None
        saved = json.loads(tensors.pop("json").numpy().tobytes())
        if saved["fit"] != self._fit:
            return None
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = tensor
        return groups, saved["facts"]
