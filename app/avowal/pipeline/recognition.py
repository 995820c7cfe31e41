"""Transcribes a recording's sounds, a few chunks at a time."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.audio.segments import SequentialAudioBuffer
from avowal.audio.sounds import Sound
from avowal.formats.transcripts.words import expects_continuation
from avowal.pipeline.alignment import AlignedSound, align_words, find_skipped_runs, merge_spoken_numbers, split_phrases
from avowal.pipeline.concurrency import map_concurrently
from avowal.pipeline.recording import Recording
from avowal.pipeline.segmentation import MAX_PAUSE_SECONDS
from avowal.pipeline.stages import StageRunner
from avowal.tasks.asr.postprocess import Recognition
from avowal.tasks.asr.preprocess import (
    RECORDING_PADDING_SAMPLES,
    WHISPER_WINDOW_SAMPLES,
    SpeechKind,
    SpeechRequest,
    pack_sounds,
    pad_sounds,
)

CHUNKS_PER_WINDOW = 4
# These two bound the audio that a window holds.
MAX_WINDOW_SAMPLES, MAX_GAP_SAMPLES = 180 * SAMPLE_RATE, 15 * SAMPLE_RATE
GPU_PENDING_WINDOWS = 8
# A shorter sound that the VAD rejects is not worth a pass of Whisper.
MIN_DOUBTFUL_SAMPLES = 2 * SAMPLE_RATE


@dataclass(frozen=True)
class Window:
    """Consecutive chunks of one channel: all speech, or all other sound."""

    channel: int
    chunks: list[list[Sound]]
    # The next window of the same channel and kind starts here, in seconds.
    next_start: float = float("inf")

    @property
    def is_speech(self) -> bool:
        return self.chunks[0][0].is_speech

    @property
    def offset(self) -> int:
        """The position in the recording from which its audio is read."""
        return max(0, self.chunks[0][0].start - RECORDING_PADDING_SAMPLES)


@dataclass(frozen=True)
class RecognizedWindow:
    window: Window
    samples: Floats
    sounds: list[AlignedSound]


def plan_windows(recording: Recording) -> list[Window]:
    """In order of their start."""
    windows = []
    for channel, sounds in recording.sounds.items():
        for is_speech in (True, False):
            groups = list(_group_chunks([sound for sound in sounds if sound.is_speech == is_speech]))
            windows += [Window(channel, group, following[0][0].span[0]) for group, following in pairwise(groups)]
            windows += [Window(channel, group) for group in groups[-1:]]
    return sorted(windows, key=lambda window: window.offset)


def recognize_windows(
    recording: Recording, windows: Sequence[Window], stages: StageRunner
) -> AsyncGenerator[RecognizedWindow]:
    def read_windows() -> Iterator[tuple[Window, Floats]]:
        buffer = SequentialAudioBuffer(recording.reader)
        for window in windows:
            # With the longest pause that a sentence can continue across.
            end = window.chunks[-1][-1].span[1] + MAX_PAUSE_SECONDS
            yield window, buffer.read_range(window.offset / SAMPLE_RATE, end)[:, window.channel].copy()

    max_pending = GPU_PENDING_WINDOWS if stages.backend.uses_gpu else 1 + -(-stages.thread_count // CHUNKS_PER_WINDOW)
    items = stages.pools["recordings"].iterate_in_pool(read_windows())
    return map_concurrently(lambda item: _recognize_window(*item, stages), items, max_pending)


def _group_chunks(sounds: list[Sound]) -> Iterator[list[list[Sound]]]:
    # A chunk's ends may be padded further once it is on its own.
    capacity = WHISPER_WINDOW_SAMPLES - 2 * RECORDING_PADDING_SAMPLES
    breaks = [index for index, (a, b) in enumerate(pairwise(sounds), start=1) if b.start - a.end > MAX_GAP_SAMPLES]
    group: list[list[Sound]] = []
    for first, last in pairwise([0, *breaks, len(sounds)]):
        run = sounds[first:last]
        for indices in pack_sounds(run, pad_sounds(run, RECORDING_PADDING_SAMPLES), capacity):
            chunk = run[indices]
            if group and (len(group) == CHUNKS_PER_WINDOW or chunk[-1].end - group[0][0].start > MAX_WINDOW_SAMPLES):
                yield group
                group = []
            group.append(chunk)
    if group:
        yield group


async def _recognize_window(window: Window, samples: Floats, stages: StageRunner) -> RecognizedWindow:
    transcribe = partial(_transcribe_sounds, samples, window.offset, stages)
    if window.is_speech:
        chunks = await asyncio.gather(*(transcribe(chunk, "recording") for chunk in window.chunks))
        for chunk in chunks if window.next_start < float("inf") else chunks[:-1]:
            _remove_false_full_stop(chunk)
        aligned = merge_spoken_numbers([item for chunk in chunks for item in chunk])
        # Whisper sometimes skips speech, above all a repetition. Without its context, that gets its words.
        runs = find_skipped_runs(aligned)
        retries = await asyncio.gather(*(transcribe([item.sound for item in run], "skipped") for run in runs))
        for run, retried in zip(runs, retries, strict=True):
            if sum(len(item.words) for item in retried) > sum(len(item.words) for item in run):
                for item, result in zip(run, retried, strict=True):
                    item.words = result.words
    else:
        aligned = [AlignedSound(sound) for chunk in window.chunks for sound in chunk]
        phrases = [p for p in split_phrases(aligned) if p[-1].sound.end - p[0].sound.start >= MIN_DOUBTFUL_SAMPLES]
        if doubtful := [item for phrase in phrases for item in phrase]:
            for item, result in zip(
                doubtful, await transcribe([item.sound for item in doubtful], "doubtful"), strict=True
            ):
                item.words = result.words
    return RecognizedWindow(window, samples, merge_spoken_numbers(aligned))


async def _transcribe_sounds(
    samples: Floats, offset: int, stages: StageRunner, sounds: Sequence[Sound], kind: SpeechKind
) -> list[AlignedSound]:
    request = SpeechRequest(samples, kind, [sound.shift(-offset) for sound in sounds])
    recognition: Recognition = await stages.predict(await stages.get_processors("asr"), request)
    seconds = offset / SAMPLE_RATE
    return align_words([replace(w, start=w.start + seconds, end=w.end + seconds) for w in recognition.words], sounds)


def _remove_false_full_stop(chunk: Sequence[AlignedSound]) -> None:
    """Whisper ends a chunk with one even inside a sentence."""
    if (words := chunk[-1].words) and words[-1].text.endswith(".") and expects_continuation(words[-1].text):
        words[-1] = replace(words[-1], text=words[-1].text.rstrip("."))
