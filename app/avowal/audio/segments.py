"""Reads time ranges of a long file in one pass, holding only a short part of it in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avowal.audio.clip import SAMPLE_RATE, Clip, Floats, make_too_long_error
from avowal.audio.decode import AudioStreamReader, decode, select_channel
from avowal.audio.sources import open_binary
from avowal.errors import InputError
from avowal.settings import Limits

WINDOW_SECONDS = 50
# How far before the previous range's start the next one may start.
LOOKBACK_SECONDS = 1
# Annotations and codecs round a file's length.
END_TOLERANCE_SECONDS = 0.25


@dataclass(frozen=True)
class Segment:
    """A part of an audio file, in seconds. By default the whole file, with its channels mixed."""

    start: float = 0
    end: float | None = None
    channel: int | None = None

    @property
    def has_range(self) -> bool:
        return bool(self.start) or self.end is not None


class SequentialAudioBuffer:
    """Reads ranges in order of their start."""

    def __init__(self, blocks: Iterable[Floats]) -> None:
        self._windows = iterate_windows(blocks)
        self._buffer = next(self._windows)
        self._offset = 0

    @property
    def decoded_seconds(self) -> float:
        return (self._offset + len(self._buffer)) / SAMPLE_RATE

    def read_range(self, start: float, end: float) -> Floats:
        first, last = (max(0, round(seconds * SAMPLE_RATE)) for seconds in (start, max(start, end)))
        while self._offset + len(self._buffer) < last and (window := next(self._windows, None)) is not None:
            dropped = min(max(0, first - LOOKBACK_SECONDS * SAMPLE_RATE - self._offset), len(self._buffer))
            self._buffer, self._offset = np.concatenate([self._buffer[dropped:], window]), self._offset + dropped
        return self._buffer[first - self._offset : last - self._offset]


def iterate_windows(blocks: Iterable[Floats]) -> Iterator[Floats]:
    size = WINDOW_SECONDS * SAMPLE_RATE
    pending: list[Floats] = []
    for block in blocks:
        pending.append(block)
        if sum(map(len, pending)) >= size:
            joined = np.concatenate(pending)
            yield joined[:size]
            pending = [joined[size:]]
    if sum(map(len, pending)):
        yield np.concatenate(pending)


def read_segments(path: Path, segments: Sequence[Segment], limits: Limits) -> Iterator[Clip | InputError]:
    """A clip or an error for each of `segments`, which must be sorted by start. The file is decoded once."""
    finished_count = 0
    try:
        with open_binary(path) as file:
            reader = AudioStreamReader(file, limits.max_recording_hours * 3600, fill_gaps=True)
            buffer = SequentialAudioBuffer(reader)
            for segment in segments:
                end = min(segment.end or np.inf, segment.start + limits.max_clip_seconds + 1)
                channels = buffer.read_range(segment.start, end)
                try:
                    if len(channels) > limits.max_clip_seconds * SAMPLE_RATE + 1:
                        raise make_too_long_error(limits.max_clip_seconds)
                    if not len(channels) or (segment.end or 0) > buffer.decoded_seconds + END_TOLERANCE_SECONDS:
                        yield _read_precut_clip(path, segment, buffer.decoded_seconds, limits)
                    else:
                        yield Clip(select_channel(channels, segment.channel), reader.warnings)
                except InputError as error:
                    yield error
                finished_count += 1
    except InputError as error:
        yield from [error] * (len(segments) - finished_count)


def _read_precut_clip(path: Path, segment: Segment, duration: float, limits: Limits) -> Clip:
    """Corpora of clips often keep each clip's position in the recording that it was cut from."""
    if segment.end is None or abs(segment.end - segment.start - duration) > END_TOLERANCE_SECONDS / 2:
        raise InputError(
            "segment_past_the_end",
            f"The audio ends at {duration:.1f} s, before the row's {segment.end or segment.start:g} s. "
            "Check that start and end are seconds in this file; rename those columns to use the whole file.",
        )
    with open_binary(path) as file:
        return decode(file, limits.max_clip_seconds, segment.channel)
