"""The files of an extract, and which of them a mapping describes."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.table.columns import LAYOUT
from ehrkit.adapters.table.converted import ConvertedFile, with_conversions
from ehrkit.adapters.table.mapping import FileMapping, MappingFile
from ehrkit.adapters.table.options import TableOptions
from ehrkit.ingest import InputFile, InputTable, read_form, read_text

_USUAL_HEADINGS = ("patient_id", "id", "mrn", "subject_id", "age", "sex", "gender", "date", "code")
_SYNTHEA_PATIENTS = {"id", "birthdate", "deathdate", "drivers", "passport"}


class Files:
    def __init__(self, paths: Sequence[Path], staging: Staging, options: TableOptions) -> None:
        self._staging, self._options = staging, options
        self.where = ", ".join(map(str, paths))
        found = staging.find_files(paths)
        for file in found:
            file.is_read |= options.mapping is not None and file.name == options.mapping.name
        self.all = with_conversions(found, staging.scratch, options.encoding, LAYOUT)

    def tabular(self) -> list[InputFile]:
        found = [file for file in self.all if file.format in ("csv", "tsv", "psv", "parquet")]
        if not (found := found or [file for file in self.all if file.format == "txt"]):
            raise EhrkitError(f"{self.where} has no CSV, Excel, Parquet, SAS, Stata or SPSS file.")
        return found

    def read(self, file: InputFile, expected: Collection[str] = _USUAL_HEADINGS) -> InputTable:
        options = self._options
        if isinstance(file, ConvertedFile):
            options = options.model_copy(update={"encoding": "utf-8"})
        return self._staging.read(file, options, expected=expected)

    def mapped(self) -> dict[InputFile, FileMapping]:
        if self._options.mapping is None:
            return self._of_synthea()
        mapping = _read_mapping(self._options.mapping.expanduser())
        if not mapping.files:
            return {self._only_file(mapping): mapping}
        found: dict[InputFile, FileMapping] = {}
        for pattern, own in mapping.files.items():
            if not (named := self._named(pattern)):
                names = ", ".join(file.name for file in self.tabular()[:20])
                raise EhrkitError(
                    f"{self._options.mapping} maps {pattern}, but {self.where} has only: {names}."
                )
            found |= dict.fromkeys(named, own)
        return found

    def _named(self, pattern: str) -> list[InputFile]:
        """By its name, with or without folders and suffix. `*` stands for anything."""
        pattern = pattern.lower().replace("[", "[[]").replace("\\", "/")
        return [
            file
            for file in self.all
            if file.format in ("csv", "tsv", "psv", "txt", "parquet")
            and any(
                fnmatchcase(f"/{name.lower()}", f"*/{pattern}") for name in (file.name, file.stem)
            )
        ]

    def _only_file(self, mapping: FileMapping) -> InputFile:
        fitting = candidates = self.tabular()
        if len(candidates) > 1:
            fitting = [file for file in candidates if self._fits(file, mapping)]
        if len(fitting) != 1:
            names = ", ".join(file.name for file in (fitting or candidates)[:20])
            raise EhrkitError(
                f"{self._options.mapping} describes one file, but it could be any of {names}. "
                "Give that file's path, or put each file's mapping under `files`."
            )
        return fitting[0]

    def _fits(self, file: InputFile, mapping: FileMapping) -> bool:
        try:
            return set(mapping.headings) <= set(self.read(file, mapping.headings).columns)
        except EhrkitError:
            return False
        finally:
            file.is_read = False

    def _of_synthea(self) -> dict[InputFile, FileMapping]:
        patients = self._named("patients")
        if self._options.map or len(patients) != 1 or not self._named("encounters"):
            return {}
        if not set(self.read(patients[0]).columns) >= _SYNTHEA_PATIENTS:
            return {}
        self._staging.remark("The files are read as Synthea's.")
        layout = _read_mapping(Path(__file__).with_name("synthea.yaml"))
        return {file: own for name, own in layout.files.items() for file in self._named(name)}

    def name_unread_sheets(self) -> None:
        sheets = [file for file in self.all if isinstance(file, ConvertedFile) and file.sheet]
        if unread := [
            sheet.name for sheet in sheets if sheet.original.is_read and not sheet.is_read
        ]:
            self._staging.remark(f"Sheets not read: {', '.join(unread)}.")


def _read_mapping(file: Path) -> MappingFile:
    return read_form(read_text(file), file, MappingFile)
