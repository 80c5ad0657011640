"""Whether a `--population` is so plain that it cannot name a patient."""

import re
from collections.abc import Callable

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sections import MIN_PATIENTS

_WORDS = (
    "select distinct from where and or not in is null true false like ilike between date timestamp "
    "interval year years month months day days date_diff patients visits events notes cutoff sex "
    "birth_date deceased attributes kind system code category time start_time end_time"
)
_TOKEN = re.compile(r"'((?:[^']|'')*)'|(\w+|--|\S)")
_SIGNS = "()[],=<>!+-"
_SUBQUERY = re.compile(r"\b(patient_id\s+(not\s+)?in\s*\(\s*)?select\s+(distinct\s+)?patient_id\b")
_ROUND = re.compile(r"\d{1,2}|1[01]\d|(19|20)\d\d")
"""An age, a number of days, or a year."""
_PLAIN_TEXT = re.compile(r"year|month|day|(19|20)\d\d-01-01")
_HOLDERS = """
    SELECT count(DISTINCT patient_id) FROM (
        SELECT patient_id, unnest([sex] || map_keys(attributes) || map_values(attributes)) AS text
        FROM patients
        UNION ALL SELECT patient_id, kind FROM visits
        UNION ALL SELECT patient_id, category FROM notes
        UNION ALL SELECT patient_id, kind FROM events
        UNION ALL SELECT patient_id, system FROM events
        UNION ALL SELECT patient_id, code FROM events
    ) SEMI JOIN (FROM patients WHERE source = $source) USING (patient_id)
    WHERE text = $text OR (suffix($text, '%') AND prefix(text, $text[:-2]))"""


def is_common(db: DuckDBPyConnection, source: str, text: str) -> bool:
    [(holders,)] = db.execute(_HOLDERS, {"source": source, "text": text}).fetchall()
    return holders >= MIN_PATIENTS


def is_plain(population: str, is_common: Callable[[str], bool]) -> bool:
    """It may have only these few words, round numbers, and text that enough patients have."""
    for text, word in _TOKEN.findall(population):
        if not (word or _PLAIN_TEXT.fullmatch(text) or is_common(text)):
            return False
    allowed = {*_WORDS.split(), *_SIGNS, ""}
    rest = _TOKEN.findall(_SUBQUERY.sub("", population.lower()))
    return all(word in allowed or _ROUND.fullmatch(word) for _, word in rest)
