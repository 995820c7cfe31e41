"""Exports a trained network as a bundle, after a parity check against the serving predictor."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd
import torch

from avowal.audio.clip import Floats
from avowal.bundles.bundle import Bundle, DataSource, Manifest, ReferenceCase
from avowal.results import MAX_BELIEF, MIN_BELIEF
from avowal.runtime.onnx import OnnxRuntime
from avowal.runtime.quantization import measure_input_ranges
from avowal.settings import RuntimeOptions
from avowal.tasks.belief.adapters import merge_adapters
from avowal.tasks.belief.network import BeliefNetwork
from avowal.tasks.belief.predictor import (
    DOUBT_SCALE,
    FLOAT32_TOLERANCE,
    REDUCED_PRECISION_TOLERANCE,
    BeliefPredictor,
    build_belief_predictor,
)
from avowal.tasks.belief.preprocess import BeliefRequest
from avowal.tasks.belief.rater import RATER_DIRECTORY
from avowal.tasks.belief.spec import BeliefConfig, Branch, NetworkSpec, RaterSpec
from avowal_training.belief.examples import Example
from avowal_training.belief.scoring import compute_metrics, compute_residual_range
from avowal_training.belief.trainer import Trainer
from avowal_training.bundles import Tensors, load_reference_clip, make_parity_error, write_bundle, write_model_card
from avowal_training.manifests import read_clip
from avowal_training.voice.doubt import DoubtModel

REFERENCE_TRANSCRIPTS = (
    "Honestly, I don't think the train is going to be on time.",
    "She knows that the door was locked.",
    "Maybe it will snow, uh, later this week?",
)
INT8_MEAN_ERROR_TOLERANCE, INT8_MAX_ERROR_TOLERANCE = 0.05, 0.2
# These bound the duration of the parity checks. In float32, a fault shows on any clip.
PARITY_CLIP_COUNT, FLOAT32_CLIP_COUNT = 100, 16
CALIBRATION_CLIP_COUNT = 64

log = logging.getLogger(__name__)


def export_bundle(
    trainer: Trainer,
    network: BeliefNetwork,
    held_out: pd.DataFrame,
    data_sources: Sequence[DataSource],
    trained_on: str,
    bundle_directory: Path,
    extra_scores: Mapping[str, float] | None = None,
    variants: Mapping[str, pd.DataFrame] | None = None,
    rater: RaterSpec | None = None,
    voice: DoubtModel | None = None,
    findings: Sequence[str] = (),
    score_share: float = 1,
) -> Bundle:
    """`held_out` and `variants` contain out-of-fold predictions. `findings` go in the card.

    `score_share` is this network's share of the served score, which scales the effect of its int8 errors.
    `network` is unusable afterwards.
    """
    spec, trained = network.spec, network.get_trained_weights()
    format_version: Literal[1, 2] = 2 if spec.text and spec.text.tuned_layers else 1
    if format_version == 2:
        # It halves the bundle.
        trained |= {name: value.half() for name, value in trained.items() if name.startswith("encoders.")}
        network.load_trained_weights(trained)
    weights = {name: value.numpy() for name, value in trained.items()}
    parity_indices = np.random.default_rng(0).permutation(len(trainer.clips))[:PARITY_CLIP_COUNT]
    parity_items = [trainer.items[index] for index in parity_indices]
    expected_scores = trainer.compute_scores(network, parity_items)["belief"].numpy()
    reference_features = [trainer.featurizer(load_reference_clip(), transcript) for transcript in REFERENCE_TRANSCRIPTS]
    with torch.no_grad():
        reference_outputs = [
            network([features])[0].clamp(MIN_BELIEF, MAX_BELIEF).tolist() for features in reference_features
        ]
    merge_adapters(network)
    calibration_features = [
        *reference_features,
        *(trainer.items[index].features for index in parity_indices[:CALIBRATION_CLIP_COUNT]),
    ]
    ranges: dict[str, Floats] = {}
    for branch in spec.pretrained:
        segments = (segment for features in calibration_features for segment in features[branch])
        branch_ranges = measure_input_ranges(network.get_encoder(branch), segments)
        ranges |= {f"{branch}.{name}": value for name, value in branch_ranges.items()}
    tensors: dict[str, Tensors] = {"weights": weights, "ranges": ranges}
    # Frees its weights, since compilation sets the peak of memory.
    network.to("meta")

    config = BeliefConfig(network=spec, residuals=compute_residual_range(held_out))
    manifest = Manifest(
        format_version=format_version,
        task="belief",
        name=bundle_directory.resolve().name,
        trained_on=trained_on,
        data=list(data_sources),
        scores={},
        residuals=_compute_residuals_by_input(held_out, variants or {}) if spec.text else {},
        base_models=trainer.pinned_models,
        config=config.model_dump(mode="json"),
        known=[
            ReferenceCase(
                transcript=transcript,
                expected=dict(zip(spec.outputs, np.round(output, 4), strict=True)),
            )
            for transcript, output in zip(REFERENCE_TRANSCRIPTS, reference_outputs, strict=True)
        ],
    )
    with TemporaryDirectory() as temporary_directory:
        write_bundle(Path(temporary_directory), manifest, tensors)
        options = trainer.workspace.runtime.model_copy(update={"cache_dir": Path(temporary_directory) / "cache"})

        def compute_parity_errors(int8_branches: Sequence[Branch]) -> tuple[float, float, float]:
            """The served model's mean and maximum absolute errors on the clips, and its reference error."""
            bundle, runtime = Bundle.open("belief", Path(temporary_directory)), OnnxRuntime(options, allow_int8=True)
            with (
                closing(build_belief_predictor(bundle, runtime, options, int8_branches)) as predictor,
                ThreadPoolExecutor(options.threads) as pool,
            ):
                clips = [
                    trainer.clips[index] for index in parity_indices[: None if int8_branches else FLOAT32_CLIP_COUNT]
                ]
                served_scores = list(pool.map(partial(_predict_network_score, predictor, spec), clips))
                absolute_errors = np.abs(expected_scores[: len(clips)] - served_scores)
                reference_error = predictor.compute_reference_error()
            log.info(
                "int8 branches %s: mean absolute error %.4f, maximum %.4f",
                int8_branches or "none",
                absolute_errors.mean(),
                absolute_errors.max(),
            )
            return float(absolute_errors.mean()), float(absolute_errors.max()), reference_error

        scores = compute_metrics(held_out) | dict(extra_scores or {})
        for int8_branches in _list_int8_candidates(spec):
            mean_error, max_error, reference_error = compute_parity_errors(int8_branches)
            if (
                score_share * mean_error <= INT8_MEAN_ERROR_TOLERANCE
                and score_share * max_error <= INT8_MAX_ERROR_TOLERANCE
                and reference_error <= REDUCED_PRECISION_TOLERANCE
            ):
                config = config.model_copy(update={"int8": int8_branches})
                scores |= {"int8_mean_error": mean_error, "int8_worst_error": max_error}
                break
        else:
            # Each compilation is slow, so only the precision that a CPU will serve is checked.
            if not (float32_error := max(compute_parity_errors(())[1:])) <= FLOAT32_TOLERANCE:
                raise make_parity_error(float32_error)

    config = config.model_copy(update={"rater": rater, "voice": voice and voice.spec})
    if voice:
        manifest, tensors = _add_voice_head(manifest, voice, trainer.workspace.runtime), tensors | voice.build_tensors()
    manifest_update = {
        "config": config.model_dump(mode="json"),
        "scores": {name: round(value, 4) for name, value in scores.items()},
    }
    bundle = write_bundle(bundle_directory, manifest.model_copy(update=manifest_update), tensors)
    method = " ".join([_EVALUATION_METHOD, *findings])
    write_model_card(bundle, _describe_architecture(config), method, _list_limitations(spec))
    return bundle


