"""`avowal-train belief --manifest`: trains on a user's clips, evaluates the result and exports it."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from avowal.bundles import hub
from avowal.bundles.bundle import Bundle
from avowal.errors import SetupError
from avowal.results import MAX_BELIEF, MIN_BELIEF
from avowal.tasks.belief.network import BeliefNetwork
from avowal.tasks.belief.preprocess import Featurizer
from avowal.tasks.belief.spec import BeliefConfig, Branch, NetworkSpec
from avowal_training.belief.conversation import generate_conversation
from avowal_training.belief.corpora import generate_synthetic_corpus
from avowal_training.belief.examples import Example
from avowal_training.belief.export import export_bundle
from avowal_training.belief.folds import assign_grouped_folds
from avowal_training.belief.held_out import apply_gain, build_result_frames, predict_clips
from avowal_training.belief.manifest import has_propositions, open_manifest, read_examples
from avowal_training.belief.recipe import Recipe, Stage
from avowal_training.belief.recipes import CLIP_STAGE
from avowal_training.belief.scoring import (
    CHANCE_WARNING,
    RESULT_COLUMNS,
    beats_constant,
    compute_metrics,
    describe_accuracy,
)
from avowal_training.belief.trainer import Indices, Trainer, pin_base_models
from avowal_training.belief.voice_teaching import VoiceTeacher, encode_clips
from avowal_training.bundles import check_destination
from avowal_training.manifests import get_corpus_name
from avowal_training.reports.retraining import write_report
from avowal_training.sources import get_data_source
from avowal_training.statistics import Vector
from avowal_training.voice.doubt import DoubtModel
from avowal_training.workspace import Workspace, write_results

# Sentences for each epoch.
CONVERSATION_REPLAY_COUNTS = {
    "conversation-claims": 60,
    "conversation-acts": 60,
    "conversation-answers": 15,
    "conversation-events": 30,
    "conversation-contrasts": 20,
    "conversation-wordings": 15,
    "conversation-statements": 20,
}
FINE_TUNING_STAGE = CLIP_STAGE.model_copy(update={"sentences": CONVERSATION_REPLAY_COUNTS, "sorted_batches": 12})
DEFAULT_LAYER_COUNT = 2
# The words of a clip with a lower gain are not what its rating is about, so the text head does not learn from it.
MIN_TEXT_TRAINING_GAIN = 0.8
# For a network that finds no claims.
PLAIN_STAGE = Stage(
    fits="text",
    sentences={"synthetic": 60, "synthetic-propositions": 20, "synthetic-contrasts": 30, "synthetic-wordings": 60},
    epochs=4,
    batch_size=16,
    learning_rate=4e-4,
    huber_delta=0.3,
)

log = logging.getLogger(__name__)


def build_fine_tuning_recipe(initial_bundle: Bundle, layer_count: int | None = None) -> Recipe:
    """A recipe that fine-tunes the weights of `initial_bundle`, in the text head's last `layer_count` layers."""
    config = initial_bundle.parse_config(BeliefConfig)
    if config.rater:
        raise SetupError(
            "start_unsupported",
            f"{initial_bundle.manifest.name} has a rater, which cannot be fine-tuned. Use --start-from default.",
        )
    spec = config.network
    max_layer_count = (spec.text.tuned_layers or 0) if spec.text and spec.finds_claims else 0
    if layer_count and layer_count > max_layer_count:
        remedy = f"Use at most {max_layer_count}." if max_layer_count else "Leave it out for this bundle."
        raise SetupError(
            "layers_unsupported", f"--layers {layer_count} does not fit {initial_bundle.manifest.name}. {remedy}"
        )
    tuned_branches = [
        branch for branch, branch_spec in spec.branches.items() if branch_spec.head not in ("ridge", "forest")
    ]
    stage: Stage | None = PLAIN_STAGE.model_copy(update={"fits": "belief", "sentences": {}}) if tuned_branches else None
    # Replaying generated sentences prevents catastrophic forgetting.
    if spec.finds_claims:
        layer_count = layer_count or DEFAULT_LAYER_COUNT
        # With few layers, each has more of the change to make.
        learning_rate = CLIP_STAGE.learning_rate * (2 if layer_count <= DEFAULT_LAYER_COUNT else 1)
        stage = FINE_TUNING_STAGE.model_copy(update={"trained_layers": layer_count, "learning_rate": learning_rate})
    elif tuned_branches == ["text"] and any(source.name == "synthetic" for source in initial_bundle.manifest.data):
        stage = PLAIN_STAGE
    if stage and any(branch_spec.tuning == "full" for branch_spec in spec.branches.values()):
        stage = stage.model_copy(update={"learning_rate": 2e-5})
    return Recipe(network=spec, training=stage, selection="none")


def _generate_replay_corpus(name: str) -> list[Example]:
    """It needs no data directory."""
    if name.startswith("conversation-"):
        # All folds share these, since each new sentence costs a pass through the frozen layers.
        count = FINE_TUNING_STAGE.epochs * CONVERSATION_REPLAY_COUNTS[name]
        return generate_conversation(name.removeprefix("conversation-"), count)
    return generate_synthetic_corpus(name, [])


