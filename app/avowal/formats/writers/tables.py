"""Serializes results as a table: CSV, JSON Lines or Parquet."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from avowal.errors import escape_surrogates
from avowal.formats.tables.rows import normalize_column
from avowal.formats.writers.columns import SCORE_COLUMNS, UTTERANCE_COLUMNS, Cell, get_cells
from avowal.results import Scores, Utterance

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?%?")


@dataclass(frozen=True)
class OutputTable:
    columns: list[tuple[str, type]]
    rows: list[list[Cell]]

    @property
    def field_names(self) -> list[str]:
        """For formats that need a distinct name for every column."""
        names = {name for name, _ in self.columns}
        numbered = enumerate(self.columns, start=1)
        return [name or _add_prefix(f"column_{number}", names) for number, (name, _) in numbered]


def build_corpus_table(header: Sequence[str], rows: Sequence[Sequence[str]], results: Sequence[Scores]) -> OutputTable:
    """The input columns keep their names and values; a result column of the same name gets a prefix."""
    input_names = set(map(normalize_column, header))
    columns: list[tuple[str, type]] = [(name, str) for name in header]
    columns += [(_add_prefix(column.name, input_names), column.type) for column in SCORE_COLUMNS]
    pairs = zip(rows, results, strict=True)
    return OutputTable(
        columns, [[*map(escape_surrogates, row), *get_cells(scores, SCORE_COLUMNS)] for row, scores in pairs]
    )


def build_recording_table(utterances: Sequence[Utterance]) -> OutputTable:
    columns = UTTERANCE_COLUMNS + SCORE_COLUMNS
    rows = [get_cells(utterance, columns) for utterance in utterances]
    return OutputTable([(column.name, column.type) for column in columns], rows)


def escape_formula(text: str) -> str:
    """Text that no spreadsheet will run as a formula. A number stays a number."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _add_prefix(name: str, taken_names: set[str]) -> str:
    while name in taken_names:
        name = f"avowal_{name}"
    return name


def _serialize_csv(table: OutputTable) -> bytes:
    text = io.StringIO()
    header: list[Cell] = [name for name, _ in table.columns]
    for row in [header, *table.rows]:
        csv.writer(text).writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue().encode()


def _serialize_json_lines(table: OutputTable) -> bytes:
    names = table.field_names
    return "".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in table.rows).encode()


def _serialize_parquet(table: OutputTable) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet

    types = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
    arrays = [pa.array([row[i] for row in table.rows], types[kind]) for i, (_, kind) in enumerate(table.columns)]
    content = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(arrays, table.field_names), content)
    return content.getvalue()


TABLE_SERIALIZERS: dict[str, Callable[[OutputTable], bytes]] = {
    ".csv": _serialize_csv,
    ".jsonl": _serialize_json_lines,
    ".parquet": _serialize_parquet,
}
