import numpy as np
import pytest

from avowal.audio.clip import SAMPLE_RATE, Clip
from avowal.audio.decode import decode
from avowal.audio.sounds import FRAME_SAMPLES, MAX_SOUND_FRAMES, Sound, detect_sounds, remove_background
from support import load_belief_sample, mix_channels

DOUBT = load_belief_sample()


def measure_speech_seconds(samples, start=0, end=np.inf):
    spans = [sound.span for sound in remove_background(detect_sounds(samples)) if sound.is_speech]
    return sum(last - first for first, last in spans if start <= first < end)


def test_telephone_speech_has_high_recall(corpora):
    clips = [decode(path.read_bytes(), 120) for path in sorted((corpora / "cb-prosody/audio").iterdir())[::5]]
    assert np.mean([measure_speech_seconds(clip.samples) / clip.duration for clip in clips]) > 0.85


@pytest.mark.parametrize("gain", [0.1, 0.01])
def test_quiet_speech_is_found_beside_loud_speech_and_a_transient(gain):
    samples = mix_channels(12, (1, 0, DOUBT), (5.5, 0, Clip(gain * DOUBT.samples)))[:, 0]
    samples[5 * SAMPLE_RATE :][:800] = np.random.default_rng(0).uniform(-1, 1, 800)
    assert measure_speech_seconds(samples, start=4.9) == pytest.approx(measure_speech_seconds(DOUBT.samples), abs=0.5)


def test_long_speech_is_split_into_short_ordered_sounds():
    sounds = detect_sounds(np.tile(DOUBT.samples[4000:-8000], 8))
    bounds = [sample for sound in sounds for sample in (sound.start, sound.end)]
    assert bounds == sorted(bounds)
    assert max(sound.length for sound in sounds) <= MAX_SOUND_FRAMES * FRAME_SAMPLES
    assert sum(sound.length for sound in sounds) > 0.85 * bounds[-1]


def test_busy_tone_is_sound_but_not_speech():
    time = np.arange(160_000, dtype=np.float32)
    sounds = detect_sounds(np.sin(0.17 * time) * (time // 8000 % 2))
    assert [sound.is_speech for sound in sounds] == [False] * 10


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(100), np.zeros(99_999), np.full(5000, np.nan)])
def test_silence_has_no_sounds(samples):
    assert detect_sounds(samples.astype(np.float32)) == []


def test_faint_sound_is_background_unless_a_speaker_is_as_quiet():
    loud, quiet = Sound(0, 9000, -20, True), Sound(90_000, 99_000, -55, True)
    faint = Sound(40_000, 45_000, -60, is_speech=True, is_certain=False)
    assert list(remove_background([loud, faint])) == [loud]
    assert list(remove_background([loud, faint, quiet])) == [loud, faint, quiet]
