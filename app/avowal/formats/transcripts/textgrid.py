"""Reads Praat TextGrids as Praat does: as a sequence of strings and numbers, with all else a comment."""

import codecs
import re
from collections import deque

from avowal.errors import InputError
from avowal.formats.text import decode_transcript
from avowal.formats.transcripts.cues import Cue, Transcript, make_unreadable_error
from avowal.formats.transcripts.tiers import Tier, build_transcript

_TOKEN = re.compile(
    r'"(?P<string>(?:[^"]++|"")*+)(?P<closing>"?)|![^\n]*+'
    r"|(?P<number>[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)(?P<suffix>[^\s!]*+)|\S++",
)


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self.tokens = deque(token for token in _TOKEN.finditer(text) if token.lastgroup)

    def read_string(self) -> str:
        token = self._read_token("string")
        if not token["closing"]:
            raise _make_truncated_error()
        return token["string"].replace('""', '"')

    def read_number(self) -> float:
        token = self._read_token("number")
        if token["suffix"].startswith(","):
            raise self.make_error(token, "has a decimal comma, and Praat needs a point")
        return float(token["number"])

    def read_count(self) -> int:
        if (count := self.read_number()) > len(self.tokens):
            raise _make_truncated_error()
        return int(max(0, count))

    def make_error(self, token: re.Match[str], cause: str) -> InputError:
        line_number = self._text.count("\n", 0, token.start()) + 1
        return make_unreadable_error("a TextGrid", f"line {line_number} {cause}")

    def _read_token(self, kind: str) -> re.Match[str]:
        if not self.tokens:
            raise _make_truncated_error()
        if (token := self.tokens.popleft())[kind] is None:
            raise self.make_error(token, f"should have a {kind}. Check the sizes, and that quotes in text are doubled")
        return token


def is_textgrid(head: str) -> bool:
    return any(marker in head[:200] for marker in ('"ooTextFile', "ooBinaryFile", '"Praat chronological TextGrid'))


def read_textgrid(content: bytes) -> Transcript:
    if content.startswith(b"ooBinaryFile"):
        raise make_unreadable_error("a TextGrid", "it is binary. In Praat, choose Save as text file")
    # Praat's default for text that is not ASCII.
    is_utf16 = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    text = content.decode("utf-16", "replace") if is_utf16 else decode_transcript(content)
    scanner = _Scanner(re.sub(r"\r\n?", "\n", text))
    is_chronological = "chronological" in scanner.read_string()
    if not is_chronological and scanner.tokens and scanner.tokens[0]["string"] is not None:
        object_class = scanner.read_string()
        if object_class != "TextGrid":
            raise make_unreadable_error("a TextGrid", f"it holds a Praat {object_class[:40]}")
    scanner.read_number(), scanner.read_number()
    tiers: list[tuple[Tier, bool]] = []
    for _ in range(scanner.read_count()):
        has_intervals, tier = scanner.read_string() == "IntervalTier", Tier(scanner.read_string(), [])
        scanner.read_number(), scanner.read_number()
        tiers.append((tier, has_intervals))
        for _ in range(0 if is_chronological else scanner.read_count()):
            _read_entry(scanner, tier, has_intervals)
    while scanner.tokens:
        token = scanner.tokens[0]
        if not is_chronological or not 1 <= (tier_number := scanner.read_number()) <= len(tiers):
            raise scanner.make_error(token, "is past the declared number of tiers or intervals. Correct the sizes")
        _read_entry(scanner, *tiers[int(tier_number) - 1])
    interval_tiers = [tier for tier, has_intervals in tiers if has_intervals]
    return build_transcript(interval_tiers, [tier for tier, _ in tiers])


def _read_entry(scanner: _Scanner, tier: Tier, is_interval: bool) -> None:
    start = scanner.read_number()
    end = scanner.read_number() if is_interval else start
    if text := scanner.read_string().strip():
        tier.cues.append(Cue(start, end, text, tier.name or None))


def _make_truncated_error() -> InputError:
    return make_unreadable_error("a TextGrid", "the file is truncated. Save or copy it again")
