"""Splits SRT, WebVTT and SBV text into timed blocks. One lenient grammar covers what real tools write."""

import re
from dataclasses import dataclass, field

from avowal.formats.transcripts.cues import make_unreadable_error

TIMESTAMP = r"-?(?:\d{1,4}:\d{1,4}:\d{1,2}|\d{1,4}:(?:\d\d|\d(?=[.,])))(?:[.,]\d{1,9}|:\d{3})?"
# Word processors turn the arrow's hyphens into a dash.
_ARROW = r"(?:[-\u2013\u2014]{1,3} ?(?:>|&gt;)|\u2192)"
_TIMING = re.compile(
    rf"({TIMESTAMP})\s*+(?:{_ARROW}|,(?=\d++:\d\d:\d\d\.))\s*+({TIMESTAMP})(?:\s++[a-zA-Z][a-zA-Z0-9]*+:\S.*)?"
)
# Whisper and whisper.cpp print this form to the console.
_TIMING_WITH_TEXT = re.compile(rf"\[({TIMESTAMP}) --> ({TIMESTAMP})\](.*)")
_MALFORMED_TIMING = re.compile(rf"\d++:\d++[:.,][\d:.,]*+\s*+(?:[-\u2013\u2014>\d]|$)|[^\s>]{{0,30}}\d ?{_ARROW} ?\d")
_METADATA_BLOCK = re.compile(r"(?:NOTE|WEBVTT)(?:\s|$)|(?:STYLE|REGION)$")
_UNPADDED_FIELD = re.compile(r":\d(?!\d)")
_MILLISECONDS = re.compile(r"[.,]\d{3}$")


@dataclass(slots=True)
class Block:
    start: float
    end: float
    # With their markup.
    lines: list[str] = field(default_factory=list)
    # By word index, if the block was merged from highlights.
    word_spans: dict[int, tuple[float, float]] = field(default_factory=dict)


def is_captions(head: str) -> bool:
    lines = [line.strip() for line in head.strip().splitlines()]
    has_timing = any(map(_TIMING.fullmatch, lines[:-1])) or any(map(_TIMING_WITH_TEXT.fullmatch, lines))
    return has_timing or head.lstrip().startswith("WEBVTT")


def parse_blocks(text: str) -> list[Block]:
    """Every line is a timing, an identifier, metadata or cue text. A malformed timing is an error."""
    is_webvtt = text.lstrip().startswith("WEBVTT")
    # The byte order mark recurs in concatenated files.
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text.replace("\ufeff", ""))]
    timings = list(map(_match_timing, lines))
    is_unpadded = _has_unpadded_milliseconds([stamp for timing in timings if timing for stamp in timing.group(1, 2)])
    blocks: list[Block] = []
    is_metadata, is_block_start, next_counter = False, True, "1"
    for index, (line, timing) in enumerate(zip(lines, timings, strict=True)):
        follows_blank = not index or not lines[index - 1]
        precedes_timing = index + 1 < len(lines) and bool(timings[index + 1])
        # A blank line may also separate a timing from its text, which can be a number.
        follows_text = not blocks or bool(blocks[-1].lines)
        is_counter = line == next_counter and follows_text and (follows_blank or precedes_timing)
        if timing:
            start, end = (parse_timestamp(stamp, is_unpadded) for stamp in timing.group(1, 2))
            blocks.append(Block(start, end, list(timing.groups()[2:])))
            is_metadata = is_block_start = False
        elif not line:
            is_metadata, is_block_start = False, follows_text
        elif is_metadata or (is_webvtt and follows_blank and _METADATA_BLOCK.match(line)):
            is_metadata = True
        elif is_counter or (follows_blank and precedes_timing):
            next_counter = str(int(line) + 1) if line.isdecimal() and len(line) < 10 else ""
            is_block_start = True
        elif _MALFORMED_TIMING.match(line) and (is_block_start or _is_identifier(lines, index - 1) or "-->" in line):
            cause = f"line {index + 1} is not a valid timing: {line[:60]!r}. Write it as 00:01:02,500 --> 00:01:04,000"
            raise make_unreadable_error("WebVTT" if is_webvtt else "SRT", cause)
        elif blocks:
            blocks[-1].lines.append(line)
            is_block_start = False
    return blocks


def parse_timestamp(stamp: str, is_unpadded: bool = False) -> float:
    if stamp.startswith("-"):
        return 0
    fields = re.split(r"[:.,]", stamp)
    has_fraction = "." in stamp or "," in stamp or len(fields[-1]) == 3
    fraction = fields.pop() if has_fraction else "0"
    seconds = sum(int(value) * scale for value, scale in zip(reversed(fields), (1, 60, 3600), strict=False))
    return round(seconds + float(f"0.{fraction.zfill(3 * is_unpadded)}"), 6)


def _match_timing(line: str) -> re.Match[str] | None:
    return _TIMING.fullmatch(line) or _TIMING_WITH_TEXT.fullmatch(line)


def _is_identifier(lines: list[str], index: int) -> bool:
    return lines[index].isdecimal() or (not lines[index - 1] and not _match_timing(lines[index]))


def _has_unpadded_milliseconds(stamps: list[str]) -> bool:
    """Teams writes each field as a bare integer, so its 0:0:2.90 is 2.090 s."""
    return any(map(_UNPADDED_FIELD.search, stamps)) and any(map(_MILLISECONDS.search, stamps))
