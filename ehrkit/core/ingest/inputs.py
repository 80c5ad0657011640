"""Finds input files in folders and archives, and opens them decompressed and checksummed."""

from __future__ import annotations

import bz2
import io
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, Any

from isal import igzip, isal_zlib

from ehrkit.core.base.errors import EhrkitError

SYNTHETIC_MARKER = "synthetic.json"
# Health records shrink 5 to 50 times, so only a damaged or hostile file comes near this.
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 256 * 2**20

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": igzip.open,
    ".tgz": igzip.open,
    ".bz2": bz2.open,
}
_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2")
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    OSError,
    zlib.error,
    isal_zlib.error,
    zipfile.BadZipFile,
    tarfile.TarError,
)


@dataclass(eq=False)
class InputFile:
    """A file on disk or in an archive."""

    name: str
    """Its path from where the user pointed, for messages."""
    size: int
    """Bytes as stored, so compressed if the file is."""
    open_stored: Callable[[], AbstractContextManager[IO[bytes]]]
    path: Path | None = None
    """Where it lies, unless that is inside a zip archive."""
    is_read: bool = False
    """Set when it is opened. The summary names the files of which this is false."""

    @property
    def _plain_name(self) -> PurePosixPath:
        name = PurePosixPath(self.name.lower())
        return name.with_suffix("") if name.suffix in _DECOMPRESSORS else name

    @property
    def stem(self) -> str:
        """`patients` for `hosp/PATIENTS.csv.gz`."""
        return self._plain_name.stem

    @property
    def format(self) -> str:
        """`csv` for `hosp/PATIENTS.csv.gz`."""
        return self._plain_name.suffix.removeprefix(".")

    @property
    def parts(self) -> tuple[str, ...]:
        """The folders and archives in its name, in lower case."""
        return self._plain_name.parent.parts

    @property
    def _decompress(self) -> Callable[..., Any] | None:
        return _DECOMPRESSORS.get(PurePosixPath(self.name.lower()).suffix)

    def verify(self) -> None:
        """Raise if the file has a checksum and fails it."""
        if self._decompress or not self.path:
            with self.open() as content:
                while content.read(2**20):
                    pass

    @contextmanager
    def open(self, advance: Callable[[int], object] = lambda size: None) -> Iterator[IO[bytes]]:
        """The content. `advance` is told of the stored bytes as they are consumed."""
        self.is_read = True
        with _damage_explained(self.name):
            opened = self.open_stored()
        with opened as stored, (self._decompress or nullcontext)(stored) as plain:
            yield io.BufferedReader(_Guarded(self.name, self.size, plain, stored, advance))

    def on_disk(self, scratch: Path) -> Path:
        """A plain file with the content, for readers that need one; copied only if need be."""
        self.is_read = True
        if self.path and not self._decompress:
            return self.path
        with self.open() as content:
            return _copy(content, scratch)


class _Guarded(io.RawIOBase):
    """A stream that explains damage, and refuses to expand without end."""

    def __init__(
        self,
        name: str,
        stored_size: int,
        plain: IO[bytes],
        stored: IO[bytes],
        advance: Callable[[int], object],
    ) -> None:
        self._name, self._plain, self._stored, self._advance = name, plain, stored, advance
        self._allowance = _allowance(stored_size)
        self._stored_size = stored_size
        self._consumed = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage_explained(self._name):
            size = self._plain.readinto(buffer)  # type: ignore[attr-defined]
        self._allowance -= size
        if self._allowance < 0:
            raise _expands_too_far(self._name)
        consumed = min(self._stored.tell(), self._stored_size)
        self._advance(consumed - self._consumed)
        self._consumed = consumed
        return size


def find_files(paths: Sequence[Path], scratch: Path) -> list[InputFile]:
    """Every file under `paths`, with the members of archives, in a fixed order."""
    files: list[InputFile] = []
    for path, name in _files_on_disk(paths):
        if name.lower().endswith(".zip"):
            files += _zip_members(path, name)
        elif name.lower().endswith(_TAR_ENDINGS):
            files += _tar_members(path, name, scratch)
        else:
            files.append(_file_at(path, name))
    return sorted(files, key=lambda file: file.name)


