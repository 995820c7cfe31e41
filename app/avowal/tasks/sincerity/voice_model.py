"""A sincerity model whose members are linear in the voice vector."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from avowal.audio.clip import Floats
from avowal.bundles.bundle import Bundle
from avowal.runtime.base import Runtime
from avowal.tasks.predictor import check_finite
from avowal.tasks.sincerity.aggregation import Arrays
from avowal.tasks.sincerity.members import Scores
from avowal.tasks.sincerity.postprocess import SincerityOutput
from avowal.tasks.sincerity.preprocess import SincerityInput
from avowal.tasks.voice.encoder import VoiceEncoder
from avowal.tasks.voice.spec import VOICE_ROLE, VoiceSpec


class VoiceSincerityModel:
    def __init__(self, bundle: Bundle, spec: VoiceSpec, runtime: Runtime, base_models: Path | None) -> None:
        whisper = bundle.manifest.base_models["whisper"]
        self.encoder = VoiceEncoder(spec, whisper, bundle.get_path(VOICE_ROLE), runtime, base_models)
        self._arrays = bundle.load_arrays("weights")

    def __call__(self, inputs: Sequence[SincerityInput]) -> list[SincerityOutput]:
        vectors = self.encoder([item.voice for item in inputs if item.voice])
        # One row at a time, so that a score does not depend on its batch.
        outputs = [compute_voice_scores(vector.values, self._arrays) for vector in vectors]
        check_finite([scores for scores, _ in outputs])
        return [SincerityOutput(scores, float(delivery)) for scores, delivery in outputs]


def compute_voice_scores(vectors: Floats, arrays: Arrays) -> tuple[Scores, Scores]:
    """The members' scores, and the delivery score. The columns of `weights` are the members, ordinariness and delivery.

    Speech that sounds ordinary, and not performed, is seldom ironic, so it raises every member's score.
    """
    scores = (vectors @ arrays["weights"] + arrays["bias"]).astype(np.float64)
    return scores[..., :-2] + arrays["ordinary_shift"] * scores[..., -2:-1].clip(0, 1), scores[..., -1]
