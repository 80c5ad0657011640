"""Self-contained HTML pages: no script, and nothing fetched from anywhere."""

import re
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from ehrkit.core.base.sections import Section, Table
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.base.version import __version__
from ehrkit.core.reports import charts, wording
from ehrkit.core.reports.screen import Screen

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_STARTS_AS_NUMBER = re.compile(r"[<\N{MINUS SIGN}+-]?\s?\d[\d,.]*(e.\d+)?(%|\*|\+|\s[(±*]|$)")


def page(
    title: str, introduction: Sequence[str], sections: Sequence[Section], *, synthetic: bool = False
) -> str:
    """A page of sections under a few paragraphs, with a banner if the data is synthetic."""
    screen = Screen()
    return render(
        "study.html",
        title=title,
        introduction=list(map(screen.text, introduction)),
        sections=list(map(screen.section, sections)),
        synthetic=synthetic,
    )


def render(template: str, **values: object) -> str:
    # XML, and so SVG, has no way to write a control character.
    return _CONTROL.sub("", _environment().get_template(template).render(values))


def _numeric_columns(table: Table) -> list[int]:
    """The columns after the first that mostly hold numbers, and so are aligned on the right."""
    numeric = []
    for index in range(1, len(table.columns)):
        texts = [wording.cell(row[index]) for row in table.rows if index < len(row)]
        words = [text for text in texts if text not in ("", wording.UNDEFINED, WITHHELD)]
        if 2 * sum(bool(_STARTS_AS_NUMBER.match(text)) for text in words) >= len(words):
            numeric.append(index)
    return numeric


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("ehrkit.core.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        cell=wording.cell,
        score=wording.score,
        bounds=wording.bounds,
        percent=wording.percent,
        counted=wording.counted,
        listed=wording.listed,
        applied=lambda texts, function: [function(text) for text in texts],
        numeric_columns=_numeric_columns,
    )
    environment.globals.update(charts=charts, version=__version__)
    return environment
