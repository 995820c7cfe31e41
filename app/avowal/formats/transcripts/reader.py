"""Identifies a transcript's format from its content, since an upload's name may be anything."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from avowal.errors import InputError, TooLargeError
from avowal.formats.text import decode_transcript
from avowal.formats.transcripts.caption_blocks import is_captions
from avowal.formats.transcripts.captions import read_captions
from avowal.formats.transcripts.cues import (
    Transcript,
    check_line_count,
    check_word_count,
    make_unreadable_error,
    make_untimed_error,
)
from avowal.formats.transcripts.elan import is_elan, read_elan
from avowal.formats.transcripts.recognizer_json import is_json, read_json
from avowal.formats.transcripts.table import convert_table_error, is_table, read_timed_table
from avowal.formats.transcripts.textgrid import is_textgrid, read_textgrid
from avowal.formats.transcripts.untimed import read_untimed_text
from avowal.formats.transcripts.words import has_speech

HEAD_BYTES = 8192
MAX_TRANSCRIPT_BYTES = 20_000_000
MAX_CLIP_TRANSCRIPT_BYTES = 1_000_000


def read_transcript(content: bytes, sheet: str | None = None, needs_times: bool = True) -> Transcript:
    """A recording's transcript, with its cues in order of start time."""
    check_size(len(content), MAX_TRANSCRIPT_BYTES)
    if not (parse := _select_parser(content, sheet)):
        if not decode_transcript(content).strip():
            raise make_untimed_error("The transcript is empty.")
        if needs_times:
            raise make_untimed_error("The transcript is text without times.")
        parse = partial(read_untimed_text, content)
    transcript = _sort_cues(parse())
    if not transcript.cues:
        skipped = ", ".join(name[:40] for name in transcript.skipped_tiers[:10])
        raise make_untimed_error(f"The transcript has no timed utterances{skipped and f' (skipped tiers: {skipped})'}.")
    return transcript


def is_plain_text(content: bytes) -> bool:
    return _select_parser(content) is None


def read_clip_transcript(content: bytes) -> str:
    """A clip's transcript: plain text as it is, and a timed file as its words."""
    check_size(len(content), MAX_CLIP_TRANSCRIPT_BYTES)
    if not (parse := _select_parser(content, allow_untimed=True)):
        return decode_transcript(content)
    return " ".join(cue.text for cue in _sort_cues(parse()).cues if has_speech(cue.text))


def check_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise TooLargeError("transcript_too_long", f"The transcript is over the limit of {max_bytes // 10**6} MB.")


def _select_parser(
    content: bytes, sheet: str | None = None, allow_untimed: bool = False
) -> Callable[[], Transcript] | None:
    # Without its null bytes, UTF-16 can be identified too.
    head = content[:HEAD_BYTES].replace(b"\0", b"").decode("utf-8-sig", "ignore")

    def read_table() -> Transcript:
        check_line_count(content)
        try:
            return read_timed_table(content, head, sheet)
        except InputError as error:
            raise convert_table_error(error) from error

    if is_json(head):
        return lambda: read_json(decode_transcript(content), allow_untimed)
    if is_elan(head):
        return lambda: read_elan(content)
    if is_textgrid(head):
        return lambda: read_textgrid(content)
    if is_captions(head):
        return lambda: read_captions(content)
    return read_table if is_table(content, head) else None


def _sort_cues(transcript: Transcript) -> Transcript:
    cues = [cue for cue in transcript.cues if cue.text]
    check_word_count(cue.text for cue in cues)
    times = [time for cue in cues for time in (cue.start, cue.end)]
    times += [time for cue in cues for word in cue.words for time in (word.start, word.end)]
    if not all(abs(time) < 1e9 for time in [*times, *transcript.media_offsets.values()]):
        raise make_unreadable_error("a timed file", "one of its times is missing or not a finite number")
    return replace(transcript, cues=sorted(cues, key=lambda cue: cue.start))
