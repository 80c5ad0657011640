"""`--tables`, for formats that have more tables than every study needs."""

from collections.abc import Collection
from typing import Annotated

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.contracts.options import CommaSeparated
from ehrkit.core.ingest.options import ReadOptions


class TableChoiceOptions(ReadOptions):
    tables: Annotated[tuple[str, ...], CommaSeparated] = ()
    """Read only these tables of records. A leading - leaves one out, and reads the rest."""

    def chosen(self, known: Collection[str], found: Collection[str]) -> list[str]:
        """Those of the `known` tables that are wanted. One that is named must be `found`."""
        entries = [entry.strip().lower() for entry in self.tables]
        left_out = {entry[1:] for entry in entries if entry.startswith("-")}
        named = {entry for entry in entries if not entry.startswith("-")}
        if unknown := sorted((named | left_out) - {*known}):
            raise EhrkitError(f"--tables names {unknown[0]}. Choose among: {', '.join(known)}.")
        if absent := sorted(named - {*found}):
            raise EhrkitError(f"--tables names {absent[0]}, which has no file. Check the paths.")
        return [name for name in known if name in (named or known) and name not in left_out]
