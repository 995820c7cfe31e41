"""`avowal-train reproduce belief`: runs the paper's experiments and writes their predictions."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from avowal.audio import smile
from avowal.audio.clip import AudioNormalization
from avowal_training.belief.corpora import load_cb_prosody
from avowal_training.belief.examples import Example
from avowal_training.belief.export import export_bundle
from avowal_training.belief.folds import assign_stratified_folds
from avowal_training.belief.heads import compute_correlations
from avowal_training.belief.recipe import Recipe
from avowal_training.belief.scoring import RESULT_COLUMNS, compute_metrics
from avowal_training.belief.trainer import Trainer
from avowal_training.bundles import check_destination
from avowal_training.manifests import read_clip
from avowal_training.sources import get_data_source
from avowal_training.workspace import Workspace, write_results

log = logging.getLogger(__name__)


def run_experiments(
    recipes: Mapping[str, Recipe],
    data_directory: Path,
    results_directory: Path,
    workspace: Workspace,
    max_clip_count: int | None = None,
) -> None:
    """`max_clip_count` truncates the corpus, for a smoke test."""
    clips = load_cb_prosody(data_directory)[:max_clip_count]
    if not max_clip_count:
        _write_corpus_statistics(clips, results_directory / "belief" / "corpus")
    for position, (name, recipe) in enumerate(recipes.items(), start=1):
        label = f"{name} ({position} of {len(recipes)})"
        held_out = Trainer(recipe, clips, workspace).cross_validate(assign_stratified_folds(clips), label)
        write_results(results_directory / "belief" / f"{name}.csv", held_out[RESULT_COLUMNS])
        log.info("%s: MAE %.3f, r %.3f", name, *(compute_metrics(held_out)[key] for key in ("mae", "pearson")))


def export_experiment(recipe: Recipe, data_directory: Path, output_directory: Path, workspace: Workspace) -> None:
    check_destination(output_directory)
    clips = load_cb_prosody(data_directory)
    if recipe.selection == "all":
        # Feature selection on all clips would bias the scores in the bundle's manifest.
        recipe = recipe.model_copy(update={"selection": "fold"})
    trainer = Trainer(recipe, clips, workspace)
    held_out = trainer.cross_validate(assign_stratified_folds(clips), "cross-validation")
    trained_on = f"CB-Prosody alone ({len(clips)} clips; research only). It has not learned ordinary sentences."
    export_bundle(trainer, trainer.fit(), held_out, [get_data_source("cb-prosody")], trained_on, output_directory)


def _write_corpus_statistics(clips: Sequence[Example], directory: Path) -> None:
    """Writes the data for Table 1, Figure 1 and Table 2."""
    audio = [read_clip(clip.audio, AudioNormalization(level="as_recorded")) for clip in clips if clip.audio]
    ratings = [clip.rating for clip in clips]
    clip_statistics = {
        "audio_file": [clip.name for clip in clips],
        "duration": [clip.duration for clip in audio],
        "words": [len(clip.transcript.split()) for clip in clips],
        "rating": ratings,
    }
    write_results(directory / "clips.csv", pd.DataFrame(clip_statistics))
    coefficients, p_values = compute_correlations(
        np.stack([smile.extract_descriptors(clip.samples, "is09").functionals for clip in audio]), ratings
    )
    features = pd.DataFrame({"feature": smile.get_functional_names("is09"), "r": coefficients, "p": p_values})
    write_results(directory / "correlations.csv", features.sort_values("p"))
