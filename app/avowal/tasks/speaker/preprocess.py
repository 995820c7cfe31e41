"""Computes the encoder's input for each of several short sounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.runtime.base import Segment
from avowal.tasks.speaker.spec import SpeakerConfig

MIN_SAMPLES = SAMPLE_RATE // 10

# The samples of each sound. Any past the model's `max_seconds` are left out.
SpeakerRequest = Sequence[Floats]


@dataclass(frozen=True)
class SpeakerInput:
    segments: list[list[Segment]]
    cost_seconds: float


def preprocess_sounds(config: SpeakerConfig, keeps_waveforms: bool, request: SpeakerRequest) -> SpeakerInput:
    segments = []
    for sound in request:
        samples = np.nan_to_num(sound[: config.max_seconds * SAMPLE_RATE], posinf=0, neginf=0)
        samples = (samples - samples.mean()) * np.float32(config.target_rms / (samples.std() + 1e-9))
        samples = np.pad(samples, (0, max(0, MIN_SAMPLES - len(samples))))
        segments.append(config.mel.compute_segments(samples, keeps_waveforms))
    return SpeakerInput(segments, sum(map(len, request)) / SAMPLE_RATE)
