"""Fits the selected members and exports them as a bundle, after a parity check against the serving predictor."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avowal.bundles.bundle import Bundle, Manifest, ReferenceCase
from avowal.runtime.onnx import OnnxRuntime
from avowal.settings import RuntimeOptions
from avowal.tasks.sincerity.fusion import calibrate_scores
from avowal.tasks.sincerity.postprocess import get_probabilities
from avowal.tasks.sincerity.predictor import build_sincerity_predictor
from avowal.tasks.sincerity.preprocess import SincerityRequest
from avowal.tasks.sincerity.spec import MemberSpec, SincerityConfig, get_whisper_layers
from avowal_training.bundles import load_reference_clip, make_parity_error, write_bundle, write_model_card
from avowal_training.manifests import read_clip
from avowal_training.sincerity.feature_cache import PREPROCESSING
from avowal_training.sincerity.grids import needs_opensmile
from avowal_training.sincerity.quantization import add_int8_calibration
from avowal_training.sincerity.search import GridSearch, Mask
from avowal_training.sincerity.selection import Ensemble
from avowal_training.sources import get_data_source

PARITY_CLIP_COUNT = 12
PARITY_TOLERANCE = 0.01
LIMITATIONS = (
    "It predicts how speech is perceived. It does not detect lies or read anyone's mind.",
    "The probability assumes that both labels are equally common, and holds for speech like the training "
    "data. Trust it less on other kinds of recording, other languages and synthetic voices.",
    "Do not use it for decisions about a person.",
)
PROXY_CORPORA = {"sarcasm-en": "English sitcom lines", "irony-fr": "acted French sentences"}


def export_bundle(
    search: GridSearch,
    ensemble: Ensemble,
    train_mask: Mask,
    scores: Mapping[str, float],
    method: str,
    bundle_directory: Path,
    options: RuntimeOptions,
) -> Bundle:
    """`train_mask` selects the training clips; `method` describes how `scores` were measured."""
    members, expected = [], {}
    weights: dict[str, NDArray[Any]] = {}
    for member in ensemble.members:
        member_type = member.member_type
        aggregation, parameters = hyperparameters = search.list_hyperparameters(member_type)[
            member.hyperparameter_index
        ]
        arrays, member_scores = search.fit_member(member_type, hyperparameters, train_mask)
        weights |= {f"{member_type.name}.{name}": array for name, array in arrays.items()}
        expected[member_type.name] = calibrate_scores(member_scores, member.calibration)
        members.append(
            MemberSpec(
                descriptors=member_type.descriptors,
                aggregation=aggregation,
                classifier=member_type.classifier,
                parameters=parameters,
                calibration=member.calibration,
            )
        )
    layers = get_whisper_layers(member.descriptors for member in members)
    corpora = list(search.clips.corpus.unique())
    manifest = Manifest(
        task="sincerity",
        name=bundle_directory.resolve().name,
        trained_on=_describe_training_data(search, train_mask, scores),
        data=[get_data_source(name) for name in corpora],
        scores={name: round(value, 4) for name, value in scores.items()},
        base_models={"whisper": search.feature_cache.whisper} if layers and search.feature_cache.whisper else {},
        config=SincerityConfig(preprocessing=PREPROCESSING, members=members, fusions=ensemble.fusions).model_dump(),
    )
    with TemporaryDirectory() as temporary_directory, closing(OnnxRuntime(options, allow_int8=False)) as runtime:
        write_bundle(Path(temporary_directory), manifest, {"weights": weights})
        predictor = build_sincerity_predictor(Bundle.open("sincerity", Path(temporary_directory)), runtime, options)
        for index in np.linspace(0, len(train_mask) - 1, PARITY_CLIP_COUNT, dtype=int):
            request = SincerityRequest(read_clip(search.clips.path.iloc[index], PREPROCESSING.opensmile))
            served_probabilities = get_probabilities(predictor.predict([request])[0])
            if (
                not (
                    max_error := max(
                        abs(served_probabilities[name] - probabilities[index])
                        for name, probabilities in expected.items()
                    )
                )
                <= PARITY_TOLERANCE
            ):
                raise make_parity_error(max_error)
        reference_cases = [
            ReferenceCase(expected=get_probabilities(predictor.predict([SincerityRequest(load_reference_clip())])[0]))
        ]
    manifest = manifest.model_copy(update={"known": reference_cases})
    bundle = write_bundle(
        bundle_directory, *add_int8_calibration(manifest, {"weights": weights}, list(search.clips.path), options)
    )
    if "ranges" in bundle.manifest.files:
        method += " The `int8` errors compare the served probability with float32 on a sample of the training clips."

    limitations = list(LIMITATIONS)
    if needs_opensmile(member.member_type for member in ensemble.members):
        limitations.append("It uses openSMILE, whose licence is non-commercial and extends to this model.")
    architecture = f"A fusion of {', '.join(f'`{member.name}`' for member in members)}."
    write_model_card(bundle, architecture, method, limitations)
    return bundle


def _describe_training_data(search: GridSearch, train_mask: Mask, scores: Mapping[str, float]) -> str:
    parts = []
    for corpus, corpus_clips in search.clips[train_mask].groupby("corpus", sort=False):
        clip_description = PROXY_CORPORA.get(str(corpus), "clips")
        accuracy = f"UAR {scores[f'{corpus}/uar']:.2f} on unseen speakers"
        parts.append(
            f"{corpus} ({len(corpus_clips)} {clip_description}, {corpus_clips.speaker.nunique()} speakers; {accuracy})"
        )
    text = f"{' and '.join(parts)}. Chance is 0.50."
    if set(search.clips.corpus) <= PROXY_CORPORA.keys():
        text += (
            " These hold no apologies and no sincerity ratings: the model separates sincere from sarcastic"
            " delivery, and not by much. Research-only data."
        )
    return text
