"""Converts a manifest into rows to score."""

import logging
from dataclasses import dataclass
from pathlib import Path

from avowal.audio.segments import Segment
from avowal.errors import InputError
from avowal.formats.tables.manifest import Manifest, get_proposition
from avowal.formats.tables.rows import Row
from avowal.formats.transcripts.manifest_cell import read_transcript_cell
from avowal.results import Notice

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    audio: Path
    transcript: str | None
    proposition: str | None
    segment: Segment


@dataclass(frozen=True)
class Corpus:
    """The input columns and cells, and for each row its job or the reason that it has none."""

    header: list[str]
    rows: list[list[str]]
    jobs: list[Job | Notice]
    # Empty where a row names none.
    speakers: list[str]


def read_manifest(
    path: Path, audio_column: str, transcript_column: str | None, channel: int | None, sheet: str | None
) -> Corpus:
    """A `transcript_column` that is given must exist."""
    required, optional = ([transcript_column], []) if transcript_column else ([], ["transcript"])
    manifest = Manifest(path, audio_column, required, [*optional, "proposition"], sheet)
    table = manifest.table
    if not (text_column := table.find_column(required or optional)):
        log.info("There is no transcript column, so speech is recognised. --transcript-column names one.")

    def parse_job(row: Row) -> Job | Notice:
        try:
            row.check_width()
            audio, segment = manifest.read_segment(row, channel)
            transcript = read_transcript_cell(row.get_text(text_column), manifest.paths)
            return Job(audio.resolve(), transcript or None, get_proposition(row), segment)
        except InputError as error:
            extra = f" (the extra cells: {', '.join(row.extra_cells)})" if row.extra_cells else ""
            return Notice(code=error.code, detail=f"Line {row.line}: {error.detail.rstrip('.')}{extra}.")

    speakers = list(map(_read_speaker, table.rows))
    return Corpus(table.header, [row.values for row in table.rows], list(map(parse_job, table.rows)), speakers)


def _read_speaker(row: Row) -> str:
    try:
        return row.get_text("speaker").casefold()
    # A spreadsheet's error in this cell costs the row only its `relative`.
    except InputError:
        return ""
