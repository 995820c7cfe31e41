"""Decodes text files and parses the times that they contain."""

import re
import unicodedata

from avowal.errors import InputError

_TIME = re.compile(
    r"(?:(?P<days>\d{1,3}) days?,? )?(?:(?:(?P<hours>\d{1,3}):)?(?P<minutes>\d{1,4}):)?"
    r"(?P<seconds>(?:\d{1,12}(?:[.,]\d{0,20})?|[.,]\d{1,20})(?:e[+-]?\d{1,2})?) ?(?P<unit>ms|s|secs?|seconds?)?",
    re.IGNORECASE | re.ASCII,
)
# Padding, and the terminal colours of whisper.cpp's console output.
_CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;]{0,20}m|[\0\x1a]")
_SECONDS_PER_FIELD = {"days": 86_400, "hours": 3600, "minutes": 60}


def decode_transcript(content: bytes) -> str:
    try:
        return _CONTROL_SEQUENCE.sub("", unicodedata.normalize("NFC", content.decode("utf-8-sig")))
    except UnicodeError as error:
        raise make_not_utf8_error() from error


def make_not_utf8_error() -> InputError:
    return InputError("transcript_not_utf8", "The transcript is not UTF-8 text. Save it as UTF-8.")


def parse_seconds(text: str, seconds_per_unit: float = 1) -> float | None:
    """Parses `1.5`, `1500ms`, `1:01,5` or `0 days 00:01:01.5`. `seconds_per_unit` scales a number with no unit."""
    if not (match := _TIME.fullmatch(text)):
        return None
    seconds = float(match["seconds"].replace(",", "."))
    if match["unit"] or match["minutes"]:
        seconds_per_unit = 0.001 if (match["unit"] or "").lower() == "ms" else 1
    return seconds * seconds_per_unit + sum(int(match[name] or 0) * scale for name, scale in _SECONDS_PER_FIELD.items())
