"""Drug lists. Options hold each drug as `ingredient|other name|SYSTEM:CODE|...`."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import BeforeValidator

from ehrkit.tasks import read_rows, typed_entries

_CODE_COLUMNS = {"rxnorm": "RxNorm", "atc": "ATC"}


def drug_entry(row: Mapping[str, str]) -> str:
    """One row of a drug list: `ingredient`, and any of `names`, `rxnorm` and `atc`."""
    parts = [row["ingredient"].replace(",", ""), *re.split("[|,]", row.get("names", ""))]
    for column, system in _CODE_COLUMNS.items():
        parts += [f"{system}:{code}" for code in re.findall(r"\w+", row.get(column, ""))]
    return "|".join(part.strip() for part in parts if part.strip())


def _drug_list(value: object) -> tuple[str, ...]:
    entries = typed_entries(value, lambda file: map(drug_entry, read_rows(file, "ingredient")))
    if not entries:
        raise ValueError("give at least one drug, or a CSV file of drugs")
    for name in drug_names(entries):
        if not re.fullmatch(r"[a-z0-9](.*[a-z0-9])?", name):
            raise ValueError(f"a drug's name must begin and end with a-z or 0-9, unlike {name!r}")
    return entries


DrugList = Annotated[tuple[str, ...], BeforeValidator(_drug_list)]


def _parts(entries: Iterable[str]) -> list[tuple[str, str]]:
    split = [entry.split("|") for entry in entries]
    return [(part.strip(), parts[0].strip().lower()) for parts in split for part in parts]


def drug_names(entries: Iterable[str]) -> dict[str, str]:
    """Every name, in lower case, with its ingredient."""
    return {part.lower(): drug for part, drug in _parts(entries) if ":" not in part}


def drug_codes(entries: Iterable[str]) -> dict[str, str]:
    """Every `SYSTEM:CODE`, with its ingredient."""
    return {part: drug for part, drug in _parts(entries) if ":" in part}


def squeezed(name: str) -> str:
    """A name without its spaces and punctuation, which writers vary."""
    return re.sub("[^a-z0-9]", "", name)


def name_pattern(entries: Iterable[str]) -> str:
    """A pattern whose first group is a drug's name, as a word of its own or before its dose."""
    names = sorted(drug_names(entries), key=lambda name: (-len(name), name))
    spellings = [re.sub("[^a-z0-9]+", "[^a-z0-9]{0,2}", name) for name in names]
    return rf"\b({'|'.join(spellings)})(?:\b|[0-9_])"
