"""Sincerity training on a synthetic corpus with the structure of the Sincere Apology Corpus."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from avowal.errors import InputError
from avowal.tasks.sincerity.predictor import load_sincerity_predictor
from avowal.tasks.sincerity.preprocess import SincerityRequest
from avowal_training.sincerity.corpus import ColumnOptions, read_corpora
from avowal_training.sincerity.feature_tables import read_features
from avowal_training.sincerity.grids import GRIDS, Grid
from avowal_training.sincerity.splits import assign_partitions, assign_speaker_folds
from support import make_voiced_clip, write_apology_clips, write_csv

HEADER = "audio,label,speaker,gender"
PARTITIONS = ["Train", "train", "devel", "Val", "test", "TEST"]


@pytest.fixture(autouse=True)
def small_grid(monkeypatch):
    monkeypatch.setitem(GRIDS, "fast", Grid(range(-2, 0), (5, 9), (3,), (2,), (1,), (8,), (2,), ("frequency",), (2,)))


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("apologies")


@pytest.fixture(scope="module")
def rows(corpus_directory):
    return write_apology_clips(corpus_directory)


def predict_labels(bundle, options):
    predictor = load_sincerity_predictor(bundle, options)
    return [
        result.label
        for result in predictor.predict([SincerityRequest(make_voiced_clip(0.6, pitch)) for pitch in (115, 265)])
    ]


@pytest.mark.slow
def test_reproduce_writes_tables_and_exports_bundle(train, corpus_directory, rows, options, tmp_path):
    table = [
        (name, "S" if sincere else "NS", speaker, gender, PARTITIONS[int(speaker[-1])])
        for name, sincere, speaker, gender in rows
    ]
    manifest = write_csv(corpus_directory / "labels.csv", "File Name,Class,Subject,Sex,Set", table)
    features = write_csv(tmp_path / "f.csv", "name,a,class", [(row[0], row[1] + 0.1, "?") for row in rows])
    columns = ["--audio-column", "file name", "--label-column", "class", "--speaker-column", "subject"]
    columns += ["--gender-column", "sex", "--partition-column", "set"]
    arguments = ["--manifest", manifest, *columns, "--features", f"given={features}", "--out", tmp_path / "model"]
    train(tmp_path, "reproduce", "sincerity", *arguments)

    results_directory = tmp_path / "results" / "sincerity" / "labels"
    assert [len(list(results_directory.glob(f"table{number}-*.csv"))) for number in range(2, 7)] == [3, 36, 36, 36, 2]
    fused = pd.read_csv(results_directory / "table6-label.csv")
    assert list(fused.columns) == ["audio", "speaker", "partition", "gold", "prediction", "probability"]
    assert set(fused.speaker[fused.partition == "test"]) == {"voice4", "voice5"}
    assert (fused.gold == fused.prediction).all()
    assert set(pd.read_csv(results_directory / "table5-fv-is10-rf.csv").speaker) == {"voice3", "voice5"}
    page = (tmp_path / "results" / "pages" / "sincerity-labels.md").read_text()
    assert page.count("## Table") == 6
    assert predict_labels(tmp_path / "model", options) == ["sincere", "not_sincere"]


@pytest.mark.slow
def test_no_opensmile_option_never_imports_opensmile(corpus_directory, rows, options, tmp_path):
    manifest = write_csv(corpus_directory / "plain.csv", HEADER, rows)
    script = f"""