def train_on_manifest(
    manifest_path: Path,
    recipe: Recipe,
    initial_bundle: Bundle | None,
    output_directory: Path,
    results_directory: Path,
    workspace: Workspace,
    sheet: str | None = None,
) -> Bundle:
    check_destination(output_directory)
    manifest = open_manifest(manifest_path, sheet)
    spec = recipe.network
    if spec.text and has_propositions(manifest):
        spec = spec.model_copy(update={"text": spec.text.model_copy(update={"takes_proposition": True})})
    # Acted corpora repeat sentences by design, so only the groups determine the folds.
    recipe = recipe.model_copy(update={"network": spec, "holds_out_copies": False})
    base_models = workspace.runtime.base_models
    pinned_models = pin_base_models(spec, initial_bundle, base_models)
    tokenizer_directory = hub.fetch_models(pinned_models, base_models).get("text")
    clips = read_examples(manifest, spec, Featurizer(spec, tokenizer_directory))

    trainer = Trainer(
        recipe, clips, workspace, {name: _generate_replay_corpus(name) for name in recipe.corpora}, initial_bundle
    )
    folds, voice, findings = assign_grouped_folds(clips), None, []
    if initial_bundle and (voice_spec := initial_bundle.parse_config(BeliefConfig).voice):
        held_out, network, voice, reason = _train_with_voice(
            trainer, folds, DoubtModel.load(initial_bundle, voice_spec)
        )
        findings.append(reason)
    else:
        held_out, network = trainer.cross_validate(folds, "cross-validation"), trainer.fit()
    if recipe.training and recipe.training.fits == "text" and len(spec.branches) > 1:
        held_out, fusion_weights = _fit_fusion_weights(held_out, spec)
        branch_specs = {
            branch: branch_spec.model_copy(update={"weight": fusion_weights[branch]})
            for branch, branch_spec in network.spec.branches.items()
        }
        weights = network.get_trained_weights()
        network = trainer.create_network(
            network.spec.model_copy(update={str(branch): branch_spec for branch, branch_spec in branch_specs.items()})
        )
        network.load_trained_weights(weights)

    name, scores = output_directory.resolve().name, compute_metrics(held_out)
    write_results(results_directory / "belief" / f"{name}.csv", held_out[RESULT_COLUMNS])
    report_path = results_directory / "belief" / f"{name}-report.html"
    findings.insert(0, describe_accuracy(held_out))
    log.info("%s Report: %s", " ".join(findings), report_path)
    if not beats_constant(held_out):
        log.warning("%s", CHANCE_WARNING)
        findings.insert(0, CHANCE_WARNING)
    write_report(report_path, name, held_out, clips, findings)
    trained_on = f"{get_corpus_name(manifest_path)} ({len(clips)} clips; cross-validated MAE {scores['mae']:.2f})."
    data_sources = [get_data_source(get_corpus_name(manifest_path))]
    if initial_bundle:
        trained_on += f" It started from the model {initial_bundle.manifest.name}, and that model's terms apply."
        data_sources += [
            inherited_source
            for inherited_source in initial_bundle.manifest.data
            if inherited_source not in data_sources
        ]
    return export_bundle(
        trainer, network, held_out, data_sources, trained_on, output_directory, voice=voice, findings=findings
    )


def _train_with_voice(
    trainer: Trainer, folds: Indices, initial: DoubtModel
) -> tuple[pd.DataFrame, BeliefNetwork, DoubtModel, str]:
    """The held-out predictions, both heads as trained on every clip, and why that voice head was chosen."""
    clips, variants = trainer.clips, {"given": trainer.clips}
    texts = predict_clips(trainer, trainer.load_pretrained_network(), np.ones(len(clips), bool), variants)
    text_scores = np.array(
        [
            apply_gain(*pair, 1).belief - apply_gain(*pair, 0).belief
            for pair in zip(texts.inputs, texts.outputs, strict=True)
        ]
    )
    vectors, ratings = (
        encode_clips(initial, clips, trainer.workspace.runtime),
        np.array([clip.rating for clip in clips]),
    )
    teacher = VoiceTeacher(initial, vectors, ratings, text_scores, [clip.group for clip in clips])

    def train_heads(indices: Indices) -> tuple[BeliefNetwork, DoubtModel, str]:
        voice, reason = teacher.teach(indices)
        is_neutral = (voice.compute_gains(vectors[indices]) >= MIN_TEXT_TRAINING_GAIN) | (text_scores[indices] == 0)
        return trainer.fit(indices[is_neutral] if is_neutral.any() else indices), voice, reason

    outputs, gains = [], np.ones(len(clips))
    for fold in np.unique(folds):
        network, voice, _ = train_heads(np.flatnonzero(folds != fold))
        outputs.append(predict_clips(trainer, network, is_test := folds == fold, variants))
        gains[is_test] = voice.compute_gains(vectors[is_test])
    return build_result_frames(trainer, folds, outputs, gains)["given"], *train_heads(np.arange(len(clips)))


def _fit_fusion_weights(held_out: pd.DataFrame, spec: NetworkSpec) -> tuple[pd.DataFrame, dict[Branch, float]]:
    """Fits non-negative fusion weights. Each fold is predicted with weights fitted on the other folds."""
    branches = list(spec.branches)

    def fit_weights(rows: pd.DataFrame) -> Vector:
        mean_rating = rows.gold.mean()
        return np.asarray(nnls(rows[branches] - mean_rating, rows.gold - mean_rating)[0])

    stacked = held_out.copy()
    for fold, fold_rows in held_out.groupby("fold"):
        other_folds = held_out[held_out.fold != fold]
        fused = other_folds.gold.mean() + (fold_rows[branches] - other_folds.gold.mean()) @ fit_weights(other_folds)
        stacked.loc[fold_rows.index, "prediction"] = fused.clip(MIN_BELIEF, MAX_BELIEF)
    return stacked, dict(zip(branches, fit_weights(held_out).round(3).tolist(), strict=True))
