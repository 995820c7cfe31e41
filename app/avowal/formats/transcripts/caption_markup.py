"""Parses a caption line's tags: voices, word timestamps and styling."""

import html
import re
from dataclasses import dataclass, field

from avowal.formats.transcripts.caption_blocks import TIMESTAMP, parse_timestamp
from avowal.formats.transcripts.words import Token, join_words

# No repetition crosses the next opening bracket, so matching is linear. Other <words> are annotations, and stay.
_MARKUP = re.compile(
    rf"<(?:(?P<time>{TIMESTAMP})|v(?:\.[^\s<>]*+)?\s++(?P<voice>[^<>]*+)|(?P<newline>br ?/?)"
    r"|/?(?:[bcisuv]|em|strong|ruby|rt)(?:\.[^\s<>]*+)?|/?(?:font|lang|span)\b[^<>]*+)>|\{\\[^{}]*+\}",
    re.IGNORECASE,
)
_LONG_CHARACTER_REFERENCE = re.compile(r"&(?=#\d{12})")
_TOKEN_OR_SPACE = re.compile(r"(\s+)|\S+")


@dataclass(slots=True)
class Line:
    """Consecutive words of one caption line and one speaker."""

    tokens: list[Token] = field(default_factory=list)
    speaker: str | None = None
    starts_turn: bool = False

    @property
    def text(self) -> str:
        return join_words(self.tokens)


def strip_markup(line: str) -> str:
    return " ".join(_MARKUP.sub(lambda tag: " " * bool(tag["newline"]), line).split())


def parse_lines(marked_lines: list[str]) -> list[Line]:
    """A voice tag starts a new line, and applies until the next one."""
    lines: list[Line] = []
    voice: str | None = None
    time: float | None = None
    for marked in marked_lines:
        # The pieces of each word, which tags may interrupt, with the timestamp that precedes it.
        words: list[tuple[list[str], float | None]] = []
        position, is_inside_word = 0, False
        for tag in [*_MARKUP.finditer(marked), None]:
            for piece in _TOKEN_OR_SPACE.finditer(_unescape(marked[position : tag.start() if tag else None])):
                if not piece[1] and not is_inside_word:
                    words.append(([], time))
                    time = None
                if is_inside_word := not piece[1]:
                    words[-1][0].append(piece[0])
            if not tag or tag["voice"] is not None or tag["newline"]:
                lines.append(Line([Token("".join(pieces), start) for pieces, start in words], voice))
                words, is_inside_word = [], False
            if tag:
                position = tag.end()
                if tag["voice"] is not None:
                    voice = " ".join(_unescape(tag["voice"]).split()) or None
                elif tag["time"]:
                    time = parse_timestamp(tag["time"])
    return [line for line in lines if line.tokens]


def _unescape(text: str) -> str:
    # html.unescape raises ValueError on a reference with thousands of digits.
    text = html.unescape(_LONG_CHARACTER_REFERENCE.sub("&amp;", text))
    return text.replace(r"\N", " ").replace(r"\h", " ").replace("\u200e", "").replace("\u200f", "")
