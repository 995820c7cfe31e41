"""Out-of-fold predictions of the clips, for each kind of input, through the service's postprocessing."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from avowal.audio.clip import CLIP_VALIDATION
from avowal.errors import InputError
from avowal.files import compute_sha256, write_atomically
from avowal.results import BeliefResult, ModelInfo
from avowal.tasks.asr.predictor import load_speech_recognizer
from avowal.tasks.asr.preprocess import SpeechRequest
from avowal.tasks.asr.spec import ALGORITHM_VERSION, DEFAULT_MODEL
from avowal.tasks.belief.network import BeliefNetwork
from avowal.tasks.belief.postprocess import BeliefOutput, BeliefPostprocessor
from avowal.tasks.belief.preprocess import BeliefInput, BeliefRequest
from avowal.tasks.belief.rater import add_ratings
from avowal_training.belief import loop
from avowal_training.belief.examples import Example, FeaturizedExample
from avowal_training.belief.rater import rate_requests
from avowal_training.belief.recipes import RATER_WEIGHT
from avowal_training.belief.trainer import Indices, Trainer
from avowal_training.cache_keys import compute_digest
from avowal_training.manifests import read_clip
from avowal_training.statistics import Vector
from avowal_training.workspace import Workspace


@dataclass(frozen=True)
class FoldOutputs:
    """A fold's network on each variant of its held-out clips."""

    # The variant's name and the clip's index.
    keys: list[tuple[str, int]]
    inputs: list[BeliefInput]
    outputs: list[BeliefOutput]


def predict_folds(
    trainer: Trainer, folds: Indices, variants: Mapping[str, Sequence[Example | None]]
) -> list[FoldOutputs]:
    """Each variant has an example for each clip, or None if there is nothing to score."""
    return [
        predict_clips(trainer, trainer.fit(trainer.select_train_indices(folds == fold)), folds == fold, variants)
        for fold in np.unique(folds)
    ]


def predict_clips(
    trainer: Trainer,
    network: BeliefNetwork,
    is_test: NDArray[np.bool_],
    variants: Mapping[str, Sequence[Example | None]],
) -> FoldOutputs:
    """For a network that reads text alone."""
    keys, inputs = [], []
    for name, examples in variants.items():
        for index in np.flatnonzero(is_test).tolist():
            if example := examples[index]:
                keys.append((name, index))
                inputs.append(
                    trainer.featurizer.preprocess(BeliefRequest(None, example.transcript, example.proposition))
                )
    trained_layers = stage.trained_layers if (stage := trainer.recipe.training) else None
    items = []
    for (_, index), item in zip(keys, inputs, strict=True):
        # A training item keeps the states of its frozen layers for all folds.
        is_shared = trained_layers and np.array_equal(item.features["text"], trainer.items[index].features["text"])
        items.append(trainer.items[index] if is_shared else FeaturizedExample(item.features, math.nan))
    return FoldOutputs(keys, inputs, loop.predict_outputs(network, items, trained_layers))


def apply_gain(item: BeliefInput, output: BeliefOutput, gain: float) -> BeliefResult:
    """The service's result for a text, if the voice head gives `gain`."""
    postprocessor = BeliefPostprocessor(["belief", "text"], (0, 0), ModelInfo(name="", version="", trained_on=""))
    return postprocessor.build_result(item, output, gain)


def add_held_out_ratings(rater: Trainer, folds: Indices, outputs: Sequence[FoldOutputs]) -> list[FoldOutputs]:
    """From the rater that was trained without each fold."""
    rated = []
    for fold, part in zip(np.unique(folds), outputs, strict=True):
        rate = partial(rate_requests, rater, rater.fit(rater.select_train_indices(folds == fold)))
        rated.append(replace(part, outputs=add_ratings(part.inputs, part.outputs, rate, RATER_WEIGHT)))
    return rated


def build_result_frames(
    trainer: Trainer, folds: Indices, outputs: Sequence[FoldOutputs], gains: Vector | None = None
) -> dict[str, pd.DataFrame]:
    """For each variant: the prediction, the score of the text alone, and the statement. A missing one scores 0.

    `gains` has each clip's, from a voice head that never heard it.
    """
    columns = {"audio_file": [clip.name for clip in trainer.clips], "fold": folds}
    rows = pd.DataFrame(columns).assign(gold=[clip.rating for clip in trainer.clips])
    frames: dict[str, pd.DataFrame] = defaultdict(lambda: rows.assign(prediction=0.0, text=0.0, statement=""))
    for part in outputs:
        for (name, index), item, output in zip(part.keys, part.inputs, part.outputs, strict=True):
            result = apply_gain(item, output, 1 if gains is None else gains[index])
            frames[name].loc[index, "prediction"] = result.belief
            frames[name].loc[index, "text"] = result.modalities["text"]
            frames[name].loc[index, "statement"] = result.statement or ""
    return dict(frames)


def transcribe_clips(clips: Sequence[Example], workspace: Workspace) -> list[Example | None]:
    """Each with its recognized text, or None if recognition refuses it."""
    runtime = workspace.runtime
    key = compute_digest(
        DEFAULT_MODEL.content_hash, ALGORITHM_VERSION, [clip.audio and compute_sha256(clip.audio) for clip in clips]
    )
    if not (path := workspace.runs_directory / "belief" / f"recognised-{key}.json").exists():

        def transcribe_clip(example: Example) -> str | None:
            assert example.audio
            try:
                return recognizer.predict([SpeechRequest(read_clip(example.audio, CLIP_VALIDATION).samples)])[
                    0
                ].require_text()
            except InputError:
                return None

        with (
            closing(load_speech_recognizer(DEFAULT_MODEL.name, runtime)) as recognizer,
            ThreadPoolExecutor(runtime.threads) as pool,
        ):
            texts = list(tqdm(pool.map(transcribe_clip, clips), "recognition", len(clips), mininterval=2))
        write_atomically(path, json.dumps(texts).encode())
    return [
        text and replace(clip, transcript=text) for clip, text in zip(clips, json.loads(path.read_bytes()), strict=True)
    ]
