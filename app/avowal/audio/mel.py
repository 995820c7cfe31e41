"""Whisper's log-mel spectrogram, of one clip and at its own length."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avowal.audio.clip import SAMPLE_RATE, Floats

FFT_SIZE = 400
HOP_LENGTH = 160
LOG10_DYNAMIC_RANGE = 8.0
HANN = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
# Whisper's fixed dimensions: 30 s of input steps, half as many output frames, and the tokens that it can generate.
WHISPER_WINDOW_STEPS = 3000
WHISPER_FRAMES_PER_SECOND = 50
WHISPER_MAX_TOKENS = 224


@dataclass(frozen=True)
class MelSpec:
    bands: int
    max_frequency: float = SAMPLE_RATE / 2
    log10_dynamic_range: float = LOG10_DYNAMIC_RANGE
    window_seconds: int = 30

    @property
    def max_steps(self) -> int:
        return self.window_seconds * SAMPLE_RATE // HOP_LENGTH

    def compute_segments(self, samples: Floats, as_waveforms: bool = False) -> list[Floats]:
        """The log-mel of each window or, `as_waveforms`, the samples from which a device computes it."""
        seconds = len(samples) / SAMPLE_RATE
        if not as_waveforms:
            mel = compute_log_mel(samples, self.bands, self.max_frequency, self.log10_dynamic_range)
            return split_into_windows(mel, seconds, self.window_seconds)
        window_count = math.ceil(seconds / self.window_seconds)
        step_count, longer_count = divmod(len(samples) // HOP_LENGTH, window_count)
        bounds = accumulate((step_count + (index < longer_count) for index in range(window_count)), initial=0)
        padded = reflect_pad(samples)
        return [padded[first * HOP_LENGTH : (last - 1) * HOP_LENGTH + FFT_SIZE] for first, last in pairwise(bounds)]


def compute_log_mel(
    samples: Floats,
    bands: int,
    max_frequency: float = SAMPLE_RATE / 2,
    log10_dynamic_range: float = LOG10_DYNAMIC_RANGE,
) -> Floats:
    """Shaped (frames, bands). Sound above `max_frequency`, or `log10_dynamic_range` below the peak, is left out."""
    frames = sliding_window_view(reflect_pad(samples), FFT_SIZE)[::HOP_LENGTH][:-1]
    filters = compute_mel_filters(bands, max_frequency)
    spectrum = np.fft.rfft(frames * HANN)[:, : len(filters)]
    log_power = np.log10(np.maximum((spectrum.real**2 + spectrum.imag**2) @ filters, 1e-10))
    return np.asarray(scale_log_mel(np.maximum(log_power, log_power.max() - log10_dynamic_range)), dtype=np.float32)


def scale_log_mel(log_power: Any) -> Any:
    return (log_power + 4) / 4


def reflect_pad(samples: Floats) -> Floats:
    """With half a frame reflected at each end, so that frames are centred on their times."""
    margin = FFT_SIZE // 2
    return np.concatenate([samples[margin:0:-1], samples, samples[-2 : -margin - 2 : -1]])


def split_into_windows(steps: Floats, seconds: float, max_seconds: float) -> list[Floats]:
    """`steps`, which last `seconds`, in equal parts, so that no part is too short to have context."""
    return np.array_split(steps, math.ceil(seconds / max_seconds))


@cache
def compute_mel_filters(bands: int, max_frequency: float) -> Floats:
    """Triangles of equal area on Slaney's mel scale: linear up to 1 kHz (15 mel), logarithmic above."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
    hertz = hertz[hertz <= max_frequency, None]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clip(min=0)
    return np.asarray(triangles * 2 / (high - low), dtype=np.float32)
