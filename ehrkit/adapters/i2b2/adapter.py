"""`ehrkit ingest i2b2`: challenge records become notes, and their judgments become labels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit import Adapter, EhrkitError, progress
from ehrkit.adapters.i2b2.documents import read_xml
from ehrkit.adapters.i2b2.layouts import Judgment, Record, read_layout
from ehrkit.adapters.i2b2.release import Release

if TYPE_CHECKING:
    from ehrkit import Staging

_FILES_NAMED = 5


class I2b2Adapter(Adapter):
    """The i2b2 and n2c2 challenges: obesity, smoking, risk factors and cohort selection."""

    name = "i2b2"

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.i2b2.tables import stage

        stage(Release(_read_files(paths, staging)), staging)

    def synthesise(self, folder: Path, patients: int, seed: int) -> dict[str, Any]:
        from ehrkit.adapters.i2b2.synth import write_obesity_release

        return write_obesity_release(folder, patients, seed)


def _read_files(paths: Sequence[Path], staging: Staging) -> list[Record | Judgment]:
    files = staging.find_files(paths)
    items: list[Record | Judgment] = []
    with progress("Reading i2b2 files", len(files)) as advance:
        for file in files:
            found = []
            if file.format == "xml":
                with file.open() as stream:
                    found = read_layout(read_xml(file.name, stream), file)
            items += found
            file.is_read = bool(found)
            advance()
    if not items:
        named = ", ".join(file.name for file in files[:_FILES_NAMED])
        raise EhrkitError(
            f"There are no i2b2 records in {', '.join(map(str, paths))} "
            f"(found: {named or 'no files'}). Name the folder or archive that holds the release's "
            ".xml files, and unpack any archive that lies inside another."
        )
    return items
