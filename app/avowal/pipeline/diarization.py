"""Finds a recording's sounds and its speakers, in one pass over its audio."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.audio.segments import SequentialAudioBuffer
from avowal.audio.sounds import Sound, detect_sounds, remove_background
from avowal.errors import InputError
from avowal.formats.transcripts.cues import Cue
from avowal.pipeline.clustering import cluster_speakers
from avowal.pipeline.concurrency import map_concurrently
from avowal.pipeline.recording import Recording
from avowal.pipeline.stages import StageRunner
from avowal.pipeline.turns import format_speaker_name, label_sounds

# Whole numbers of the detector's frames. Each window is read with context on both sides.
WINDOW_SECONDS, CONTEXT_SECONDS = 24, 1.6
# Over less time, the levels of two channels can correlate by chance.
MIN_CROSSTALK_SECONDS = 0.6


@dataclass(frozen=True)
class _Window:
    channel: int
    start: float
    # The position of `samples` in the recording.
    offset: int
    samples: Floats


async def diarize_recording(recording: Recording, stages: StageRunner) -> None:
    """Sets the recording's `turns` and, if it has no transcript, its `sounds`."""
    pool = stages.pools["recordings"]
    known_turns = await pool.run(partial(_get_known_turns, recording))
    needs_clustering, recording.turns = known_turns is None, known_turns or {}
    if recording.transcript and not needs_clustering:
        return
    sounds: dict[int, list[Sound]] = {channel: [] for channel in recording.selected_channels}
    embeddings: dict[int, dict[Sound, Floats]] = {channel: {} for channel in sounds}

    async def scan_window(window: _Window) -> tuple[int, list[Sound]]:
        found = await pool.run(partial(_detect_window_sounds, window))
        if needs_clustering and (speech := [sound for sound in found if sound.is_speech]):
            request = [window.samples[sound.start - window.offset : sound.end - window.offset] for sound in speech]
            rows = await stages.predict(await stages.get_processors("speaker"), request)
            embeddings[window.channel].update(zip(speech, rows, strict=True))
        return window.channel, found

    windows = pool.iterate_in_pool(_read_windows(recording))
    async for channel, found in map_concurrently(scan_window, windows, stages.thread_count + 1):
        sounds[channel] += found

    def label_recording() -> None:
        audible = {channel: _list_audible_sounds(recording, channel, found) for channel, found in sounds.items()}
        turns = recording.turns = recording.turns or _cluster_turns(audible, embeddings, recording.speaker_count)
        if not recording.transcript:
            for channel, found in audible.items():
                trimmed = [recording.activity.trim_crosstalk(channel, sound) for sound in found]
                recording.sounds[channel] = label_sounds(trimmed, turns[channel])

    await pool.run(label_recording)


def _get_known_turns(recording: Recording) -> dict[int, list[Cue]] | None:
    """From the RTTM file or the channels. Empty if the transcript has names; None if they must be clustered."""
    activity, sides = recording.activity, recording.activity.speaker_channels
    sources = {channel: activity.find_source_channel(channel) for channel in recording.selected_channels}
    if recording.has_names:
        return {}
    if recording.given_turns:
        if recording.given_turns[0].start >= recording.duration:
            detail = f"The RTTM file's turns start after the recording ends, at {recording.duration:.1f} s."
            raise InputError("speakers_invalid", f"{detail} Check that it belongs to this recording.")
        pairs = list(zip(recording.given_turns, activity.assign_channels(recording.given_turns), strict=True))
        return {channel: [turn for turn, side in pairs if side == source] for channel, source in sources.items()}
    if recording.speaker_count == 1 and len(sources) == len(sides):
        return {channel: [Cue(0, recording.duration, "", format_speaker_name(0))] for channel in sources}
    if len(sides) == 1 or (recording.speaker_count or 0) > len(sources):
        return None
    return {
        channel: [Cue(0, recording.duration, "", format_speaker_name(sides.index(source)))]
        for channel, source in sources.items()
    }


def _read_windows(recording: Recording) -> Iterator[_Window]:
    buffer = SequentialAudioBuffer(recording.reader)
    for start in np.arange(0, recording.duration, WINDOW_SECONDS).tolist():
        first = max(0, start - CONTEXT_SECONDS)
        samples = buffer.read_range(first, start + WINDOW_SECONDS + CONTEXT_SECONDS)
        for channel in recording.selected_channels:
            yield _Window(channel, start, round(first * SAMPLE_RATE), samples[:, channel].copy())


def _detect_window_sounds(window: _Window) -> list[Sound]:
    """Those of the context are cut off."""
    first, last = round(window.start * SAMPLE_RATE), round((window.start + WINDOW_SECONDS) * SAMPLE_RATE)
    sounds = [sound.shift(window.offset) for sound in detect_sounds(window.samples)]
    return [
        sound._replace(start=max(first, sound.start), end=min(last, sound.end))
        for sound in sounds
        if sound.end > first and sound.start < last
    ]


def _list_audible_sounds(recording: Recording, channel: int, sounds: Sequence[Sound]) -> list[Sound]:
    """With the steady ones, and without the background or another channel's crosstalk."""
    activity, direct = recording.activity, []
    for sound in sorted([*sounds, *activity.find_steady_sounds(channel, sounds)], key=lambda sound: sound.start):
        start, end = sound.span
        margin = max(0, MIN_CROSSTALK_SECONDS - (end - start)) / 2
        direct += [sound] * (not activity.is_crosstalk(channel, start - margin, end + margin))
    return list(remove_background(direct))


def _cluster_turns(
    sounds: Mapping[int, Sequence[Sound]], embeddings: Mapping[int, Mapping[Sound, Floats]], speaker_count: int | None
) -> dict[int, list[Cue]]:
    """By channel. Speakers are numbered in the order in which they first speak."""
    turns: dict[int, list[Cue]] = {channel: [] for channel in sounds}
    rows = [
        (channel, sound.span, embeddings[channel][sound])
        for channel, found in sounds.items()
        for sound in found
        if sound in embeddings[channel]
    ]
    if rows:
        channels, spans, points = zip(*rows, strict=True)
        labels = cluster_speakers(np.array(points, np.float64), np.array(spans), speaker_count).tolist()
        order = list(dict.fromkeys(label for _, label in sorted(zip(spans, labels, strict=True))))
        for channel, (start, end), label in zip(channels, spans, labels, strict=True):
            turns[channel].append(Cue(start, end, "", format_speaker_name(order.index(label))))
    return turns
