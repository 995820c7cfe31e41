"""A table whose rows name audio, as scoring and training both read it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from avowal.audio.segments import Segment
from avowal.errors import InputError
from avowal.formats.tables.paths import PathResolver
from avowal.formats.tables.reader import read_table
from avowal.formats.tables.rows import Row
from avowal.formats.tables.spans import END_COLUMNS, START_COLUMNS

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}")


class Manifest:
    def __init__(
        self, path: Path, audio_column: str, required: Sequence[str], optional: Sequence[str], sheet: str | None
    ) -> None:
        self.table = read_table(path, [audio_column, *required], sheet)
        self.audio_column = audio_column
        self._start_column, self._end_column = map(self._find_time_column, (START_COLUMNS, END_COLUMNS))
        span_columns = ["start"] * (bool(self._end_column) and not self._start_column)
        self.table.check_spelling([*optional, "channel", *span_columns], [audio_column, *required])
        self.paths = PathResolver(path.parent, self._list_values(audio_column))

    def read_segment(self, row: Row, default_channel: int | None = None) -> tuple[Path, Segment]:
        """The row's audio file, and the part of it that `start`, `end` and `channel` select."""
        channel = row.require_number("channel") if row.get_text("channel") else default_channel
        if channel and channel % 1:
            raise InputError("no_such_channel", f"channel is {channel}, which is not a whole number")
        end = row.require_seconds(self._end_column) if row.get_text(self._end_column) else None
        # An empty end is the file's end, as in audformat. An empty start beside an end is a lost value.
        has_start = self._start_column and (end is not None or row.get_text(self._start_column))
        start = row.require_seconds(self._start_column) if has_start else None
        if start is not None and not self._end_column and row.get_text("duration"):
            end = round(start + row.require_seconds("duration"), 6)
        if end is not None and end <= (start or 0):
            raise InputError("segment_invalid", f"end ({end:g} s) is not after start ({start or 0:g} s)")
        path = self.paths.resolve(row.require_text(self.audio_column))
        return path, Segment(start or 0, end, None if channel is None else int(channel))

    def _find_time_column(self, names: Sequence[str]) -> str:
        """A column of calendar dates says when a call took place, and is not a position in the audio."""
        column = self.table.find_column(names)
        return "" if any(map(_DATE.match, self._list_values(column))) else column

    def _list_values(self, column: str) -> list[str]:
        values = []
        for row in self.table.rows:
            # The row reports its own error when it is parsed.
            with suppress(InputError):
                values.append(row.get_text(column))
        return values


def get_proposition(row: Row) -> str | None:
    """`-` and `None` are how people and scripts write that there is none."""
    text = row.get_text("proposition")
    return text if any(map(str.isalnum, text)) and text.lower() != "none" else None
