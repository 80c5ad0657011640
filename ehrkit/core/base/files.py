"""Files and folders that only their owner can read, and that appear whole or not at all."""

import gc
import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from ehrkit.core.base.errors import EhrkitError

if TYPE_CHECKING:
    from filelock import BaseFileLock

_UNFINISHED = ".unfinished-"
_PAUSES = (0, 0.05, 0.1, 0.25, 0.5, 1)


def private_folder(path: Path) -> Path:
    """Create a folder, and any missing parents, for its owner alone."""
    if not path.parent.exists():
        private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    return path


@contextmanager
def built_aside(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `target` once complete."""
    if target.is_dir() and any(target.iterdir()):
        raise EhrkitError(f"{target} is a folder that is not empty. Give another name.")
    with _unfinished(private_folder(target.parent)) as holder:
        draft = holder / target.name
        yield draft
        for path in (draft, *draft.rglob("*")):
            path.chmod(0o700 if path.is_dir() else 0o600)
        put_in_place(draft, target)


def put_in_place(draft: Path, target: Path) -> None:
    """Rename a finished file over an earlier one, or a finished folder over an empty one."""

    def rename() -> None:
        if draft.is_dir() and target.is_dir():
            target.rmdir()  # Windows renames nothing onto a folder.
        draft.replace(target)

    try:
        _once_closed(rename)
    except PermissionError:
        raise EhrkitError(
            f"{target} cannot be written: another program, such as Excel, has it open, or you may "
            "not change it. Close it there, or give another name."
        ) from None


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """As `built_aside`, for a folder that the user named. What they have is never overwritten."""
    with built_aside(require_unused(target)) as draft:
        yield private_folder(draft)


def require_unused(folder: Path) -> Path:
    folder = folder.expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise EhrkitError(f"{folder} already exists and is not empty. Name a new folder.")
    if folder == Path.cwd():
        raise EhrkitError("The working folder cannot be replaced. Name a new folder inside it.")
    return folder


def require_replaceable(file: Path, suffix: str) -> Path:
    """A result may replace an earlier one of its kind, but not the store or anything else."""
    file = file.expanduser().absolute()
    if file.exists() and not (file.is_file() and file.suffix.lower() == f".{suffix}"):
        raise EhrkitError(
            f"{file} exists and is not a .{suffix} file, so it is kept. Give another --out."
        )
    return file


def write_text(file: Path, text: str) -> Path:
    with built_aside(file) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
    return file


def build_once(folder: Path, build: Callable[[Path], object]) -> Path:
    """Have `build` fill `folder`, unless this or another process has already done so."""
    from filelock import FileLock

    if not folder.exists():
        with FileLock(private_folder(folder.parent) / f".{folder.name}.lock", mode=0o600):
            if not folder.exists():
                with built_aside(folder) as draft:
                    build(private_folder(draft))
    return folder


def remove_folder(folder: Path) -> None:
    """Delete a folder in such a way that an interruption cannot leave half of it in place."""
    with _unfinished(folder.parent) as holder:
        _once_closed(lambda: folder.rename(holder / "old"))


def discard_folder(folder: Path) -> None:
    """Delete a folder that nobody will look at again. What is still open stays, to be swept up."""
    with suppress(OSError):
        _once_closed(lambda: shutil.rmtree(folder))
    shutil.rmtree(folder, ignore_errors=True)


def release_and_remove(lock: "BaseFileLock") -> None:
    """Leave no lock file behind, and never delete one that another process has since taken."""
    file = Path(lock.lock_file)
    try:
        file.unlink(missing_ok=True)
    except PermissionError:
        # Windows deletes no open file. For that very reason, it is safe there to let go first.
        lock.release()
        with suppress(OSError):
            file.unlink()
    finally:
        lock.release()


def _once_closed(change: Callable[[], object]) -> None:
    """Windows neither deletes nor renames an open file, and its virus scanners open new ones."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            change()
            return
        gc.collect()  # An array in a reference cycle may still map the file.
        time.sleep(pause)
    change()


@contextmanager
def _unfinished(parent: Path) -> Iterator[Path]:
    """A hidden folder that is deleted afterwards or, after a kill, when the next one is made."""
    from filelock import FileLock, Timeout

    for lock in parent.glob(f"{_UNFINISHED}*/.lock"):
        with suppress(OSError, Timeout):
            # A very new lock may not have been taken yet.
            if time.time() - lock.stat().st_mtime > 1:
                with FileLock(lock, timeout=0):
                    pass  # Its owner is dead, and nobody takes the same name again.
                shutil.rmtree(lock.parent)
    holder = Path(mkdtemp(prefix=_UNFINISHED, dir=parent))
    try:
        with FileLock(holder / ".lock"):
            yield holder
    finally:
        discard_folder(holder)


def digest(*parts: object) -> str:
    """A short name that changes whenever any of the JSON-like parts does."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