def _files_on_disk(paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    seen: set[Path] = set()
    for root in paths:
        for path in _walk(root) if root.is_dir() else [root]:
            if path.is_file() and path.resolve() not in seen:
                seen.add(path.resolve())
                inside = path.relative_to(root) if root.is_dir() else Path(path.name)
                yield path, (path if len(paths) > 1 else inside).as_posix()


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise EhrkitError(f"The folder {error.filename} cannot be read: {error.strerror}.")

    visited: set[str] = set()
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        # Links are followed, since large tables often lie on another disk, but never in a circle.
        visited.add(os.path.realpath(folder))
        folders[:] = sorted(
            name
            for name in folders
            if not _is_litter(name) and os.path.realpath(Path(folder, name)) not in visited
        )
        yield from (Path(folder, name) for name in sorted(names) if not _is_litter(name))


def _is_litter(name: str) -> bool:
    """Hidden files, and what macOS and Excel leave beside the real ones."""
    parts = (part for part in PurePosixPath(name).parts if part != "..")
    return any(part.startswith((".", "~$")) or part == "__MACOSX" for part in parts)


def _file_at(path: Path, name: str) -> InputFile:
    return InputFile(name, path.stat().st_size, lambda: path.open("rb"), path)


def _zip_members(path: Path, name: str) -> Iterator[InputFile]:
    # The members share one open archive, which closes when the last of them is dropped.
    with _damage_explained(name):
        archive = zipfile.ZipFile(path)
    if sum(member.file_size for member in archive.infolist()) > _allowance(path.stat().st_size):
        raise _expands_too_far(name)

    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        try:
            return archive.open(member)
        except RuntimeError:
            raise EhrkitError(
                f"{name} is encrypted, or compressed in an unusual way. Unpack it first."
            ) from None

    for member in archive.infolist():
        if not member.is_dir() and not _is_litter(member.filename):
            opener = partial(open_member, member)
            yield InputFile(f"{name}/{member.filename}", member.compress_size, opener)


def _tar_members(path: Path, name: str, scratch: Path) -> Iterator[InputFile]:
    """A tar archive can only be read in order, so it is unpacked, under names of our own."""
    allowance = _allowance(path.stat().st_size)
    try:
        with (
            _file_at(path, name).open() as content,
            tarfile.open(fileobj=content, mode="r|") as archive,
        ):
            for member in archive:
                allowance -= member.size
                if allowance < 0:
                    raise _expands_too_far(name)
                wanted = member.isfile() and not _is_litter(member.name)
                if wanted and (body := archive.extractfile(member)):
                    yield _file_at(_copy(body, scratch), f"{name}/{member.name}")
            while content.read(2**20):  # The checksum comes last.
                pass
    except tarfile.TarError as error:
        raise _damaged(name, error) from None


def _copy(content: IO[bytes], scratch: Path) -> Path:
    with NamedTemporaryFile(dir=scratch, delete=False) as copy:
        shutil.copyfileobj(content, copy)
    return Path(copy.name)


def _allowance(stored_size: int) -> int:
    return FREE_EXPANSION_BYTES + MAX_EXPANSION * stored_size


def _expands_too_far(name: str) -> EhrkitError:
    return EhrkitError(
        f"{name} expands to more than {MAX_EXPANSION} times its size, which is the limit. "
        "If you trust it, unpack it yourself and ingest the result."
    )


def _damaged(name: str, error: Exception) -> EhrkitError:
    return EhrkitError(f"{name} is damaged or cut short ({error}). Copy or download it again.")


@contextmanager
def _damage_explained(name: str) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise EhrkitError(f"You may not read {name}. Check its permissions.") from None
    except _DAMAGE as error:
        raise _damaged(name, error) from None
