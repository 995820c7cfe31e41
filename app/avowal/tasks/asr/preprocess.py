"""Joins the speech in audio into chunks for Whisper."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Literal

import numpy as np

from avowal.audio.clip import CLIP_VALIDATION, SAMPLE_RATE, Clip, Floats
from avowal.audio.mel import HOP_LENGTH, WHISPER_MAX_TOKENS, WHISPER_WINDOW_STEPS, compute_log_mel
from avowal.audio.sounds import Sound, detect_sounds, remove_background
from avowal.runtime.base import SpeechChunk

TARGET_LEVEL_DB, MAX_AMPLITUDE = -12, 2
# A clip is one utterance, so the faint sound around its speech is likely to hold words.
CLIP_PADDING_SAMPLES, RECORDING_PADDING_SAMPLES = round(1.5 * SAMPLE_RATE), round(0.2 * SAMPLE_RATE)
# A bound on runaway repetition. A chunk that reaches it is decoded again in parts.
MIN_TOKEN_LIMIT, MAX_TOKENS_PER_SECOND = 30, 12
WHISPER_WINDOW_SAMPLES = WHISPER_WINDOW_STEPS * HOP_LENGTH
# A chunk ends at its longest pause after this share of its capacity.
MIN_CHUNK_FILL = 0.8
# A chunk's share of a batch's budget. On a CPU that is one thread's.
CHUNK_COST_SECONDS = 10

# Audio that is `skipped` got no words in its context.
# Audio that is `doubtful` may be music or noise: it gets words only if Whisper is sure, and is never decoded twice.
SpeechKind = Literal["clip", "recording", "skipped", "doubtful"]


@dataclass(frozen=True)
class SpeechRequest:
    samples: Floats
    kind: SpeechKind = "clip"
    # The parts of `samples` to transcribe, with word times. A clip's are detected.
    sounds: Sequence[Sound] | None = None


@dataclass(frozen=True)
class SpeechInput:
    kind: SpeechKind
    chunks: list[SpeechChunk]
    # The padded sounds that are concatenated in each chunk.
    chunk_segments: list[list[Sound]]

    @property
    def cost_seconds(self) -> float:
        return CHUNK_COST_SECONDS * len(self.chunks)


def preprocess_speech(mel_bands: int, request: SpeechRequest) -> SpeechInput:
    samples, sounds, is_clip = request.samples, request.sounds, request.kind == "clip"
    if sounds is None:
        audible = remove_background(detect_sounds(CLIP_VALIDATION.apply(Clip(samples))))
        sounds = [sound for sound in audible if sound.is_speech]
    if is_clip and sounds:
        level = median(sound.level_db for sound in sounds)
        sounds = [sound._replace(level_db=level) for sound in sounds]
    padding = CLIP_PADDING_SAMPLES if is_clip else RECORDING_PADDING_SAMPLES
    padded = pad_sounds(sounds, padding, len(samples))
    chunks, chunk_segments = [], []
    for indices in pack_sounds(sounds, padded):
        segments = list(_merge_adjacent(padded[indices]))
        speech = np.concatenate([_scale_segment(samples, segment) for segment in segments])
        max_tokens = MIN_TOKEN_LIMIT + round(MAX_TOKENS_PER_SECOND * len(speech) / SAMPLE_RATE)
        mel = compute_log_mel(np.pad(speech, (0, HOP_LENGTH)), mel_bands)[:-1]
        chunks.append(SpeechChunk(mel, min(WHISPER_MAX_TOKENS, max_tokens), not is_clip))
        chunk_segments.append(segments)
    return SpeechInput(request.kind, chunks, chunk_segments)


def pad_sounds(sounds: Sequence[Sound], padding: int, sample_count: float = math.inf) -> list[Sound]:
    """Each is extended by `padding`, but only to the middle of a pause."""
    bounds = [0, *((a.end + b.start) // 2 for a, b in pairwise(sounds)), sample_count]
    return [
        sound._replace(start=int(max(first, sound.start - padding)), end=int(min(last, sound.end + padding)))
        for sound, first, last in zip(sounds, bounds, bounds[1:], strict=False)
    ]


def pack_sounds(
    sounds: Sequence[Sound], padded: Sequence[Sound], capacity: int = WHISPER_WINDOW_SAMPLES
) -> Iterator[slice]:
    """Ranges of `sounds` whose `padded` lengths fit in one chunk. Each ends at the longest pause that it can."""
    offsets = np.cumsum([0, *(sound.length for sound in padded)])
    first = 0
    while first < len(sounds):
        last = max(first + 1, int(np.searchsorted(offsets, offsets[first] + capacity, "right")) - 1)
        if last < len(sounds):
            # If one more chunk can hold the rest, this one may end earlier.
            earliest = min(
                offsets[first] + MIN_CHUNK_FILL * capacity, max(offsets[-1] - capacity, offsets[first] + capacity / 3)
            )
            candidates = range(last, max(first, min(last, int(np.searchsorted(offsets, earliest))) - 1), -1)
            last = max(candidates, key=lambda index: sounds[index].start - sounds[index - 1].end)
        yield slice(first, last)
        first = last


def _merge_adjacent(sounds: Iterable[Sound]) -> Iterator[Sound]:
    merged: list[Sound] = []
    for sound in sounds:
        if merged and sound.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=sound.end, level_db=max(sound.level_db, merged[-1].level_db))
        else:
            merged.append(sound)
    return iter(merged)


def _scale_segment(samples: Floats, segment: Sound) -> Floats:
    """Each has the same level, so that a quiet speaker is recognized beside a loud one. A transient is clipped."""
    part = np.nan_to_num(samples[segment.start : segment.end], posinf=0, neginf=0)
    return np.clip(
        (part - part.mean()) * np.float32(10 ** ((TARGET_LEVEL_DB - segment.level_db) / 20)),
        -MAX_AMPLITUDE,
        MAX_AMPLITUDE,
    )
