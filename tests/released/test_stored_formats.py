"""What commit 90f0abc stored still opens and resumes. Never regenerate the fixtures."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

from released.inputs import (
    BASE_MODELS,
    CORPUS_DIRECTORY,
    FIXTURES,
    SCORE,
    TRAIN_BELIEF,
    TRAIN_SINCERITY,
    write_corpus,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(Path("/tmp").resolve() != Path("/tmp"), reason="checkpoint keys need a real /tmp"),
]


@pytest.fixture
def run_command(tmp_path_factory, monkeypatch):
    """Runs a command in the directory, and on the corpus, for which the fixtures were written."""
    monkeypatch.setenv("AVOWAL_BASE_MODELS", str(BASE_MODELS))
    monkeypatch.setenv("AVOWAL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "released-cache"))
    monkeypatch.setenv("AVOWAL_DEVICE", "cpu")
    monkeypatch.setenv("AVOWAL_THREADS", "1")

    def run_package(package, arguments):
        command = [sys.executable, "-c", f"from {package}.cli import main; main()", *arguments.split()]
        process = subprocess.run(command, cwd=CORPUS_DIRECTORY, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stderr

    with FileLock(f"{CORPUS_DIRECTORY}.lock"):
        shutil.rmtree(CORPUS_DIRECTORY, ignore_errors=True)
        write_corpus(CORPUS_DIRECTORY)
        yield run_package
        shutil.rmtree(CORPUS_DIRECTORY)


def copy_fixtures(*names):
    for name in names:
        (shutil.copytree if (FIXTURES / name).is_dir() else shutil.copy)(FIXTURES / name, CORPUS_DIRECTORY / name)


def assert_table_matches_fixture(name, tolerance):
    expected = pd.read_csv(FIXTURES / name)
    actual = pd.read_csv(CORPUS_DIRECTORY / name)[expected.columns]
    pd.testing.assert_frame_equal(actual, expected, check_exact=False, atol=tolerance)


def test_format_1_bundles_give_their_released_scores(run_command):
    copy_fixtures("belief", "sincerity")
    run_command("avowal", SCORE)
    assert_table_matches_fixture("scores.csv", tolerance=0.04)


def test_checkpoint_resumes(run_command):
    copy_fixtures("belief", "sincerity", "scores.csv.partial")
    assert "Resuming: 8 of 12" in run_command("avowal", SCORE)
    assert_table_matches_fixture("scores.csv", tolerance=0.02)


@pytest.mark.parametrize(
    ("arguments", "result_file"),
    [(TRAIN_BELIEF, "results/belief/belief.csv"), (TRAIN_SINCERITY, "results/sincerity/corpus/sincerity.csv")],
    ids=["belief", "sincerity"],
)
def test_training_resumes_without_recomputing(run_command, arguments, result_file):
    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in (CORPUS_DIRECTORY / "runs").rglob("*.*")}

    copy_fixtures("runs")
    before = get_modification_times()
    run_command("avowal_training", arguments)
    assert get_modification_times() == before
    assert_table_matches_fixture(result_file, tolerance=1e-4)
