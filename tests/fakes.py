"""Predictors without weights. Belief and sincerity keep their real preprocessing and postprocessing."""

import re
import string
import threading
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from avowal.audio.clip import CLIP_VALIDATION, Clip
from avowal.bundles.bundle import Bundle, Manifest
from avowal.scheduling.metrics import Metrics
from avowal.scheduling.registry import ModelRegistry
from avowal.tasks.asr.postprocess import Recognition, RecognizedWord
from avowal.tasks.asr.preprocess import SpeechRequest
from avowal.tasks.belief import channels
from avowal.tasks.belief.postprocess import BeliefOutput, BeliefPostprocessor
from avowal.tasks.belief.preprocess import BeliefRequest, Featurizer
from avowal.tasks.belief.spec import AudioSpec, NetworkSpec, TextSpec
from avowal.tasks.predictor import Predictor, Processors, SelfTest
from avowal.tasks.sincerity.postprocess import SincerityOutput, SincerityPostprocessor
from avowal.tasks.sincerity.preprocess import SincerityPreprocessor, SincerityRequest
from avowal.tasks.sincerity.spec import Calibration, Functionals, FusionSpec, MemberSpec, SincerityConfig
from avowal.tasks.speaker.preprocess import preprocess_sounds
from avowal.tasks.speaker.spec import SpeakerConfig
from support import make_voiced_clip

RUNTIME = SimpleNamespace(description="fake", batch_seconds=20, is_reduced_precision=False, close=lambda: None)
REFERENCE_CLIP = make_voiced_clip(0.5)
SCORE_BY_MARKER = {"I promise": 2.9, "I know": 2.7, "I guess": 1.25, "I doubt": -2}


