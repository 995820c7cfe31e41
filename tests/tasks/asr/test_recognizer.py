"""Pinning, the self-test and English-only models."""

from contextlib import closing

import pytest

from avowal.errors import SetupError
from avowal.settings import DEFAULT_SPEECH_MODEL, Device, RuntimeOptions
from avowal.tasks.asr.predictor import load_speech_recognizer
from avowal.tasks.asr.preprocess import SpeechRequest
from avowal.tasks.asr.spec import DEFAULT_MODEL, FILES, pin_recognizer
from support import load_sincerity_sample


def test_default_is_pinned_and_local_weights_change_the_key(tmp_path):
    assert pin_recognizer(DEFAULT_SPEECH_MODEL, RuntimeOptions()) == DEFAULT_MODEL
    (directory := tmp_path / "whisper-base").mkdir()
    for name in FILES:
        (directory / name).write_text("first")
    options = RuntimeOptions(base_models=tmp_path)
    first = pin_recognizer(DEFAULT_SPEECH_MODEL, options)
    (directory / "model.safetensors").write_text("second")
    hashes = {model.content_hash for model in (DEFAULT_MODEL, first, pin_recognizer(DEFAULT_SPEECH_MODEL, options))}
    assert len(hashes) == 3


def test_other_model_keeps_its_first_pin(tmp_path, monkeypatch):
    options = RuntimeOptions(cache_dir=tmp_path)
    monkeypatch.setattr(
        "avowal.bundles.hub.pin_model", lambda name, *_: DEFAULT_MODEL.model_copy(update={"name": name})
    )
    first = pin_recognizer("openai/whisper-small", options)
    monkeypatch.delattr("avowal.bundles.hub.pin_model")
    assert pin_recognizer("openai/whisper-small", options) == first


@pytest.mark.slow
def test_recognizer_that_misses_the_reference_words_is_not_served(registry, monkeypatch):
    monkeypatch.setattr("avowal.tasks.asr.predictor.REFERENCE_TEXT", "entirely different words")
    # Skips the float32 fallback, which would be compiled only to fail too.
    monkeypatch.setattr(
        "avowal.runtime.onnx.OnnxRuntime.is_reduced_precision",
        property(lambda _: False, lambda *_: None),
        raising=False,
    )
    with pytest.raises(SetupError, match=r"asr/openai/whisper-base .* failed its self-test"):
        load_speech_recognizer(DEFAULT_SPEECH_MODEL, RuntimeOptions(device=Device.CPU))


@pytest.mark.slow
def test_english_only_model_transcribes():
    with closing(load_speech_recognizer("openai/whisper-base.en", RuntimeOptions(device=Device.CPU))) as recognizer:
        [result] = recognizer.predict([SpeechRequest(load_sincerity_sample().samples, "recording")])
    assert "forgot about your birthday" in result.require_text()
    assert result.warnings == ()
    assert result.words[-1].end == pytest.approx(load_sincerity_sample().duration, abs=0.6)
