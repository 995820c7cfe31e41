"""Calibrates int8 quantization of a sincerity bundle's Whisper encoder, and checks its parity with float32."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from avowal.bundles.bundle import Manifest
from avowal.runtime.onnx import OnnxRuntime
from avowal.runtime.quantization import measure_input_ranges
from avowal.settings import RuntimeOptions
from avowal.tasks.sincerity.model import describe_whisper
from avowal.tasks.sincerity.predictor import build_sincerity_predictor
from avowal.tasks.sincerity.preprocess import SincerityPreprocessor, SincerityRequest
from avowal.tasks.sincerity.spec import SincerityConfig, get_whisper_layers
from avowal_training.bundles import Tensors, write_bundle
from avowal_training.manifests import read_clip

# Absolute errors of the fused probability.
MEAN_ERROR_TOLERANCE, MAX_ERROR_TOLERANCE = 0.01, 0.05
CALIBRATION_CLIP_COUNT, PARITY_CLIP_COUNT = 32, 300

log = logging.getLogger(__name__)


def add_int8_calibration(
    manifest: Manifest, tensors: dict[str, Tensors], audio_paths: Sequence[Path], options: RuntimeOptions
) -> tuple[Manifest, dict[str, Tensors]]:
    """Adds the activation ranges and int8 errors, unless the errors on `audio_paths` exceed the tolerances."""
    config = SincerityConfig.model_validate(manifest.config)
    if not (layers := get_whisper_layers(member.descriptors for member in config.members)):
        return manifest, tensors
    parity_indices = np.random.default_rng(0).permutation(len(audio_paths))[:PARITY_CLIP_COUNT]
    requests = [
        SincerityRequest(read_clip(audio_paths[index], config.preprocessing.opensmile)) for index in parity_indices
    ]
    preprocess = SincerityPreprocessor(layers, config.preprocessing)
    source = describe_whisper(
        manifest.base_models["whisper"], max(layers.values()), config.preprocessing, options.base_models
    )
    segments = (
        segment for request in requests[:CALIBRATION_CLIP_COUNT] for segment in preprocess(request).whisper_segments
    )
    ranges = measure_input_ranges(source.build(), segments)
    with TemporaryDirectory() as temporary_directory, ExitStack() as stack:
        bundle = write_bundle(Path(temporary_directory), manifest, tensors | {"ranges": ranges})
        # Each set of ranges compiles to a new artifact, which must not accumulate in the user's cache.
        int8_options = options.model_copy(update={"cache_dir": Path(temporary_directory) / "cache"})
        float32_predictor, int8_predictor = (
            build_sincerity_predictor(bundle, stack.enter_context(closing(runtime)), options)
            for runtime in (OnnxRuntime(options, allow_int8=False), OnnxRuntime(int8_options, allow_int8=True))
        )
        absolute_errors = np.abs(
            [
                float32_predictor.predict([request])[0].probability - int8_predictor.predict([request])[0].probability
                for request in requests
            ]
        )
        log.info("int8: mean absolute error %.4f, maximum %.4f", absolute_errors.mean(), absolute_errors.max())
        if not (
            absolute_errors.mean() <= MEAN_ERROR_TOLERANCE
            and absolute_errors.max() <= MAX_ERROR_TOLERANCE
            and not int8_predictor.find_self_test_failure()
        ):
            return manifest, tensors
    errors = {
        "int8_mean_error": round(float(absolute_errors.mean()), 4),
        "int8_worst_error": round(float(absolute_errors.max()), 4),
    }
    return manifest.model_copy(update={"scores": manifest.scores | errors}), tensors | {"ranges": ranges}
