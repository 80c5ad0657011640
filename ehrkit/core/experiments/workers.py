"""Running independent pieces of work: here, in local processes, or on a Dask cluster."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import private_folder
from ehrkit.core.base.openmp import limited_threads
from ehrkit.core.base.progress import Advance, progress
from ehrkit.core.base.resources import Resources, current_resources, using
from ehrkit.core.contracts.registry import registry

Result = TypeVar("Result")


def run_all(description: str, work: Sequence[Callable[[], Result]], shared: Path) -> list[Result]:
    """The results, in order. `shared` is a folder that every worker must be able to see."""
    with progress(description, total=len(work)) as advance, workers(shared, len(work)) as run:
        return run(work, advance)


@contextmanager
def workers(
    shared: Path, at_once: float = math.inf
) -> Iterator[Callable[[Sequence[Callable[[], Any]], Advance], list[Any]]]:
    """A function that runs pieces of work, at most `at_once` to a call, on the same workers."""
    resources = current_resources()
    if not (resources.scheduler or min(resources.jobs, at_once) > 1):
        yield partial(_in_turn, resources)
        return
    with _client(resources, shared) as client:
        if not all(client.run(os.path.isdir, shared).values()):
            raise EhrkitError(
                f"The cluster's workers cannot see {shared}. "
                "Keep the store on a file system that they share."
            )
        client.run(_load_plugins, registry().files)
        yield partial(_on_workers, client, _worker_share(resources))


def _in_turn(
    resources: Resources, work: Sequence[Callable[[], Result]], advance: Advance
) -> list[Result]:
    results = []
    for piece in work:
        results.append(_limited(piece, resources))
        advance()
    return results


def _on_workers(
    client: Any, each: Resources, work: Sequence[Callable[[], Result]], advance: Advance
) -> list[Result]:
    from distributed import as_completed

    futures = [
        client.submit(_limited, piece, each, pure=False, priority=-position)
        for position, piece in enumerate(work)
    ]
    for future in as_completed(futures):
        future.result()
        advance()
    return client.gather(futures)


def _limited(piece: Callable[[], Result], resources: Resources) -> Result:
    with using(resources), limited_threads():
        return piece()


def _load_plugins(files: Sequence[Path]) -> None:
    for file in files:
        registry().load_file(file)


def _worker_share(resources: Resources) -> Resources:
    """Local processes divide this machine's limits. On a cluster, the limits are each worker's."""
    if resources.scheduler:
        return replace(resources, scheduler=None)
    return replace(
        resources,
        jobs=1,
        threads=max(resources.thread_count // resources.jobs, 1),
        memory=resources.memory and resources.memory // resources.jobs,
    )


@contextmanager
def _client(resources: Resources, shared: Path) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise EhrkitError(
            "--jobs and --scheduler need Dask. Install ehrkit with its `cluster` extra."
        ) from None
    if resources.scheduler:
        try:
            client = Client(resources.scheduler, timeout=30)
        except (OSError, ValueError) as error:
            raise EhrkitError(
                f"No Dask scheduler answers at {resources.scheduler}: {error}"
            ) from None
    else:
        client = Client(
            n_workers=resources.jobs,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            host="127.0.0.1",
            memory_limit=0,
            silence_logs=logging.ERROR,
            local_directory=str(private_folder(shared / "workers")),
        )
    with client:
        try:
            yield client
        except KilledWorker:
            raise EhrkitError(
                "A fit killed every worker that tried it, most likely by running out of memory. "
                "Use fewer --jobs or larger workers; finished fits are kept."
            ) from None
