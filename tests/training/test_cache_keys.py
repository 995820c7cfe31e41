"""Cache keys in `runs/` change with every input that determines a result, and are otherwise stable."""

import copy
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pydantic import create_model

from avowal.audio.clip import AudioNormalization
from avowal.tasks.belief import adapters, fusion
from avowal.tasks.belief.spec import TextSpec
from avowal.tasks.sincerity import members
from avowal.tasks.sincerity.spec import AudioWords, Preprocessing
from avowal_training import cache_keys
from avowal_training.belief import deduplication, heads, trainer
from avowal_training.belief.examples import Example
from avowal_training.belief.experiments import EXPERIMENTS, Protocol, build_recipe
from avowal_training.belief.recipe import Recipe, Stage
from avowal_training.belief.recipes import ABLATIONS, BERT, RATER_RECIPE
from avowal_training.cache_keys import list_changed_constants, serialize_for_key
from avowal_training.sincerity import feature_cache, fitting, search
from avowal_training.sincerity.grids import GRIDS, MemberType
from avowal_training.workspace import Workspace

STAGE_ARGUMENTS = {"fits": "text", "epochs": 1, "batch_size": 2, "learning_rate": 0.1}
AUDIO_WORDS_ARGUMENTS = {"words": 8, "assignments": 1, "normalisation": "log"}
RECIPES = {"rater": RATER_RECIPE, **ABLATIONS} | {
    f"{name}-{protocol}": build_recipe(experiment, protocol)
    for name, experiment in EXPERIMENTS.items()
    for protocol in get_args(Protocol)
}


def redefine_model(model, **fields):
    """Simulates a source edit: the class name is unchanged, and `fields` are added or replaced."""
    return create_model(model.__name__, __base__=model, **fields)


def assert_all_keys_differ(keys, original_keys):
    assert all(key != original for key, original in zip(keys, original_keys, strict=True))


@pytest.fixture
def baselines(monkeypatch):
    """A mutable copy of key_baselines.json."""
    baselines = copy.deepcopy(cache_keys._load_baselines())
    monkeypatch.setattr(cache_keys, "_load_baselines", lambda: baselines)
    return baselines


@pytest.fixture
def compute_belief_keys(options, tmp_path):
    def compute_keys(stage_class=Stage):
        """The keys of a fold's weights and of the pretrained weights."""
        stage = stage_class(**STAGE_ARGUMENTS)
        recipe = Recipe(
            network={"text": {"base_model": BERT, "tuning": "adapters"}}, pretraining=(stage,), training=stage
        )
        instance = trainer.Trainer(recipe, [Example("I think so.", 1.5)], Workspace(tmp_path, options))
        return instance._get_cache_path("weights", np.arange(1)), instance.compute_pretraining_key(1)

    return compute_keys


@pytest.fixture
def compute_sincerity_keys(options, tmp_path, monkeypatch):
    monkeypatch.setattr(feature_cache.FeatureCache, "extract_missing", lambda *_: None)
    (tmp_path / "clip.wav").write_bytes(b"hashed but never decoded")
    clips = pd.DataFrame({"path": [tmp_path / "clip.wav"], "sincere": [True]})
    member_type = MemberType("boaw", "whisper2", "svm")

    def compute_keys(aggregation_class=AudioWords):
        """The keys of the descriptors and of the grid search's scores."""
        grid_search = search.GridSearch(clips, [member_type], GRIDS["fast"], Workspace(tmp_path, options))
        scores_path = grid_search._get_cache_path(
            member_type, aggregation_class(**AUDIO_WORDS_ARGUMENTS), np.ones(1, bool)
        )
        return grid_search.feature_cache.compute_key(member_type.descriptors), scores_path

    return compute_keys


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_unchanged_recipe_serializes_without_its_defaults(recipe):
    assert serialize_for_key(recipe) == recipe.model_dump_json(exclude_defaults=True)


def test_keys_are_deterministic(compute_belief_keys, compute_sincerity_keys):
    assert compute_belief_keys() == compute_belief_keys(redefine_model(Stage))
    assert compute_sincerity_keys() == compute_sincerity_keys(redefine_model(AudioWords))


@pytest.mark.parametrize("field", ["warmup", "label_smoothing"], ids=["changed_default", "no_baseline"])
def test_redefined_field_is_serialized(field):
    stage = redefine_model(Stage, **{field: (float, 0.25)})(**STAGE_ARGUMENTS)
    assert field not in stage.model_dump_json(exclude_defaults=True)
    assert f'"{field}":0.25' in serialize_for_key(stage)


