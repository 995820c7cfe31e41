"""Assembles the belief predictor from a bundle."""

from collections.abc import Collection, Sequence
from pathlib import Path

from avowal.audio.clip import Clip
from avowal.bundles import hub
from avowal.bundles.bundle import Bundle
from avowal.errors import SetupError
from avowal.results import MAX_BELIEF, MIN_BELIEF, BeliefResult
from avowal.runtime.artifact_cache import cache_files
from avowal.runtime.base import Runtime
from avowal.runtime.selection import select_first_passing
from avowal.settings import RuntimeOptions
from avowal.tasks.belief.model import BeliefModel
from avowal.tasks.belief.postprocess import BeliefOutput, BeliefPostprocessor
from avowal.tasks.belief.preprocess import BeliefInput, BeliefRequest, Featurizer
from avowal.tasks.belief.rater import RATER_DIRECTORY, add_ratings
from avowal.tasks.belief.spec import BeliefConfig, Branch, NetworkSpec, RaterSpec
from avowal.tasks.predictor import Predictor, Processors, SelfTest

# The allowed distance from the bundle's reference outputs.
FLOAT32_TOLERANCE = 0.01
REDUCED_PRECISION_TOLERANCE = 0.2
# Brings the range of the voice head's logit to about that of the scores.
DOUBT_SCALE = 0.25

BeliefPredictor = Predictor[BeliefRequest, BeliefInput, BeliefOutput, BeliefResult]


def load_belief_predictor(name_or_directory: str | Path, options: RuntimeOptions) -> BeliefPredictor:
    bundle = Bundle.open("belief", name_or_directory)
    return select_first_passing(lambda runtime: build_belief_predictor(bundle, runtime, options), options)


def build_belief_predictor(
    bundle: Bundle, runtime: Runtime, options: RuntimeOptions, int8_branches: Collection[Branch] | None = None
) -> BeliefPredictor:
    """Without running its self-test. `int8_branches` overrides the bundle's."""
    config, base_models = bundle.parse_config(BeliefConfig), bundle.manifest.base_models
    spec, tokenizer_directory = config.network, None
    if spec.text:
        tokenizer_directory = cache_files(
            options.cache_dir,
            f"tokenizer-{base_models['text'].content_hash}",
            lambda: hub.fetch_models(base_models, options.base_models)["text"],
            [hub.TOKENIZER_FILE],
        )
    model = BeliefModel(bundle, runtime, options.base_models, config.int8 if int8_branches is None else int8_branches)
    rater = config.rater and build_belief_predictor(_open_rater(bundle, config.rater), runtime, options)

    def run_models(inputs: Sequence[BeliefInput]) -> list[BeliefOutput]:
        outputs = model(inputs)
        if not (rater and config.rater):
            return outputs
        return add_ratings(
            inputs, outputs, lambda requests: [result.belief for result in rater.predict(requests)], config.rater.weight
        )

    preprocess_voice = model.voice_head.encoder.preprocess if model.voice_head else None
    voice_fusion = config.voice.fusion if config.voice else None
    processors = Processors(
        "belief",
        bundle.manifest.name,
        Featurizer(spec, tokenizer_directory, runtime.computes_log_mel, preprocess_voice).preprocess,
        BeliefPostprocessor(spec.outputs, config.residuals, bundle.info, bundle.manifest.residuals, voice_fusion),
        runtime.description,
        bundle,
        spec.conditioning.max_seconds,
        needs_transcript=bool(spec.text),
    )

    def compute_error(outputs: Sequence[BeliefOutput], _: object) -> float:
        """Of the networks' scores, since rounding can change the choice of a claim."""
        error = bundle.compute_reference_error([name_outputs(spec, output) for output in outputs])
        return max(error, rater.compute_reference_error() if rater else 0)

    clip = Clip(bundle.load_reference_audio())
    requests = [BeliefRequest(clip, case.transcript) for case in bundle.manifest.known]
    return Predictor(
        processors,
        run_models,
        runtime,
        SelfTest(requests, compute_error, FLOAT32_TOLERANCE, REDUCED_PRECISION_TOLERANCE),
    )


def name_outputs(spec: NetworkSpec, output: BeliefOutput) -> dict[str, float]:
    """Under the names of a bundle's reference outputs."""
    scores = dict(zip(spec.outputs, output.scores.clip(MIN_BELIEF, MAX_BELIEF).tolist(), strict=True))
    return scores | ({"doubt": DOUBT_SCALE * output.voice.doubt_logit} if output.voice else {})


def _open_rater(bundle: Bundle, spec: RaterSpec) -> Bundle:
    rater = Bundle.open("belief", bundle.directory / RATER_DIRECTORY)
    if rater.info.version != spec.version:
        raise SetupError(
            "bundle_invalid",
            f"{rater.directory} has version {rater.info.version}, not {spec.version}. Copy or export it again.",
        )
    return rater
