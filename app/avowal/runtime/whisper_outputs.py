"""Builds a hypothesis, with the time of each token, from what Whisper's decoder gave on any device."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from avowal.audio.clip import Floats
from avowal.audio.mel import WHISPER_FRAMES_PER_SECOND
from avowal.runtime.base import Hypothesis, WhisperPrompt

MEDIAN_FILTER_WIDTH = 7


def build_hypothesis(
    prompt: WhisperPrompt, tokens: list[int], log_probability: float, first_logits: Floats, attention: Floats | None
) -> Hypothesis:
    """`first_logits` follow the first prompt token. `attention` is (prompt and tokens, heads, audible frames)."""
    english_probability = 1.0
    if prompt.english:
        languages = compute_log_softmax(first_logits[list(prompt.languages)])
        english_probability = float(np.exp(languages[prompt.languages.index(prompt.english)]))
    no_speech_probability = float(np.exp(compute_log_softmax(first_logits)[prompt.no_speech]))
    times = _align_tokens(attention, len(prompt.tokens)) if tokens and attention is not None else []
    return Hypothesis(tokens, times, log_probability / (len(tokens) + 1), no_speech_probability, english_probability)


def compute_log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def _align_tokens(attention: Floats, prompt_length: int) -> list[float]:
    """Whisper's method: a monotonic path through the standardized, median-filtered cross-attention."""
    weights = attention / (attention.sum(axis=2, keepdims=True) + 1e-20)
    weights = ((weights - weights.mean(axis=0)) / (weights.std(axis=0) + 1e-20))[prompt_length - 1 :].mean(axis=1)
    radius = MEDIAN_FILTER_WIDTH // 2
    windows = sliding_window_view(np.pad(weights, ((0, 0), (radius, radius)), "edge"), MEDIAN_FILTER_WIDTH, axis=1)
    return [frame / WHISPER_FRAMES_PER_SECOND for frame in find_monotonic_path(np.sort(windows)[..., radius])]


def find_monotonic_path(similarity: NDArray[np.floating]) -> list[int]:
    """Dynamic time warping over (tokens, frames). Returns the frame at which each token starts."""
    previous = np.where(np.arange(similarity.shape[1]) == 0, 0, -np.inf)
    rows: list[tuple[NDArray[np.float64], NDArray[np.bool_]]] = []
    for row in similarity.astype(np.float64):
        is_diagonal = np.concatenate([[False], previous[:-1] > previous[1:]]) & bool(rows)
        # The score of entering the row at each frame, less the part of the row before that frame.
        entry = np.where(is_diagonal, np.roll(previous, 1), previous) - (row.cumsum() - row)
        previous = np.maximum.accumulate(entry) + row.cumsum()
        rows.append((entry, is_diagonal))
    starts, frame = [], similarity.shape[1] - 1
    for entry, is_diagonal in reversed(rows):
        starts.append(frame := int(entry[: frame + 1].argmax()))
        frame -= int(is_diagonal[frame])
    return starts[::-1]
