"""Assembles the speech recognizer from a pinned Whisper model."""

import re
import wave
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache, partial
from pathlib import Path

import numpy as np

from avowal.audio.sounds import Sound
from avowal.bundles import hub
from avowal.files import compute_sha256, get_resource_directory
from avowal.runtime.artifact_cache import cache_files
from avowal.runtime.base import Runtime, WhisperSource
from avowal.runtime.selection import select_first_passing
from avowal.settings import RuntimeOptions
from avowal.tasks.asr.model import DecodedPart, SpeechModel
from avowal.tasks.asr.postprocess import Recognition, postprocess_speech
from avowal.tasks.asr.preprocess import TARGET_LEVEL_DB, SpeechInput, SpeechRequest, preprocess_speech
from avowal.tasks.asr.spec import CONFIG_FILES, RecognizerSpec, pin_recognizer
from avowal.tasks.predictor import Predictor, Processors, SelfTest

REFERENCE_FILE, REFERENCE_TEXT = "doubt.wav", "honestly i don't think the train is going to be on time"
# The share of the reference words that may differ. It must suit every size of Whisper.
TOLERANCE = 0.4
# With the padding of silence instead, Whisper doubts that there is speech.
PADDING_EXAMPLE_FILE = "assertion.wav"

SpeechRecognizer = Predictor[SpeechRequest, SpeechInput, list[DecodedPart], Recognition]


def load_speech_recognizer(name: str, options: RuntimeOptions) -> SpeechRecognizer:
    pinned = pin_recognizer(name, options)
    return select_first_passing(lambda runtime: build_speech_recognizer(pinned, runtime, options), options)


def build_speech_recognizer(pinned: hub.PinnedModel, runtime: Runtime, options: RuntimeOptions) -> SpeechRecognizer:
    """Without running its self-test."""

    @cache
    def locate() -> Path:
        return hub.fetch_models({"speech": pinned}, options.base_models)["speech"]

    key = compute_recognizer_key(pinned)
    directory = cache_files(options.cache_dir, f"{key}-config", locate, CONFIG_FILES)
    spec = RecognizerSpec.read(pinned.name, directory)
    example = preprocess_speech(spec.mel_bands, _load_sample(PADDING_EXAMPLE_FILE)).chunks[0].mel
    model = SpeechModel(WhisperSource(key, locate, spec.prompt, spec.alignment_heads, example), runtime)
    preprocess, postprocess = partial(preprocess_speech, spec.mel_bands), partial(postprocess_speech, directory)
    processors = Processors("asr", pinned.name, preprocess, postprocess, runtime.description)
    references = [_load_sample(REFERENCE_FILE)]
    return Predictor(processors, model, runtime, SelfTest(references, _compute_error, TOLERANCE, TOLERANCE))


def compute_recognizer_key(pinned: hub.PinnedModel) -> str:
    example_digest = compute_sha256(get_resource_directory("samples") / PADDING_EXAMPLE_FILE)
    return f"recognizer-{pinned.content_hash}-{example_digest[:8]}"


def _load_sample(name: str) -> SpeechRequest:
    with wave.open(str(get_resource_directory("samples") / name)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    return SpeechRequest(samples, "recording", [Sound(0, len(samples), TARGET_LEVEL_DB, is_speech=True)])


def _compute_error(_: object, results: Sequence[Recognition]) -> float:
    words = [re.sub(r"[^\w']", "", word.text.lower()) for word in results[0].words]
    return 1 - SequenceMatcher(None, REFERENCE_TEXT.split(), words).ratio()
