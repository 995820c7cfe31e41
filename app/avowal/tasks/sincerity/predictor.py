"""Assembles the sincerity predictor from a bundle."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from avowal.audio.clip import Clip
from avowal.bundles.bundle import Bundle
from avowal.results import SincerityResult
from avowal.runtime.base import Runtime
from avowal.runtime.selection import select_first_passing
from avowal.settings import RuntimeOptions
from avowal.tasks.predictor import Predictor, Processors, SelfTest
from avowal.tasks.sincerity.model import SincerityModel
from avowal.tasks.sincerity.postprocess import SincerityOutput, SincerityPostprocessor, get_probabilities
from avowal.tasks.sincerity.preprocess import (
    SincerityInput,
    SincerityPreprocessor,
    SincerityRequest,
    preprocess_voice_request,
)
from avowal.tasks.sincerity.spec import Functionals, SincerityConfig
from avowal.tasks.sincerity.voice_model import VoiceSincerityModel

# The allowed distance from the reference outputs. Another processor's rounding can change a few trees' paths.
FLOAT32_TOLERANCE = 0.03
REDUCED_PRECISION_TOLERANCE = 0.06

SincerityPredictor = Predictor[SincerityRequest, SincerityInput, SincerityOutput, SincerityResult]


def load_sincerity_predictor(name_or_directory: str | Path, options: RuntimeOptions) -> SincerityPredictor:
    bundle = Bundle.open("sincerity", name_or_directory)
    return select_first_passing(lambda runtime: build_sincerity_predictor(bundle, runtime, options), options)


def build_sincerity_predictor(bundle: Bundle, runtime: Runtime, options: RuntimeOptions) -> SincerityPredictor:
    """Without running its self-test."""
    config = bundle.parse_config(SincerityConfig)
    model: SincerityModel | VoiceSincerityModel
    preprocess: Callable[[SincerityRequest], SincerityInput]
    if config.voice:
        model = VoiceSincerityModel(bundle, config.voice, runtime, options.base_models)
        preprocess = partial(preprocess_voice_request, model.encoder.preprocess)
    else:
        model = SincerityModel(bundle, runtime, options.base_models)
        sets = {member.descriptors for member in config.members}
        frame_sets = sets - {m.descriptors for m in config.members if isinstance(m.aggregation, Functionals)}
        preprocess = SincerityPreprocessor(sorted(sets), config.preprocessing, frame_sets, runtime.computes_log_mel)
    processors = Processors(
        "sincerity",
        bundle.manifest.name,
        preprocess,
        SincerityPostprocessor(config, bundle.info),
        runtime.description,
        bundle,
        config.preprocessing.opensmile.max_seconds,
    )

    def compute_error(_: object, results: Sequence[SincerityResult]) -> float:
        return bundle.compute_reference_error(list(map(get_probabilities, results)))

    requests = [SincerityRequest(Clip(bundle.load_reference_audio()))]
    return Predictor(
        processors, model, runtime, SelfTest(requests, compute_error, FLOAT32_TOLERANCE, REDUCED_PRECISION_TOLERANCE)
    )
