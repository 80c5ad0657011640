"""Files and folders that only their owner can read, and that appear whole or not at all."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from ehrkit.core.base.errors import EhrkitError

_UNFINISHED = ".unfinished-"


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
        draft.replace(target)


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
        draft.write_text(text, encoding="utf-8")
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
        shutil.move(folder, holder)


@contextmanager
def _unfinished(parent: Path) -> Iterator[Path]:
    """A hidden folder that is deleted afterwards or, after a kill, when the next one is made."""
    from filelock import FileLock, Timeout

    for lock in parent.glob(f"{_UNFINISHED}*/.lock"):
        with suppress(OSError, Timeout):
            # A very new lock may not have been taken yet.
            if time.time() - lock.stat().st_mtime > 1:
                with FileLock(lock, timeout=0):
                    shutil.rmtree(lock.parent)
    holder = Path(mkdtemp(prefix=_UNFINISHED, dir=parent))
    try:
        with FileLock(holder / ".lock"):
            yield holder
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def digest(*parts: object) -> str:
    """A short name that changes whenever any of the JSON-like parts does."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