def _add_voice_head(manifest: Manifest, voice: DoubtModel, options: RuntimeOptions) -> Manifest:
    """It needs no parity check, since it was trained on the served encoder's vectors."""
    with closing(OnnxRuntime(options, allow_int8=False)) as runtime:
        encoder = voice.front_end.load_encoder(runtime, options.base_models)
        logit = float(voice.head(next(encoder([encoder.preprocess(load_reference_clip())])).values))
    doubt = {"doubt": round(DOUBT_SCALE * logit, 4)}
    return manifest.model_copy(
        update={
            "format_version": 3,
            "base_models": manifest.base_models | {"audio": voice.front_end.whisper},
            "known": [case.model_copy(update={"expected": case.expected | doubt}) for case in manifest.known],
        }
    )


def _predict_network_score(predictor: BeliefPredictor, spec: NetworkSpec, example: Example) -> float:
    """Before the choice of a claim, which rounding can change."""
    clip = read_clip(example.audio, spec.conditioning) if example.audio else None
    request = BeliefRequest(clip, example.transcript, example.proposition)
    [output] = predictor.model([predictor.processors.preprocess(request)])
    return float(np.clip(output.scores[0], MIN_BELIEF, MAX_BELIEF))


def _compute_residuals_by_input(
    held_out: pd.DataFrame, variants: Mapping[str, pd.DataFrame]
) -> dict[str, tuple[float, float]]:
    """Without `variants`, each tail for recognized text gains the variance that it adds to the shipped model's."""
    if variants:
        return {name: compute_residual_range(frame) for name, frame in variants.items()}
    residuals = (
        {"text": compute_residual_range(held_out.assign(prediction=held_out.text))} if "text" in held_out else {}
    )
    shipped = Bundle.open("belief")
    added_variance = np.square(shipped.manifest.residuals["recognised"]) - np.square(
        shipped.parse_config(BeliefConfig).residuals
    )
    low, high = np.sqrt(np.square(compute_residual_range(held_out)) + added_variance.clip(0)).round(3).tolist()
    return residuals | {"recognised": (-low, high)}


