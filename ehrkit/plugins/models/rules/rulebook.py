"""Rules as rows of a CSV file."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from importlib.resources.abc import Traversable
from pathlib import Path

from ehrkit import EhrkitError
from ehrkit.tasks import read_rows

_COLUMNS = ("target", "class", "keywords", "drugs", "unless")


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def is_among(name: str, alternatives: str) -> bool:
    """Whether `a|b|c` lists the name, whatever its case and punctuation."""
    return _key(name) in map(_key, alternatives.split("|"))


@dataclass(frozen=True)
class Rule:
    """Each field lists alternatives between bars."""

    target: str
    class_name: str
    """The class that an affirmed keyword shows. If empty, the rule is for the condition itself."""
    keywords: str
    drugs: str
    unless: str
    """Longer phrases in which a keyword means something else."""


def read_rules(file: Path | Traversable) -> list[Rule]:
    try:
        rows = read_rows(file, "target")
    except ValueError as error:
        raise EhrkitError(f"The rules cannot be used: {error}.") from None
    rules = [Rule(*(row.get(column, "") for column in _COLUMNS)) for row in rows]
    for rule in rules:
        if not phrases_of([rule.keywords, rule.drugs]):
            raise EhrkitError(
                f"In {file}, the rule for {rule.target} has neither keywords nor drugs. "
                f"The columns are {', '.join(_COLUMNS)}."
            )
    return rules


def write_rules(file: Path, rules: Sequence[Rule]) -> None:
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([_COLUMNS, *map(astuple, rules)])


def phrases_of(lists: Iterable[str]) -> tuple[str, ...]:
    """The phrases between the bars, each as typed and with spaces for its punctuation."""
    phrases: list[str] = []
    for typed in "|".join(lists).lower().split("|"):
        if words := re.findall(r"[^\W_]+\*?", typed):
            phrases += [" ".join(words), typed.strip()]
    return tuple(dict.fromkeys(phrases))
