"""Working space beside the store, where patient data is already allowed to be."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import discard_folder, private_folder, release_and_remove, remove_folder

LOCK_WAIT_SECONDS = 30
_RESUMABLE_SECONDS = 30 * 24 * 3600


@contextmanager
def scratch_folder(store: Path) -> Iterator[Path]:
    """A private folder that is deleted afterwards or, after a kill, by the next command."""
    with _claimed(store, _temporary_name()) as folder:
        try:
            yield folder
        finally:
            discard_folder(folder)


@contextmanager
def resumable_folder(store: Path, name: str) -> Iterator[Path]:
    """A private folder that outlives a failure, so that the same work can go on from it."""
    with _claimed(store, f"resumable-{name}") as folder:
        yield folder
        try:
            remove_folder(folder)
        except PermissionError:
            # Windows keeps a file that is still in use. Made to look old, it is swept up later.
            os.utime(folder, (0, time.time() - _RESUMABLE_SECONDS))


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
        release_and_remove(lock)
        with suppress(OSError):
            root.rmdir()


def _temporary_name() -> str:
    """Short, since Windows allows a whole path only 260 characters."""
    return f"temporary-{secrets.token_hex(6)}"


def _root(store: Path) -> Path:
    """Never the system's temporary folder, where nothing would sweep up after a kill."""
    folder, name = store.absolute().parent, f"{store.name}.scratch"
    # The later places are for someone else's store, shared for reading.
    cache = Path(os.path.expanduser("~/.cache/ehrkit"))  # noqa: PTH111 (there may be no home)
    for root in (folder / name, folder / "runs" / f".{name}", cache, Path.cwd() / name):
        nearest = next(place for place in (root, *root.parents) if os.access(place, os.F_OK))
        if root.is_absolute() and os.access(nearest, os.W_OK):
            # On Windows every folder passes for writable, until it is tried.
            with suppress(PermissionError):
                return private_folder(root)
    raise EhrkitError(
        f"ehrkit needs working space, but may write neither beside {store} nor in the working "
        "folder. Run it from a folder of your own."
    )


def _sweep(root: Path) -> None:
    """Delete what dead commands left. A live command holds the lock of its folder."""
    # A command may have died with only its lock made, or with only its lock left.
    for name in {entry.name.removesuffix(".lock") for entry in root.iterdir()}:
        folder = root / name
        with suppress(OSError):
            if not _may_be_resumed(folder):
                lock = FileLock(root / f"{name}.lock", mode=0o600)
                lock.acquire(timeout=0)
                try:
                    if name.startswith("resumable-") and folder.exists():
                        # Half of one would be taken for work to go on from.
                        folder = folder.rename(root / _temporary_name())
                    shutil.rmtree(folder, ignore_errors=True)
                finally:
                    release_and_remove(lock)


def _may_be_resumed(folder: Path) -> bool:
    if not (folder.name.startswith("resumable-") and folder.exists()):
        return False
    return time.time() - folder.stat().st_mtime < _RESUMABLE_SECONDS
