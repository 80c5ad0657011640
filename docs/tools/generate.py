"""Remakes the files of the manual that come from the code or from another page: `make reference`.

They are kept in the repository, so that they can be read without building the site.
"""

from pathlib import Path

from docs.tools.api import python_page
from docs.tools.notebook import notebook
from docs.tools.options import commands_page, plugins_page
from docs.tools.schema import schema_page
from ehrkit.core.contracts.plugin import KINDS
from ehrkit.core.contracts.registry import PLURALS

DOCS = Path(__file__).parents[1]
_NOTICE = "<!-- Made from the code by `make reference`. Change the code, not this page. -->"


def generated() -> dict[Path, str]:
    pages = {"commands": commands_page(), "schema": schema_page(), "python": python_page()}
    pages |= {PLURALS[kind]: plugins_page(kind) for kind in KINDS}
    files = {
        DOCS / "reference" / f"{name}.md": "\n\n".join([*filter(None, parts), _NOTICE]) + "\n"
        for name, parts in pages.items()
    }
    tutorial = (DOCS / "notebook.md").read_text(encoding="utf-8")
    return files | {DOCS / "notebook.ipynb": notebook(tutorial)}


if __name__ == "__main__":
    for file, content in generated().items():
        file.write_text(content, encoding="utf-8", newline="\n")