def test_only_changed_constants_and_those_without_baseline_are_listed():
    changed_constants = list_changed_constants("descriptors", algorithm_version=1, noise_db=-10, speed_factor=1.08)
    assert changed_constants == [("noise_db", -10), ("speed_factor", 1.08)]


def test_changed_stage_default_changes_belief_keys(compute_belief_keys):
    assert_all_keys_differ(compute_belief_keys(redefine_model(Stage, warmup=(float, 0.25))), compute_belief_keys())


@pytest.mark.parametrize("has_baseline", [True, False], ids=["changed_default", "no_baseline"])
@pytest.mark.parametrize(("model", "field"), [(Stage, "huber_delta"), (TextSpec, "max_tokens"), (Recipe, "seed")])
def test_field_that_differs_from_baseline_changes_belief_keys(
    compute_belief_keys, baselines, model, field, has_baseline
):
    original_fold_key, original_pretraining_key = compute_belief_keys()
    if has_baseline:
        baselines[model.__name__][field] += 1
    else:
        del baselines[model.__name__][field]
    fold_key, pretraining_key = compute_belief_keys()
    assert fold_key != original_fold_key
    # The pretraining key contains the seed's value, independently of its baseline.
    assert (pretraining_key == original_pretraining_key) == (model is Recipe)


@pytest.mark.parametrize(
    ("module", "constant"),
    [
        (trainer, "ALGORITHM_VERSION"),
        (adapters, "LORA_SCALING"),
        (fusion, "FOREST_TREES"),
        (fusion, "FOREST_DEPTH"),
        (heads, "SIGNIFICANCE_LEVEL"),
        (deduplication, "MIN_SIMILARITY"),
        (deduplication, "MIN_PARTIAL_SIMILARITY"),
        (deduplication, "MIN_PARTIAL_MATCH_LENGTH"),
    ],
)
def test_changed_constant_changes_belief_keys(compute_belief_keys, monkeypatch, module, constant):
    original_keys = compute_belief_keys()
    monkeypatch.setattr(module, constant, getattr(module, constant) + 1)
    assert_all_keys_differ(compute_belief_keys(), original_keys)


@pytest.mark.parametrize(
    "fields",
    [{"opensmile": (AudioNormalization, AudioNormalization(level="peak", target=0.5))}, {"dither": (float, 0.0)}],
    ids=["changed_default", "no_baseline"],
)
def test_redefined_preprocessing_changes_descriptor_and_search_keys(compute_sincerity_keys, monkeypatch, fields):
    original_keys = compute_sincerity_keys()
    monkeypatch.setattr(feature_cache, "PREPROCESSING", redefine_model(Preprocessing, **fields)())
    assert_all_keys_differ(compute_sincerity_keys(), original_keys)


def test_new_aggregation_field_changes_only_search_key(compute_sincerity_keys):
    original_descriptor_key, original_search_key = compute_sincerity_keys()
    descriptor_key, search_key = compute_sincerity_keys(redefine_model(AudioWords, smoothing=(float, 0.0)))
    assert descriptor_key == original_descriptor_key
    assert search_key != original_search_key


@pytest.mark.parametrize("constant", ["ALGORITHM_VERSION", "NOISE_DB"])
def test_changed_descriptor_constant_changes_descriptor_and_search_keys(compute_sincerity_keys, monkeypatch, constant):
    original_keys = compute_sincerity_keys()
    monkeypatch.setattr(feature_cache, constant, getattr(feature_cache, constant) + 1)
    assert_all_keys_differ(compute_sincerity_keys(), original_keys)


@pytest.mark.parametrize(
    ("module", "constant"),
    [(search, "ALGORITHM_VERSION"), (fitting, "SEED"), (fitting, "SAMPLED_FRAME_COUNT"), (members, "FEATURE_LIMIT")],
)
def test_changed_search_constant_changes_only_search_key(compute_sincerity_keys, monkeypatch, module, constant):
    original_descriptor_key, original_search_key = compute_sincerity_keys()
    monkeypatch.setattr(module, constant, getattr(module, constant) + 1)
    descriptor_key, search_key = compute_sincerity_keys()
    assert descriptor_key == original_descriptor_key
    assert search_key != original_search_key
