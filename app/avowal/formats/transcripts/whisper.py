"""Reads the JSON of Whisper, WhisperX, faster-whisper, whisper.cpp and the transformers pipeline."""

from bisect import bisect

from pydantic import Field

from avowal.formats.transcripts.cues import Transcript
from avowal.formats.transcripts.segments import Record, SegmentRecord, WordRecord, convert_segments, convert_words
from avowal.formats.transcripts.words import SECONDS_PER_CHARACTER


class _CppSegment(Record):
    text: str
    # In milliseconds.
    offsets: dict[str, float]
    speaker: str | None = None


class _Chunk(Record):
    text: str
    timestamp: tuple[float, float | None]
    speaker: str | None = None


class _Output(Record):
    text: str = ""
    segments: list[SegmentRecord] | None = None
    words: list[WordRecord] | None = None
    transcription: list[_CppSegment] = Field(default_factory=list)
    chunks: list[_Chunk] = Field(default_factory=list)


def read_whisper(document: object) -> Transcript:
    output = _Output.model_validate(document)
    segments, words = output.segments or [], output.words or []
    for entry in output.transcription:
        start, end = (entry.offsets.get(key, float("nan")) / 1000 for key in ("from", "to"))
        speaker = None if entry.speaker == "?" else entry.speaker
        segments.append(SegmentRecord(text=entry.text, start=start, end=end, speaker=speaker))
    for chunk in output.chunks:
        # The last end time is null if the audio stops inside a word.
        start = chunk.timestamp[0]
        end = chunk.timestamp[1] or start + SECONDS_PER_CHARACTER * len(chunk.text)
        segments.append(SegmentRecord(text=chunk.text, start=start, end=end, speaker=chunk.speaker))
    if segments:
        _distribute_words(words, segments)
        return convert_segments(segments)
    # OpenAI's API gives words without punctuation, which only the full text has.
    if words and output.text:
        whole = SegmentRecord(text=output.text, start=words[0].start or 0, end=words[-1].end or 0, words=words)
        cues = convert_segments([whole]).cues
        if all(cue.words for cue in cues):
            return Transcript(cues, "word")
    return convert_words(words)


def _distribute_words(words: list[WordRecord], segments: list[SegmentRecord]) -> None:
    """OpenAI's API lists the words beside the segments, not inside them."""
    if any(segment.words for segment in segments):
        return
    later_starts = [segment.start for segment in segments[1:]]
    for word in words:
        segment = segments[bisect(later_starts, ((word.start or 0) + (word.end or 0)) / 2)]
        segment.words = segment.words or []
        segment.words.append(word)
