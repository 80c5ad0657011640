"""The categories of the Charlson and Elixhauser indices."""

import re
import tomllib
from difflib import get_close_matches
from functools import cache
from importlib.resources import files

INDICES = ("Charlson", "Elixhauser")
_SHORT_NAMES = {
    "mi": "myocardial_infarction",
    "chf": "congestive_heart_failure",
    "heart_failure": "congestive_heart_failure",
    "copd": "chronic_pulmonary_disease",
    "cancer": "malignancy",
    "hiv": "aids_hiv",
    "aids": "aids_hiv",
}


@cache
def categories(index: str) -> dict[str, list[str]]:
    """Each category's codes and ranges of codes, as entries of a code set."""
    table = tomllib.loads((files(__package__) / "comorbidities.toml").read_text(encoding="utf-8"))
    return {
        name: [
            f"{system}:{code}"
            for system, codes in zip(("ICD9CM", "ICD10CM"), lists, strict=True)
            for code in codes.split()
        ]
        for name, lists in table[index].items()
    }


def category_named(index: str, typed: str) -> str:
    name, known = "_".join(re.findall("[a-z0-9]+", typed.lower())), categories(index)
    if (name := _SHORT_NAMES.get(name, name)) in known:
        return name
    close = [one for one in known if name and name in one] or get_close_matches(name, known, 1)
    advice = f"Did you mean {' or '.join(close)}?" if close else f"It has: {', '.join(known)}"
    raise ValueError(f"{index} has no category {typed!r}. {advice}")
