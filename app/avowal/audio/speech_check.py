"""Whether a clip has any speech. In doubt, it has."""

import numpy as np

from avowal.audio.clip import CLIP_VALIDATION, Clip, Floats
from avowal.audio.sounds import BAND, FRAME_SAMPLES, HANN, compute_speech_probabilities, detect_sounds

# A number of consecutive frames, and the probability that two of them must reach.
QUICK_TEST, LENIENT_TEST = (10, 0.6), (60, 0.3)
LEVEL_DB = -24
# In a tone or a note, spectra 64 ms apart have a higher median cosine similarity than this.
MAX_SPEECH_SIMILARITY = 0.93
_ENVELOPE_FILTER = np.hanning(41).astype(np.float32) / 10


def contains_speech(clip: Clip) -> bool:
    """Raises the more specific error for audio that is too short, silent or not finite."""
    samples = CLIP_VALIDATION.apply(clip)
    frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    # The first decides nearly every clip of speech, at a cost that does not grow with its length.
    return (
        _test_loudest_frames(frames, *QUICK_TEST)
        or _test_loudest_frames(frames, *LENIENT_TEST)
        or any(sound.is_speech for sound in detect_sounds(samples))
    )


def _test_loudest_frames(frames: Floats, frame_count: int, min_probability: float) -> bool:
    levels = frames.std(axis=1)
    start = np.convolve(levels, np.ones(min(frame_count, len(frames))), "valid").argmax()
    loudest = frames[start : start + frame_count] - frames[start : start + frame_count].mean()
    if _is_steady(loudest):
        return False
    # The VAD misses speech that has lost its fundamental on a telephone line. The envelope restores it.
    restored = loudest + np.convolve(np.abs(loudest.ravel()), _ENVELOPE_FILTER, "same").reshape(loudest.shape)
    gain_db = LEVEL_DB - 20 * np.log10(np.sort(restored.std(axis=1))[-3] + 1e-9)
    probabilities = compute_speech_probabilities(np.pad(restored - restored.mean(), ((1, 1), (0, 0))), gain_db)
    return bool(np.sort(probabilities)[-2] >= min_probability)


def _is_steady(frames: Floats) -> bool:
    spectra = np.abs(np.fft.rfft(frames * HANN))[:, : BAND.stop]
    norms = np.linalg.norm(spectra, axis=1)
    loud = (spectra / (norms[:, None] + 1e-9))[norms >= norms.max() / 3]
    return len(loud) > 2 and bool(np.median((loud[2:] * loud[:-2]).sum(axis=1)) > MAX_SPEECH_SIMILARITY)
