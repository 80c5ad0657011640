import re
import subprocess
import sys

import pytest

from docs.tools.generate import generated
from docs.tools.options import built_ins
from ehrkit.core.base.exports import exported
from ehrkit.core.contracts.plugin import KINDS
from tests.docs.blocks import ROOT, blocks_of

REFERENCE = ROOT / "docs" / "reference"


def test_reference_is_current():
    files = generated().items()
    stale = [file.name for file, text in files if file.read_text(encoding="utf-8") != text]
    assert not stale, "Run `make reference`."


def test_the_reference_is_complete():
    commands, schema, python = (
        (REFERENCE / f"{name}.md").read_text(encoding="utf-8")
        for name in ("commands", "schema", "python")
    )
    assert "ehrkit plugins check" in commands
    assert "--test-after DATE" in commands
    assert "When it could first be read" in schema
    assert "age_at(birth_date, t)" in schema
    names = {name for name, origin in exported("ehrkit").items() if origin != "ehrkit"}
    assert names <= set(re.findall(r"^### (\w+)$", python, re.MULTILINE))


@pytest.mark.parametrize("kind", KINDS)
def test_every_option_is_explained(kind):
    for plugin in built_ins(kind):
        for option in plugin.options_class().described():
            assert option.help, f"{plugin.name}: {option.name} has no docstring"


def test_the_site_has_no_dead_link_and_needs_no_network(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    remote = re.compile(r"""<(?:script|link|img|iframe)\b[^>]*(?:src|href)=["']?(?:https?:)?//""")
    pages = tmp_path.rglob("*.html")
    assert [page.name for page in pages if remote.search(page.read_text(encoding="utf-8"))] == []


def test_the_readme_has_no_dead_link():
    links = re.findall(r"\]\((?!http)([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_plugin_page_quotes_the_example_as_it_is():
    files = (ROOT / "examples" / "retain").rglob("*.py")
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    excerpts = [block for block in blocks_of(ROOT / "docs" / "plugins.md", "py") if not block.file]
    assert excerpts
    for excerpt in excerpts:
        assert " ".join(excerpt.code.split()) in " ".join(source.split())
