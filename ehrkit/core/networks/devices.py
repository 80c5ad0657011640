"""Where a network runs: the device, its threads, and the other processes under torchrun."""

import atexit
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import torch
from torch import Tensor, distributed
from torch.utils import deterministic

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.openmp import openmp_threads
from ehrkit.core.base.resources import current_resources, torchrun_place
from ehrkit.core.networks.buffers import keep_freed_memory, release_buffers

Data = TypeVar("Data")


def current_device() -> torch.device:
    """The device that the user asked for. Under torchrun, `cuda` is this process's GPU."""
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
        keep_freed_memory()
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(openmp_threads())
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
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


@contextmanager
def initialising(seed: int) -> Iterator[None]:
    """Build a network inside this block, and its first weights will depend on `seed` alone."""
    with running_on(current_device()), seeded(seed):
        yield


class ProcessGroup:
    """The processes that share one data-parallel fit. Without torchrun there is just this one."""

    def __init__(self, device: torch.device) -> None:
        self.rank, self.size = torchrun_place()
        if self.size > 1 and not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)

    def all_reduce(self, *tensors: Tensor) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.size > 1:
            for tensor in tensors:
                distributed.all_reduce(tensor)

    def broadcast(self, data: Data) -> Data:
        """The first process's `data`."""
        holder = [data]
        if self.size > 1:
            distributed.broadcast_object_list(holder, 0)
        return holder[0]
