"""What a sincerity classifier is made of. Stored in the bundle, so that serving matches training."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from avowal.audio.clip import AudioNormalization
from avowal.audio.mel import MelSpec
from avowal.results import FusionRule
from avowal.tasks.voice.spec import VoiceSpec

# openSMILE's sets, and the frames after each of Whisper's first four encoder layers.
DescriptorSet = Literal["is10", "compare", "egemaps", "whisper1", "whisper2", "whisper3", "whisper4"]
Classifier = Literal["lr", "svm", "rf", "ridge"]


def get_whisper_layers(sets: Iterable[DescriptorSet]) -> dict[DescriptorSet, int]:
    """The layer number, from 1, of each set that is Whisper's."""
    return {name: int(name.removeprefix("whisper")) for name in sets if name.startswith("whisper")}


class _Strict(BaseModel, frozen=True, extra="forbid"):
    pass


class Functionals(_Strict, frozen=True):
    kind: Literal["funcs"] = "funcs"


class AudioWords(_Strict, frozen=True):
    kind: Literal["boaw"] = "boaw"
    words: int
    assignments: int
    normalisation: Literal["log", "frequency"]


class FisherVector(_Strict, frozen=True):
    kind: Literal["fv"] = "fv"
    gaussians: int


Aggregation = Annotated[Functionals | AudioWords | FisherVector, Field(discriminator="kind")]


class Calibration(_Strict, frozen=True):
    """probability = sigmoid(slope * score), for scores clipped to those seen on held-out speakers."""

    slope: float
    limit: float


class MemberSpec(_Strict, frozen=True):
    descriptors: DescriptorSet
    aggregation: Aggregation
    classifier: Classifier
    # As chosen in training; serving does not need them.
    parameters: dict[str, float]
    calibration: Calibration

    @property
    def name(self) -> str:
        return f"{self.aggregation.kind}-{self.descriptors}-{self.classifier}"


class FusionSpec(_Strict, frozen=True):
    calibration: Calibration
    # The probability of the label from which held-out predictions were right 75% of the time, if any.
    confident_from: float | None


class Preprocessing(_Strict, frozen=True):
    opensmile: AudioNormalization = AudioNormalization(level="peak")
    whisper: AudioNormalization = AudioNormalization(level="rms", target=0.05, trim_db=45)
    mel_bands: int = 80
    # Codecs and denoisers change the faintest and the highest sound most, so the encoder does not get it.
    max_frequency: float = 7000
    decades_kept: float = 6.5
    window_seconds: int = 30

    @property
    def mel(self) -> MelSpec:
        return MelSpec(self.mel_bands, self.max_frequency, self.decades_kept, self.window_seconds)


class SincerityConfig(_Strict, frozen=True):
    preprocessing: Preprocessing = Preprocessing()
    members: list[MemberSpec]
    fusions: dict[FusionRule, FusionSpec]
    # If set, it replaces `preprocessing`, and the members read the voice vector. It needs bundle format 3.
    voice: VoiceSpec | None = Field(None, exclude_if=lambda value: value is None)
