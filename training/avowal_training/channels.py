"""Random recording conditions. Every corpus passes through them, so that a head cannot identify one by its channel."""

import numpy as np
import soxr
from numpy.random import Generator
from scipy.signal import butter, fftconvolve, sosfilt

from avowal.audio.clip import SAMPLE_RATE, Clip, Floats
from avowal_training.augment import apply_codec

EQUALIZER_FREQUENCIES = (0, 150, 400, 1000, 2000, 3000, 4000, 8000)
TELEPHONE_FILTER = butter(4, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
MAX_TRAILING_SECONDS = 2


def apply_random_channel(samples: Floats, rng: Generator) -> Floats:
    return degrade_signal(vary_timing(samples, rng), rng)


def vary_timing(samples: Floats, rng: Generator) -> Floats:
    """Changes tempo and pitch by up to 10%, and may add silence at each end."""
    samples = soxr.resample(samples, round(SAMPLE_RATE * rng.uniform(0.9, 1.1), -2), SAMPLE_RATE)
    seconds = rng.uniform(0, (MAX_TRAILING_SECONDS / 4, MAX_TRAILING_SECONDS)) * (rng.random(2) < 0.4)
    return np.pad(samples, (seconds * SAMPLE_RATE).astype(int).tolist())


def degrade_signal(samples: Floats, rng: Generator) -> Floats:
    """A microphone, and maybe a room, a telephone line and noise. Sounds keep their times."""
    signal = _filter_by_gains(samples, rng.normal(0, 3, len(EQUALIZER_FREQUENCIES)))
    if rng.random() < 0.25:
        signal = _add_reverberation(signal, rng)
    if is_telephone := rng.random() < 0.45:
        signal = sosfilt(TELEPHONE_FILTER, signal).astype(np.float32)
    if rng.random() < 0.65:
        tilt = np.linspace(0, -rng.uniform(0, 25) * (rng.random() < 0.6), len(EQUALIZER_FREQUENCIES))
        noise = _filter_by_gains(rng.standard_normal(len(signal), dtype=np.float32), tilt)
        signal += noise * np.float32(signal.std() / noise.std() * 10 ** (-rng.uniform(8, 35) / 20))
    return apply_codec(Clip(signal), "wav", "pcm_mulaw", 8000, 64_000).samples if is_telephone else signal


def apply_noisy_telephone(samples: Floats, rng: Generator) -> Floats:
    """The fixed test condition: 1.5 s of trailing silence, 300 to 3400 Hz, white noise 15 dB down, and mu-law."""
    speech = sosfilt(TELEPHONE_FILTER, samples)
    signal = np.pad(speech, (0, round(1.5 * SAMPLE_RATE)))
    signal += rng.standard_normal(len(signal)) * speech.std() * 10 ** (-15 / 20)
    return apply_codec(Clip(signal.astype(np.float32)), "wav", "pcm_mulaw", 8000, 64_000).samples


def _filter_by_gains(samples: Floats, gains_db: np.ndarray) -> Floats:
    """Zero-phase, with a gain at each of `EQUALIZER_FREQUENCIES`."""
    size = 2 ** len(samples).bit_length()
    gains = 10 ** (np.interp(np.fft.rfftfreq(size, 1 / SAMPLE_RATE), EQUALIZER_FREQUENCIES, gains_db) / 20)
    return np.fft.irfft(np.fft.rfft(samples, size) * gains)[: len(samples)].astype(np.float32)


def _add_reverberation(samples: Floats, rng: Generator) -> Floats:
    decay_length = round(rng.uniform(0.15, 0.6) * SAMPLE_RATE)
    response = rng.standard_normal(decay_length) * np.logspace(0, -3, decay_length)
    response *= 10 ** (-rng.uniform(2, 14) / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(fftconvolve(samples, response)[: len(samples)], np.float32)
