"""A recording, and what each pass over it has found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, get_args

import numpy as np

from avowal.audio.clip import SAMPLE_RATE, Clip
from avowal.audio.decode import AudioStreamReader, check_channel
from avowal.audio.segments import iterate_windows
from avowal.audio.sounds import Sound
from avowal.errors import InputError
from avowal.formats.rttm import read_rttm
from avowal.formats.transcripts.cues import Cue, Transcript
from avowal.pipeline.channels import ChannelActivity, compute_levels
from avowal.pipeline.clustering import MAX_CLUSTER_COUNT
from avowal.pipeline.segmentation import TextUtterance
from avowal.results import Notice, Segmentation, TranscriptSource
from avowal.settings import Limits

# Word times are tight, and would clip the first and last sounds.
PADDING_SECONDS = 0.15

SENTENCE_FRAGMENT = Notice(
    code="sentence_fragment",
    detail="A long pause or another speaker interrupts this sentence. Read its belief with the other part's.",
)


@dataclass(frozen=True)
class RecordingOptions:
    channel: int | None = None
    segmentation: Segmentation = "sentences"
    # Selects among the media files that an ELAN transcript links, and the recordings of an RTTM file.
    audio_name: str = ""
    # For a transcript that is a workbook.
    sheet: str | None = None
    # Their number as text, or the content of an RTTM file.
    speakers: bytes | None = None
    # Every utterance is rated against it.
    proposition: str | None = None
    # It applies to each task that has a model of that name.
    model: str | None = None

    def __post_init__(self) -> None:
        if self.segmentation not in get_args(Segmentation):
            raise InputError("field_invalid", "segmentation must be sentences or cues.")


@dataclass(frozen=True)
class UtteranceInput:
    cue: Cue
    channel: int
    source: TranscriptSource
    # None if there is only a transcript.
    audio: Clip | InputError | None


class Recording:
    """`scan_audio`, `diarize_recording` and `plan_utterances` fill it, in that order."""

    def __init__(
        self, file: BinaryIO | None, transcript: Transcript | None, options: RecordingOptions, limits: Limits
    ) -> None:
        if file is not None:
            self.reader = AudioStreamReader(file, limits.max_recording_hours * 3600, fill_gaps=True)
        self.has_audio, self.transcript = file is not None, transcript
        self.options, self.limits = options, limits
        # Each with its channel, if there is a transcript.
        self.utterances: list[tuple[TextUtterance, int]] = []
        self.speaker_count, self.given_turns = _parse_speakers(options)
        # By channel. Empty if the transcript names its speakers.
        self.turns: dict[int, list[Cue]] = {}
        # By channel, if there is no transcript.
        self.sounds: dict[int, list[Sound]] = {}
        self.duration = self.unrecognized_seconds = 0.0
        # What the input has that gets no row, or was not used.
        self.warnings: list[Notice] = []

    def scan_audio(self) -> Iterator[None]:
        """Reads it all, so that a file is refused before any result. Yields often, so that a caller can stop."""
        channel, levels = self.options.channel, []
        for window in iterate_windows(self.reader):
            check_channel(channel, window.shape[1])
            levels.append(compute_levels(window))
            self.duration += len(window) / SAMPLE_RATE
            yield
        self.activity = ChannelActivity(np.concatenate(levels))
        if not (active := self.activity.active_channels):
            raise InputError("audio_silent", "The recording is silent. Check the microphone.")
        if channel is not None and channel not in active:
            cause = f"Channel {channel} holds only silence or steady noise"
            raise InputError("audio_silent", f"{cause}. The speech is on channel {', '.join(map(str, active))}.")

    @property
    def selected_channels(self) -> list[int]:
        return self.activity.speaker_channels if self.options.channel is None else [self.options.channel]

    @property
    def has_names(self) -> bool:
        return bool(self.transcript and any(cue.speaker for cue in self.transcript.cues))

    def warn(self, code: str, detail: str) -> None:
        self.warnings.append(Notice(code=code, detail=detail))


def _parse_speakers(options: RecordingOptions) -> tuple[int | None, list[Cue]]:
    """Their number, or their turns."""
    if options.speakers is None:
        return None, []
    if not re.fullmatch(rb"\s*[+-]?\d{1,9}\s*", options.speakers):
        return None, read_rttm(options.speakers, options.audio_name)
    if not 1 <= (count := int(options.speakers)) <= MAX_CLUSTER_COUNT:
        raise InputError("speakers_invalid", f"The number of speakers must be from 1 to {MAX_CLUSTER_COUNT}.")
    return count, []
