import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from xgboost import XGBRFRegressor

from avowal.bundles.bundle import Bundle
from avowal.errors import InputError, SetupError
from avowal.tasks.belief.channels import AGREEMENT, CHANNEL_COUNT, SCORE
from avowal.tasks.belief.fusion import ForestHead
from avowal.tasks.belief.postprocess import BeliefOutput
from avowal.tasks.belief.predictor import load_belief_predictor
from avowal.tasks.belief.preprocess import BeliefRequest
from avowal.tasks.belief.spec import AudioSpec
from avowal_training import bundles
from avowal_training.belief import loop
from avowal_training.belief.corpora import generate_synthetic_corpus, load_cb_prosody, negate_propositions
from avowal_training.belief.examples import Example
from avowal_training.belief.experiments import EXPERIMENTS, build_recipe
from avowal_training.belief.folds import assign_grouped_folds, assign_stratified_folds
from avowal_training.belief.heads import fit_head
from avowal_training.belief.recipe import Recipe
from avowal_training.belief.recipes import DEFAULT_RECIPE
from avowal_training.belief.retrain import build_fine_tuning_recipe, train_on_manifest
from avowal_training.belief.tagging import compute_claim_scores
from avowal_training.belief.trainer import Trainer
from avowal_training.sources import WHISPER
from avowal_training.workspace import Workspace
from support import encode_wav, make_voiced_clip, make_voiced_signal, write_csv, write_rated_clips


def predict_scores(bundle_directory, options):
    predictor = load_belief_predictor(bundle_directory, options)
    return [
        predictor.predict([BeliefRequest(make_voiced_clip(0.8, pitch), "abc def")])[0].belief for pitch in (110, 290)
    ]


@pytest.mark.slow
def test_manifest_training_writes_predictions_and_report(tiny_belief_bundle):
    results_directory = tiny_belief_bundle.parent / "results" / "belief"
    assert list(pd.read_csv(results_directory / "tiny.csv").columns) == ["audio_file", "fold", "gold", "prediction"]
    report = (results_directory / "tiny-report.html").read_text()
    assert "data:image/png" in report
    assert "&lt;b&gt;" in report
    assert b"<b>" not in b"".join(path.read_bytes() for path in tiny_belief_bundle.glob("*.[jm]*"))


@pytest.mark.slow
def test_manifest_training_fits_fusion_weights(options, tmp_path):
    """The transcripts are random and pitch determines the rating, unlike in CB-Prosody."""
    rows = [(*row, f"call{index % 4}") for index, row in enumerate(write_rated_clips(tmp_path))]
    manifest = write_csv(tmp_path / "custom.csv", "audio,transcript,rating,group", rows)
    audio = AudioSpec(base_model=WHISPER, max_frequency=3800, pooling="max", standardised=True, head="ridge")
    recipe = Recipe(
        network=DEFAULT_RECIPE.network.model_copy(update={"audio": audio}),
        training=DEFAULT_RECIPE.training.model_copy(update={"sentences": {}}),
    )
    bundle = train_on_manifest(
        manifest, recipe, None, tmp_path / "custom", tmp_path, Workspace(tmp_path / "runs", options)
    )
    assert bundle.manifest.scores["mae"] < 0.3 * bundle.manifest.scores["constant_mae"]
    assert pd.read_csv(tmp_path / "belief" / "custom.csv").groupby([row[-1] for row in rows]).fold.nunique().max() == 1
    assert predict_scores(tmp_path / "custom", options) == pytest.approx([-2, 2], abs=0.8)


@pytest.mark.slow
def test_start_from_fine_tunes_bundle_weights(train, tiny_belief_bundle, tmp_path):
    rows = [(*row, "a proposition") for row in write_rated_clips(tmp_path, 10)]
    manifest = write_csv(tmp_path / "more.csv", "audio,transcript,rating,proposition", rows)
    train(
        tmp_path,
        "belief",
        "--manifest",
        manifest,
        "--start-from",
        tiny_belief_bundle,
        "--epochs",
        1,
        "--out",
        tmp_path / "more",
    )
    initial_bundle, fine_tuned_bundle = (
        Bundle.open("belief", bundle_directory) for bundle_directory in (tiny_belief_bundle, tmp_path / "more")
    )
    assert [source.name for source in fine_tuned_bundle.manifest.data] == ["more", "calls"]
    assert fine_tuned_bundle.manifest.config["network"]["text"]["takes_proposition"]
    name = "encoders.text.layers.0.output.dense.up.weight"
    assert (
        np.corrcoef(
            initial_bundle.load_arrays("weights")[name].ravel(), fine_tuned_bundle.load_arrays("weights")[name].ravel()
        )[0, 1]
        > 0.9
    )


