"""Where a network runs: the device, its threads, and the other processes under torchrun."""

import atexit
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, distributed
from torch.utils import deterministic

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import current_resources, torchrun_place
from ehrkit.core.networks.buffers import release_buffers


def current_device() -> torch.device:
    """The device that the user asked for. Under torchrun, `cuda` is this process's own GPU."""
    name = current_resources().device
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    wanted = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name
    if wanted not in gpus:
        hint = "" if torch.version.cuda else " This build of torch has no CUDA support."
        raise EhrkitError(
            f"There is no device {wanted} here for networks to use. "
            f"Give --device one of: {', '.join(['auto', 'cpu', *gpus])}.{hint}"
        )
    return torch.device(wanted)


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    """Keep torch within the user's threads, and make its results repeatable."""
    with ExitStack() as restore:
        restore.callback(release_buffers)
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(current_resources().thread_count)
        # Otherwise the gradient of `tensor[indices]`, among others, varies even on a CPU.
        if not torch.are_deterministic_algorithms_enabled():
            restore.callback(torch.set_deterministic_debug_mode, "default")
            torch.set_deterministic_debug_mode("warn")
            filling = (deterministic, "fill_uninitialized_memory")
            restore.callback(setattr, *filling, getattr(*filling))
            setattr(*filling, False)
        if device.type == "cuda":
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            # TF32 keeps three digits, so a score would visibly depend on its batch.
            restore.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
            restore.enter_context(torch.cuda.device(device))
        yield


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Draw torch's random numbers from `seed` inside the block; the caller's are left alone."""
    gpus = [device.index] if device and device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (
            torch.default_generator,
            *(torch.cuda.default_generators[i] for i in gpus),
        ):
            generator.manual_seed(seed)
        yield


@contextmanager
def initialising(seed: int) -> Iterator[None]:
    """Build a network inside this block, and its first weights will depend on `seed` alone."""
    with running_on(current_device()), seeded(seed):
        yield


@dataclass(frozen=True)
class Team:
    """The processes that share one fit. Without torchrun there is just this one."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        rank, size = torchrun_place()
        if size > 1 and not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(device, rank, size)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def add_up(self, tensor: Tensor) -> Tensor:
        """Replace a tensor by its sum over the processes."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def from_leader(self, data: bytes) -> bytes:
        """The first process's `data`."""
        if self.size == 1:
            return data
        length = torch.tensor(len(data), device=self.device)
        distributed.broadcast(length, 0)
        if not length:
            return b""
        buffer = bytearray(data if self.leads else int(length))
        shared = torch.frombuffer(buffer, dtype=torch.uint8).to(self.device)
        distributed.broadcast(shared, 0)
        return shared.cpu().numpy().tobytes()
