"""Runs a recipe on a set of clips, caching each fold's results so that an interrupted run resumes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import Never

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from avowal.bundles import hub
from avowal.bundles.bundle import Bundle
from avowal.files import compute_sha256, write_atomically
from avowal.results import MAX_BELIEF, MIN_BELIEF
from avowal.runtime.selection import uses_gpu
from avowal.tasks.belief import adapters, fusion
from avowal.tasks.belief.network import BeliefNetwork
from avowal.tasks.belief.preprocess import Featurizer, clean_text
from avowal.tasks.belief.spec import NetworkSpec
from avowal_training.belief import deduplication, heads, loop, tagging
from avowal_training.belief.deduplication import find_near_duplicates
from avowal_training.belief.examples import Example, FeaturizedExample
from avowal_training.belief.frozen_layers import speed_up_frozen_layers
from avowal_training.belief.heads import copy_nli_classifier, fit_head, select_significant_features
from avowal_training.belief.recipe import Recipe, Stage
from avowal_training.belief.tagging import build_targets
from avowal_training.cache_keys import compute_digest, list_changed_constants, serialize_for_key
from avowal_training.manifests import read_clip
from avowal_training.workspace import Workspace, create_progress_bar

# Increment it when a code change would alter the trained weights or their scores.
ALGORITHM_VERSION = 1

Indices = NDArray[np.int64]
NO_CLIP_INDICES: Indices = np.arange(0)


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        clips: Sequence[Example],
        workspace: Workspace,
        corpora: Mapping[str, Sequence[Example]] | None = None,
        initial_bundle: Bundle | None = None,
    ) -> None:
        """`corpora` maps the corpus names in the recipe to examples. `initial_bundle` has the initial weights."""
        self.recipe = recipe
        self.clips = clips
        self.workspace = workspace
        self._corpora = corpora or {}
        thread_count = workspace.runtime.threads
        self._duplicate_masks = {
            name: find_near_duplicates(text, clips, thread_count) for name, text in self._corpora.items()
        }
        # All folds sample from the same sentences.
        self._featurize_cached = cache(self.featurize)
        self._initial_bundle = initial_bundle
        self._device = "cuda" if uses_gpu(workspace.runtime.device) else "cpu"
        self.pinned_models = pin_base_models(recipe.network, initial_bundle, workspace.runtime.base_models)
        self.base_model_directories = hub.fetch_models(self.pinned_models, workspace.runtime.base_models)
        self.featurizer = Featurizer(recipe.network, self.base_model_directories.get("text"))

    def cross_validate(self, folds: Indices, label: str) -> pd.DataFrame:
        """One row per clip, with every output of the network for which that clip was held out."""
        frame = pd.DataFrame(
            {
                "audio_file": [clip.name for clip in self.clips],
                "fold": folds,
                "gold": [clip.rating for clip in self.clips],
            }
        )
        paths = {fold: self._get_cache_path("scores", folds == fold) for fold in np.unique(folds)}
        pending_folds = {fold: self.select_train_indices(folds == fold) for fold in paths if not paths[fold].exists()}
        with self._create_progress_bar(label, pending_folds.values()) as progress:
            for fold, train_indices in pending_folds.items():
                network = self._load_or_fit_network(train_indices, progress.update)
                scores = self.compute_scores(network, [self.items[index] for index in np.flatnonzero(folds == fold)])
                write_atomically(paths[fold], safetensors.torch.save(scores))
        for fold, path in paths.items():
            for name, column in safetensors.torch.load_file(path).items():
                frame.loc[folds == fold, name] = column.double().numpy()
        return frame.rename(columns={"belief": "prediction"})

    def select_train_indices(self, is_test: NDArray[np.bool_]) -> Indices:
        if self.recipe.holds_out_copies:
            is_test = is_test | find_near_duplicates(self.clips, list(compress(self.clips, is_test))).any(axis=1)
        return np.flatnonzero(~is_test)

    def fit(self, train_indices: Indices | None = None) -> BeliefNetwork:
        """Trains on the clips at `train_indices`, or on all clips if it is None."""
        train_indices = np.arange(len(self.clips)) if train_indices is None else train_indices
        training_sets = [] if self._get_cache_path("weights", train_indices).exists() else [train_indices]
        with self._create_progress_bar(f"{len(train_indices)} clips", training_sets) as progress:
            return self._load_or_fit_network(train_indices, progress.update)

    def load_pretrained_network(self) -> BeliefNetwork:
        """The text branch after the stages that all folds share."""
        network = self.create_network(NetworkSpec(text=self.recipe.network.text))
        network.load_state_dict(self._pretrained_weights, strict=False)
        return network.eval()

    def compute_scores(self, network: BeliefNetwork, items: Sequence[FeaturizedExample]) -> dict[str, Tensor]:
        scores = loop.predict_items(network, items).clamp(MIN_BELIEF, MAX_BELIEF)
        return {name: scores[:, column].clone() for column, name in enumerate(network.spec.outputs)}

    def _load_or_fit_network(self, train_indices: Indices, update_progress: Callable[[int], object]) -> BeliefNetwork:
        path = self._get_cache_path("weights", train_indices)
        network = self.create_network(self._build_network_spec(train_indices))
        if path.exists():
            network.load_trained_weights(safetensors.torch.load_file(path))
            return network.eval()
        if stage := self.recipe.finishing:
            network = self._without_finishing._load_or_fit_network(train_indices, update_progress)
            before, sources = network.get_trained_weights(), self._build_sample_sources(stage, train_indices)
            loop.train_network(network, stage, sources, self.recipe.seed + 1, update_progress)
            after, share = network.get_trained_weights(), self.recipe.finishing_share
            network.load_trained_weights({name: before[name].lerp(after[name], share) for name in before})
        else:
            self._fit_network(network, train_indices, update_progress)
        # A fully fine-tuned fold's weights take about 500 MB, and its cached scores suffice to resume.
        is_fully_tuned = any(spec.tuning == "full" for spec in network.spec.branches.values())
        if len(train_indices) == len(self.clips) or not is_fully_tuned:
            write_atomically(path, safetensors.torch.save(network.get_trained_weights()))
        return network.eval()

    @cached_property
    def _without_finishing(self) -> Trainer:
        trainer = copy(self)
        trainer.recipe = self.recipe.model_copy(update={"finishing": None, "finishing_share": 1.0})
        vars(trainer).pop("_cache_key", None)
        return trainer

    def _create_progress_bar(self, label: str, training_sets: Collection[Indices]) -> tqdm[Never]:
        if training_sets:
            # Computed first, so that they do not skew the progress bar's ETA.
            _ = self.items, self._pretrained_weights
        stages = self.recipe.training, self.recipe.finishing
        example_count = sum(self._count_examples(stage, indices) for stage in stages for indices in training_sets)
        return create_progress_bar(label, example_count, "examples")

    @cached_property
    def items(self) -> list[FeaturizedExample]:
        return [self.featurize(clip) for clip in self.clips]

    def featurize(self, example: Example) -> FeaturizedExample:
        clip = read_clip(example.audio, self.recipe.network.conditioning) if example.audio else None
        features = self.featurizer(clip, example.transcript, example.proposition)
        item = FeaturizedExample(features, example.rating, is_clip=clip is not None)
        if self.recipe.network.finds_claims:
            transcript, proposition = clean_text(example.transcript), clean_text(example.proposition or "") or None
            token_starts = self.featurizer.find_token_starts(transcript, proposition)
            item.targets = build_targets(transcript, proposition, token_starts, example.annotation)
        return item

    def _fit_network(
        self, network: BeliefNetwork, train_indices: Indices, update_progress: Callable[[int], object]
    ) -> None:
        network.load_state_dict(self._pretrained_weights, strict=False)
        items = [self.items[index] for index in train_indices]
        ratings = network.fusion.centre.new_tensor([item.rating for item in items])
        network.fusion.centre = ratings.mean()[None]
        branches = network.spec.branches
        with torch.no_grad(), speed_up_frozen_layers(network):
            vectors = {
                branch: loop.embed_items(network, branch, items)
                for branch, spec in branches.items()
                if spec.tuning == "frozen"
            }
        for branch, pooled in vectors.items():
            scaler = network.fusion.get_scaler(branch)
            if branches[branch].standardised:
                scaler.fit(pooled)
            if network.spec.fusion == "late":
                fit_head(network.fusion.heads[branch], scaler(pooled), ratings, self.recipe.seed)
        if stage := self.recipe.training:
            loop.train_network(
                network, stage, self._build_sample_sources(stage, train_indices), self.recipe.seed, update_progress
            )

    @cached_property
    def _pretrained_weights(self) -> Mapping[str, Tensor]:
        weights = safetensors.torch.load_file(self._initial_bundle.get_path("weights")) if self._initial_bundle else {}
        for stage_number, stage in enumerate(self.recipe.pretraining, start=1):
            key = self.compute_pretraining_key(stage_number)
            path = self.workspace.runs_directory / "belief" / f"pretrained-{key}.safetensors"
            if not path.exists():
                network = self.create_network(NetworkSpec(text=self.recipe.network.text))
                network.load_state_dict(weights, strict=False)
                sources = self._build_sample_sources(stage, NO_CLIP_INDICES)
                example_count = self._count_examples(stage, NO_CLIP_INDICES)
                with create_progress_bar(f"text, stage {stage_number}", example_count, "examples") as progress:
                    loop.train_network(network, stage, sources, self.recipe.seed, progress.update)
                write_atomically(path, safetensors.torch.save(network.get_trained_weights()))
            weights = safetensors.torch.load_file(path)
        return weights

    def select_sentences(self, corpus: str, train_indices: Indices) -> list[Example]:
        """The examples of `corpus` that are not near-duplicates of any clip outside `train_indices`."""
        is_leak = np.asarray(np.delete(self._duplicate_masks[corpus], train_indices, axis=1).any(axis=1))
        return list(compress(self._corpora[corpus], ~is_leak))

    def _build_sample_sources(self, stage: Stage, train_indices: Indices) -> list[loop.SampleSource]:
        sources: list[loop.SampleSource] = [([self.items[index] for index in train_indices], len(train_indices))]
        for name, count in stage.sentences.items():
            items = [self._featurize_cached(example) for example in self.select_sentences(name, train_indices)]
            sources.append((items, min(len(items), count or len(items))))
        return sources

    def _count_examples(self, stage: Stage | None, train_indices: Indices) -> int:
        if not stage:
            return 0
        sizes = [(len(self.select_sentences(name, train_indices)), count) for name, count in stage.sentences.items()]
        return stage.epochs * (len(train_indices) + sum(min(size, count or size) for size, count in sizes))

    def _build_network_spec(self, train_indices: Indices) -> NetworkSpec:
        spec = self.recipe.network
        if not spec.opensmile or self.recipe.selection == "none":
            return spec
        items = self.items if self.recipe.selection == "all" else [self.items[index] for index in train_indices]
        selected = select_significant_features(
            [item.features["opensmile"][0][0] for item in items], [item.rating for item in items]
        )
        return spec.model_copy(update={"opensmile": spec.opensmile.model_copy(update={"selected": selected})})

    def create_network(self, spec: NetworkSpec) -> BeliefNetwork:
        torch.manual_seed(self.recipe.seed)
        network = BeliefNetwork(spec, self.base_model_directories)
        if spec.text and spec.text.head == "nli":
            copy_nli_classifier(network.fusion.heads["text"], self.base_model_directories["text"])
        return network.to(self._device)

    def _get_cache_path(self, prefix: str, selection: NDArray[np.generic]) -> Path:
        key = compute_digest(self._cache_key, selection.tolist())
        return self.workspace.runs_directory / "belief" / f"{prefix}-{key}.safetensors"

    @cached_property
    def _cache_key(self) -> str:
        initial_version = self._initial_bundle.info.version if self._initial_bundle else safetensors.torch.save({})
        checksums = [pin.checksums for pin in self.pinned_models.values()]
        corpus_digests = [self._hash_examples(self._corpora[name]) for name in self.recipe.corpora]
        recipe = serialize_for_key(self.recipe)
        return compute_digest(
            recipe,
            checksums,
            self._hash_examples(self.clips),
            corpus_digests,
            initial_version,
            *_list_changed_constants(),
        )

    def compute_pretraining_key(self, stage_count: int) -> str:
        stages = self.recipe.pretraining[:stage_count]
        text_spec = self.recipe.network.text
        assert text_spec
        parts = [text_spec.model_copy(update={"weight": None}), *stages]
        recipe = [serialize_for_key(part) for part in parts], self.recipe.seed
        corpus_digests = [
            self._hash_examples(self.select_sentences(name, NO_CLIP_INDICES))
            for stage in stages
            for name in stage.sentences
        ]
        initial_version = [self._initial_bundle.info.version] if self._initial_bundle else []
        return compute_digest(
            recipe, self.pinned_models["text"].checksums, corpus_digests, *initial_version, *_list_changed_constants()
        )

    def _hash_examples(self, examples: Sequence[Example]) -> str:
        rows = [(e.transcript, e.proposition, e.rating, e.audio and compute_sha256(e.audio)) for e in examples]
        if self.recipe.network.finds_claims:
            return compute_digest(rows, [example.annotation for example in examples], tagging.LOSS_WEIGHTS)
        return compute_digest(rows)


def _list_changed_constants() -> list[tuple[str, object]]:
    return list_changed_constants(
        "belief",
        algorithm_version=ALGORITHM_VERSION,
        lora_scaling=adapters.LORA_SCALING,
        forest=[fusion.FOREST_TREES, fusion.FOREST_DEPTH, heads.RANDOM_FOREST_PARAMETERS],
        significance=heads.SIGNIFICANCE_LEVEL,
        near_duplicates=[
            deduplication.MIN_SIMILARITY,
            deduplication.MIN_PARTIAL_SIMILARITY,
            deduplication.MIN_PARTIAL_MATCH_LENGTH,
        ],
    )


def pin_base_models(
    spec: NetworkSpec, initial_bundle: Bundle | None, base_models_directory: Path | None
) -> dict[str, hub.PinnedModel]:
    if initial_bundle:
        return initial_bundle.manifest.base_models
    tokenizer_files = {"text": [hub.TOKENIZER_FILE]}
    return {
        branch: hub.pin_model(
            branch_spec.base_model, [*hub.WEIGHT_FILES, *tokenizer_files.get(branch, [])], base_models_directory
        )
        for branch, branch_spec in spec.pretrained.items()
    }
