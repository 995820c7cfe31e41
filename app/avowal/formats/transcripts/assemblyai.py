"""Reads AssemblyAI's JSON: a transcript, or its sentences or paragraphs."""

from typing import Annotated

from pydantic import AliasChoices, Field

from avowal.formats.transcripts.cues import Transcript
from avowal.formats.transcripts.segments import Record, SegmentRecord, WordRecord, convert_segments, convert_words

SEGMENT_KEYS = ("utterances", "sentences", "paragraphs")


class _Response(Record):
    segments: Annotated[list[SegmentRecord] | None, Field(validation_alias=AliasChoices(*SEGMENT_KEYS))] = None
    words: list[WordRecord] | None = None


def read_assemblyai(document: object) -> Transcript:
    response = _Response.model_validate(document)
    segments, words = response.segments or [], response.words or []
    records: list[SegmentRecord | WordRecord] = [*segments, *words, *(w for s in segments for w in s.words or [])]
    # Its times are milliseconds, and its channels count from 1.
    for record in records:
        if record.start is not None and record.end is not None:
            record.start, record.end = record.start / 1000, record.end / 1000
        record.channel = record.channel - 1 if record.channel else None
    return convert_segments(segments) if segments else convert_words(words)
