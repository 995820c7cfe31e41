"""The recognizer's compiled encoder, on the real base model."""

import numpy as np
import pytest

from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.mel import WHISPER_WINDOW_STEPS, compute_log_mel
from avowal.audio.sounds import Sound
from avowal.bundles import hub
from avowal.runtime.artifact_cache import get_artifact_directory
from avowal.runtime.onnx_session import GRAPH_FILE, MIN_MULTI_THREAD_INPUT_SIZE, Session
from avowal.runtime.onnx_whisper import COMPUTED_PADDING_STEPS
from avowal.settings import RuntimeOptions
from avowal.tasks.asr.postprocess import DOUBTFUL_MAX_NO_SPEECH_PROBABILITY
from avowal.tasks.asr.predictor import compute_recognizer_key
from avowal.tasks.asr.preprocess import WHISPER_WINDOW_SAMPLES, SpeechRequest
from avowal.tasks.asr.spec import DEFAULT_MODEL
from support import load_belief_sample, load_sincerity_sample


@pytest.fixture(scope="module")
def graph_path(registry):
    return (
        get_artifact_directory(RuntimeOptions().cache_dir, f"{compute_recognizer_key(DEFAULT_MODEL)}-int8") / GRAPH_FILE
    )


def compute_full_window(clip):
    return compute_log_mel(np.resize(clip.samples, WHISPER_WINDOW_SAMPLES), 80)[None]


def test_large_input_gives_identical_output_on_one_thread_and_on_many(graph_path):
    inputs = compute_full_window(load_belief_sample())
    assert inputs.size > MIN_MULTI_THREAD_INPUT_SIZE
    np.testing.assert_array_equal(Session(graph_path, threads=3)(inputs), Session(graph_path)(inputs))


def test_stored_padding_gives_the_frames_of_computed_padding(graph_path):
    mel, session = compute_log_mel(load_sincerity_sample().samples, 80), Session(graph_path)
    stored, computed = (
        session(np.pad(mel, ((0, padding_steps), (0, 0)))[None])[:, : len(mel) // 2]
        for padding_steps in (COMPUTED_PADDING_STEPS, WHISPER_WINDOW_STEPS - len(mel))
    )
    assert np.linalg.norm(stored - computed) < 0.1 * np.linalg.norm(computed)


@pytest.mark.parametrize("seconds", [0.3, 1, 29.5, 30])
def test_padding_example_does_not_reach_a_chunk_without_speech(registry, seconds):
    [runner] = registry.get_runners("asr")
    noise = np.random.default_rng(0).normal(0, 0.1, round(seconds * SAMPLE_RATE)).astype(np.float32)
    request = SpeechRequest(noise, "doubtful", [Sound(0, len(noise), -20, is_speech=False)])
    [[part]] = runner.predictor.model([runner.predictor.processors.preprocess(request)])
    assert part.hypothesis.no_speech_probability > DOUBTFUL_MAX_NO_SPEECH_PROBABILITY
    assert not runner.predictor.predict([request])[0].words


def test_int8_encoder_is_close_to_float32(graph_path):
    import torch

    from avowal.runtime.encoders import WhisperEncoder

    inputs, session = compute_full_window(load_belief_sample()), Session(graph_path)
    encoder = WhisperEncoder(hub.fetch_models({"speech": DEFAULT_MODEL}, None)["speech"]).eval()
    with torch.no_grad():
        expected = encoder(torch.from_numpy(inputs)).numpy()
    norm = np.linalg.norm(expected)
    assert np.linalg.norm(session(inputs) - expected) < 0.1 * norm
    assert np.linalg.norm(session(compute_full_window(load_sincerity_sample())) - expected) > 0.5 * norm