def test_all_invalid_rows_are_reported_before_training(train, tmp_path):
    rows = write_rated_clips(tmp_path, 12)
    (tmp_path / "silent.wav").write_bytes(encode_wav(make_voiced_signal() * 0))
    rows += [
        ("missing.wav", "yes", 1),
        ("silent.wav", "yes", 1),
        ("0.wav", "yes", 1),
        ("1.wav", "yes", 4),
        ("2.wav", "...", 1),
    ]
    manifest = write_csv(tmp_path / "bad.csv", "audio,transcript,rating", rows)
    with pytest.raises(InputError) as error_info:
        train(tmp_path, "belief", "--manifest", manifest, "--experiment", "table4-bert", "--out", tmp_path / "out")
    expected_messages = [
        "line 14: there is no file",
        "line 15: The audio is silent",
        "line 16: 0.wav is already on line 2",
    ]
    for message in [*expected_messages, "line 17: rating is 4", "line 18: The transcript has no words"]:
        assert message in error_info.value.detail
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_every_experiment_runs(train, synthetic_data_directory, tmp_path):
    train(tmp_path, "reproduce", "belief", "--data", synthetic_data_directory, "--epochs", 1)
    results_directory = tmp_path / "results" / "epochs1" / "belief"
    assert {path.stem for path in results_directory.glob("*.csv")} == set(EXPERIMENTS)
    assert len(list(results_directory.glob("table4-*.csv"))) == 11
    assert pd.read_csv(results_directory / "table4-whisper.csv").prediction.notna().sum() == 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "protocol"),
    [("table4-opensmile", "fast"), ("table4-bert-whisper-opensmile-early", "paper"), ("side-wav2vec2", "fast")],
)
def test_experiments_can_be_exported_and_served(
    train, synthetic_data_directory, options, tmp_path, experiment, protocol
):
    arguments = ["--experiment", experiment, "--protocol", protocol, "--epochs", 1, "--data", synthetic_data_directory]
    train(tmp_path, "belief", *arguments, "--out", tmp_path / "model")
    low, high = predict_scores(tmp_path / "model", options)
    assert low != high


