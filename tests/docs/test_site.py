import re
import subprocess
import sys

import pytest

from docs.reference.generate import built_ins
from ehrkit.core.base.exports import exported
from tests.docs.blocks import ROOT, blocks_of


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder


def test_each_built_in_has_a_page_that_explains_every_option(site):
    for kind, plugin, page in built_ins():
        text = (site / page).with_suffix(".html").read_text()
        for option in plugin.options_class().described():
            flag = f"-o {option.name}" if kind == "model" else f"--{option.name.replace('_', '-')}"
            assert f"<code>{flag}</code>" in text
            assert option.help, f"{plugin.name}: {option.name} has no docstring"


def test_the_reference_comes_from_the_code(site):
    commands, schema, python = (
        (site / "reference" / f"{name}.html").read_text()
        for name in ("commands", "schema", "python")
    )
    assert "ehrkit plugins check" in commands
    assert "--test-after DATE" in commands
    assert "When it could first be read" in schema
    assert "age_at(birth_date, t)" in schema
    names = {name for name, origin in exported("ehrkit").items() if origin != "ehrkit"}
    assert names <= set(re.findall(r'<h3 id="ehrkit\.[\w.]+\.(\w+)"', python))


def test_no_page_loads_anything_from_the_network(site):
    remote = re.compile(r"""<(?:script|link|img|iframe)\b[^>]*(?:src|href)=["']?(?:https?:)?//""")
    assert [page.name for page in site.rglob("*.html") if remote.search(page.read_text())] == []


def test_the_tutorial_quotes_the_example_as_it_is():
    source = "".join(file.read_text() for file in (ROOT / "examples" / "retain").rglob("*.py"))
    excerpts = blocks_of(ROOT / "docs" / "plugins.md", "py")
    assert excerpts
    for excerpt in excerpts:
        assert " ".join(excerpt.code.split()) in " ".join(source.split())
