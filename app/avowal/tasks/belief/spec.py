"""What a belief network is made of. Stored in the bundle, so that serving matches training."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field

from avowal.audio.clip import AudioNormalization
from avowal.audio.mel import MelSpec
from avowal.tasks.voice.spec import VoiceSpec

Branch = Literal["text", "audio", "opensmile"]
IS09_FUNCTIONAL_COUNT = 384
# The role of the bundle's file that has the `weights` and `bias` of the logit of doubt.
VOICE_HEAD_ROLE = "voice_head"


class BranchSpec(BaseModel, frozen=True, extra="forbid"):
    tuning: Literal["frozen", "adapters", "full"] = "frozen"
    # `first` is the first token alone. `salience` weights the tokens' scores, and needs `finds_claims`.
    pooling: Literal["mean", "max", "first", "salience"] = "mean"
    # Whether the pooled vector is standardised, by the training clips, before the head.
    standardised: bool = False
    # `nli` starts as the base model's entailment logit less its contradiction logit. `none` passes a score through.
    head: Literal["mlp", "ridge", "forest", "nli", "none"] = "mlp"
    # Its head's weight in late fusion; None is an equal share.
    weight: float | None = None


class PretrainedSpec(BranchSpec, frozen=True):
    base_model: str
    adapter_rank: int = 8


class TextSpec(PretrainedSpec, frozen=True):
    max_tokens: int = 512
    takes_proposition: bool = False
    # These two need bundle format 2, so their defaults are not stored.
    # Only this many of the last layers get adapters; None is all of them.
    tuned_layers: int | None = Field(None, exclude_if=lambda value: value is None)
    # The encoder gives each token's score and tags, and the speech act: see `channels`.
    finds_claims: bool = Field(False, exclude_if=lambda value: not value)


class AudioSpec(PretrainedSpec, frozen=True):
    # Whisper reads a log-mel spectrogram; wav2vec2 and HuBERT read the waveform.
    reads: Literal["mel", "waveform"] = "mel"
    # Keep only the first layers; None keeps them all.
    layers: int | None = None
    mel_bands: int = 80
    max_frequency: float = 8000.0
    window_seconds: int = 30

    @property
    def mel(self) -> MelSpec | None:
        spec = MelSpec(self.mel_bands, self.max_frequency, window_seconds=self.window_seconds)
        return spec if self.reads == "mel" else None


class SmileSpec(BranchSpec, frozen=True):
    conditioning: AudioNormalization = AudioNormalization(level="peak")
    # Indices into the IS09 functionals.
    selected: tuple[int, ...] = tuple(range(IS09_FUNCTIONAL_COUNT))


class NetworkSpec(BaseModel, frozen=True, extra="forbid"):
    text: TextSpec | None = None
    audio: AudioSpec | None = None
    opensmile: SmileSpec | None = None
    fusion: Literal["late", "early"] = "late"
    conditioning: AudioNormalization = AudioNormalization(level="rms", target=0.05)
    # As in the paper: pad every input to its limit, and pool over the padding too.
    padded: bool = False

    @property
    def branches(self) -> dict[Branch, BranchSpec]:
        specs: dict[Branch, BranchSpec | None] = {"text": self.text, "audio": self.audio, "opensmile": self.opensmile}
        return {branch: spec for branch, spec in specs.items() if spec}

    @property
    def pretrained(self) -> dict[Branch, PretrainedSpec]:
        return {branch: spec for branch, spec in self.branches.items() if isinstance(spec, PretrainedSpec)}

    @property
    def finds_claims(self) -> bool:
        return bool(self.text and self.text.finds_claims)

    @property
    def outputs(self) -> list[str]:
        """The columns of the network's output. Early fusion has no score for a single branch."""
        return ["belief", *(self.branches if self.fusion == "late" else ())]


class RaterSpec(BaseModel, frozen=True, extra="forbid"):
    # The version of the bundle in the subdirectory `rater`.
    version: str
    # Its share of the text's score.
    weight: float


class VoiceFusion(BaseModel, frozen=True, extra="forbid"):
    """From the voice head's logit of doubt to the factor that multiplies the text's score."""

    # The factor is 1 up to the first logit, and falls linearly to `min_gain` at the second.
    logits: tuple[float, float]
    min_gain: float

    def compute_gain(self, logit: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.interp(np.asarray(logit), self.logits, (1, self.min_gain)))


class VoiceHeadSpec(BaseModel, frozen=True, extra="forbid"):
    encoder: VoiceSpec
    fusion: VoiceFusion


class BeliefConfig(BaseModel, frozen=True, extra="forbid"):
    network: NetworkSpec
    # The 5th and 95th percentiles of rating minus score, out of fold.
    residuals: tuple[float, float]
    # The encoders that export found accurate enough in int8.
    int8: tuple[Branch, ...] = ()
    # It needs bundle format 2, so its default is not stored.
    rater: RaterSpec | None = Field(None, exclude_if=lambda value: value is None)
    # In place of an audio branch, for a network that finds claims. It needs bundle format 3.
    voice: VoiceHeadSpec | None = Field(None, exclude_if=lambda value: value is None)