@pytest.mark.slow
def test_interrupted_run_resumes_with_identical_results(synthetic_data_directory, options, tmp_path, monkeypatch):
    clips = load_cb_prosody(synthetic_data_directory)
    recipe, original_train, calls = build_recipe(EXPERIMENTS["table4-bert"], "fast"), loop.train_network, []

    def cross_validate(name):
        return Trainer(recipe, clips, Workspace(tmp_path / name, options)).cross_validate(
            assign_stratified_folds(clips), ""
        )

    def interrupt_third_call(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        original_train(*arguments)

    expected = cross_validate("uninterrupted")
    monkeypatch.setattr(loop, "train_network", interrupt_third_call)
    with pytest.raises(KeyboardInterrupt):
        cross_validate("interrupted")
    pd.testing.assert_frame_equal(cross_validate("interrupted"), expected)
    assert len(calls) == 6


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table4-bert-whisper-opensmile-late", "table4-opensmile"])
def test_fold_ratings_do_not_leak_into_its_predictions(synthetic_data_directory, options, tmp_path, name):
    clips = load_cb_prosody(synthetic_data_directory)
    folds = assign_grouped_folds(clips)
    flipped = [
        replace(clip, rating=-clip.rating) if fold == 0 else clip for clip, fold in zip(clips, folds, strict=True)
    ]
    recipe = build_recipe(EXPERIMENTS[name], "fast")
    original_run, flipped_run = (
        Trainer(recipe, examples, Workspace(tmp_path, options)).cross_validate(folds, "")
        for examples in (clips, flipped)
    )
    assert original_run.prediction[folds == 0].equals(flipped_run.prediction[folds == 0])
    assert not original_run.prediction[folds == 1].equals(flipped_run.prediction[folds == 1])


@pytest.mark.filterwarnings("ignore:`XGBRFRegressor` is deprecated")
def test_forest_head_matches_xgboost():
    vectors = torch.randn(200, 7, generator=torch.Generator().manual_seed(0))
    ratings = vectors[:, 0] * vectors[:, 1] + 1
    head = ForestHead()
    fit_head(head, vectors[:150], ratings[:150], seed=0)
    expected = XGBRFRegressor(random_state=0).fit(vectors[:150].numpy(), ratings[:150].numpy()).predict(vectors.numpy())
    np.testing.assert_allclose(head(vectors)[:, 0], expected, atol=1e-4)


@pytest.mark.slow
def test_export_fails_on_parity_error(train, synthetic_data_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "avowal.tasks.belief.model.BeliefModel.__call__", lambda _, batch: [BeliefOutput(np.zeros(2))] * len(batch)
    )
    with pytest.raises(SetupError, match="nothing was exported"):
        train(
            tmp_path,
            "belief",
            "--experiment",
            "table4-opensmile",
            "--data",
            synthetic_data_directory,
            "--out",
            tmp_path / "model",
        )
    assert not (tmp_path / "model").exists()


@pytest.mark.slow
def test_interrupted_export_preserves_previous_bundle(tiny_belief_bundle, tmp_path, monkeypatch):
    manifest, original_write = Bundle.open("belief", tiny_belief_bundle).manifest, bundles.write_atomically
    previous_bundle = bundles.write_bundle(tmp_path, manifest, {"weights": {"a": np.zeros(3)}})

    def interrupt_manifest_write(path, content):
        if path.name == "manifest.json":
            raise KeyboardInterrupt
        original_write(path, content)

    with monkeypatch.context() as patched:
        patched.setattr(bundles, "write_atomically", interrupt_manifest_write)
        with pytest.raises(KeyboardInterrupt):
            bundles.write_bundle(tmp_path, manifest, {"weights": {"a": np.ones(3)}})
    assert Bundle.open("belief", tmp_path) == previous_bundle

    bundles.write_bundle(tmp_path, manifest, {"weights": {"a": np.ones(3)}})
    manifest_files = json.loads((tmp_path / "manifest.json").read_text())["files"]
    assert {path.name for path in tmp_path.glob("*.safetensors")} == {file["name"] for file in manifest_files.values()}


@pytest.mark.parametrize(
    ("proposition", "expected_negation"),
    [
        ("the old gate was locked", "the old gate was not locked"),
        ("it isn't raining", "it is raining"),
        ("he would not mind", "he would mind"),
        ("somebody is there", None),
        ("it is cheap and quick", None),
        ("they left early", None),
    ],
)
def test_only_simple_propositions_are_negated(proposition, expected_negation):
    expected = [Example("I think so.", -1.5, expected_negation)] if expected_negation else []
    assert negate_propositions([Example("I think so.", 1.5, proposition)]) == expected


@pytest.mark.slow
def test_contrast_ratings_have_balanced_signs():
    signs = np.sign([example.rating for example in generate_synthetic_corpus("synthetic-contrasts", [])])
    assert abs(signs.mean()) < 0.03


@pytest.mark.slow
def test_fine_tuning_keeps_the_outputs_for_claims(train, options, tmp_path):
    manifest = write_csv(tmp_path / "calls.csv", "audio,transcript,rating", write_rated_clips(tmp_path, 10))
    stage = DEFAULT_RECIPE.training.model_copy(update={"sentences": {}, "epochs": 1})
    recipe = Recipe(network=DEFAULT_RECIPE.network, training=stage, finishing=stage)
    train_on_manifest(manifest, recipe, None, tmp_path / "first", tmp_path, Workspace(tmp_path / "runs", options))
    train(
        tmp_path,
        "belief",
        "--manifest",
        manifest,
        "--start-from",
        tmp_path / "first",
        "--epochs",
        1,
        "--out",
        tmp_path / "next",
    )
    predictor = load_belief_predictor(tmp_path / "next", options)
    [result] = predictor.predict([BeliefRequest(None, "I doubt it rains.")])
    assert predictor.processors.bundle.manifest.format_version == 2
    assert result.speech_act
    assert result.claims is not None


def test_rating_of_a_clip_with_a_proposition_has_a_gradient(options, tmp_path):
    [(audio_name, *_)] = write_rated_clips(tmp_path, 1)
    clip = Example("I doubt it rains.", -2, "It rains.", tmp_path / audio_name)
    [item] = Trainer(DEFAULT_RECIPE, [clip], Workspace(tmp_path / "runs", options)).items
    frames = torch.ones(1, len(item.targets), CHANNEL_COUNT, requires_grad=True)
    compute_claim_scores(frames, [item]).sum().backward()
    assert frames.grad[0, 0, AGREEMENT] == pytest.approx(1)
    assert frames.grad[0, :, SCORE].sum() == pytest.approx(1)


def test_layer_count_selects_the_trained_layers_up_to_those_with_adapters():
    bundle = Bundle.open("belief")
    assert [build_fine_tuning_recipe(bundle, count).training.trained_layers for count in (None, 9)] == [2, 9]
    with pytest.raises(SetupError, match="at most 9"):
        build_fine_tuning_recipe(bundle, 10)
