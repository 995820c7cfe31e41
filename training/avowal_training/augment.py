"""Audio augmentations: codec round trips, additive noise and speed perturbation."""

import io
from collections.abc import Callable

import av
import numpy as np
import soxr

from avowal.audio.clip import SAMPLE_RATE, Clip
from avowal.audio.decode import decode

NOISE_DB = -20


def apply_codec(clip: Clip, container: str, codec: str, sample_rate: int, bit_rate: int) -> Clip:
    samples = soxr.resample(clip.samples * (0.7 / np.abs(clip.samples).max()), SAMPLE_RATE, sample_rate)
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = sample_rate
    encoded = io.BytesIO()
    with av.open(encoded, "w", format=container) as output:
        stream = output.add_stream(codec, rate=sample_rate, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return decode(encoded.getvalue(), clip.duration + 1)


def add_noise(clip: Clip) -> Clip:
    noise = np.random.default_rng(len(clip.samples)).standard_normal(len(clip.samples), dtype=np.float32)
    return Clip(clip.samples + noise * (clip.samples.std() * 10 ** (NOISE_DB / 20)))


def perturb_speed(clip: Clip) -> Clip:
    """Resamples by ±8%, which shifts both tempo and pitch. The result stays within the duration limits."""
    is_faster = clip.duration > 100 or (clip.duration > 0.3 and len(clip.samples) % 7 < 3.5)
    return Clip(soxr.resample(clip.samples, round(SAMPLE_RATE * (1.08 if is_faster else 0.92)), SAMPLE_RATE))


AUGMENTATIONS: dict[str, Callable[[Clip], Clip]] = {
    "telephone": lambda clip: apply_codec(clip, "wav", "pcm_mulaw", 8000, 64_000),
    "mp3": lambda clip: apply_codec(clip, "mp3", "libmp3lame", SAMPLE_RATE, 24_000),
    "noise": add_noise,
    "speed": perturb_speed,
}
