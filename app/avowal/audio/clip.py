"""A clip of speech as every model takes it: mono, 16 kHz, with no constant offset."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from avowal.errors import InputError, TooLargeError
from avowal.results import Notice

Floats = NDArray[np.float32]

SAMPLE_RATE = 16_000
# About three steps of 16-bit audio, so that dithered silence is still silence.
SILENCE_RMS = 1e-4
SILENCE_BLOCK = SAMPLE_RATE // 50
OPPOSITE_PHASE_CORRELATION = -0.5


@dataclass(frozen=True)
class Clip:
    samples: Floats
    warnings: tuple[Notice, ...] = ()

    @property
    def duration(self) -> float:
        return len(self.samples) / SAMPLE_RATE


def downmix(channels: Floats) -> Floats:
    """The mean of (time, channels), with any channel that would cancel the loudest one flipped first."""
    if channels.shape[1] == 1 or not len(channels):
        return channels[:, 0]
    centered = channels - channels.mean(axis=0, dtype=np.float64)
    products = centered.T @ centered
    energy = np.diag(products)
    dominant_channel = energy.argmax()
    is_inverted = products[dominant_channel] < OPPOSITE_PHASE_CORRELATION * np.sqrt(energy * energy[dominant_channel])
    return channels @ (np.where(is_inverted, -1, 1) / len(energy)).astype(np.float32)


class AudioNormalization(BaseModel, frozen=True):
    """The clips that a model accepts, and the level to which they are scaled."""

    level: Literal["rms", "peak", "as_recorded"]
    target: float = 1.0
    min_seconds: float = 0.25
    max_seconds: float = 120.0
    # Cuts off the start and the end while they are this many decibels below the speech.
    trim_db: float | None = None

    def apply(self, clip: Clip) -> Floats:
        if clip.duration > self.max_seconds:
            raise make_too_long_error(self.max_seconds)
        if clip.duration < self.min_seconds:
            raise InputError(
                "audio_too_short",
                f"The audio lasts {clip.duration:.3f} s and the minimum is {self.min_seconds:g} s. "
                "Send the whole utterance.",
            )
        if not np.isfinite(clip.samples).all():
            raise InputError("audio_not_finite", "The audio holds NaN or infinite samples. Export it again.")
        # In place and without np.std's copies: on a GPU, this is most of what a clip costs.
        samples = clip.samples.astype(np.float64)
        samples -= samples.mean()
        blocks = samples[: len(samples) // SILENCE_BLOCK * SILENCE_BLOCK].reshape(-1, SILENCE_BLOCK)
        levels = _compute_std(blocks)
        if levels.max() < SILENCE_RMS:
            raise InputError("audio_silent", "The audio is silent. Check the microphone and the channel.")
        if self.level == "as_recorded":
            return clip.samples
        if self.trim_db:
            # Against the tenth loudest block, so that a click does not set the threshold.
            audible = np.flatnonzero(levels >= np.sort(levels)[-10:][0] * 10 ** (-self.trim_db / 20))
            samples = samples[max(0, audible[0] - 2) * SILENCE_BLOCK : (audible[-1] + 3) * SILENCE_BLOCK]
        samples *= self.target / (_compute_std(samples) if self.level == "rms" else np.abs(samples).max())
        return samples.astype(np.float32)


# Refuses what no model can use, and changes nothing.
CLIP_VALIDATION = AudioNormalization(level="as_recorded", max_seconds=np.inf)


def _compute_std(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """The standard deviation along the last axis."""
    count = samples.shape[-1]
    variance = np.einsum("...i,...i", samples, samples) / count - (np.einsum("...i->...", samples) / count) ** 2
    return np.asarray(np.sqrt(np.maximum(variance, 0)))


def make_too_long_error(max_seconds: float) -> TooLargeError:
    if max_seconds >= 1800:
        detail = f"{max_seconds / 3600:g} h. Split the recording."
    else:
        detail = f"{max_seconds:g} s. Send one utterance, or analyze it as a whole recording."
    return TooLargeError("audio_too_long", f"The audio is longer than the limit of {detail}")


def make_no_speech_error() -> InputError:
    return InputError("no_speech", "No speech was found in the audio. Check the file and the channel.")
