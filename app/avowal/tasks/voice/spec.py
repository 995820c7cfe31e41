"""How a clip becomes a voice vector. Stored in the bundle, so that serving matches training."""

from pydantic import BaseModel

from avowal.audio.clip import AudioNormalization
from avowal.audio.mel import MelSpec

# The role of the bundle's file that has the pitch probe and the int8 input ranges, and the prefixes of their names.
VOICE_ROLE, PROBE_PREFIX, RANGES_PREFIX = "voice", "probe.", "ranges."


class VoiceSpec(BaseModel, frozen=True, extra="forbid"):
    layers: int = 3
    conditioning: AudioNormalization = AudioNormalization(level="rms", target=0.05, trim_db=45)
    mel_bands: int = 80
    # The telephone band, so that wideband and narrowband recordings are heard alike.
    max_frequency: float = 3800
    log10_dynamic_range: float = 6.5
    # Attention's cost grows with the square of this, and few training clips are longer.
    window_seconds: int = 10

    @property
    def mel(self) -> MelSpec:
        return MelSpec(self.mel_bands, self.max_frequency, self.log10_dynamic_range, self.window_seconds)
