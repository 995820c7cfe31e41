"""Hears doubt in the voice, and decides whether it bears on the statement."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from avowal.bundles.bundle import Bundle
from avowal.results import SpeechAct
from avowal.runtime.base import Runtime
from avowal.tasks.belief.claims import CLAIMING_ACTS, FoundClaim
from avowal.tasks.belief.spec import VOICE_HEAD_ROLE, VoiceHeadSpec
from avowal.tasks.predictor import check_finite
from avowal.tasks.voice.encoder import VoiceEncoder, VoiceInput, VoiceVector
from avowal.tasks.voice.spec import VOICE_ROLE

# A tag such as "right" or "you know" may follow the claim.
MAX_WORDS_AFTER_CLAIM = 2


class VoiceOutput(NamedTuple):
    doubt_logit: float
    vector: VoiceVector | None = None


class VoiceHead:
    def __init__(self, bundle: Bundle, spec: VoiceHeadSpec, runtime: Runtime, base_models: Path | None) -> None:
        whisper = bundle.manifest.base_models["audio"]
        self.encoder = VoiceEncoder(spec.encoder, whisper, bundle.get_path(VOICE_ROLE), runtime, base_models)
        self._arrays = bundle.load_arrays(VOICE_HEAD_ROLE)

    def __call__(self, inputs: Sequence[VoiceInput | None]) -> Iterator[VoiceOutput | None]:
        """Starts at once, like a `BatchEncoder`."""
        vectors = self.encoder([item for item in inputs if item])
        return (self._compute_output(next(vectors)) if item else None for item in inputs)

    def _compute_output(self, vector: VoiceVector) -> VoiceOutput:
        check_finite(logit := float(vector.values @ self._arrays["weights"] + self._arrays["bias"]))
        return VoiceOutput(logit, vector)


def is_voice_relevant(text: str, claim: FoundClaim | None, speech_act: SpeechAct) -> bool:
    """The head hears how the utterance ends, so the claim must be there.

    A question's rise is grammar, an answer's invites the next turn, and "I don't think so" doubts already.
    """
    if not claim or speech_act not in CLAIMING_ACTS:
        return False
    return claim.score > 0 and len(text[claim.span[1] :].split()) <= MAX_WORDS_AFTER_CLAIM
