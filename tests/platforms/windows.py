"""Windows's rules for files, enforced on Linux.

Linux lists all that a process has open or mapped, so the handles of DuckDB, polars and numpy count.
To hold any test to the rules: `pytest -p tests.platforms.windows tests/FOLDER`.
"""

import errno
import os
import re
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

_FORBIDDEN = re.compile(r'[<>:"|?*\\\x00-\x1f]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.I)
_watches = []


class Watch:
    """What happened under one folder."""

    def __init__(self, root):
        self.root, self.longest = str(Path(root).resolve()), ""

    def check(self, event, arguments):
        if event == "os.rename":
            old, new = _full(arguments[0], arguments[2]), _full(arguments[1], arguments[3])
            if os.path.isdir(new):  # noqa: PTH112
                raise PermissionError(errno.EACCES, "Windows renames nothing onto a folder", new)
            self._require_closed(old, new)
            self._require_valid(new)
        elif event in ("os.remove", "os.rmdir"):
            self._require_closed(path := _full(*arguments))
            self._require_valid(path)
        elif event == "os.mkdir":
            self._require_valid(_full(arguments[0], arguments[2]))
        elif not isinstance(arguments[0], int) and arguments[2] & os.O_CREAT:
            self._require_valid(_full(arguments[0]))

    def _require_closed(self, *paths):
        for held in _open_files():
            if held.startswith(self.root) and any(Path(held).is_relative_to(p) for p in paths):
                raise PermissionError(errno.EACCES, "The file is in use", held)

    def _require_valid(self, path):
        if path.startswith(self.root):
            inside = path.removeprefix(self.root)
            self.longest = max(self.longest, inside, key=len)
            if any(map(_FORBIDDEN.search, inside.split("/"))):
                raise OSError(errno.EINVAL, "Windows allows no such name", path)


def _full(path, folder=-1):
    start = os.getcwd() if folder in (-1, None) else f"/proc/self/fd/{folder}"  # noqa: PTH109
    path = Path(start, os.fsdecode(path))
    return str(path.parent.resolve() / path.name)


def _open_files():
    for link in Path("/proc/self/fd").iterdir():
        # On Linux alone, `shutil.rmtree` holds the folders open.
        with suppress(OSError):
            if link.is_file():
                yield str(link.readlink())
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        yield os.fsdecode(line.split(maxsplit=5)[-1])


def _audit(event, arguments):
    if _watches and event in ("open", "os.mkdir", "os.remove", "os.rename", "os.rmdir"):
        _watches[-1].check(event, arguments)


sys.addaudithook(_audit)


@contextmanager
def windows_rules(root):
    _watches.append(Watch(root))
    try:
        yield _watches[-1]
    finally:
        _watches.pop()


@pytest.fixture(autouse=True)
def under_windows_rules(tmp_path_factory):
    """Also fails a test that leaves working space behind, which is how a file held open shows."""
    root = tmp_path_factory.getbasetemp()
    before = {*root.rglob("*.scratch/temporary-*")}
    with windows_rules(root):
        yield
    assert {*root.rglob("*.scratch/temporary-*")} <= before
