"""What the speaker model is made of. Stored in the bundle, so that serving matches training."""

from pydantic import BaseModel

from avowal.audio.mel import MelSpec


class SpeakerConfig(BaseModel, frozen=True, extra="forbid"):
    # Later layers cost more, and hold more of the words and less of the voice.
    layers: int = 1
    mel_bands: int = 80
    # The telephone band, so that wideband and narrowband recordings share one projection.
    max_frequency: float = 3800
    log10_dynamic_range: float = 6.5
    max_seconds: int = 3
    target_rms: float = 0.05

    @property
    def mel(self) -> MelSpec:
        return MelSpec(self.mel_bands, self.max_frequency, self.log10_dynamic_range, self.max_seconds)