import sys
from pathlib import Path
sys.modules["opensmile"] = None
from avowal.audio import smile
del smile._load_binding
from avowal.settings import RuntimeOptions
from avowal.tasks.sincerity.predictor import load_sincerity_predictor
from avowal_training.cli import commands
commands(sys.argv[1:], standalone_mode=False)
cache, base_models = Path({str(options.cache_dir)!r}), Path({str(options.base_models)!r})
load_sincerity_predictor("model", RuntimeOptions(cache_dir=cache, base_models=base_models))
"""
    arguments = ["sincerity", "--manifest", manifest, "--no-opensmile", "--out", "model", "--threads", "1"]
    arguments += ["--base-models", options.base_models, "--cache-dir", options.cache_dir]
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, check=True)
    assert predict_labels(tmp_path / "model", options) == ["sincere", "not_sincere"]
    predictions = pd.read_csv(tmp_path / "results" / "sincerity" / "plain" / "model.csv")
    assert predictions.groupby("speaker").fold.nunique().max() == 1


@pytest.mark.slow
def test_speaker_labels_do_not_leak_into_their_predictions(train, corpus_directory, rows, tmp_path):
    flipped = [(name, sincere != (speaker == "voice1"), speaker, gender) for name, sincere, speaker, gender in rows]
    runs = []
    for name, table in {"original": rows, "flipped": flipped}.items():
        manifest = write_csv(corpus_directory / f"{name}.csv", HEADER, table)
        fusions = ["--fusion", "whisper2", "--fusion", "whisper2-aggregations"]
        train(tmp_path, "sincerity", "--manifest", manifest, *fusions, "--out", tmp_path / "model")
        runs.append(
            pd.read_csv(tmp_path / "results" / "sincerity" / name / "model.csv", index_col="speaker").probability
        )
    assert runs[0]["voice1"].equals(runs[1]["voice1"])
    assert not runs[0]["voice2"].equals(runs[1]["voice2"])


@pytest.mark.parametrize(
    ("sincere_label", "not_sincere_label", "threshold"),
    [
        ("S", "ns", None),
        ("1", "0", None),
        ("Sincere", "NOT SINCERE", None),
        ("sincere", "Insincere", None),
        ("3.5", "-1", 3.5),
    ],
)
def test_label_aliases_and_thresholds_are_parsed(corpus_directory, rows, sincere_label, not_sincere_label, threshold):
    manifest = write_csv(
        corpus_directory / "spelled.csv",
        HEADER,
        [(row[0], sincere_label if row[1] else not_sincere_label, *row[2:]) for row in rows[:4]],
    )
    assert list(read_corpora([manifest], ColumnOptions(threshold=threshold)).sincere) == [True, False, True, False]


@pytest.mark.parametrize(
    ("modify_table", "expected_message"),
    [
        (lambda table: table.assign(partition=["test", *table.partition[1:]]), "voice0 is in more than one partition"),
        (lambda table: table.assign(audio=["missing.wav", *table.audio[1:]]), "line 2: there is no file"),
        (lambda table: table[table.label | (table.partition != "test")], "lack one: test"),
        (lambda table: table.assign(label=["-1", *table.label[1:]]), "--threshold"),
    ],
)
def test_invalid_corpus_is_rejected_before_feature_extraction(
    train, corpus_directory, rows, tmp_path, modify_table, expected_message
):
    table = pd.DataFrame(rows, columns=HEADER.split(",")).assign(partition=np.repeat(["train", "val", "test"], 12))
    modify_table(table).to_csv(corpus_directory / "invalid.csv", index=False)
    with pytest.raises(InputError, match=expected_message):
        train(tmp_path, "reproduce", "sincerity", "--manifest", corpus_directory / "invalid.csv", "--no-export")
    assert not (tmp_path / "runs").exists()


def test_splits_are_speaker_disjoint_and_gender_balanced(corpus_directory, rows):
    clips = read_corpora([write_csv(corpus_directory / "unsplit.csv", HEADER, rows)], ColumnOptions())
    split = assign_partitions(clips)
    assert split.groupby("speaker").partition.nunique().max() == 1
    assert list(split.groupby("partition").gender.nunique()) == [2, 2, 2]
    assert clips.assign(fold=assign_speaker_folds(clips)).groupby("speaker").fold.nunique().max() == 1


def test_feature_tables_match_by_file_name_and_exclude_label_columns(tmp_path):
    clips = pd.DataFrame({"audio": ["wav/b.wav", "wav/a.wav"]})
    attributes = "@attribute name string\n@attribute f0 numeric\n@attribute class numeric"
    (tmp_path / "f.arff").write_text(f"@relation x\n{attributes}\n@data\n'a',1.5,1\n'b.wav',2.5,0\n")
    (tmp_path / "f.csv").write_text("name;frameTime;f0;mood\n'a.wav';0;1,5;1\n'b.wav';0;2,5;0\n")
    for name in ("f.arff", "f.csv"):
        assert read_features(tmp_path / name, clips, ["Mood"]).tolist() == [[2.5], [1.5]]
    with pytest.raises(InputError, match="1 clips have no row"):
        read_features(tmp_path / "f.csv", pd.DataFrame({"audio": ["a.wav", "c.wav"]}), [])
