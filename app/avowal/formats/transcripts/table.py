"""Reads a transcript from a table with start, end and text columns."""

import re
from statistics import median

from avowal.errors import InputError
from avowal.formats.tables.reader import HEADER_SEARCH_ROWS, parse_table
from avowal.formats.tables.rows import Row, Table, normalize_column
from avowal.formats.tables.spans import END_COLUMNS, START_COLUMNS
from avowal.formats.tables.spreadsheets import is_spreadsheet
from avowal.formats.transcripts.cues import Cue, Transcript, make_unreadable_error

# The uncompressed size, which bounds the time that one upload can take.
MAX_SPREADSHEET_BYTES = 40_000_000
# Whole-number times that give each word more "seconds" than this are milliseconds, as in Whisper's TSV.
MAX_SECONDS_PER_WORD = 20
_START_COLUMNS = (*START_COLUMNS, "begin", "begin_time", "onset", "tmin", "from")
_END_COLUMNS = (*END_COLUMNS, "offset", "tmax", "to")
_TEXT_COLUMNS = ("text", "transcript", "transcription", "utterance", "sentence", "content", "words", "word")
_SPEAKER_COLUMNS = ("speaker", "speaker_name", "speaker_id", "speaker_label", "participant", "tier", "role")
_AUDIO_COLUMNS = ("audio", "file", "filename", "file_name", "path")
_AUDACITY_LABEL = re.compile(r"[\d.,]++\t[\d.,]++\t")


def is_table(content: bytes, head: str) -> bool:
    if is_spreadsheet(content) or _AUDACITY_LABEL.match(head):
        return True
    for line in head.splitlines()[:HEADER_SEARCH_ROWS]:
        columns = {normalize_column(cell.strip('" ')) for cell in re.split(r"[,;|\t]", line)}
        if not columns.isdisjoint(_START_COLUMNS) and len(columns) > 2 and "\n" in head.replace("\r", "\n").strip():
            return not (columns.isdisjoint(_END_COLUMNS) and columns.isdisjoint(_TEXT_COLUMNS))
    return False


def read_timed_table(content: bytes, head: str, sheet: str | None) -> Transcript:
    if _AUDACITY_LABEL.match(head):
        content = b"start\tend\ttext\n" + content.removeprefix(b"\xef\xbb\xbf")
    required = [_START_COLUMNS, _END_COLUMNS, _TEXT_COLUMNS]
    table = parse_table(content, "The transcript", required, sheet=sheet, max_bytes=MAX_SPREADSHEET_BYTES)
    table.check_spelling(["speaker"] * (not table.find_column(_SPEAKER_COLUMNS)))
    _check_single_recording(table)
    text_column, speaker_column = table.find_column(_TEXT_COLUMNS), table.find_column(_SPEAKER_COLUMNS)
    start_column, end_column = table.find_column(_START_COLUMNS), table.find_column(_END_COLUMNS)

    def parse_cue(row: Row) -> Cue | None:
        if not (text := " ".join(row.get_text(text_column).split())):
            return None
        start, end = row.require_seconds(start_column), row.require_seconds(end_column)
        speaker, channel = row.get_text(speaker_column), row.get_text("channel")
        if channel and not (channel.isdecimal() and len(channel) < 3):
            # A name, such as `left`, only tells the speakers apart.
            speaker, channel = speaker or channel, ""
        return Cue(start, end, text, speaker or None, int(channel) if channel else None)

    cues = list(filter(None, table.parse_rows(parse_cue)))
    times = [time for cue in cues for time in (cue.start, cue.end)]
    seconds_per_word = [(cue.end - cue.start) / (1 + cue.text.count(" ")) for cue in cues]
    if cues and all(time % 1 == 0 for time in times) and median(seconds_per_word) > MAX_SECONDS_PER_WORD:
        cues = [Cue(cue.start / 1000, cue.end / 1000, cue.text, cue.speaker, cue.channel) for cue in cues]
    return Transcript(cues, "word" if text_column == "word" else "caption")


def _check_single_recording(table: Table) -> None:
    column = table.find_column(_AUDIO_COLUMNS)
    if len(names := {row.get_text(column) for row in table.rows} - {""}) > 1:
        cause = f"its column {column} names {len(names)} recordings. Keep one's rows, or score it as a manifest"
        raise make_unreadable_error("a table", cause)


def convert_table_error(error: InputError) -> InputError:
    """Gives a table's error one of the codes that the API documents for transcripts."""
    codes = {"table_not_utf8": "transcript_not_utf8", "table_too_large": "transcript_too_long"}
    return type(error)(codes.get(error.code, "transcript_unreadable"), f"{error.detail.rstrip('.')}.")
