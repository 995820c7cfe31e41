"""Determines from each channel's level over time which channels hold different speakers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avowal.audio.clip import SAMPLE_RATE, SILENCE_RMS, Floats
from avowal.audio.sounds import Sound
from avowal.formats.transcripts.cues import Cue

FRAMES_PER_SECOND = 20
FRAME_SAMPLES = SAMPLE_RATE // FRAMES_PER_SECOND
# Channels whose levels correlate more than this hold the same speech.
MIN_SAME_SPEECH_CORRELATION = 0.9
# Speech stays this many times above the channel's noise floor for this many frames. Hiss, hum and clicks do not.
MIN_SPEECH_TO_FLOOR_RATIO, MIN_SPEECH_FRAMES = 2, 3
NOISE_FLOOR_PERCENTILE = 20
MIN_STEADY_TO_FLOOR_RATIO = 3
# A frame is crosstalk up to this many times its expected level. A sound loses an end that has this many of them.
CROSSTALK_MARGIN, MIN_CROSSTALK_FRAMES = 2.5, 4
# If two channels' gains into each other have a larger product, levels do not tell crosstalk from direct speech.
MAX_ROUND_TRIP_GAIN = 0.1


def compute_levels(block: Floats) -> Floats:
    """From (time, channels) to (frames, channels). A last, partial frame is left out."""
    samples = block[: len(block) // FRAME_SAMPLES * FRAME_SAMPLES]
    frames = np.ascontiguousarray(samples.T).reshape(block.shape[1], -1, FRAME_SAMPLES)
    return np.asarray(np.nan_to_num(frames.std(axis=2).T))


class ChannelActivity:
    def __init__(self, levels: Floats) -> None:
        self._levels = levels
        audible = [channel for channel, column in enumerate(levels.T) if column.max(initial=0) >= SILENCE_RMS]
        self._floors = np.array([_compute_noise_floor(column) for column in levels.T], np.float32)
        # If every channel is stationary, none can be ruled out.
        self.active_channels = [channel for channel in audible if self._has_speech_dynamics(channel)] or audible
        # One for each speaker. Totals are rounded, so that of two equal channels the first is taken.
        self.speaker_channels: list[int] = []
        totals = levels.sum(axis=0)
        for channel in np.argsort(-np.round(4 * totals / totals.max(initial=1e-9)), kind="stable").tolist():
            is_copy = any(_is_correlated(levels, channel, other) for other in self.speaker_channels)
            if channel in self.active_channels and not is_copy:
                self.speaker_channels.append(channel)
        self.speaker_channels.sort()
        activity = np.maximum(levels - self._floors, 0).astype(np.float64)
        self._cumulative_activity = np.vstack([np.zeros(levels.shape[1]), activity.cumsum(axis=0)])

    def assign_channels(self, cues: Sequence[Cue]) -> list[int]:
        """Each cue's channel: as the transcript gives it, or where its speaker is most active."""
        given = {cue.channel for cue in cues}
        if len(given) > 1 and given <= set(self.speaker_channels):
            return [cue.channel or 0 for cue in cues]
        speaker_cues = defaultdict(list)
        for cue in cues:
            if cue.speaker or cue.channel is not None:
                speaker_cues[cue.speaker, cue.channel].append(cue)
        channel_by_speaker = {speaker: self._find_dominant_channel(group) for speaker, group in speaker_cues.items()}
        # A single tier, or speakers who all map to one channel, do not divide the call.
        if len(set(channel_by_speaker.values())) < 2:
            channel_by_speaker = {}
        return [channel_by_speaker.get((cue.speaker, cue.channel), self._find_dominant_channel([cue])) for cue in cues]

    def find_source_channel(self, channel: int) -> int:
        """The speaker channel of which `channel`, an active one, is a copy."""
        return next(other for other in (channel, *self.speaker_channels) if self._is_source(other, channel))

    def is_crosstalk(self, channel: int, start: float, end: float) -> bool:
        """Whether another speaker channel has the same speech at a higher level."""
        first, last = self._get_frame_range(start, end)
        if len(self.speaker_channels) == 1 or first == last:
            return False
        levels = self._levels[first:last]
        totals = levels.sum(axis=0)
        # An earlier channel wins a near tie, and the gap between the margins means that one is always kept.
        return any(
            totals[other] > totals[channel] * (0.8 if other < channel else 1.4)
            and _is_correlated(levels, channel, other)
            for other in self.speaker_channels
            if other != channel
        )

    def trim_crosstalk(self, channel: int, sound: Sound) -> Sound:
        """Without another speaker's speech that adjoins it before or after."""
        first, last = self._get_frame_range(*sound.span)
        if len(self.speaker_channels) == 1 or first == last:
            return sound
        levels = self._levels[first:last, channel]
        expected = np.pad(self._levels[first:last] @ self._crosstalk_gains[channel], 1, "edge")
        # The channels need not be in step.
        is_crosstalk = levels < CROSSTALK_MARGIN * sliding_window_view(expected, 3).max(axis=1)
        is_audible = levels > max(SILENCE_RMS, MIN_SPEECH_TO_FLOOR_RATIO * self._floors[channel])
        if not (direct := np.flatnonzero(is_audible & ~is_crosstalk).tolist()):
            return sound
        if (is_audible & is_crosstalk)[: direct[0]].sum() >= MIN_CROSSTALK_FRAMES:
            sound = sound._replace(start=(first + direct[0] - 1) * FRAME_SAMPLES)
        if (is_audible & is_crosstalk)[direct[-1] :].sum() >= MIN_CROSSTALK_FRAMES:
            sound = sound._replace(end=(first + direct[-1] + 2) * FRAME_SAMPLES)
        return sound

    @cached_property
    def _crosstalk_gains(self) -> Floats:
        """Indexed by channel and source: the share of the source's level that the channel has when that is loud."""
        gains = np.zeros((self._levels.shape[1],) * 2, np.float32)
        for source in self.speaker_channels:
            column = self._levels[:, source]
            loud = self._levels[column >= np.percentile(column[column >= SILENCE_RMS], 90)]
            # The lower quartile, since the speakers also overlap.
            gains[:, source] = np.percentile(loud / loud[:, [source]], 25, axis=0)
        return np.where(gains * gains.T < MAX_ROUND_TRIP_GAIN, gains, 0)

    def find_steady_sounds(self, channel: int, sounds: Sequence[Sound]) -> list[Sound]:
        """Each second outside `sounds` that is well above the channel's quietest one.

        A long tone or a piece of music is its own local noise floor, so `detect_sounds` misses it.
        """
        count = len(self._levels) // FRAMES_PER_SECOND
        levels = np.median(self._levels[: count * FRAMES_PER_SECOND, channel].reshape(count, FRAMES_PER_SECOND), axis=1)
        is_steady = levels > max(SILENCE_RMS, MIN_STEADY_TO_FLOOR_RATIO * levels.min(initial=np.inf) if sounds else 0)
        for sound in sounds:
            is_steady[sound.start // SAMPLE_RATE : -(-sound.end // SAMPLE_RATE)] = False
        # A single second is more likely to be the noise of a speaker's line.
        is_steady &= np.r_[is_steady, False][1:] | np.r_[False, is_steady][:-1]
        return [
            Sound(second * SAMPLE_RATE, (second + 1) * SAMPLE_RATE, 20 * np.log10(levels[second]).item(), False, False)
            for second in np.flatnonzero(is_steady).tolist()
        ]

    def _is_source(self, source: int, channel: int) -> bool:
        return source in self.speaker_channels and (source == channel or _is_correlated(self._levels, channel, source))

    def _has_speech_dynamics(self, channel: int) -> bool:
        column = self._levels[:, channel]
        if len(column) < MIN_SPEECH_FRAMES:
            return False
        sustained = sliding_window_view(column, MIN_SPEECH_FRAMES).min(axis=1).max()
        return bool(sustained > MIN_SPEECH_TO_FLOOR_RATIO * self._floors[channel])

    def _find_dominant_channel(self, cues: Sequence[Cue]) -> int:
        """The speaker channel that has the largest share of its activity inside `cues`."""
        if len(self.speaker_channels) == 1:
            return self.speaker_channels[0]
        firsts, lasts = np.array([self._get_frame_range(cue.start, cue.end) for cue in cues]).T
        cumulative = self._cumulative_activity
        shares = (cumulative[lasts] - cumulative[firsts]).sum(axis=0) / (cumulative[-1] + 1e-9)
        return max(self.speaker_channels, key=lambda channel: shares[channel])

    def _get_frame_range(self, start: float, end: float) -> tuple[int, int]:
        first, last = int(start * SAMPLE_RATE / FRAME_SAMPLES), int(end * SAMPLE_RATE / FRAME_SAMPLES) + 1
        return min(max(0, first), len(self._levels)), min(max(0, last), len(self._levels))


def _compute_noise_floor(levels: Floats) -> float:
    """Digital silence is left out: a channel may be muted for part of the time."""
    audible = levels[levels >= SILENCE_RMS / 2]
    return float(np.percentile(audible, NOISE_FLOOR_PERCENTILE)) if len(audible) else 0


def _is_correlated(levels: Floats, channel: int, other: int) -> bool:
    first, second = (levels[:, index] - levels[:, index].mean(dtype=np.float64) for index in (channel, other))
    return bool(first @ second >= MIN_SAME_SPEECH_CORRELATION * np.sqrt((first @ first) * (second @ second)))
