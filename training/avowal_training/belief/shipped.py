"""`avowal-train belief`: trains, evaluates and exports a shipped bundle."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from avowal.bundles.bundle import Bundle
from avowal.tasks.belief.predictor import BeliefPredictor, load_belief_predictor
from avowal.tasks.belief.preprocess import BeliefRequest
from avowal.tasks.belief.rater import RATER_DIRECTORY
from avowal.tasks.belief.spec import RaterSpec
from avowal_training.augment import AUGMENTATIONS
from avowal_training.belief.checks import score_conversation_suite, score_intonation, score_spans, score_speech_acts
from avowal_training.belief.corpora import load_commitment_bank
from avowal_training.belief.deduplication import find_best_matches
from avowal_training.belief.examples import Example
from avowal_training.belief.export import export_bundle
from avowal_training.belief.folds import assign_grouped_folds, assign_stratified_folds
from avowal_training.belief.held_out import add_held_out_ratings, build_result_frames, predict_folds, transcribe_clips
from avowal_training.belief.rater import create_rater_trainer
from avowal_training.belief.recipes import ABLATION_SEED, ABLATIONS, DEFAULT_RECIPE, RATER_WEIGHT
from avowal_training.belief.scoring import RESULT_COLUMNS, compute_metrics
from avowal_training.belief.text_corpora import create_trainer
from avowal_training.belief.trainer import Indices, Trainer
from avowal_training.bundles import check_destination
from avowal_training.manifests import read_clip
from avowal_training.sources import get_data_source
from avowal_training.statistics import Vector
from avowal_training.voice.corpora import CONVERSATION
from avowal_training.voice.corpora import CORPUS_NAMES as VOICE_CORPUS_NAMES
from avowal_training.voice.doubt import train_doubt_model
from avowal_training.voice.vectors import load_voice_data
from avowal_training.workspace import Workspace, create_progress_bar, write_results

CLIP_CORPUS = "CB-Prosody (338 clips of English telephone conversation, rated by listeners)"
TRAINED_ON = (
    f"{CLIP_CORPUS}, after text from CommitmentBank and Switchboard, and model-written conversation. "
    "The voice head: acted disbelief, and resynthesized rises and falls on five more corpora. Research-only data."
)
RATER_TRAINED_ON = f"{CLIP_CORPUS}, after text from CommitmentBank and model-written sentences. Research-only data."
RATER_CORPUS_NAMES = ("cb-prosody", "commitmentbank", "verb-veridicality", "synthetic")
CORPUS_NAMES = tuple(dict.fromkeys([*RATER_CORPUS_NAMES, "switchboard-acts", *VOICE_CORPUS_NAMES]))

log = logging.getLogger(__name__)


def train_shipped_model(
    has_rater: bool, data_directory: Path, output_directory: Path, results_directory: Path, workspace: Workspace
) -> Bundle:
    check_destination(output_directory)
    trainer, rater_spec = create_trainer(DEFAULT_RECIPE, data_directory, workspace), None
    name, folds = output_directory.resolve().name, assign_stratified_folds(trainer.clips)
    outputs = predict_folds(trainer, folds, build_variants(trainer, data_directory))
    voice, voice_rows = train_doubt_model(load_voice_data(data_directory, workspace))
    gains = select_clip_gains(voice_rows, trainer.clips)
    if has_rater:
        rater = create_rater_trainer(data_directory, workspace)
        outputs = add_held_out_ratings(rater, folds, outputs)
        rater_spec = export_rater(rater, output_directory / RATER_DIRECTORY)
    frames = build_result_frames(trainer, folds, outputs, gains)
    frames["text"] = frames["given"].assign(prediction=frames["given"].text)
    scores = write_predictions(frames, results_directory / "belief", name)
    sources = list(map(get_data_source, CORPUS_NAMES))
    held_out = frames.pop("given")
    bundle = export_bundle(
        trainer, trainer.fit(), held_out, sources, TRAINED_ON, output_directory, scores, frames, rater_spec, voice
    )
    if not has_rater:
        write_checks(trainer, bundle, held_out, voice_rows, data_directory, results_directory)
        grouped = _cross_validate(trainer, assign_grouped_folds(trainer.clips), gains)
        write_predictions({"grouped": grouped}, results_directory / "belief", name)
    return bundle


def build_variants(trainer: Trainer, data_directory: Path) -> dict[str, Sequence[Example | None]]:
    matches = find_best_matches(trainer.clips, load_commitment_bank(data_directory))
    pairs = zip(trainer.clips, matches, strict=True)
    return {
        "given": trainer.clips,
        "proposition": [replace(clip, proposition=row.proposition) for clip, row in pairs],
        "recognised": transcribe_clips(trainer.clips, trainer.workspace),
    }


def write_predictions(frames: Mapping[str, pd.DataFrame], directory: Path, name: str) -> dict[str, float]:
    """Returns the MAE of each."""
    scores = {}
    for variant, frame in frames.items():
        suffix, metrics = "" if variant == "given" else f"-{variant}", compute_metrics(frame)
        write_results(directory / f"{name}{suffix}.csv", frame[RESULT_COLUMNS])
        log.info("%s%s: MAE %.3f, r %.3f", name, suffix, metrics["mae"], metrics["pearson"])
        scores[f"mae{suffix.replace('-', '_')}"] = metrics["mae"]
    return scores


def export_rater(rater: Trainer, directory: Path) -> RaterSpec:
    held_out = rater.cross_validate(assign_stratified_folds(rater.clips), "rater")
    sources = list(map(get_data_source, RATER_CORPUS_NAMES))
    bundle = export_bundle(rater, rater.fit(), held_out, sources, RATER_TRAINED_ON, directory, score_share=RATER_WEIGHT)
    return RaterSpec(version=bundle.info.version, weight=RATER_WEIGHT)


def write_checks(
    trainer: Trainer,
    bundle: Bundle,
    held_out: pd.DataFrame,
    voice_rows: pd.DataFrame,
    data_directory: Path,
    results_directory: Path,
) -> None:
    matches = find_best_matches(trainer.clips, load_commitment_bank(data_directory))
    with closing(load_belief_predictor(bundle.directory, trainer.workspace.runtime)) as predictor:
        checks: dict[str, Callable[[], pd.DataFrame]] = {
            "spans": lambda: score_spans(trainer.clips, matches, held_out),
            "conversation": lambda: score_conversation_suite(predictor),
            "acts": lambda: score_speech_acts(predictor, data_directory),
            "voice": lambda: score_intonation(predictor, voice_rows),
            "microphones": lambda: _evaluate_augmentations(trainer, predictor),
        }
        for name, run_check in checks.items():
            write_results(results_directory / "belief" / "checks" / f"{bundle.manifest.name}-{name}.csv", run_check())


def run_ablations(data_directory: Path, results_directory: Path, workspace: Workspace) -> None:
    for name, recipe in ABLATIONS.items():
        trainer = create_trainer(recipe, data_directory, workspace)
        held_out = _cross_validate(trainer, assign_stratified_folds(trainer.clips, ABLATION_SEED))
        write_results(results_directory / "belief" / "ablations" / f"{name}.csv", held_out[RESULT_COLUMNS])


def _cross_validate(trainer: Trainer, folds: Indices, gains: Vector | None = None) -> pd.DataFrame:
    return build_result_frames(trainer, folds, predict_folds(trainer, folds, {"given": trainer.clips}), gains)["given"]


def select_clip_gains(voice_rows: pd.DataFrame, clips: Sequence[Example]) -> Vector:
    rows = voice_rows[(voice_rows.corpus == CONVERSATION) & (voice_rows.variant == "clean")]
    return np.asarray(rows.set_index("audio").gain[[clip.name for clip in clips]])


def _evaluate_augmentations(trainer: Trainer, predictor: BeliefPredictor) -> pd.DataFrame:
    """The served score of every third clip, unmodified and after each augmentation."""
    rows, examples = [], trainer.clips[::3]
    with create_progress_bar("augmentations", len(examples), "clips") as progress:
        for example in examples:
            assert example.audio
            clip = read_clip(example.audio, trainer.recipe.network.conditioning)
            variants = {"original": clip} | {name: augment(clip) for name, augment in AUGMENTATIONS.items()}
            predictions = predictor.predict(
                [BeliefRequest(variant, example.transcript) for variant in variants.values()]
            )
            rows.append(
                {"audio_file": example.name}
                | {variant_name: result.belief for variant_name, result in zip(variants, predictions, strict=True)}
            )
            progress.update()
    return pd.DataFrame(rows)
