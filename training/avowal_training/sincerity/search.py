"""Parallel grid search. Caches every clip's score for each member type, hyperparameters and training mask."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from joblib import Parallel, delayed

from avowal.audio.clip import Floats
from avowal.files import write_atomically
from avowal.tasks.sincerity import members
from avowal.tasks.sincerity.aggregation import Arrays, aggregate_frames
from avowal.tasks.sincerity.members import Scores, compute_member_scores
from avowal.tasks.sincerity.spec import Aggregation, Functionals
from avowal_training.augment import AUGMENTATIONS
from avowal_training.cache_keys import compute_digest, list_changed_constants
from avowal_training.sincerity import fitting
from avowal_training.sincerity.feature_cache import FeatureCache
from avowal_training.sincerity.fitting import Labels, fit_aggregation, fit_classifiers, score_classifiers
from avowal_training.sincerity.grids import Grid, MemberType, Parameters
from avowal_training.workspace import Workspace, create_progress_bar

# Increment it when a code change would alter an aggregation or a classifier's scores.
ALGORITHM_VERSION = 1

# True for the training clips.
Mask = Labels
Hyperparameters = tuple[Aggregation, Parameters]


class GridSearch:
    def __init__(
        self, clips: pd.DataFrame, member_types: Collection[MemberType], grid: Grid, workspace: Workspace
    ) -> None:
        self.clips = clips
        self.sincere = clips.sincere.to_numpy()
        self._grid = grid
        self._workspace = workspace
        descriptor_sets = {member_type.descriptors for member_type in member_types}
        self.feature_cache = FeatureCache(list(clips.path), descriptor_sets, workspace)
        constants = list_changed_constants(
            "sincerity",
            algorithm_version=ALGORITHM_VERSION,
            seed=fitting.SEED,
            sampled_frames=fitting.SAMPLED_FRAME_COUNT,
            feature_limit=members.FEATURE_LIMIT,
            augmentations=list(AUGMENTATIONS),
        )
        self._cache_key = compute_digest(self.feature_cache.checksums, self.sincere.tolist(), *constants)
        self.feature_cache.extract_missing(descriptor_sets)
        for augmentation in AUGMENTATIONS:
            self.feature_cache.extract_missing(
                {member_type.descriptors for member_type in member_types if member_type.augmented}, augmentation
            )

    def list_hyperparameters(self, member_type: MemberType) -> list[Hyperparameters]:
        aggregations = self._grid.list_aggregations(member_type.aggregation)
        return [
            (aggregation, parameters)
            for aggregation in aggregations
            for parameters in self._grid.list_parameters(member_type.classifier)
        ]

    def run(self, member_types: Iterable[MemberType], train_masks: Sequence[Mask]) -> None:
        # Member types that differ only in their classifier share feature vectors.
        jobs: dict[object, tuple[list[MemberType], Aggregation, Mask]] = {}
        for member_type in dict.fromkeys(member_types):
            for aggregation in self._grid.list_aggregations(member_type.aggregation):
                for index, train_mask in enumerate(train_masks):
                    if not self._get_cache_path(member_type, aggregation, train_mask).exists():
                        key = member_type.descriptors, aggregation, index
                        jobs.setdefault(key, ([], aggregation, train_mask))[0].append(member_type)
        parallel = Parallel(self._workspace.runtime.threads, return_as="generator_unordered")
        with create_progress_bar("classifiers", len(jobs), "feature sets") as progress:
            for _ in parallel(delayed(self._fit_and_save_scores)(*job) for job in jobs.values()):
                progress.update()

    def load_scores(self, member_type: MemberType, train_mask: Mask) -> Scores:
        """Shape (hyperparameter combinations, clips). Requires an earlier `run` with these arguments."""
        paths = [
            self._get_cache_path(member_type, aggregation, train_mask)
            for aggregation in self._grid.list_aggregations(member_type.aggregation)
        ]
        return np.concatenate([safetensors.numpy.load_file(path)["scores"] for path in paths])

    def fit_member(
        self, member_type: MemberType, hyperparameters: Hyperparameters, train_mask: Mask
    ) -> tuple[Arrays, Scores]:
        """Returns the member's fitted arrays, and its score for every clip."""
        aggregation, parameters = hyperparameters
        arrays, vectors = self._compute_vectors(member_type, aggregation, train_mask)
        [model] = fit_classifiers(
            member_type.classifier, [parameters], *self._build_training_set(member_type, vectors, train_mask)
        )
        return {**arrays, **model}, compute_member_scores(member_type.classifier, vectors, model)

    def _fit_and_save_scores(self, member_types: list[MemberType], aggregation: Aggregation, train_mask: Mask) -> None:
        _, vectors = self._compute_vectors(member_types[0], aggregation, train_mask)
        for member_type in member_types:
            parameter_grid = self._grid.list_parameters(member_type.classifier)
            models = fit_classifiers(
                member_type.classifier, parameter_grid, *self._build_training_set(member_type, vectors, train_mask)
            )
            scores = score_classifiers(member_type.classifier, models, vectors)
            write_atomically(
                self._get_cache_path(member_type, aggregation, train_mask), safetensors.numpy.save({"scores": scores})
            )

    def _compute_vectors(
        self, member_type: MemberType, aggregation: Aggregation, train_mask: Mask
    ) -> tuple[Arrays, Floats]:
        descriptor_set = member_type.descriptors
        if isinstance(aggregation, Functionals):
            return {}, self.feature_cache.load_functionals(descriptor_set)
        train_indices = np.flatnonzero(train_mask).tolist()
        arrays = fit_aggregation(
            aggregation,
            (self.feature_cache.load_frames(descriptor_set, index) for index in train_indices),
            len(train_indices),
        )
        frames = (self.feature_cache.load_frames(descriptor_set, index) for index in range(len(train_mask)))
        return arrays, np.stack([aggregate_frames(clip_frames, aggregation, arrays) for clip_frames in frames])

    def _build_training_set(self, member_type: MemberType, vectors: Floats, train_mask: Mask) -> tuple[Floats, Labels]:
        augmented_vectors = [
            self.feature_cache.load_functionals(member_type.descriptors, name)
            for name in AUGMENTATIONS
            if member_type.augmented
        ]
        variants = [vectors, *augmented_vectors]
        return np.concatenate([variant[train_mask] for variant in variants]), np.tile(
            self.sincere[train_mask], len(variants)
        )

    def _get_cache_path(self, member_type: MemberType, aggregation: Aggregation, train_mask: Mask) -> Path:
        configuration = (
            aggregation.model_dump(),
            self._grid.list_parameters(member_type.classifier),
            member_type.augmented,
        )
        key = compute_digest(
            self._cache_key,
            self.feature_cache.compute_key(member_type.descriptors),
            configuration,
            np.packbits(train_mask).tobytes(),
        )
        return self._workspace.runs_directory / "sincerity" / f"{member_type.name}-{key}.safetensors"
