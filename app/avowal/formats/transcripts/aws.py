"""Reads the JSON of an AWS Transcribe batch job."""

from pydantic import Field

from avowal.formats.transcripts.cues import Transcript
from avowal.formats.transcripts.segments import Record, SegmentRecord, WordRecord, convert_segments, convert_words


class _Labelled(Record):
    start_time: float | None = None
    end_time: float | None = None
    speaker_label: str | None = None
    channel_label: str | None = Field(None, pattern=r"^ch_[0-9]{1,2}$")


class _Alternative(Record):
    content: str


class _Item(_Labelled):
    id: int | None = None
    type: str = "pronunciation"
    alternatives: list[_Alternative] = Field(min_length=1)


class _Channel(_Labelled):
    items: list[_Item]


class _SpeakerSegment(_Labelled):
    items: list[_Labelled] = Field(default_factory=list)


class _AudioSegment(_Labelled):
    start_time: float
    end_time: float
    transcript: str
    items: list[int] = Field(default_factory=list)


class _ChannelLabels(Record):
    channels: list[_Channel] = Field(default_factory=list)


class _SpeakerLabels(Record):
    segments: list[_SpeakerSegment] = Field(default_factory=list)


class _Results(Record):
    items: list[_Item] = Field(default_factory=list)
    audio_segments: list[_AudioSegment] = Field(default_factory=list)
    channel_labels: _ChannelLabels | None = None
    speaker_labels: _SpeakerLabels | None = None


class _Job(Record):
    results: _Results


def read_aws(document: object) -> Transcript:
    results = _Job.model_validate(document).results
    if results.audio_segments:
        word_by_id = {item.id: _convert_item(item) for item in results.items}
        return convert_segments(
            [
                SegmentRecord(
                    text=segment.transcript,
                    start=segment.start_time,
                    end=segment.end_time,
                    speaker=segment.speaker_label,
                    channel=_get_channel(segment),
                    words=[word_by_id.pop(item_id) for item_id in segment.items if item_id in word_by_id],
                )
                for segment in results.audio_segments
            ]
        )
    # Jobs without audio segments list speakers and channels apart from the items.
    speaker_by_start = {
        item.start_time: item.speaker_label or segment.speaker_label
        for segment in (results.speaker_labels or _SpeakerLabels()).segments
        for item in segment.items
    }
    words: list[WordRecord] = []
    for channel in (results.channel_labels or _ChannelLabels()).channels or [_Channel(items=results.items)]:
        for item in channel.items:
            item.channel_label = item.channel_label or channel.channel_label
            item.speaker_label = item.speaker_label or speaker_by_start.get(item.start_time)
            if item.type != "punctuation":
                words.append(_convert_item(item))
            elif words and len(words[-1].text) < 100:
                words[-1].text += item.alternatives[0].content
    return convert_words(words)


def _convert_item(item: _Item) -> WordRecord:
    text, channel = item.alternatives[0].content, _get_channel(item)
    return WordRecord(text=text, start=item.start_time, end=item.end_time, speaker=item.speaker_label, channel=channel)


def _get_channel(record: _Labelled) -> int | None:
    return int(record.channel_label.removeprefix("ch_")) if record.channel_label else None