def build_character_tokenizer():
    """A BERT tokenizer with one token for each character."""
    characters = string.ascii_lowercase + string.digits + string.punctuation
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *characters, *(f"##{character}" for character in characters)]
    token_ids = {token: index for index, token in enumerate(vocabulary)}
    tokenizer = Tokenizer(models.WordPiece(token_ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(vocabulary[:4])
    return tokenizer


class FakeModel:
    """Applies `compute_output` to each input. A test sets `on_batch` to observe, block or fail a batch."""

    def __init__(self, compute_output):
        self._compute_output = compute_output
        self.on_batch = lambda inputs: None

    def __call__(self, inputs):
        self.on_batch(inputs)
        return list(map(self._compute_output, inputs))


class Blocker:
    """A callback that records its argument, then blocks until `release` is called."""

    def __init__(self):
        self.calls = []
        self._release_event = threading.Event()

    def __call__(self, argument=None):
        self.calls.append(argument)
        self._release_event.wait(60)

    def release(self):
        self._release_event.set()


def build_fake_registry(tokenizer_directory, finds_claims=False):
    belief = _build_belief(tokenizer_directory, finds_claims)
    predictors = [belief, _build_sincerity("default", 1), _build_sincerity("paper", -1)]
    return ModelRegistry(predictors, {"asr": _build_recognizer, "speaker": _build_speaker_embedder}, Metrics())


def get_model(registry, task):
    registry.load_lazy_models()
    return registry.get_runners(task)[0].predictor.model


def intercept_preprocess(registry, task, callback):
    """Calls `callback` with each request, on the worker that is about to preprocess it."""
    runner = registry.get_runners(task)[0]
    original = runner.predictor.processors

    def preprocess(request):
        callback(request)
        return original.preprocess(request)

    runner.predictor = replace(runner.predictor, processors=replace(original, preprocess=preprocess))


def _build_bundle(task, name):
    return Bundle(Path(), Manifest(task=task, name=name, trained_on="nothing", data=[], scores={}, config={}))


def _build_predictor(task_processors, compute_output, reference_request):
    """Its self-test fails only if the model raises."""
    self_test = SelfTest([reference_request], lambda outputs, results: 0, 0, 0)
    return Predictor(task_processors, FakeModel(compute_output), RUNTIME, self_test)


def _compute_mel_score(segments):
    return float(np.sin(10 * np.concatenate(segments).mean()))


def _compute_belief_output(item):
    """Near -2 for a transcript that has "doubt" or "don't", and near 2 for any other."""
    sign = -1 if "doubt" in item.transcript or "don't" in item.transcript else 1
    text_score = 2 * sign + 0.2 * np.sin(item.features["text"][0][:, 0].sum())
    audio_score = _compute_mel_score(item.features["audio"]) if "audio" in item.features else 0
    return BeliefOutput(np.array([text_score + 0.2 * audio_score, text_score, audio_score]))


def _compute_claim_output(item):
    """A claim follows each marker. A proposition agrees if the text has its last word. The voice lowers a guess."""
    text, starts = item.context + item.transcript, np.array(item.token_starts)
    frames, score = np.zeros((len(starts), channels.CHANNEL_COUNT), np.float32), 0
    frames[:, channels.MARKER] = -1
    for index, match in enumerate(re.finditer(f"({'|'.join(SCORE_BY_MARKER)}) ([^,.]+)", text), start=1):
        score = SCORE_BY_MARKER[match[1]]
        frames[(starts >= match.start()) & (starts < match.end(1)), channels.MARKER] = 1
        tokens = (starts >= match.start(2)) & (starts < match.end())
        frames[np.ix_(tokens, [channels.SCORE, channels.SALIENCE, channels.TAGS.stop - 1])] = score, 9 * index, 1
    act = "promise" if "I promise" in text else "statement" if score else "social"
    frames[0, channels.ACTS.start + channels.SPEECH_ACTS.index(act)] = 1
    score *= not item.proposition or item.proposition.split()[-1] in text
    return BeliefOutput(np.array([score - (score == SCORE_BY_MARKER["I guess"]), score, 0]), frames)


def _build_belief(tokenizer_directory, finds_claims):
    text_spec = TextSpec(base_model="fake", takes_proposition=True, finds_claims=finds_claims)
    spec = NetworkSpec(text=text_spec, audio=AudioSpec(base_model="fake"))
    bundle = _build_bundle("belief", "default")
    steps = Featurizer(spec, tokenizer_directory).preprocess, BeliefPostprocessor(spec.outputs, (-1, 1), bundle.info)
    task_processors = Processors("belief", "default", *steps, RUNTIME.description, bundle, 120, needs_transcript=True)
    compute_output = _compute_claim_output if finds_claims else _compute_belief_output
    return _build_predictor(task_processors, compute_output, BeliefRequest(REFERENCE_CLIP, "reference"))


def _build_sincerity(name, sign):
    calibration = Calibration(slope=2, limit=1)
    member = MemberSpec(
        descriptors="whisper1", aggregation=Functionals(), classifier="lr", parameters={}, calibration=calibration
    )
    fusions = dict.fromkeys(["confidence", "label"], FusionSpec(calibration=calibration, confident_from=0.7))
    config, bundle = SincerityConfig(members=[member], fusions=fusions), _build_bundle("sincerity", name)
    steps = SincerityPreprocessor(["whisper1"], config.preprocessing), SincerityPostprocessor(config, bundle.info)
    return _build_predictor(
        Processors("sincerity", name, *steps, RUNTIME.description, bundle, 120),
        lambda item: SincerityOutput(np.array([sign * _compute_mel_score(item.whisper_segments)])),
        SincerityRequest(REFERENCE_CLIP),
    )


@dataclass(frozen=True)
class _SpeechInput:
    start: float
    duration: float

    @property
    def cost_seconds(self):
        return self.duration


def _preprocess_speech(request):
    if request.sounds:
        return _SpeechInput(request.sounds[0].span[0], request.sounds[-1].span[1] - request.sounds[0].span[0])
    return _SpeechInput(0, Clip(CLIP_VALIDATION.apply(Clip(request.samples))).duration)


def _postprocess_speech(item, text):
    words = text.split()
    times = (item.start + np.linspace(0, item.duration, len(words) + 1)).tolist()
    return Recognition([RecognizedWord(word, *times[index : index + 2], True) for index, word in enumerate(words)])


def _build_recognizer():
    return _build_predictor(
        Processors("asr", "fake", _preprocess_speech, _postprocess_speech, RUNTIME.description),
        lambda item: f"I doubt that it lasts {round(item.duration)} seconds.",
        SpeechRequest(REFERENCE_CLIP.samples),
    )


def _get_output(_, output):
    return output


def _build_speaker_embedder():
    """Its embedding is a sound's mean log-mel spectrum."""
    preprocess = partial(preprocess_sounds, SpeakerConfig(), False)
    return _build_predictor(
        Processors("speaker", "fake", preprocess, _get_output, RUNTIME.description),
        lambda item: np.stack([segments[0].mean(axis=0) for segments in item.segments]),
        [REFERENCE_CLIP.samples],
    )
