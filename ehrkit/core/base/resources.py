"""The threads, memory and device that this process may use."""

import gc
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ehrkit.core.base.errors import EhrkitError

_LEAST_MEMORY = 250_000_000
_LIBRARIES = 500_000_000
"""Python with polars and DuckDB, once they have cut the examples."""
_SMALL_SHARE = 0.15
_PARTIAL_COLLECTIONS_TO_EACH_FULL = 500


@dataclass(frozen=True)
class Resources:
    threads: int | None = None
    memory: int | None = None
    """In bytes."""
    device: str = "auto"
    """`auto`, or a torch device such as `cpu` or `cuda:1`."""
    jobs: int = 1
    """How many fits run at once, in processes that share the threads and memory."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the fitting."""

    @property
    def thread_count(self) -> int:
        """The limit that the user gave, else OMP_NUM_THREADS, else the cores at our disposal."""
        inherited = os.environ.get("OMP_NUM_THREADS", "")
        if self.threads or inherited.isdecimal():
            return self.threads or max(int(inherited), 1)
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


def resources_from(
    threads: int | None = None,
    memory: str | None = None,
    device: str = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
) -> Resources:
    """Check the limits that a user gave."""
    if jobs < 1 or (threads is not None and threads < 1):
        raise EhrkitError("--threads and --jobs must be 1 or more.")
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise EhrkitError(f"--device {device!r} is not a device. Give auto, cpu, cuda or cuda:N.")
    if threads:
        # polars sizes its pool once, when it is first imported.
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return Resources(threads, _parse_size(memory) if memory else None, device, jobs, scheduler)


def _parse_size(text: str) -> int:
    """The bytes in `4GB`, `512MB` or `1.5GiB`."""
    match = re.fullmatch(r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*([MGT])(i?)B?\s*", text, re.IGNORECASE)
    if match is None:
        raise EhrkitError(f"--memory {text!r} is not a size. Write it like 4GB or 800MB.")
    size = int(
        float(match[1]) * (1024 if match[3] else 1000) ** ("MGT".index(match[2].upper()) + 2)
    )
    if size < _LEAST_MEMORY:
        raise EhrkitError(f"--memory {text} is too little to work in. Give at least 250MB.")
    return size


def torchrun_place() -> tuple[int, int]:
    """This process's rank, and how many there are. Without torchrun, 0 of 1."""
    if "RANK" not in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ.get("WORLD_SIZE", "1"))


_UNLIMITED = Resources()
_current = ContextVar("resources", default=_UNLIMITED)


def current_resources() -> Resources:
    return _current.get()


def require_room(size: int, work: str, remedy: str) -> None:
    """Refuse work that holds `size` bytes at once, if those are why `--memory` would not hold."""
    limit = current_resources().memory
    if limit and size > _SMALL_SHARE * limit and (needed := _LIBRARIES + size) > limit:
        raise EhrkitError(
            f"{work} needs about {needed / 1e6:,.0f}MB, and --memory leaves it "
            f"{limit / 1e6:,.0f}MB. Give --memory {math.ceil(needed / 1e8) / 10:g}GB (that much "
            f"for each of any --jobs), or {remedy}."
        )


@contextmanager
def using(resources: Resources) -> Iterator[None]:
    """Apply limits to everything that runs inside the block."""
    token, thresholds = _current.set(resources), gc.get_threshold()
    # Importing torch and the like would set off full collections, which find nothing in 0.5 s.
    gc.set_threshold(*thresholds[:2], _PARTIAL_COLLECTIONS_TO_EACH_FULL)
    try:
        yield
    finally:
        if thresholds[2] != _PARTIAL_COLLECTIONS_TO_EACH_FULL:  # Or another thread's call set it.
            gc.set_threshold(*thresholds)
        _current.reset(token)
