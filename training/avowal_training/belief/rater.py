"""Trains the entailment model that is the default model's teacher, and the rater of the bundle `large`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from avowal.results import MAX_BELIEF, MIN_BELIEF
from avowal.tasks.belief.network import BeliefNetwork
from avowal.tasks.belief.preprocess import BeliefRequest, clean_text
from avowal_training.belief import loop
from avowal_training.belief.corpora import add_propositions, load_cb_prosody, load_text_corpus
from avowal_training.belief.examples import Example
from avowal_training.belief.recipes import RATER_RECIPE
from avowal_training.belief.trainer import Trainer
from avowal_training.workspace import Workspace


def create_rater_trainer(data_directory: Path, workspace: Workspace) -> Trainer:
    """Each clip's proposition is its claim as spoken, which is what the rater is given in service."""
    clips = load_cb_prosody(data_directory)
    examples = [
        replace(
            clip,
            audio=None,
            proposition=clean_text(clip.transcript)[slice(*row.annotation.claims[0])]
            if row.annotation
            else row.proposition,
        )
        for clip, row in zip(clips, add_propositions(clips, data_directory), strict=True)
    ]
    corpora = {name: load_text_corpus(name, data_directory) for name in RATER_RECIPE.corpora}
    return Trainer(RATER_RECIPE, examples, workspace, corpora)


def rate_requests(trainer: Trainer, network: BeliefNetwork, requests: Sequence[BeliefRequest]) -> list[float]:
    """In 8 bits on a CPU, where the model is slow."""
    if not requests:
        return []
    items = [trainer.featurize(Example(request.transcript, math.nan, request.proposition)) for request in requests]
    scores = loop.predict_items(network, items, "int8" if network.fusion.centre.device.type == "cpu" else "float32")
    return scores[:, 0].clamp(MIN_BELIEF, MAX_BELIEF).tolist()
