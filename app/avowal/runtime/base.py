"""What a task asks of a runtime. Nothing here imports torch, so a warm cache serves without it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from avowal.audio.clip import Floats
from avowal.audio.mel import MelSpec
from avowal.runtime.arrays import Array

if TYPE_CHECKING:
    from avowal.runtime.encoders import Encoder, Head

# One encoder input, shaped (steps, channels); or a waveform, if the runtime computes log-mels itself.
Segment = NDArray[Any]
# From frames (clips, frames, width) and a 0/1 mask (clips, frames, 1) to an array for each clip. Padding is zero.
Reducer = Callable[[Array, Array], Array]
# Starts on each clip's segments at once, and returns an iterator that waits for each clip's reduced frames.
BatchEncoder = Callable[[Sequence[Sequence[Segment]]], Iterator[Floats]]


@dataclass(frozen=True)
class EncoderSource:
    # Names the compiled artifact. It must change whenever the weights or the ranges do.
    key: str
    build: Callable[[], Encoder]
    max_steps: int
    max_segments: int = 1
    mel: MelSpec | None = None
    # The input ranges of its linear layers, if it is accurate enough in int8.
    load_ranges: Callable[[], Mapping[str, Floats]] | None = None


@dataclass(frozen=True)
class HeadSource:
    """A small network that runs in float32."""

    key: str
    build: Callable[[], Head]


@dataclass(frozen=True)
class WhisperPrompt:
    """The token ids that decoding needs."""

    tokens: tuple[int, ...]
    end_of_text: int
    no_speech: int
    # None for an English-only model.
    english: int | None
    languages: tuple[int, ...]
    # Tokens that are never generated, and those that are not generated first.
    suppressed: list[int]
    suppressed_at_start: list[int]


@dataclass(frozen=True)
class WhisperSource:
    key: str
    locate: Callable[[], Path]
    prompt: WhisperPrompt
    # The (layer, head) pairs of the decoder whose attention follows the time of each token.
    alignment_heads: Sequence[tuple[int, int]]
    # The log-mel of a short sentence. A runtime may reuse the states of its padding, so `key` must cover it.
    padding_example: Floats


@dataclass(frozen=True)
class SpeechChunk:
    """At most 30 s of log-mel frames, shaped (frames, bands)."""

    mel: Floats
    max_tokens: int
    needs_times: bool

    @property
    def frame_count(self) -> int:
        """The encoder's output frames that are not padding."""
        return max(1, len(self.mel) // 2)


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]
    # Seconds from the chunk's start: each token's start, then the last one's end. Empty unless requested.
    token_times: list[float]
    mean_log_probability: float
    no_speech_probability: float
    english_probability: float


Transcriber = Callable[[Sequence[SpeechChunk]], list[Hypothesis]]


class Runtime(Protocol):
    """One for each loaded model. Any number of threads may call what it loads."""

    computes_log_mel: bool
    # Seconds of audio in one batch.
    batch_seconds: float

    @property
    def description(self) -> str: ...

    @property
    def is_reduced_precision(self) -> bool: ...

    def load_encoder(self, source: EncoderSource, reduce: Reducer) -> BatchEncoder: ...

    def load_head(self, source: HeadSource) -> tuple[Callable[[Floats], Floats], int]:
        """The function, and its input width."""

    def load_transcriber(self, source: WhisperSource) -> Transcriber: ...

    def copy_to_device(self, array: NDArray[Any]) -> Array:
        """For the constants that a reducer uses."""

    def map_on_host[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """For NumPy work beside the encoders, on the runtime's threads."""

    def close(self) -> None: ...
