import numpy as np
import pytest

from avowal.audio.clip import SAMPLE_RATE, Clip
from avowal.audio.speech_check import contains_speech
from avowal.errors import InputError
from avowal_training.channels import apply_noisy_telephone
from support import load_belief_sample

TIME = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
NOISE = np.random.default_rng(0).standard_normal(len(TIME))


def make_tone(*frequencies):
    return sum(np.sin(2 * np.pi * frequency * TIME) for frequency in frequencies)


NON_SPEECH = {
    "hum": make_tone(50),
    "low tone": make_tone(150),
    "high tone": make_tone(1000),
    "chord": make_tone(262, 330, 392),
    "key presses": make_tone(697, 1209) * (TIME % 0.3 < 0.15),
    "noise": NOISE,
    "pulsing noise": NOISE * (1 + np.sin(25 * TIME)),
    "clicks": NOISE * (TIME % 0.5 < 0.01),
}


@pytest.mark.parametrize("name", NON_SPEECH)
def test_tones_and_noise_are_not_speech(name):
    assert not contains_speech(Clip((0.1 * NON_SPEECH[name]).astype(np.float32)))


@pytest.mark.parametrize("gain", [1, 0.01])
@pytest.mark.parametrize("seconds", [0.4, 3])
def test_speech_is_found_at_any_level_and_length(gain, seconds):
    word = gain * load_belief_sample().samples[: round(seconds * SAMPLE_RATE)]
    assert contains_speech(Clip(word))
    assert contains_speech(Clip(apply_noisy_telephone(word, np.random.default_rng(0))))


def test_speech_is_found_beside_a_louder_tone():
    assert contains_speech(Clip(np.append(0.9 * make_tone(440), 0.1 * load_belief_sample().samples).astype(np.float32)))


def test_silence_raises_audio_silent():
    with pytest.raises(InputError, match="silent"):
        contains_speech(Clip(np.zeros(SAMPLE_RATE, np.float32)))
