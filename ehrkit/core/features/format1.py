"""Featurisers that a run of format 1 saved go on reading records as they did then."""

from pathlib import Path

import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.dictionary import used_codes
from ehrkit.core.features.options import CodeLevel
from ehrkit.core.features.standards import Standards, as_written


class AsWritten(Standards):
    """Each code in each spelling of its unit was a test, and no value was impossible."""

    def redact(self, train: Examples) -> None:
        """It holds nothing."""

    def save(self, folder: Path) -> None:
        """The absence of a file marks the format."""

    def _rules_for(self, examples: Examples) -> pl.DataFrame:
        return as_written(used_codes(examples, "measurement"))


def former_level(kind: str, level: CodeLevel) -> CodeLevel:
    """Only diagnoses had categories, and nothing had several levels."""
    return "category" if kind == "diagnosis" and level != "code" else "code"
