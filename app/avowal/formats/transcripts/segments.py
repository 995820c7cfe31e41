"""The segment and word records of recognizers' JSON, which differ mainly in their field names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field

from avowal.formats.transcripts.cues import Cue, Transcript, check_word_count
from avowal.formats.transcripts.words import Token, align_tokens, ends_sentence, interpolate_words, join_words

# Inside a sentence, a shorter run of another speaker's words is a diarization error.
MIN_TURN_WORDS = 3


class Record(BaseModel, coerce_numbers_to_str=True, validate_by_name=True):
    pass


class WordRecord(Record):
    text: Annotated[str, Field(validation_alias=AliasChoices("punctuated_word", "word", "text"))]
    start: float | None = None
    end: float | None = None
    speaker: str | None = None
    channel: int | None = None


class SegmentRecord(Record):
    text: Annotated[str, Field(validation_alias=AliasChoices("text", "transcript"))]
    start: float
    end: float
    speaker: str | None = None
    channel: int | None = None
    words: list[WordRecord] | None = None


def convert_segments(segments: Sequence[SegmentRecord]) -> Transcript:
    check_word_count(segment.text for segment in segments)
    return Transcript([cue for segment in segments for cue in _convert_segment(segment)])


def convert_words(words: Sequence[WordRecord]) -> Transcript:
    start = next((word.start for word in words if word.start is not None), 0)
    end = max((word.end for word in words if word.end is not None), default=start)
    timed = interpolate_words([Token(word.text.strip(), word.start, word.end) for word in words], start, end)
    cues = [
        Cue(word.start, word.end, word.text, record.speaker, record.channel, (word,))
        for record, word in zip(words, timed, strict=True)
    ]
    return Transcript(cues, "word")


def _convert_segment(segment: SegmentRecord) -> Iterator[Cue]:
    """One cue, or one for each turn if the segment's words have different speakers."""
    text, records = " ".join(segment.text.split()), segment.words or []
    aligned = align_tokens(text, [Token(record.text, record.start, record.end) for record in records])
    if not aligned:
        yield Cue(segment.start, segment.end, text, segment.speaker, segment.channel)
        return
    tokens = [token for token, _ in aligned]
    words = interpolate_words(tokens, segment.start, segment.end)
    speakers = [records[index].speaker or segment.speaker for _, index in aligned]
    if segment.speaker and len(set(speakers)) == 1:
        # Users rename speakers on the segments alone.
        speakers = [segment.speaker] * len(words)
    offset = 0
    for speaker, run in groupby(_smooth_speakers(tokens, speakers)):
        turn = tuple(words[offset : offset + len(list(run))])
        start = turn[0].start if offset else segment.start
        offset += len(turn)
        end = turn[-1].end if offset < len(words) else segment.end
        yield Cue(start, end, join_words(turn), speaker, segment.channel, turn)


def _smooth_speakers(tokens: Sequence[Token], speakers: list[str | None]) -> Iterator[str | None]:
    pairs = enumerate(pairwise(tokens), start=1)
    starts = [index for index, (token, following) in pairs if ends_sentence(token.text, following.text)]
    for start, end in pairwise([0, *starts, len(tokens)]):
        sentence = speakers[start:end]
        if min(len(list(run)) for _, run in groupby(sentence)) < MIN_TURN_WORDS:
            sentence = [Counter(sentence).most_common(1)[0][0]] * len(sentence)
        yield from sentence
