"""An unfinished fit on disk: one safetensors file, replaced whole."""

import json
import time
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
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
        tensors, storages = {}, set()
        for group, members in groups.items():
            for name, tensor in members.items():
                storage = tensor.untyped_storage().data_ptr()
                # Copied only where safetensors insists: copies would double a fit's memory.
                kept = tensor.clone() if storage in storages else tensor
                tensors[f"{group}/{name}"] = kept.cpu().contiguous()
                storages.add(storage)
        text = bytearray(json.dumps({"fit": self._fit, "facts": facts}).encode())
        tensors["json"] = torch.frombuffer(text, dtype=torch.uint8)
        with built_aside(self._path) as draft:
            safetensors.torch.save_file(tensors, draft)
        ended = time.monotonic()
        pause = max(SECONDS_BETWEEN_SAVES, (ended - began) / _MOST_TIME_SPENT_SAVING)
        self._next_save = ended + pause

    def facts(self) -> dict[str, Any] | None:
        """Those that this fit last saved, if any."""
        try:
            text = self._read("json").numpy().tobytes() if self.exists else None
        except SafetensorError:  # Cut short by a power failure: start afresh.
            text = None
        saved = json.loads(self._processes.broadcast(text) or "{}")
        return saved["facts"] if saved.get("fit") == self._fit else None

    def read_into(self, groups: dict[str, dict[str, Tensor]]) -> None:
        """Overwrite these tensors with the saved ones, one at a time."""
        for group, members in groups.items():
            for name, tensor in members.items():
                if self._processes.rank == 0:
                    tensor.copy_(self._read(f"{group}/{name}"))
                if self._processes.size > 1:
                    tensor.copy_(self._processes.broadcast(tensor.cpu()))

    def _read(self, name: str) -> Tensor:
        """The file stays mapped for as long as the result lives."""
        with safe_open(self._path, "pt") as file:
            return file.get_tensor(name)
