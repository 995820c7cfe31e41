"""Finds the table in a file: its separator or sheet, and its header row."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from avowal.errors import InputError
from avowal.formats.tables.delimited import split_records
from avowal.formats.tables.rows import Record, Table, normalize_column
from avowal.formats.tables.spreadsheets import Sheet, is_spreadsheet, read_sheets

# The comma is last because it is also a decimal sign.
SEPARATORS = ";\t|,"
# How far down a title and notes may push the header.
HEADER_SEARCH_ROWS = 20
MAX_SPREADSHEET_BYTES = 1_000_000_000

# Each entry is a column's name, or its accepted names.
RequiredColumns = Sequence[str | tuple[str, ...]]


@dataclass(frozen=True)
class _Candidate:
    """The best header row under one separator, or on one sheet."""

    header: list[str]
    missing_columns: list[str]
    records: Iterator[Record]

    @property
    def rank(self) -> tuple[int, int]:
        return -len(self.missing_columns), sum(map(bool, self.header))


def read_table(path: Path, required: RequiredColumns, sheet: str | None = None) -> Table:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError("table_unreadable", f"Could not read {path}: {error.strerror}.") from error
    return parse_table(content, str(path), required, sheet)


def parse_table(
    content: bytes,
    name: str,
    required: RequiredColumns,
    sheet: str | None = None,
    max_bytes: int = MAX_SPREADSHEET_BYTES,
) -> Table:
    """The header is the first row that names the `required` columns or, with none required, the widest."""
    try:
        if is_spreadsheet(content):
            candidates = _search_sheets(read_sheets(content, name, max_bytes), name, required, sheet)
        else:
            lines = io.StringIO(content.decode("utf-8-sig"), newline=None).readlines()
            searches = (_find_header(split_records(lines, separator), required) for separator in SEPARATORS)
            candidates = list(filter(None, searches))
        if not candidates:
            raise InputError("table_empty", f"{name} is empty.")
        return _build_table(name, max(candidates, key=lambda candidate: candidate.rank))
    except UnicodeDecodeError as error:
        raise InputError("table_not_utf8", f'{name} is not UTF-8. Save it as "CSV UTF-8" or as .xlsx.') from error
    except csv.Error as error:
        raise InputError("table_unreadable", f"{name} is not a readable table: {error}.") from error


def _search_sheets(
    sheets: list[Sheet], name: str, required: RequiredColumns, sheet_name: str | None
) -> list[_Candidate]:
    if sheet_name is None:
        selected = [sheet for sheet in sheets if sheet.is_visible]
    elif not (selected := [sheet for sheet in sheets if sheet.name.casefold() == sheet_name.casefold()]):
        names = ", ".join(sheet.name for sheet in sheets)
        raise InputError("sheet_missing", f"{name} has no sheet named {sheet_name}. It has: {names}.")
    # A sheet with only a header is a template.
    selected = [sheet for sheet in selected if len(sheet.records) > 1] or selected[:1]
    candidates = {sheet.name: found for sheet in selected if (found := _find_header(sheet.records, required))}
    if len(matching := [key for key, candidate in candidates.items() if not candidate.missing_columns]) > 1:
        raise InputError(
            "sheet_ambiguous",
            f"{name} has several sheets with these columns: {', '.join(matching[:20])}. "
            "Choose one with --sheet NAME, or save it as a separate file.",
        )
    return list(candidates.values())


def _find_header(records: Iterable[Record], required: RequiredColumns) -> _Candidate | None:
    stripped = (record._replace(cells=[cell.strip() for cell in record.cells]) for record in records)
    filled = (record for record in stripped if any(record.cells))
    head = list(islice(filled, HEADER_SEARCH_ROWS))
    alternatives = [(entry,) if isinstance(entry, str) else entry for entry in required]
    candidates = []
    for index, record in enumerate(head):
        columns = set(map(normalize_column, record.cells))
        missing = [names[0] for names in alternatives if columns.isdisjoint(map(normalize_column, names))]
        candidates.append(_Candidate(record.cells, missing, chain(head[index + 1 :], filled)))
        if required and not missing:
            return candidates[-1]
    return max(candidates, key=lambda candidate: candidate.rank, default=None)


def _build_table(name: str, candidate: _Candidate) -> Table:
    header = candidate.header
    if missing := ", ".join(sorted(candidate.missing_columns)):
        columns = ", ".join(column[:40] for column in header[:20])
        raise InputError("column_missing", f"{name} has no column named {missing}. It has: {columns}.")
    keys = list(map(normalize_column, header))
    if repeated := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise InputError("column_repeated", f"{name} has two columns named {repeated[0][:40]}. Rename one.")
    table = Table(name, header, {key: index for index, key in enumerate(keys) if key})
    # Concatenated exports repeat the header.
    table.add_rows(record for record in candidate.records if list(map(normalize_column, record.cells[:3])) != keys[:3])
    if not table.rows:
        raise InputError("table_empty", f"{name} has a header and no rows.")
    return table
