"""Reads Deepgram's JSON for pre-recorded audio."""

from pydantic import Field

from avowal.formats.transcripts.cues import Transcript
from avowal.formats.transcripts.segments import Record, SegmentRecord, WordRecord, convert_segments, convert_words


class _Alternative(Record):
    words: list[WordRecord] = Field(default_factory=list)


class _Channel(Record):
    alternatives: list[_Alternative] = Field(min_length=1)


class _Results(Record):
    channels: list[_Channel] = Field(default_factory=list)
    utterances: list[SegmentRecord] | None = None


class _Response(Record):
    results: _Results


def read_deepgram(document: object) -> Transcript:
    results = _Response.model_validate(document).results
    # Without its multichannel option, Deepgram mixes the audio down and reports it as channel 0.
    is_multichannel = len(results.channels) > 1 or any(utterance.channel for utterance in results.utterances or [])
    if results.utterances:
        for utterance in results.utterances:
            utterance.channel = utterance.channel if is_multichannel else None
        return convert_segments(results.utterances)
    for index, channel in enumerate(results.channels):
        for word in channel.alternatives[0].words:
            word.channel = index if is_multichannel else None
    return convert_words([word for channel in results.channels for word in channel.alternatives[0].words])
