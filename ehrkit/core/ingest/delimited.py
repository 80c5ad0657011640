"""CSV and TSV files, as people save them.

A thread decompresses, checksums and decodes the file into a pipe while DuckDB parses what comes
out. So a file is read once, both halves run at the same time, and nothing is copied to disk.
"""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import duckdb

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.progress import Advance, progress
from ehrkit.core.base.sql import identifier, literal, load_sql
from ehrkit.core.ingest.inputs import InputFile
from ehrkit.core.ingest.options import ReadOptions
from ehrkit.core.ingest.pipes import piped
from ehrkit.core.ingest.spelling import Spelling, proven_date_order, proven_decimal
from ehrkit.core.ingest.tables import ABSENT, InputTable, column_name, unique_columns

MAX_ROW_BYTES = 4_000_000
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_SAMPLE_CHARACTERS = 100_000
_MOST_COLUMNS_CHECKED = 50
_CHUNK_CHARACTERS = 2**20
# DuckDB can lose the end of a file to an open quote without a word. So a row that it must reject
# is added after the last, and its absence from the rejects gives the loss away.
_END_MARK = "ehrkit-end-of-file"


class DelimitedTable(InputTable):
    is_file = True

    def __init__(
        self,
        file: InputFile,
        options: ReadOptions,
        known_columns: Collection[str],
        quoted: bool,
        scratch: Path,
    ) -> None:
        self._file, self._options, self._quoted, self._scratch = file, options, quoted, scratch
        with self._text() as text:
            lines = text.read(_SAMPLE_CHARACTERS).split("\n")
        if "\0" in lines[0]:
            raise _not_text(file.name)
        self._header_row, self._delimiter = self._find_header(lines, known_columns)
        headings, *self._sample = self._split(lines[self._header_row - 1 :], self._delimiter)
        self._has_line_breaks = len(self._sample) < len(lines) - self._header_row
        cells = {cell for row in self._sample for cell in row}
        spelling = Spelling(options.date_order or proven_date_order(cells), options.earliest_year)
        super().__init__(file.name, unique_columns(file.name, headings), "", spelling, headings)

    def decimal(self, expression: str) -> str | None:
        places = [self.columns.index(column) for column in self.columns_in([expression])]
        cells = (row[place] for row in self._sample for place in places if place < len(row))
        # Semicolons are what spreadsheets write where the decimal mark is a comma.
        usual = None if self._delimiter == ";" else "probably point"
        return self._options.decimal or proven_decimal(cells) or usual

    @contextmanager
    def scan(self, db: duckdb.DuckDBPyConnection, prose: Collection[str] = ()) -> Iterator[str]:
        self._refuse_misfitting_header()
        db.execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
        value, separators = f"[^{self._delimiter}\\n]*", len(self.columns) - 1
        row = f"({value}[{self._delimiter}]){{{min(separators, _MOST_COLUMNS_CHECKED)}}}{value}"
        with (
            progress(self.name, self._file.size) as advance,
            piped(self._chunks(advance), self._scratch) as paths,
            self._errors_explained(),
        ):
            yield load_sql(__package__, "sql/read_delimited").format(
                paths=", ".join(map(literal, paths)),
                columns=", ".join(f"{identifier(name)}: 'VARCHAR'" for name in self.columns),
                delimiter=literal(self._delimiter),
                quote=literal('"' if self._quoted else ""),
                # Parallel readers guess where rows start, and a line of a note can pass for a row.
                parallel=not (prose or self._has_line_breaks),
                max_row_bytes=MAX_ROW_BYTES,
                one_line_cells=self._one_line_cells(prose),
                width=len(self.columns),
                whole_rows=literal(f"({row}\\n)+{row}"),
                complaint=literal(f"ehrkit: {_stray_quote(self.name)}"),
                first=identifier(self.columns[0]),
                cells=", ".join(map(identifier, self.columns)),
                headings=_listed(self._plain_headings),
                worded_headings=_listed(filter(None, self._plain_headings)),
                fewest_headings=self._fewest_headings,
                joined_files=literal(f"ehrkit: {_joined_files(self.name)}"),
            )

    @property
    def _plain_headings(self) -> list[str]:
        """Each heading with only its letters and digits, as the macro `letters` gives them."""
        return [re.sub("[^a-z0-9]", "", heading.lower()) for heading in self.headings]

    @property
    def _end_row(self) -> str:
        return self._delimiter.join([_END_MARK] * (len(self.columns) + 1))

    @property
    def _fewest_headings(self) -> int:
        """How many headings make a row a header."""
        return max(2, len(self.columns) // 2)

    def _refuse_misfitting_header(self) -> None:
        """DuckDB keeps every bad row in memory, so a file that has little else stops here."""
        width = len(self.columns)
        rows = [row for row in self._sample if any(row)]
        misfits = sum(len(row) < width or any(row[width:]) for row in rows)
        if len(rows) >= 100 and misfits > len(rows) / 2:
            raise EhrkitError(
                f"{self.name}: most rows do not have the {width} values that the header has. Check "
                "the header, and that values which hold the separator or a line break are quoted."
            )

    def _one_line_cells(self, prose: Collection[str]) -> str:
        """The columns in which to look for swallowed rows, with null for the others."""
        # With fewer columns, an address of two lines has the same shape.
        if not 3 < len(self.columns) <= _MOST_COLUMNS_CHECKED:
            return ABSENT
        return ", ".join(ABSENT if name in prose else identifier(name) for name in self.columns)

    def move_unreadable(self, db: duckdb.DuckDBPyConnection) -> tuple[int, int]:
        match db.execute("SELECT error_type, csv_line FROM reject_errors LIMIT 2").fetchall():
            case [("TOO MANY COLUMNS", line)] if (
                _END_MARK in line and line.strip() in self._end_row
            ):
                return 0, 0
        self._refuse_broken_quoting(db)
        [(rows,)] = db.execute("SELECT count(DISTINCT line) FROM reject_errors").fetchall()
        if not rows:
            return 0, 0
        if db.execute(
            f"""FROM reject_errors WHERE {self._fewest_headings} <= len(list_intersect(
                    [letters(cell) FOR cell IN string_split_regex(csv_line, '[{_DELIMITERS}]')],
                    {_listed(filter(None, self._plain_headings))}))"""
        ).fetchone():
            raise _joined_files(self.name)
        statement = load_sql(__package__, "sql/ragged_rows").format(
            file=literal(self.name), header_row=self._header_row, columns=len(self.columns)
        )
        [(rejected,)] = db.execute(statement).fetchall()
        return rejected, rows - rejected

    def _refuse_broken_quoting(self, db: duckdb.DuckDBPyConnection) -> None:
        """A quote that is never closed swallows the rows after it, so no count can be trusted."""
        broken = db.execute(
            r"""SELECT line, error_type FROM reject_errors
                WHERE error_type NOT IN ('MISSING COLUMNS', 'TOO MANY COLUMNS')
                    OR regexp_matches(csv_line, '\S\s*\n\s*\S')
                ORDER BY line LIMIT 1"""
        ).fetchone()
        if broken:
            place = f"{self.name}, row {broken[0] + self._header_row}"
            raise _too_long(place) if "SIZE" in broken[1] else _stray_quote(place)
        [(ends,)] = db.execute(
            f"DELETE FROM reject_errors WHERE contains(csv_line, '{_END_MARK}')"
        ).fetchall()
        if not ends:
            raise _stray_quote(self.name)

    def _find_header(self, lines: list[str], known_columns: Collection[str]) -> tuple[int, str]:
        """The row and delimiter that give the most known columns. Titles above it are ignored."""
        candidates = [
            (row, delimiter, self._split([line], delimiter)[0])
            for row, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1)
            if line.strip(f' "{_DELIMITERS}')
            for delimiter in _DELIMITERS
            if delimiter in line or delimiter == ","
        ]
        if not candidates:
            raise EhrkitError(f"{self._file.name} is empty: it needs at least a header row.")

        def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int, int]:
            row, _, cells = candidate
            return sum(column_name(cell[:80]) in known_columns for cell in cells), -row, len(cells)

        return max(candidates, key=merit)[:2]

    def _split(self, lines: list[str], delimiter: str) -> list[list[str]]:
        quoting: Any = csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE
        return list(csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True))

    @contextmanager
    def _text(self, advance: Advance = lambda amount=1, status="": None) -> Iterator[IO[str]]:
        with self._file.open(advance) as content:
            start = content.peek(4)[:4]  # type: ignore[attr-defined]
            encoding = self._options.encoding or json.detect_encoding(start)
            try:
                yield io.TextIOWrapper(content, encoding)
            except UnicodeError:
                self._file.verify()
                raise _not_text(self._file.name) from None

    def _chunks(self, advance: Advance) -> Iterator[bytes]:
        """The rows below the header, as UTF-8 with plain line ends."""
        with self._text(advance) as text:
            for _ in range(self._header_row):
                text.readline(_SAMPLE_CHARACTERS)
            unfinished = 0
            while chunk := text.read(_CHUNK_CHARACTERS).encode():
                # DuckDB drops a line that is longer than its buffer, and does not say so.
                first_break = chunk.find(b"\n")
                unfinished += len(chunk) if first_break < 0 else first_break
                if unfinished > MAX_ROW_BYTES:
                    raise _too_long(self.name)
                if first_break >= 0:
                    unfinished = len(chunk) - chunk.rfind(b"\n")
                yield chunk
        yield f"\n{self._end_row}\n".encode()

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        """DuckDB's own messages quote the row, which may be a note."""
        try:
            yield
        except duckdb.Error as error:
            if not re.search("CSV|(?i:line size)", str(error)) or "ehrkit:" in str(error):
                raise
            too_long = re.search("(?i)maximum line size", str(error))
            raise (_too_long if too_long else _stray_quote)(self.name) from None


def _listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]::VARCHAR[]"


def _not_text(name: str) -> EhrkitError:
    return EhrkitError(
        f"{name} is not text in the expected encoding. Give its encoding with --encoding "
        "(Excel on Windows writes cp1252), or save it as CSV in UTF-8."
    )


def _stray_quote(place: str) -> EhrkitError:
    return EhrkitError(
        f'{place}: a quote (") is never closed, or stands inside a quoted value without being '
        "doubled, so the rows cannot be told apart. Mend the quote, or export the file again."
    )


def _joined_files(name: str) -> EhrkitError:
    return EhrkitError(
        f"{name} has a second header that differs from its first, as when two exports are joined, "
        "so the rows below it would be misread. Keep the parts as files of their own, with _1 and "
        "_2 after the table's name."
    )


def _too_long(place: str) -> EhrkitError:
    return EhrkitError(
        f"{place}: a row is longer than the limit of {MAX_ROW_BYTES // 10**6} MB. Look for a "
        'quote (") that is never closed, or split the note.'
    )
