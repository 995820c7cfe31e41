"""Splits delimited text into records, without letting a stray quote swallow rows."""

import csv
import re
from collections.abc import Iterator, Sequence

from avowal.formats.tables.rows import MISSING_MARKERS, Record

_QUOTED_MARKER = re.compile('"(' + "|".join(map(re.escape, sorted(MISSING_MARKERS))) + ')"')


def split_records(lines: Sequence[str], separator: str) -> Iterator[Record]:
    # In prose a separator is followed by a space, unless the whole file is typed that way.
    first_row = next((line for line in lines if separator in line), "")
    is_spaced = separator == "\t" or first_row.count(separator) == first_row.count(f"{separator} ")
    delimiter = re.compile(re.escape(separator) + "(?! )" * (not is_spaced))
    index = width = 0
    # A failed multi-line record is not retried from each of its lines, which would take quadratic time.
    retry_index = 0
    while index < len(lines):
        remaining = (lines[later] for later in range(index, len(lines) if index >= retry_index else index + 1))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            record_lines = lines[index : index + reader.line_num]
            is_valid = len(record_lines) == 1 or not _are_complete_rows(record_lines, delimiter, width)
        except csv.Error:
            is_valid = False
        line_count = reader.line_num if is_valid else 1
        if not is_valid:
            retry_index = max(retry_index, index + reader.line_num - 1)
            cells = _split_line(lines[index], separator)
        quoted_markers: set[int] = set()
        if not MISSING_MARKERS.isdisjoint(cells):
            quoted_markers = _find_quoted_markers("".join(lines[index : index + line_count]), separator)
        yield Record(index + 1, cells, quoted_markers)
        width = len(cells) if len(cells) > 1 else width
        index += line_count


def _are_complete_rows(lines: Sequence[str], delimiter: re.Pattern[str], width: int) -> bool:
    """True if each line is a full row by itself, so that the quotes around them are punctuation."""
    return width > 1 and all(len(delimiter.findall(line)) == width - 1 for line in lines if line.strip())


def _split_line(line: str, separator: str) -> list[str]:
    quote = None if line.count('"') % 2 else '"'
    return next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True, quotechar=quote))


def _find_quoted_markers(text: str, separator: str) -> set[int]:
    """The csv module does not report quoting, so the record is parsed again with each quoted marker replaced."""
    cells = _split_line(_QUOTED_MARKER.sub('"\0"', text.replace("\n", " ")), separator)
    return {index for index, cell in enumerate(cells) if cell == "\0"}
