"""Finds the audible parts of audio by their level, and asks Silero's VAD which of them are speech.

Every threshold is relative to the surrounding seconds, so a transient or a loud speaker hides nothing.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from avowal.audio.clip import SAMPLE_RATE, Floats

# The samples that Silero gives one probability for: 32 ms. Lengths below are in these frames.
FRAME_SAMPLES = 512
# The FFT bins of the telephone band, which leaves out hum and most hiss.
BAND = slice(5, 122)
HANN = np.hanning(FRAME_SAMPLES).astype(np.float32)

PEAK_RADIUS, FLOOR_RADIUS, FLOOR_PERCENTILE = 31, 156, 10
MIN_DB_ABOVE_FLOOR, MAX_DB_BELOW_PEAK, SILENCE_DB = 9, 30, -78
# The stops inside words are shorter than this.
MAX_GAP_FRAMES = 6
# Silero's input is scaled to this level. Its state can lock on "no speech", so it is reset every 8 s.
VAD_LEVEL_DB, VAD_RESET_FRAMES = -30, 250
# A sound that Silero rejects in its context is tried alone, at these levels.
VAD_RETRY_LEVELS_DB = (-20, -40)
SPEECH_PROBABILITY, MIN_SPEECH_FRAMES = 0.5, 2
# Speech is certain with either of these: a number of speech frames, and their share of the sound.
CERTAIN_SPEECH = ((16, 0.45), (8, 0.7))
# Any other sound is background if it is this far below each of the two certain sounds before it and after it.
BACKGROUND_DB = 18
# A sound that the VAD rejects is taken for speech if it is this near to speech, and nearly as loud.
NEAR_SPEECH_SAMPLES, NEAR_SPEECH_DB = SAMPLE_RATE // 2, 10
# Sound that is this far from any speech frame is separated from the speech that it adjoins.
MAX_FRAMES_FROM_SPEECH = 24
# A shorter sound without a speech frame is a click.
MIN_SOUND_FRAMES = 8
# A sound is split into parts this long at most, so that a change of speaker falls near a boundary.
MAX_SOUND_FRAMES = 72


class Sound(NamedTuple):
    """`start` and `end` are in samples."""

    start: int
    end: int
    level_db: float
    is_speech: bool
    # The VAD finds enough speech in it that its level does not matter.
    is_certain: bool = True
    speaker: str | None = None

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def span(self) -> tuple[float, float]:
        """In seconds."""
        return self.start / SAMPLE_RATE, self.end / SAMPLE_RATE

    def shift(self, sample_count: int) -> Sound:
        return self._replace(start=self.start + sample_count, end=self.end + sample_count)


def detect_sounds(samples: Floats) -> list[Sound]:
    """In order, and without overlaps."""
    frames = np.nan_to_num(np.pad(samples, (0, -len(samples) % FRAME_SAMPLES)), posinf=0, neginf=0)
    frames = frames.reshape(-1, FRAME_SAMPLES)
    if not len(frames):
        return []
    frames -= frames.mean(axis=1, keepdims=True)
    spectrum = np.fft.rfft(frames * HANN)[:, BAND]
    levels = 10 * np.log10(
        (spectrum.real**2 + spectrum.imag**2).sum(axis=1) * 2 / FRAME_SAMPLES / (HANN @ HANN) + 1e-10
    )
    if levels.max() < SILENCE_DB:
        return []
    # The median removes a transient of up to 100 ms.
    peaks = _slide(np.median(_slide(levels, 4), axis=1), PEAK_RADIUS).max(axis=1)
    floors = np.percentile(_slide(levels, FLOOR_RADIUS)[::8], FLOOR_PERCENTILE, axis=1).repeat(8)[: len(levels)]
    is_speech = _find_speech_frames(frames, VAD_LEVEL_DB - _slide(peaks.clip(SILENCE_DB), 8).mean(axis=1))
    is_audible = levels > np.maximum(np.maximum(floors + MIN_DB_ABOVE_FLOOR, peaks - MAX_DB_BELOW_PEAK), SILENCE_DB)
    is_near_speech = _slide(is_speech, MAX_FRAMES_FROM_SPEECH).any(axis=1)
    sounds = []
    for run in _find_runs(is_audible | is_speech):
        for first, last in _separate_from_speech(run, is_near_speech):
            level = float(np.sort(levels[first:last])[-5:][0])
            speech_count = int(is_speech[first:last].sum())
            if speech_count < MIN_SPEECH_FRAMES and last - first < MIN_SOUND_FRAMES:
                continue
            if speech_count < MIN_SPEECH_FRAMES:
                speech_count = _count_speech_frames_alone(frames[max(0, first - 4) : last + 4], level)
            is_certain = any(speech_count >= max(count, share * (last - first)) for count, share in CERTAIN_SPEECH)
            properties = level, speech_count >= MIN_SPEECH_FRAMES, is_certain
            sounds += [
                Sound(start * FRAME_SAMPLES, min(len(samples), end * FRAME_SAMPLES), *properties)
                for start, end in _split_long_run(first, last, levels)
            ]
    return sounds


def remove_background(sounds: Sequence[Sound]) -> Iterator[Sound]:
    """Judges each uncertain sound by the speech around it, which may be minutes away."""
    certain = [sound for sound in sounds if sound.is_certain]
    for sound in sounds:
        index = bisect(certain, sound.start, key=lambda other: other.start)
        if sound.is_certain or not (neighbours := certain[max(0, index - 2) : index + 2]):
            yield sound
        elif sound.level_db >= min(other.level_db for other in neighbours) - BACKGROUND_DB:
            is_near_speech = any(
                max(other.start - sound.end, sound.start - other.end) < NEAR_SPEECH_SAMPLES
                and sound.level_db > other.level_db - NEAR_SPEECH_DB
                for other in neighbours
            )
            yield sound._replace(is_speech=sound.is_speech or is_near_speech)


def _slide(values: NDArray[Any], radius: int) -> NDArray[Any]:
    """The window around each value."""
    return sliding_window_view(np.pad(values, radius, "symmetric"), 2 * radius + 1)


def _find_speech_frames(frames: Floats, gains_db: NDArray[np.floating] | float) -> NDArray[np.bool_]:
    return compute_speech_probabilities(frames, gains_db) >= SPEECH_PROBABILITY


def load_vad() -> Callable[[Floats], Floats]:
    """The first call takes about half a second."""
    from faster_whisper.vad import get_vad_model

    model: Callable[[Floats], Floats] = get_vad_model()
    return model


def compute_speech_probabilities(frames: Floats, gains_db: NDArray[np.floating] | float) -> Floats:
    scaled = (frames * 10 ** (np.reshape(gains_db, (-1, 1)) / 20)).clip(-1, 1).astype(np.float32)
    blocks = np.split(scaled, range(VAD_RESET_FRAMES, len(frames), VAD_RESET_FRAMES))
    return np.concatenate([load_vad()(block.ravel()).ravel() for block in blocks])


def _count_speech_frames_alone(frames: Floats, level_db: float) -> int:
    counts = (int(_find_speech_frames(frames, target - level_db).sum()) for target in VAD_RETRY_LEVELS_DB)
    # A longer sound, such as music, has more chances of a false positive.
    return next((count for count in counts if count >= max(MIN_SPEECH_FRAMES, len(frames) // 10)), 0)


def _find_runs(is_active: NDArray[np.bool_]) -> list[tuple[int, int]]:
    indices = np.flatnonzero(is_active)
    runs = np.split(indices, 1 + np.flatnonzero(np.diff(indices) > MAX_GAP_FRAMES + 1))
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def _separate_from_speech(run: tuple[int, int], is_near_speech: NDArray[np.generic]) -> Iterator[tuple[int, int]]:
    first, last = run
    changes = first + 1 + np.flatnonzero(np.diff(is_near_speech[first:last]))
    bounds = [first, *changes.tolist(), last]
    # A short interruption stays with the speech.
    kept = {
        bound
        for start, end in pairwise(bounds)
        if not is_near_speech[start] and end - start >= MAX_FRAMES_FROM_SPEECH
        for bound in (start, end)
    }
    return pairwise(sorted({first, last, *kept}))


def _split_long_run(first: int, last: int, levels: Floats) -> list[tuple[int, int]]:
    """At the quietest frame of the middle half, recursively."""
    if last - first <= MAX_SOUND_FRAMES:
        return [(first, last)]
    margin = (last - first) // 4
    boundary = first + margin + int(levels[first + margin : last - margin].argmin())
    return _split_long_run(first, boundary, levels) + _split_long_run(boundary, last, levels)
