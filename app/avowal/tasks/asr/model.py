"""Transcribes the chunks of a batch of inputs together, and decodes again in halves any that fails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.mel import HOP_LENGTH
from avowal.runtime.base import Hypothesis, Runtime, SpeechChunk, WhisperSource
from avowal.tasks.asr.preprocess import SpeechInput
from avowal.tasks.predictor import check_finite

# A repetition loop is a sequence of tokens that occurs this many times in a row, and covers this many tokens.
MIN_LOOP_REPEATS, MIN_LOOP_TOKENS = 3, 16
MAX_SPLIT_DEPTH = 3
# In log-mel steps of 10 ms.
MIN_STEPS_TO_SPLIT, PAUSE_STEPS = 200, 15


@dataclass(frozen=True)
class DecodedPart:
    chunk_index: int
    offset_seconds: float
    hypothesis: Hypothesis
    # Decoding looped or reached the token limit every time.
    has_failed: bool


@dataclass(frozen=True)
class _PendingPart:
    input_index: int
    chunk_index: int
    offset_steps: int
    chunk: SpeechChunk


class SpeechModel:
    def __init__(self, source: WhisperSource, runtime: Runtime) -> None:
        self._transcribe = runtime.load_transcriber(source)

    def __call__(self, inputs: Sequence[SpeechInput]) -> list[list[DecodedPart]]:
        outputs: list[list[DecodedPart]] = [[] for _ in inputs]
        pending = [
            _PendingPart(input_index, chunk_index, 0, chunk)
            for input_index, item in enumerate(inputs)
            for chunk_index, chunk in enumerate(item.chunks)
        ]
        for depth in range(MAX_SPLIT_DEPTH + 1):
            parts, pending = pending, []
            for part, hypothesis in zip(parts, self._transcribe([part.chunk for part in parts]), strict=True):
                check_finite([hypothesis.no_speech_probability, hypothesis.mean_log_probability])
                has_failed = len(hypothesis.tokens) >= part.chunk.max_tokens or has_loop(hypothesis.tokens)
                can_split = len(part.chunk.mel) >= MIN_STEPS_TO_SPLIT and inputs[part.input_index].kind != "doubtful"
                if has_failed and can_split and depth < MAX_SPLIT_DEPTH:
                    pending += _split_part(part)
                else:
                    offset = part.offset_steps * HOP_LENGTH / SAMPLE_RATE
                    outputs[part.input_index].append(DecodedPart(part.chunk_index, offset, hypothesis, has_failed))
        return [sorted(parts, key=lambda part: (part.chunk_index, part.offset_seconds)) for parts in outputs]


def has_loop(tokens: Sequence[int]) -> bool:
    array = np.array(tokens)
    for period in range(1, len(array) // MIN_LOOP_REPEATS + 1):
        mismatches = np.flatnonzero(np.r_[True, array[period:] != array[:-period], True])
        if np.diff(mismatches).max() - 1 + period >= max(MIN_LOOP_TOKENS, MIN_LOOP_REPEATS * period):
            return True
    return False


def _split_part(part: _PendingPart) -> list[_PendingPart]:
    """At the quietest moment of the middle half."""
    mel, margin = part.chunk.mel, len(part.chunk.mel) // 4
    levels = np.convolve(mel.mean(axis=1), np.ones(PAUSE_STEPS), "same")
    boundary = margin + int(levels[margin:-margin].argmin())
    return [
        replace(part, offset_steps=part.offset_steps + first, chunk=replace(part.chunk, mel=mel[first:last]))
        for first, last in ((0, boundary), (boundary, len(mel)))
    ]
