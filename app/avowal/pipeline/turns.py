"""Gives a speaker to each part of a recording, from its speaker turns."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.sounds import Sound
from avowal.formats.transcripts.cues import Cue

# A span that overlaps no turn is widened by each of these in order, until it does.
MARGINS_SECONDS = (0, 0.5, 2)
# A turn's boundary splits a sound only if it leaves this much on each side.
MIN_PART_SAMPLES = SAMPLE_RATE // 4


def format_speaker_name(index: int) -> str:
    return f"Speaker {index + 1}"


def find_speakers(turns: Sequence[Cue], spans: Sequence[tuple[float, float]]) -> list[str | None]:
    """For each span in seconds, the speaker who has most of it. None if no turn is near it."""
    turns_by_speaker = defaultdict(list)
    for turn in turns:
        turns_by_speaker[turn.speaker].append((turn.start, turn.end))
    starts, ends = np.reshape(spans, (-1, 2)).T
    margins = np.array(MARGINS_SECONDS)[:, None]
    best_scores, best_indices = np.zeros((len(margins), len(spans))), np.full((len(margins), len(spans)), -1)
    for index, speaker_turns in enumerate(turns_by_speaker.values()):
        overlaps = _compute_overlaps(np.array(sorted(speaker_turns)), starts - margins, ends + margins)
        # Of two speakers who both cover a span, the one who interjects has it.
        scores = overlaps * (1 - 1e-6 * overlaps[-1])
        best_indices[scores > best_scores] = index
        best_scores = np.maximum(best_scores, scores)
    names = [*turns_by_speaker, None]
    return [names[index] for index in best_indices[(best_indices >= 0).argmax(axis=0), np.arange(len(spans))]]


def label_sounds(sounds: Sequence[Sound], turns: Sequence[Cue]) -> list[Sound]:
    """Each with its speaker, after splitting any that holds the start or the end of a turn."""
    boundaries = np.unique([round(seconds * SAMPLE_RATE) for turn in turns for seconds in (turn.start, turn.end)])
    parts = []
    for sound in sounds:
        first, last = np.searchsorted(boundaries, [sound.start, sound.end - MIN_PART_SAMPLES])
        bounds = [sound.start]
        for boundary in boundaries[first:last].tolist():
            bounds += [boundary] * (boundary - bounds[-1] >= MIN_PART_SAMPLES)
        parts += [sound._replace(start=start, end=end) for start, end in pairwise([*bounds, sound.end])]
    speakers = find_speakers(turns, [part.span for part in parts])
    return [part._replace(speaker=speaker) for part, speaker in zip(parts, speakers, strict=True)]


def _compute_overlaps(
    turns: NDArray[np.float64], starts: NDArray[np.float64], ends: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The seconds of each span that are inside any of `turns`, which are sorted."""
    turn_ends = np.maximum.accumulate(turns[:, 1])
    turn_starts = np.maximum(turns[:, 0], np.r_[0, turn_ends[:-1]])
    totals = np.cumsum(turn_ends - turn_starts)
    times, seconds = np.c_[turn_starts, turn_ends].ravel(), np.c_[np.r_[0, totals[:-1]], totals].ravel()
    return np.asarray(np.interp(ends, times, seconds) - np.interp(starts, times, seconds)).round(3)
