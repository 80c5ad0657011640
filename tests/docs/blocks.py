"""Finding a page's code blocks, and running them."""

import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from typer.testing import CliRunner

from ehrkit.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# A file for the reader to save is named in a comment on its first line, or else in its title.
_FILE_NAME = re.compile(r'(?:\n# |\n-- | title=")([\w/-]+\.\w+)["\n]')

# A real shell runs the block, but hands each `ehrkit` command to this process, which has already
# paid for importing torch. An empty request says that the block has ended.
_PRELUDE = r"""
set -euo pipefail
trap ': > "$RELAY/request"' EXIT
ehrkit() {
    printf '%s\0' "$PWD" "${EHRKIT_DB:-}" "$@" > "$RELAY/request"
    local status
    read -r status < "$RELAY/status"
    cat "$RELAY/stdout"
    return "$status"
}
"""


class Block(NamedTuple):
    language: str
    code: str
    line: int
    file: str | None = None


def blocks_of(page, *languages):
    text = page.read_text(encoding="utf-8")
    blocks = []
    for fence in _FENCE.finditer(text):
        code, line = dedent(fence[4]), text.count("\n", 0, fence.start(4)) + 1
        named = _FILE_NAME.match(f"{fence[3]}\n{code}")
        blocks.append(Block(fence[2], code, line, named and named[1]))
    return [block for block in blocks if block.language in languages or not languages]


def follow(page, scratch):
    """Do as a reader would, in the working folder: save each file, and run each example."""
    namespace = {"__name__": "__main__"}
    for block in blocks_of(page):
        if block.file:
            Path(block.file).parent.mkdir(exist_ok=True)
            Path(block.file).write_text(block.code, encoding="utf-8")
        elif block.language == "bash":
            run_bash(block, scratch / f"relay-{block.line}")
        elif block.language == "python":
            run_python(page, block, namespace)


def run_python(page, block, namespace):
    """The padding makes a traceback show the page's own lines."""
    exec(compile("\n" * (block.line - 1) + block.code, page, "exec"), namespace)


def run_bash(block, relay):
    """Run a block in the working folder, and keep any `cd` or EHRKIT_DB for the next block."""
    relay.mkdir()
    for pipe in ("request", "status"):
        os.mkfifo(relay / pipe)
    ending = r"""printf '%s\0%s' "$PWD" "${EHRKIT_DB:-}" > "$RELAY/state" """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        ["bash", "-c", f"{_PRELUDE}\n{block.code}\n{ending}"],
        env=os.environ | {"RELAY": str(relay), "PATH": path},
        stdin=subprocess.DEVNULL,
    ) as shell:
        while request := (relay / "request").read_text():
            (relay / "status").write_text(f"{_serve(relay, *request.split(chr(0))[:-1])}\n")
    assert shell.returncode == 0, f"The block at line {block.line} failed:\n{block.code}"
    folder, os.environ["EHRKIT_DB"] = (relay / "state").read_text().split("\0")
    os.chdir(folder)


def _serve(relay, folder, store, *words):
    with chdir(folder):
        result = CliRunner().invoke(app, words, env={"EHRKIT_DB": store}, prog_name="ehrkit")
    (relay / "stdout").write_bytes(result.stdout_bytes)
    sys.stderr.write(result.stderr)
    if result.exit_code:
        sys.stderr.write(f"ehrkit {' '.join(words)}: {result.exception!r}\n{result.stdout}")
    return result.exit_code
