"""Converts Whisper's tokens into words, timed on the original audio."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

from tokenizers import Tokenizer

from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.sounds import Sound
from avowal.errors import InputError
from avowal.formats.transcripts.cues import Word
from avowal.formats.transcripts.words import has_speech, join_words
from avowal.results import Notice
from avowal.runtime.base import Hypothesis
from avowal.tasks.asr.model import DecodedPart
from avowal.tasks.asr.preprocess import SpeechInput, SpeechKind
from avowal.tasks.asr.spec import load_tokenizer

# Whisper often doubts the language of a short English clip, so only a clear result counts.
MIN_ENGLISH_PROBABILITY = 0.1
# Whisper's own rule for a chunk without speech: both must hold. For skipped audio, either is enough.
MAX_NO_SPEECH_PROBABILITY, MIN_LOG_PROBABILITY = 0.6, -1.0
# Doubtful audio must pass all three.
DOUBTFUL_MAX_NO_SPEECH_PROBABILITY, DOUBTFUL_MIN_LOG_PROBABILITY, DOUBTFUL_MIN_TOKENS = 0.2, -0.6, 6
# Alignment gives a pause to the word after it, so a word is located this long before its end, at most.
WORD_ANCHOR_SECONDS = 0.1

NOT_ENGLISH = Notice(
    code="not_english",
    detail="The speech does not sound like English. The transcript and the belief score are unreliable.",
)


@dataclass(frozen=True, slots=True)
class RecognizedWord(Word):
    is_english: bool


@dataclass(frozen=True)
class Recognition:
    words: list[RecognizedWord]
    # False if some audio was given no words because its decoding looped.
    is_complete: bool = True

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return (NOT_ENGLISH,) * (not all(word.is_english for word in self.words))

    def require_text(self) -> str:
        if not self.is_complete:
            raise InputError("recognition_failed", "The recognizer repeats itself on this audio. Send its transcript.")
        if not has_speech(text := join_words(self.words)):
            raise InputError("no_speech", "No speech was found in the audio. If it has some, send its transcript.")
        return text


def postprocess_speech(tokenizer_directory: Path, item: SpeechInput, parts: Sequence[DecodedPart]) -> Recognition:
    tokenizer, words = load_tokenizer(tokenizer_directory), []
    for part in parts:
        if not part.has_failed and _is_speech(part.hypothesis, item.kind):
            is_english = part.hypothesis.english_probability >= MIN_ENGLISH_PROBABILITY
            for word in _split_words(tokenizer, part.hypothesis):
                span = _restore_times(item.chunk_segments[part.chunk_index], part.offset_seconds, word)
                words.append(RecognizedWord(word.text, *span, is_english))
    return Recognition(words, not any(part.has_failed for part in parts))


def get_anchor_time(word: Word) -> float:
    return max((word.start + word.end) / 2, word.end - WORD_ANCHOR_SECONDS)


def _is_speech(hypothesis: Hypothesis, kind: SpeechKind) -> bool:
    no_speech, log_probability = hypothesis.no_speech_probability, hypothesis.mean_log_probability
    if kind == "skipped":
        return no_speech <= MAX_NO_SPEECH_PROBABILITY and log_probability > MIN_LOG_PROBABILITY
    if kind == "doubtful":
        is_sure = no_speech < DOUBTFUL_MAX_NO_SPEECH_PROBABILITY and log_probability > DOUBTFUL_MIN_LOG_PROBABILITY
        return is_sure and len(hypothesis.tokens) >= DOUBTFUL_MIN_TOKENS
    return no_speech <= MAX_NO_SPEECH_PROBABILITY or log_probability > MIN_LOG_PROBABILITY


def _restore_times(segments: Sequence[Sound], part_offset: float, word: Word) -> tuple[float, float]:
    """From times in a part of a chunk to times in the audio, inside the one segment that holds the word."""
    offsets = list(accumulate((segment.length / SAMPLE_RATE for segment in segments[:-1]), initial=-part_offset))
    index = bisect(offsets, get_anchor_time(word)) - 1
    first, last = segments[index].start / SAMPLE_RATE, segments[index].end / SAMPLE_RATE
    start, end = (min(max(first, first + time - offsets[index]), last) for time in (word.start, word.end))
    return start, end


def _split_words(tokenizer: Tokenizer, hypothesis: Hypothesis) -> Iterator[Word]:
    """A word starts at each token that starts with a space. Its trailing punctuation takes no time."""
    tokens, times = hypothesis.tokens, hypothesis.token_times or [0.0] * (len(hypothesis.tokens) + 1)
    pieces = [tokenizer.decode([token]) for token in tokens]
    starts = [index for index, piece in enumerate(pieces) if not index or piece.startswith(" ")]
    for first, end in pairwise([*starts, len(tokens)]):
        last = max((index for index in range(first, end) if any(map(str.isalnum, pieces[index]))), default=first)
        if text := tokenizer.decode(tokens[first:end]).strip():
            yield Word(text, times[first], times[last + 1])
