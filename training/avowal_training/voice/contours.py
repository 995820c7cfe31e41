"""Measures pitch, and resynthesizes speech with another final contour, by Praat's PSOLA."""

from typing import Literal

import numpy as np
import parselmouth
from numpy.random import Generator
from parselmouth.praat import call

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.audio.mel import WHISPER_FRAMES_PER_SECOND

Contour = Literal["rise", "fall"]
MIN_HERTZ, MAX_HERTZ, TIME_STEP_SECONDS = 65, 600, 0.01
MIN_VOICED_POINTS = 25
RISE_SEMITONES = (7, 15)


def measure_pitch(samples: Floats) -> Floats:
    """In hertz at each of Whisper's frames, and 0 where it is unvoiced."""
    pitch = parselmouth.Sound(samples, SAMPLE_RATE).to_pitch(TIME_STEP_SECONDS, MIN_HERTZ, MAX_HERTZ)
    times = np.arange(0, len(samples) / SAMPLE_RATE, 1 / WHISPER_FRAMES_PER_SECOND)
    indices = np.searchsorted(pitch.xs(), times - TIME_STEP_SECONDS / 2).clip(max=pitch.n_frames - 1)
    return np.asarray(pitch.selected_array["frequency"][indices], np.float32)


def impose_contour(
    samples: Floats, contour: Contour, rng: Generator, rise_semitones: float | None = None
) -> Floats | None:
    """None if too little is voiced. Both contours are resynthesized alike, so the artifacts tell a head nothing."""
    manipulation = call(
        parselmouth.Sound(samples, SAMPLE_RATE), "To Manipulation", TIME_STEP_SECONDS, MIN_HERTZ, MAX_HERTZ
    )
    tier = call(manipulation, "Extract pitch tier")
    if call(tier, "Get number of points") < MIN_VOICED_POINTS:
        return None
    points = call(call(call(tier, "Down to TableOfReal", "Hertz"), "To Matrix"), "Transpose").values
    times, hertz = points
    count = min(int(rng.integers(22, 60)), len(times) * 2 // 3)
    if contour == "rise":
        # A low accent, then a rise that continues to the end.
        low, high = rng.uniform(-3, 0.5), rise_semitones or rng.uniform(*RISE_SEMITONES)
        semitones = np.interp(np.linspace(0, 1, count), (0, rng.uniform(0.05, 0.5), 1), (0, low, high))
    else:
        peak, low = rng.uniform(-1, 9), rng.uniform(-6, 1)
        semitones = np.interp(np.linspace(0, 1, count), (0, rng.uniform(0.1, 0.4), 0.8, 1), (0, peak, low, low))
    median = np.median(hertz[:-count])
    call(tier, "Remove points between", times[-count], len(samples) / SAMPLE_RATE)
    for time, value in zip(times[-count:], median * 2 ** (semitones / 12), strict=True):
        call(tier, "Add point", time, float(np.clip(value, MIN_HERTZ, MAX_HERTZ)))
    call([tier, manipulation], "Replace pitch tier")
    return np.asarray(call(manipulation, "Get resynthesis (overlap-add)").values[0], np.float32)
