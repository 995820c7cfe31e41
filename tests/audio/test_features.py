import numpy as np
import opensmile
import pytest
from transformers import WhisperFeatureExtractor

from avowal.audio import smile
from avowal.audio.clip import SAMPLE_RATE, AudioNormalization, Clip
from avowal.audio.mel import compute_log_mel
from support import load_belief_sample, make_voiced_signal


def test_log_mel_matches_whisper_feature_extractor():
    samples = load_belief_sample().samples
    expected = WhisperFeatureExtractor()(samples, sampling_rate=SAMPLE_RATE, padding="longest").input_features[0]
    np.testing.assert_allclose(compute_log_mel(samples, 80), expected.T, atol=1e-3)


def test_log_mel_ignores_signal_above_max_frequency():
    samples = make_voiced_signal(1)
    tone = (0.1 * np.sin(2 * np.pi * 6000 * np.arange(len(samples)) / SAMPLE_RATE)).astype(np.float32)
    assert np.abs(compute_log_mel(samples + tone, 80, 3800) - compute_log_mel(samples, 80, 3800))[2:-2].max() < 0.01
    assert np.abs(compute_log_mel(samples + tone, 80) - compute_log_mel(samples, 80)).max() > 0.3


@pytest.mark.parametrize(
    ("name", "feature_set", "widths"),
    [
        ("is09", "IS09", (16, 384)),
        ("is10", "IS10", (38, 1582)),
        ("compare", "ComParE_2016", (65, 6373)),
        ("egemaps", "eGeMAPSv02", (23, 88)),
    ],
)
def test_single_pass_equals_opensmile_public_api(name, feature_set, widths):
    samples = load_belief_sample().samples[:24_000]
    descriptors = smile.extract_descriptors(samples, name)
    frames, functionals = (
        opensmile.Smile(opensmile.FeatureSet[feature_set], level).process_signal(samples, SAMPLE_RATE)
        for level in (opensmile.FeatureLevel.LowLevelDescriptors, opensmile.FeatureLevel.Functionals)
    )
    assert (descriptors.frames.shape[1], len(descriptors.functionals)) == widths
    np.testing.assert_array_equal(descriptors.frames, frames.filter(regex="^(?!F[23]bandwidth)"))
    np.testing.assert_array_equal(descriptors.functionals, functionals.iloc[0])
    np.testing.assert_array_equal(smile.extract_descriptors(samples, name, frames_only=True).frames, descriptors.frames)
    assert smile.get_functional_names(name) == list(functionals.columns)


def test_configurations_are_read_from_a_non_ascii_directory(tmp_path, monkeypatch):
    expected = smile.extract_descriptors(make_voiced_signal(0.5), "compare").frames
    directory = tmp_path / "données"
    directory.mkdir()
    (directory / "core").symlink_to(smile._locate_core())
    (directory / "configs").symlink_to(smile._COMPARE_FRAMES.parent)
    monkeypatch.setattr(smile, "_locate_core", lambda: directory / "core")
    monkeypatch.setattr(smile, "_COMPARE_FRAMES", directory / "configs" / smile._COMPARE_FRAMES.name)
    np.testing.assert_array_equal(
        smile.extract_descriptors(make_voiced_signal(0.5), "compare", frames_only=True).frames, expected
    )


def test_full_scale_sample_does_not_overflow():
    samples, below_full_scale = make_voiced_signal(0.5), make_voiced_signal(0.5)
    samples[4000], below_full_scale[4000] = 1.0, 32767 / 32768
    np.testing.assert_array_equal(
        smile.extract_descriptors(samples, "is09").functionals,
        smile.extract_descriptors(below_full_scale, "is09").functionals,
    )


@pytest.mark.parametrize("name", ["is09", "is10", "compare", "egemaps"])
def test_minimum_length_clip_has_finite_features(name):
    normalization = AudioNormalization(level="peak")
    descriptors = smile.extract_descriptors(
        normalization.apply(Clip(make_voiced_signal(normalization.min_seconds))), name
    )
    assert np.isfinite(descriptors.frames).all()
    assert np.isfinite(descriptors.functionals).all()
