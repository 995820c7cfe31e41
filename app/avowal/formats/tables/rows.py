"""A parsed table, and typed access to its cells."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple

from avowal.errors import InputError
from avowal.formats.text import parse_seconds

# How R, pandas, databases and spreadsheets write an empty cell. In quotes, these are text.
MISSING_MARKERS = frozenset("NA N/A n/a #N/A <NA> NaN nan NaT NULL null \\N".split())
MAX_LISTED_PROBLEMS = 1000
_FORMULA_ERRORS = frozenset("#NAME? #REF! #VALUE! #DIV/0! #NUM! #NULL! #SPILL!".split())
# Real words that are close to a column name without being a misspelling of it.
_UNRELATED_COLUMNS = frozenset("position proportion preposition composition opposition sender".split())
_MILLISECOND_SUFFIXES = ("_ms", "_msec", "_milliseconds")


def normalize_column(name: str) -> str:
    """`Start (s)` becomes `start_s`."""
    return re.sub(r"[\s_()\[\]\ufeff\u200b-]+", "_", name.casefold()).strip("_")


class Record(NamedTuple):
    """A row as the file has it, before the header is known."""

    line: int
    cells: list[str]
    # The indices of the cells that hold a missing-value marker in quotes.
    quoted_markers: Collection[int] = ()


@dataclass(frozen=True)
class Row:
    record: Record
    column_indices: Mapping[str, int]
    width: int

    @property
    def line(self) -> int:
        return self.record.line

    @property
    def values(self) -> list[str]:
        """One for each column, as written."""
        return (self.record.cells + [""] * self.width)[: self.width]

    @property
    def extra_cells(self) -> list[str]:
        return list(filter(None, self.record.cells[self.width :]))

    def check_width(self) -> None:
        if self.extra_cells:
            raise InputError("row_too_long", "it has more cells than the header; quote text with commas")

    def get_text(self, column: str) -> str:
        """Empty if the column or the value is missing."""
        index = self.column_indices.get(column, self.column_indices.get(normalize_column(column)))
        if index is None or index >= len(self.record.cells):
            return ""
        text = self.record.cells[index]
        if text in _FORMULA_ERRORS:
            raise InputError("cell_formula_error", f"{column} is the spreadsheet error {text}")
        return "" if text in MISSING_MARKERS and index not in self.record.quoted_markers else text

    def require_text(self, column: str) -> str:
        if not (text := self.get_text(column)):
            raise InputError("cell_empty", f"{column} is empty or NA")
        return text

    def require_number(self, column: str) -> float:
        """With a decimal point or a decimal comma."""
        text = self.require_text(column)
        try:
            value = float(text.replace(",", ".").replace("\u2212", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError("cell_not_number", f"{column} is {text[:40]!r}, which is not a plain number")
        return value

    def require_seconds(self, column: str) -> float:
        text = self.require_text(column)
        if (seconds := parse_seconds(text, 0.001 if column.endswith(_MILLISECOND_SUFFIXES) else 1)) is None:
            raise InputError("cell_not_time", f"{column} is {text[:40]!r}; write seconds, as 61.5 or 0:01:01.5")
        return round(seconds, 6)


@dataclass(frozen=True)
class Table:
    # The file's path or description, for messages.
    name: str
    header: list[str]
    # By normalized name. Unnamed columns are omitted.
    column_indices: dict[str, int]
    rows: list[Row] = field(default_factory=list)

    def add_rows(self, records: Iterable[Record]) -> None:
        self.rows.extend(Row(record, self.column_indices, len(self.header)) for record in records)

    def find_column(self, names: Iterable[str]) -> str:
        """The first of `names` that the table has, normalized; empty if it has none."""
        return next((name for name in map(normalize_column, names) if name in self.column_indices), "")

    def check_spelling(self, optional_columns: Iterable[str], known_columns: Iterable[str] = ()) -> None:
        """Ignoring a misspelled optional column would score something else without a sign."""
        optional = list(map(normalize_column, optional_columns))
        absent = [column for column in optional if column not in self.column_indices]
        known = {*optional, *map(normalize_column, known_columns), *_UNRELATED_COLUMNS}
        for column, index in self.column_indices.items():
            if column not in known and (matches := get_close_matches(column[:40], absent, n=1, cutoff=0.8)):
                raise InputError(
                    "column_misspelled",
                    f"{self.name} has a column named {self.header[index][:40]} and none named {matches[0]}. "
                    f"Rename it to {matches[0]} or, if it holds something else, to a less similar name.",
                )

    def parse_rows[T](self, parse_row: Callable[[Row], T]) -> list[T]:
        """Every row parsed, or one error that lists the bad rows by line."""
        parsed, problems = [], []
        for row in self.rows:
            try:
                row.check_width()
                parsed.append(parse_row(row))
            except InputError as error:
                problems.append(f"line {row.line}: {error.detail}")
        if problems:
            raise self.make_error(problems)
        return parsed

    def make_error(self, problems: Sequence[str]) -> InputError:
        unlisted = [f"and {len(problems) - MAX_LISTED_PROBLEMS} more"] * (len(problems) > MAX_LISTED_PROBLEMS)
        lines = [f"{self.name} needs fixing:", *problems[:MAX_LISTED_PROBLEMS], *unlisted]
        return InputError("table_invalid", "\n  ".join(lines))
