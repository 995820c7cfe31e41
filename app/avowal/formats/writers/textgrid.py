"""Serializes a recording's results as a Praat TextGrid."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from praatio import textgrid
from praatio.utilities.constants import Interval

from avowal.results import NO_STATEMENT, Utterance

TIER_SUFFIXES = ("", " belief", " sincerity", " statement", " speech act")


def serialize_textgrid(utterances: Sequence[Utterance], duration: float) -> bytes:
    """For each speaker or channel: the words, belief, the probability of sincere, the statement and the speech act."""
    by_speaker = defaultdict(list)
    for utterance in utterances:
        by_speaker[utterance.speaker or f"channel {utterance.channel}"].append(utterance)
    end = max([duration, *(_get_span(utterance)[1] for utterance in utterances)])
    grid = textgrid.Textgrid(0, end)
    taken_names: set[str] = set()
    for speaker, speaker_utterances in by_speaker.items():
        names = _generate_tier_names(speaker, taken_names)
        for track, name in zip(_split_overlaps(speaker_utterances), names, strict=False):
            for suffix, labels in zip(TIER_SUFFIXES, zip(*map(_get_labels, track), strict=True), strict=True):
                entries = [Interval(*_get_span(item), label) for item, label in zip(track, labels, strict=True)]
                grid.addTier(textgrid.IntervalTier(name + suffix, entries, 0, end))
                taken_names.add(name + suffix)
    with TemporaryDirectory() as directory:
        grid.save(f"{directory}/grid", "long_textgrid", includeBlankSpaces=True)
        return Path(directory, "grid").read_bytes()


def _get_span(utterance: Utterance) -> tuple[float, float]:
    """An interval cannot be empty, so a cue with invalid times gets one millisecond."""
    start = max(0, utterance.start or 0)
    return start, max(utterance.end or 0, start + 0.001)


def _get_labels(utterance: Utterance) -> tuple[str, ...]:
    error_code, belief = utterance.error.code if utterance.error else "", utterance.belief
    sincerity = str(utterance.sincerity.probability) if utterance.sincerity else error_code
    if not belief:
        return utterance.transcript, error_code, sincerity, "", ""
    score = "" if belief.label == NO_STATEMENT else str(belief.belief)
    return utterance.transcript, score, sincerity, belief.statement or "", belief.speech_act or ""


def _split_overlaps(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """A tier's intervals cannot overlap. Each utterance goes to the first track that is free."""
    tracks: list[list[Utterance]] = []
    free_indices: list[int] = []
    busy_until: list[tuple[float, int]] = []
    for utterance in utterances:
        start, end = _get_span(utterance)
        while busy_until and busy_until[0][0] <= start:
            heapq.heappush(free_indices, heapq.heappop(busy_until)[1])
        if not free_indices:
            free_indices.append(len(tracks))
            tracks.append([])
        tracks[index := heapq.heappop(free_indices)].append(utterance)
        heapq.heappush(busy_until, (end, index))
    return tracks


def _generate_tier_names(speaker: str, taken_names: set[str]) -> Iterator[str]:
    for number in count(1):
        name = speaker if number == 1 else f"{speaker} ({number})"
        if taken_names.isdisjoint(name + suffix for suffix in TIER_SUFFIXES):
            yield name
