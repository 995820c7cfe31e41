"""The types that every transcript format is parsed into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from avowal.errors import InputError, TooLargeError

# Far above four hours of speech. They bound the time that parsing one file can take.
MAX_WORD_COUNT = 300_000
MAX_LINE_COUNT = 500_000


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Cue:
    """A caption, an annotated interval or a recognizer's segment. Times are in seconds."""

    start: float
    end: float
    text: str
    speaker: str | None = None
    channel: int | None = None
    # Empty if the file has no word times.
    words: tuple[Word, ...] = ()
    # The file marks a speaker change here, possibly without a name.
    starts_turn: bool = False


@dataclass(frozen=True)
class Transcript:
    cues: list[Cue]
    # What each cue is: a display or recognition unit, an utterance that a person delimited, or a single word.
    unit: Literal["caption", "annotation", "word"] = "caption"
    skipped_tiers: tuple[str, ...] = ()
    # For each linked media file name, the position in that file of the transcript's time 0.
    media_offsets: Mapping[str, float] = field(default_factory=dict)
    is_timed: bool = True


def check_word_count(texts: Iterable[str]) -> None:
    if sum(len(text.split()) for text in texts) > MAX_WORD_COUNT:
        raise TooLargeError("transcript_too_long", f"The transcript is over the limit of {MAX_WORD_COUNT:,} words.")


def check_line_count(content: bytes) -> None:
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINE_COUNT:
        raise TooLargeError("transcript_too_long", f"The transcript is over the limit of {MAX_LINE_COUNT:,} lines.")


def make_unreadable_error(format_name: str, cause: str) -> InputError:
    return InputError("transcript_unreadable", f"Could not parse the transcript as {format_name}: {cause}.")


def make_untimed_error(cause: str) -> InputError:
    return InputError(
        "transcript_untimed",
        f"{cause} A recording needs a timed transcript: SRT, WebVTT, TextGrid, ELAN, a recognizer's JSON, or a table "
        "with the columns start, end and text. Or leave it out to have the speech recognised.",
    )