def _list_int8_candidates(spec: NetworkSpec) -> list[tuple[Branch, ...]]:
    """Fastest first. Audio precedes text because its encoder is more expensive."""
    branches = sorted(spec.pretrained)
    return [candidate for size in range(len(branches), 0, -1) for candidate in combinations(branches, size)]


def _describe_architecture(config: BeliefConfig) -> str:
    spec = config.network
    parts = [f"`{branch_spec.base_model}` (tuning: {branch_spec.tuning})" for branch_spec in spec.pretrained.values()]
    parts += ["openSMILE's IS09 functionals"] if spec.opensmile else []
    parts += [f"a linear head on {config.voice.encoder.layers} frozen layers of Whisper"] if config.voice else []
    fusion = f", with {spec.fusion} fusion" if len(parts) > 1 else ""
    quantized_branches = ", ".join([*config.int8, *["audio"] * bool(config.voice)]) or "nothing"
    rater = f" [A larger model]({RATER_DIRECTORY}/README.md) rates embedded claims again." if config.rater else ""
    return f"Regression to [-3, 3] on {' and '.join(parts)}{fusion}.{rater} In 8 bits on CPU: {quantized_branches}."


_EVALUATION_METHOD = (
    "`mae` and `pearson` are over all cross-validated predictions, each from a model that never saw the clip; "
    "the weights here were then trained on every clip. `constant_mae` is that of always answering the training "
    "median. `interval_coverage` is measured on each fold with the interval set on the others. The `int8` "
    "errors compare the network's served score with float32 over a sample of the training clips."
)


def _list_limitations(spec: NetworkSpec) -> list[str]:
    limitations = [
        "It predicts how committed a speaker sounds to listeners. It does not detect lies or read minds.",
        "English only. The scores above, and the interval, hold for speech like the training clips.",
        "Do not use it for decisions about a person.",
    ]
    if not spec.finds_claims:
        limitations.append("It does not find claims or speech acts, so it gives a score even to a greeting.")
    if not (spec.text and spec.text.takes_proposition):
        limitations.append("It takes no proposition, so send one statement at a time.")
    if spec.opensmile:
        limitations.append("It uses openSMILE, whose licence is non-commercial and extends to it.")
    return limitations
