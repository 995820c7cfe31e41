"""Assembles the speaker model from its bundle."""

from collections.abc import Sequence
from functools import partial

from avowal.audio.clip import Floats
from avowal.bundles.bundle import Bundle
from avowal.runtime.base import Runtime
from avowal.runtime.selection import select_first_passing
from avowal.settings import RuntimeOptions
from avowal.tasks.predictor import Predictor, Processors, SelfTest
from avowal.tasks.speaker.model import SpeakerModel, describe_encoder
from avowal.tasks.speaker.postprocess import SpeakerPostprocessor
from avowal.tasks.speaker.preprocess import SpeakerInput, SpeakerRequest, preprocess_sounds
from avowal.tasks.speaker.spec import SpeakerConfig

# For each dimension of an embedding, in which one speaker's sounds have a deviation of about 1.
FLOAT32_TOLERANCE, REDUCED_PRECISION_TOLERANCE = 0.02, 0.3

SpeakerEmbedder = Predictor[SpeakerRequest, SpeakerInput, Floats, Floats]


def load_speaker_embedder(options: RuntimeOptions) -> SpeakerEmbedder:
    bundle = Bundle.open("speaker")
    return select_first_passing(lambda runtime: build_speaker_embedder(bundle, runtime, options), options)


def build_speaker_embedder(bundle: Bundle, runtime: Runtime, options: RuntimeOptions) -> SpeakerEmbedder:
    """Without running its self-test."""
    config, whisper = bundle.parse_config(SpeakerConfig), bundle.manifest.base_models["whisper"]
    model = SpeakerModel(describe_encoder(whisper, config, options.base_models, bundle.get_path("ranges")), runtime)
    preprocess = partial(preprocess_sounds, config, runtime.computes_log_mel)
    postprocess = SpeakerPostprocessor(**bundle.load_arrays("weights"))
    processors = Processors("speaker", bundle.manifest.name, preprocess, postprocess, runtime.description, bundle)

    def compute_error(_: object, results: Sequence[Floats]) -> float:
        return bundle.compute_reference_error([name_dimensions(embeddings[0]) for embeddings in results])

    requests: list[SpeakerRequest] = [[bundle.load_reference_audio()]]
    return Predictor(
        processors, model, runtime, SelfTest(requests, compute_error, FLOAT32_TOLERANCE, REDUCED_PRECISION_TOLERANCE)
    )


def name_dimensions(embedding: Floats) -> dict[str, float]:
    return {str(index): round(value, 4) for index, value in enumerate(embedding.tolist())}
