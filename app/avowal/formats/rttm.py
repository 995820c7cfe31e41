"""Reads and writes RTTM, NIST's format for who spoke when."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath

from avowal.errors import InputError, TooLargeError
from avowal.formats.text import decode_transcript
from avowal.formats.transcripts.cues import Cue
from avowal.results import Utterance

MAX_RTTM_BYTES = 5_000_000
MAX_NAME_COUNT = 200
ABSENT = "<NA>"
_CONFIDENCE = re.compile(r"<NA>|[01]?\.\d+")
# The records of the format that are not speaker turns.
_OTHER_TYPES = set(
    "SPKR-INFO SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P".split()
)


def read_rttm(content: bytes, audio_name: str = "") -> list[Cue]:
    """The turns in order of their start. Of several recordings, those of the one named like the audio."""
    if len(content) > MAX_RTTM_BYTES:
        raise TooLargeError("speakers_too_large", f"The RTTM file is over the limit of {MAX_RTTM_BYTES // 10**6} MB.")
    try:
        lines = decode_transcript(content).replace("\ufeff", "").splitlines()
    except InputError as error:
        raise _make_error("it is not UTF-8 text. Save it as UTF-8") from error
    turns_by_file = defaultdict(list)
    for number, fields in enumerate(map(str.split, lines), start=1):
        if fields and not fields[0].startswith((";", "#")) and fields[0].upper() not in _OTHER_TYPES:
            file_id, turn = _parse_turn(fields, number)
            turns_by_file[file_id].append(turn)
    if not turns_by_file:
        raise _make_error("it has no SPEAKER line")
    names = {_format_field(name).casefold() for name in (audio_name, PurePath(audio_name).stem)}
    matches = [key for key in turns_by_file if len(turns_by_file) == 1 or _format_field(key).casefold() in names]
    if len(matches) != 1:
        listed = ", ".join(key[:80] for key in list(turns_by_file)[:10])
        raise _make_error(f"it describes several recordings: {listed}. Give the audio file one of those names")
    turns = turns_by_file[matches[0]]
    if len({turn.speaker for turn in turns}) > MAX_NAME_COUNT:
        raise TooLargeError("speakers_too_large", f"The RTTM file is over the limit of {MAX_NAME_COUNT} speakers.")
    return sorted(turns, key=lambda turn: turn.start)


def serialize_rttm(utterances: Sequence[Utterance], audio_name: str) -> bytes:
    """A line for each utterance that has words. A field cannot hold a space, so it becomes an underscore."""
    file_id = _format_field(PurePath(audio_name).stem)
    lines = (
        f"SPEAKER {file_id} {item.channel + 1} {item.start:.3f} {item.end - item.start:.3f} {ABSENT} {ABSENT} "
        f"{_format_field(item.speaker or 'unknown')} {ABSENT} {ABSENT}\n"
        for item in utterances
        if item.transcript and item.start is not None and item.end is not None and item.end > item.start
    )
    return "".join(lines).encode(errors="backslashreplace")


def _parse_turn(fields: list[str], line_number: int) -> tuple[str, Cue]:
    """People type file and speaker names with spaces, so the fields are located from the first <NA>."""
    name_index = fields.index(ABSENT) + 2 if ABSENT in fields[5:] and ABSENT not in fields[:5] else 7
    if fields[0].upper() != "SPEAKER" or len(fields) <= name_index:
        example = f"SPEAKER call 1 0.50 2.25 {ABSENT} {ABSENT} Agent {ABSENT} {ABSENT}"
        raise _make_error(f"line {line_number} is not a turn such as: {example}")
    try:
        start, duration = (float(field.replace(",", ".")) for field in fields[name_index - 4 : name_index - 2])
    except ValueError:
        start = duration = math.nan
    if not (0 <= start < 1e9 and 0 <= duration < 1e9):
        raise _make_error(f"line {line_number} needs a start and a duration in seconds, neither negative")
    # The name ends at the confidence, which is <NA>, a probability or absent.
    name = [fields[name_index], *takewhile(lambda field: not _CONFIDENCE.fullmatch(field), fields[name_index + 1 :])]
    return " ".join(fields[1 : name_index - 5]), Cue(start, start + duration, "", " ".join(name))


def _format_field(text: str) -> str:
    return "_".join(text.split()) or "_"


def _make_error(cause: str) -> InputError:
    return InputError("speakers_invalid", f"speakers must be their number or an RTTM file. As RTTM, {cause}.")
