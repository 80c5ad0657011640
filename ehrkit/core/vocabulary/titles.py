"""Recognising a condition by the description of a code, where no hierarchy can place the code."""

import re
from collections.abc import Iterable

from ehrkit.core.base.sql import literal

# With one of these, a description is about a condition without saying that the patient has it.
_QUALIFIERS = (
    r"\b(history|h/o|hx|fh|fhx|family|familial risk|screen\w*|risk|suspect\w*|possible|probable"
    r"|query|rule out|ruled out|r/o|excluded|absent|absence|negative|fear|worried|exposure|contact"
    r"|carrier|prevention|prophyla\w*|vaccin\w*|education|counsel\w*|advice|assessment|scale|score"
    r"|inventory|questionnaire|monitoring|referral|plan|therapy|declined|situation|procedure)\b"
    r"|^(no|not|denies|non)\b"
)
IS_CONDITION = f"""(
    (kind = 'diagnosis' OR kind = 'other' AND system IN ('SNOMED', 'OMOP'))
    AND NOT regexp_matches(system, '(?i)^icd|drg|hrg')
    AND NOT regexp_matches(lower(coalesce(description, code)), {literal(_QUALIFIERS)})
)"""
"""Holds for those rows of `code_names` whose description may state a diagnosis."""


def titled(phrases: Iterable[str]) -> str:
    """A condition on `code_names`: the description has all the words of one of the phrases."""
    tests = [
        " AND ".join(
            f"regexp_matches(lower(coalesce(description, code)), {literal(pattern)})"
            for pattern in map(_word_pattern, re.findall(r"\w+\*?", phrase))
        )
        for phrase in phrases
    ]
    return f"({' OR '.join(filter(None, tests)) or 'false'})"


def _word_pattern(word: str) -> str:
    """A word in the singular or the plural. One that ends in `*` is the start of a word."""
    end = "" if word.endswith("*") else r"s?($|[^\pL\d])"
    return rf"(^|[^\pL\d]){word.rstrip('*')}{end}"
