"""Working space beside the store, where patient data is already allowed to be."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import private_folder, remove_folder

LOCK_WAIT_SECONDS = 30
_RESUMABLE_SECONDS = 30 * 24 * 3600


@contextmanager
def scratch_folder(store: Path) -> Iterator[Path]:
    """A private folder that is deleted afterwards or, after a kill, by the next command."""
    with _claimed(store, f"temporary-{uuid.uuid4().hex}") as folder:
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


@contextmanager
def resumable_folder(store: Path, name: str) -> Iterator[Path]:
    """A private folder that outlives a failure, so that the same work can go on from it."""
    with _claimed(store, f"resumable-{name}") as folder:
        yield folder
        remove_folder(folder)


@contextmanager
def only_writer(store: Path) -> Iterator[None]:
    with _claimed(store, "writer", "writing to") as folder:
        try:
            yield
        finally:
            folder.rmdir()


@contextmanager
def _claimed(store: Path, name: str, doing: str = "doing this same work on") -> Iterator[Path]:
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        # The last command to leave removes the root, perhaps just as this one arrives.
        with suppress(Timeout, FileNotFoundError):
            root = _root(store)
            lock = FileLock(root / f"{name}.lock", mode=0o600)
            lock.acquire(timeout=0)
            break
        if time.monotonic() > deadline:
            raise EhrkitError(f"Another ehrkit command is {doing} {store}. Wait for it to finish.")
        time.sleep(0.05)
    try:
        _sweep(root)
        folder = private_folder(root / name)
        folder.touch()
        yield folder
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            root.rmdir()


def _root(store: Path) -> Path:
    """Never the system's temporary folder, where nothing would sweep up after a kill."""
    folder, name = store.absolute().parent, f"{store.name}.scratch"
    # The later places are for someone else's store, shared for reading.
    cache = Path(os.path.expanduser("~/.cache/ehrkit"))  # noqa: PTH111 (there may be no home)
    for root in (folder / name, folder / "runs" / f".{name}", cache, Path.cwd() / name):
        nearest = next(place for place in (root, *root.parents) if os.access(place, os.F_OK))
        if root.is_absolute() and os.access(nearest, os.W_OK):
            return private_folder(root)
    raise EhrkitError(
        f"ehrkit needs working space, but may write neither beside {store} nor in the working "
        "folder. Run it from a folder of your own."
    )


def _sweep(root: Path) -> None:
    """Delete what dead commands left. A live command holds the lock of its folder."""
    # A command may have died with only its lock made, or with only its lock left.
    for name in {entry.name.removesuffix(".lock") for entry in root.iterdir()}:
        folder, lock = root / name, root / f"{name}.lock"
        with suppress(OSError):
            if not _may_be_resumed(folder):
                with FileLock(lock, timeout=0, mode=0o600):
                    shutil.rmtree(folder, ignore_errors=True)
                    lock.unlink()


def _may_be_resumed(folder: Path) -> bool:
    if not (folder.name.startswith("resumable-") and folder.exists()):
        return False
    return time.time() - folder.stat().st_mtime < _RESUMABLE_SECONDS
