"""A study from files to predictions, in a process that is as much like Windows as may be."""

import builtins
import gzip
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import ehrkit
from ehrkit.cli.main import main
from ehrkit.core.ingest import pipes
from tests.clinic import QUERY, clinic_tables, write_tables
from tests.platforms.windows import windows_rules

# Of Windows's 259 characters, this leaves 90 to the folder in which the user works.
LONGEST_PATH = 169
POSIX_ONLY = {
    os: "chown fork getuid geteuid killpg mkfifo nice sched_getaffinity setsid statvfs sysconf",
    signal: "SIGALRM SIGHUP SIGKILL SIGPIPE SIGUSR1 alarm setitimer",
}
SMALL = {
    "lasso": "tune=false topics.count=2",
    "han": "steps=2",
    "hcet": "steps=2 topics.count=2",
    "lightgbm": "tune=false",
    "fusion": "",
    "transformer": "steps=2",
}


def command(*words):
    sys.argv = ["ehrkit", *map(str, words)]
    try:
        main()
    except SystemExit as end:
        assert not end.code, words
    left = [*Path().rglob("*.scratch"), *Path().rglob(".unfinished-*")]
    assert not left, (words, left)


def study(models):
    files = write_tables(Path("files"), clinic_tables(80))
    (files / "notes.csv.gz").write_bytes(gzip.compress((files / "notes.csv").read_bytes()))
    (files / "notes.csv").unlink()
    command("ingest", "table", files)
    command("ingest", "table", files, "--replace")
    command("sql", "SELECT '\u0141\u00f3d\u017a \u2265 5' AS place", "--format", "csv")
    for model in models:
        settings = [word for option in SMALL[model].split() for word in ("-o", option)]
        command("run", model, "custom", "--query", QUERY, "--name", "A: \u03b2 <1>?", *settings)
        command("predict", "latest", "--out", "risks.csv")
    command("explain", "latest", ehrkit.open().sql("SELECT min(source_id) FROM patients").item())
    command("report", "latest")
    Path("empty").mkdir()
    command("export", "meds", "empty")


def without_posix():
    """Libraries choose their calls by `sys.platform`, so these vanish only for ehrkit's code."""

    class Hidden(type(os)):
        def __getattribute__(self, name):
            if name in POSIX_ONLY[self].split() and _called_from_ehrkit():
                raise AttributeError(name)
            return super().__getattribute__(name)

    def refusing(name, *arguments, load=builtins.__import__, **settings):
        if name in ("fcntl", "grp", "pwd", "resource", "termios") and _called_from_ehrkit():
            raise ModuleNotFoundError(name)
        return load(name, *arguments, **settings)

    os.__class__ = signal.__class__ = Hidden
    builtins.__import__ = refusing
    pipes.os = SimpleNamespace(name="nt")


def _called_from_ehrkit():
    return sys._getframe(2).f_globals.get("__name__", "").startswith("ehrkit")


if __name__ == "__main__":
    if sys.platform == "linux":
        without_posix()
        with windows_rules(Path.cwd()) as watch:
            study(sys.argv[1:])
        assert len(watch.longest) <= LONGEST_PATH, watch.longest
    else:
        study(sys.argv[1:])
