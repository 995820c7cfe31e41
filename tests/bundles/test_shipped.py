"""The shipped bundles and the committed results."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from avowal.bundles.bundle import Bundle
from avowal.tasks.belief.postprocess import BeliefOutput
from avowal.tasks.belief.preprocess import BeliefInput, BeliefRequest
from avowal_training.belief.behaviour import score_suite
from avowal_training.belief.corpora import load_cb_prosody
from avowal_training.belief.folds import assign_stratified_folds
from avowal_training.cli import report
from avowal_training.statistics import compute_mae
from support import ROOT, load_belief_sample

BUNDLE_DIRECTORIES = sorted(path.parent for path in ROOT.glob("models/*/*/manifest.json"))


@pytest.fixture(scope="module")
def belief_predictor(registry):
    return registry.get_runners("belief")[0].predictor


@pytest.mark.parametrize(
    "directory", BUNDLE_DIRECTORIES, ids=lambda directory: f"{directory.parent.name}/{directory.name}"
)
def test_bundle_is_small_pickle_free_and_has_a_card(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 25e6
    assert {path.suffix for path in files} == {".json", ".safetensors", ".md"}
    assert Bundle.open(directory.parent.name, directory).info.version in (directory / "README.md").read_text()


def test_behavioral_suite_scores_are_in_range(belief_predictor):
    clip = load_belief_sample()
    assert score_suite(belief_predictor, lambda _: clip).groupby("part").in_range.mean().min() >= 0.9


@pytest.mark.parametrize(
    ("transcript", "clause", "opposite"),
    [
        ("I doubt it is open", "it is open", "it is closed"),
        ("I don't think the train is going to be on time.", "the train will be on time", "the train will be late"),
        ("I don't think the train is going to be on time.", "it will be on time", "the train will not be on time"),
    ],
)
def test_opposite_of_a_doubted_clause_scores_positive(belief_predictor, transcript, clause, opposite):
    doubted, believed = belief_predictor.predict(
        [BeliefRequest(load_belief_sample(), transcript, proposition) for proposition in (clause, opposite)]
    )
    assert doubted.belief < -0.5 < 0.5 < believed.belief


def test_warm_cache_loads_belief_without_heavy_imports(belief_predictor):
    script = """
import sys
from avowal.tasks.belief.predictor import load_belief_predictor
from avowal.settings import Device, RuntimeOptions
load_belief_predictor("default", RuntimeOptions(device=Device.CPU))
print(*{"torch", "transformers", "opensmile", "fastapi", "av", "huggingface_hub"} & sys.modules.keys())
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_result_files_have_every_clip_in_the_papers_folds(corpora):
    clips = load_cb_prosody(corpora)
    for path in [
        path for name in ("default", "large*", "table4-*") for path in ROOT.glob(f"results/belief/{name}.csv")
    ]:
        rows = pd.read_csv(path)
        assert list(rows.audio_file) == [clip.name for clip in clips]
        assert list(rows.fold) == list(assign_stratified_folds(clips))
        assert list(rows.gold) == pytest.approx([clip.rating for clip in clips], abs=1e-4)


@pytest.mark.parametrize("name", ["default", "large"])
def test_manifest_mae_matches_the_result_file(name):
    rows = pd.read_csv(ROOT / f"results/belief/{name}.csv")
    assert Bundle.open("belief", name).manifest.scores["mae"] == pytest.approx(
        compute_mae(rows.gold, rows.prediction), abs=1e-4
    )


@pytest.mark.slow
def test_documented_tables_match_the_result_files(tmp_path):
    report(ROOT / "results", tmp_path)
    generated, committed = (
        {path.name: path.read_text() for path in directory.glob("*.md")}
        for directory in (tmp_path, ROOT / "docs/results")
    )
    assert generated == committed


@pytest.mark.parametrize(
    ("suffix", "source", "duration"),
    [("", "given", 1), ("-proposition", "given", 1), ("-recognised", "recognised", 1), ("-text", "given", 0)],
)
def test_served_interval_covers_held_out_ratings(belief_predictor, suffix, source, duration):
    rows = pd.read_csv(ROOT / f"results/belief/default{suffix}.csv")
    item = BeliefInput({}, "", source, duration, (), "it rains" if suffix == "-proposition" else None)
    results = [
        belief_predictor.processors.postprocess(item, BeliefOutput(np.full(2, score))) for score in rows.prediction
    ]
    is_covered = [
        result.interval[0] <= gold <= result.interval[1] for result, gold in zip(results, rows.gold, strict=True)
    ]
    assert np.mean(is_covered) == pytest.approx(0.9, abs=0.015)
