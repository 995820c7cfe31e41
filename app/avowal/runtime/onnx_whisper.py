"""Whisper on a CPU: three ONNX graphs and a beam search."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avowal.audio.clip import Floats
from avowal.audio.mel import WHISPER_WINDOW_STEPS
from avowal.runtime.base import Hypothesis, SpeechChunk, WhisperSource
from avowal.runtime.onnx_session import GRAPH_FILE, INPUT_NAME, Session, create_inference_session
from avowal.runtime.whisper_outputs import build_hypothesis, compute_log_softmax

PROJECTION_FILE, STEP_FILE = "projection.onnx", "step.onnx"
# The padding next to the speech depends on it, so this much is computed. The graphs store the rest.
COMPUTED_PADDING_STEPS = 100
# The decoder reads one stored frame in this many, with that many times the weight.
DECODER_PADDING_STRIDE = 12


@dataclass(frozen=True)
class _SearchWidth:
    beam_count: int
    # A beam that is this far below the best in log probability is dropped, so clear speech runs with one.
    threshold: float


# Beams share one read of the weights and of the audio's keys and values, which is most of a step's time.
# A clip has few frames to attend to, so a wide search costs it little. A recording's chunks are full.
CLIP_WIDTH, RECORDING_WIDTH = _SearchWidth(5, 4.0), _SearchWidth(2, 2.0)


@dataclass(frozen=True)
class _Beam:
    tokens: tuple[int, ...] = ()
    log_probability: float = 0
    # The alignment heads' weights at each step.
    attention: tuple[Floats, ...] = ()

    @property
    def mean_log_probability(self) -> float:
        return self.log_probability / (len(self.tokens) + 1)


class OnnxWhisper:
    def __init__(self, directory: Path, source: WhisperSource, threads: int) -> None:
        self._prompt = source.prompt
        # The stored padding starts after the example's speech.
        self._min_step_count = len(source.padding_example)
        self._encoder = Session(directory / GRAPH_FILE, threads)
        self._projection = create_inference_session(directory / PROJECTION_FILE, 1)
        self._step = create_inference_session(directory / STEP_FILE, 1)
        self._step_input_names = [node.name for node in self._step.get_inputs()]
        self._cache_count = len(self._projection.get_outputs())
        _, head_count, _, head_width = self._step.get_inputs()[-1].shape
        self._empty_cache = np.zeros((1, head_count, 0, head_width), np.float32)

    def transcribe(self, chunk: SpeechChunk) -> Hypothesis:
        step_count = min(WHISPER_WINDOW_STEPS, max(len(chunk.mel), self._min_step_count) + COMPUTED_PADDING_STEPS)
        frames = self._encoder(np.pad(chunk.mel, ((0, step_count - len(chunk.mel)), (0, 0)))[None])
        projections = self._projection.run(None, {INPUT_NAME: frames})
        is_stored = np.arange(projections[0].shape[-1]) >= frames.shape[1]
        audio_inputs = [is_stored * np.log(np.float32(DECODER_PADDING_STRIDE)), *projections]
        width = RECORDING_WIDTH if chunk.needs_times else CLIP_WIDTH
        best, first_logits = self._search(audio_inputs, chunk.max_tokens, width)
        attention = np.stack(best.attention)[..., : chunk.frame_count] if chunk.needs_times else None
        return build_hypothesis(self._prompt, list(best.tokens), best.log_probability, first_logits, attention)

    def _search(self, audio_inputs: list[Floats], max_tokens: int, width: _SearchWidth) -> tuple[_Beam, Floats]:
        """The beam with the best mean log probability, and the logits after the first prompt token."""
        prompt, caches = self._prompt, [self._empty_cache] * self._cache_count
        prompt_outputs = []
        for position, token in enumerate(prompt.tokens):
            logits, attention, *caches = self._run_step([token], position, audio_inputs, caches)
            prompt_outputs.append((logits[0].copy(), attention[0]))
        if not np.isfinite(logits).all():
            raise FloatingPointError("The decoder's logits are not finite.")
        logits[:, prompt.suppressed_at_start] = -np.inf
        beams = [_Beam(attention=tuple(weights for _, weights in prompt_outputs[:-1]))]
        finished: list[_Beam] = []
        for length in range(max_tokens + 1):
            logits[:, prompt.suppressed] = -np.inf
            log_probabilities = compute_log_softmax(logits[:, : prompt.end_of_text + 1])
            totals = log_probabilities + np.array([[beam.log_probability] for beam in beams], np.float32)
            extended: list[_Beam] = []
            parents = []
            for parent, token in _select_candidates(totals, width):
                is_finished = token == prompt.end_of_text or length == max_tokens
                tokens = beams[parent].tokens + (token,) * (not is_finished)
                beam = _Beam(tokens, float(totals[parent, token]), (*beams[parent].attention, attention[parent]))
                (finished if is_finished else extended).append(beam)
                parents += [parent] * (not is_finished)
            # A beam that ends early must not stop a more probable one.
            if not extended or any(
                beam.log_probability > extended[0].log_probability and len(beam.tokens) == length for beam in finished
            ):
                break
            if parents != list(range(len(beams))):
                caches = [cache[parents] for cache in caches]
            beams, last_tokens = extended, [beam.tokens[-1] for beam in extended]
            logits, attention, *caches = self._run_step(last_tokens, len(prompt.tokens) + length, audio_inputs, caches)
        return max(finished, key=lambda beam: beam.mean_log_probability), prompt_outputs[0][0]

    def _run_step(
        self, tokens: list[int], position: int, audio_inputs: list[Floats], caches: list[Floats]
    ) -> list[Floats]:
        inputs = np.array(tokens, np.int64), np.array([position], np.int64), *audio_inputs, *caches
        outputs: list[Floats] = self._step.run(None, dict(zip(self._step_input_names, inputs, strict=True)))
        return outputs


def _select_candidates(totals: Floats, width: _SearchWidth) -> list[tuple[int, int]]:
    """The best (beam, token) pairs, best first."""
    indices = np.flatnonzero(totals >= totals.max() - width.threshold)
    best_indices = indices[np.argsort(-totals.ravel()[indices])[: width.beam_count]]
    return [divmod(index, totals.shape[1]) for index in best_indices.tolist()]
