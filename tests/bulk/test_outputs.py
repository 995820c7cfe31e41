"""What `avowal score` reads from a directory, and what it does to existing files."""

import json
import os
import shutil
import stat
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from praatio import textgrid
from typer.testing import CliRunner

from avowal.bulk.checkpoint import Checkpoint
from avowal.bulk.directory import read_directory
from avowal.bulk.runners import resolve_paths
from avowal.cli import commands
from avowal.errors import InputError
from avowal.results import Notice, Scores
from avowal.settings import Settings
from fakes import intercept_preprocess
from support import (
    SAMPLE,
    SAMPLE_TRANSCRIPT,
    encode_srt,
    encode_wav,
    load_belief_sample,
    load_sincerity_sample,
    mix_channels,
    write_csv,
)
from transcripts import CASES


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE, "a.wav")
    write_csv(Path("in.csv"), "audio,transcript", [("a.wav", "I doubt it")])


def run_score(*arguments, **environment):
    return CliRunner().invoke(commands, ["score", *arguments, "--device=cpu"], env=environment, catch_exceptions=False)


def get_mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_replaced_output_keeps_its_mode_and_symlink(fake_models):
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    assert run_score("in.csv", "-o", "link.csv").exit_code == 0
    assert (Path("link.csv").is_symlink(), get_mode("private.csv"), len(pd.read_csv("private.csv"))) == (True, 0o600, 1)


def test_failed_write_keeps_the_other_outputs_and_a_private_checkpoint(fake_models):
    Path("full.csv").symlink_to("/dev/full")
    result = run_score("in.csv", "-o", "full.csv", "-o", "out.csv")
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (
        1,
        "error: Could not write full.csv: No space left on device.",
    )
    assert (len(pd.read_csv("out.csv")), get_mode("full.csv.partial")) == (1, 0o600)


def test_run_that_scores_nothing_keeps_the_output_and_finished_rows(fake_models):
    Path("out.csv").write_text("earlier scores")
    Checkpoint(Path("out.csv"), "").add("key", Scores(error=Notice(code="no_speech", detail="")))
    Path("a.wav").unlink()
    assert run_score("in.csv", "-o", "out.csv").exit_code == 1
    assert Path("out.csv").read_text() == "earlier scores"
    assert "key" in Checkpoint(Path("out.csv"), "")


def test_checkpoint_retries_rows_whose_result_may_differ():
    result = json.loads((Path(__file__).parents[1] / "released/fixtures/scores.csv.partial").read_text().split("\n")[1])
    other_track = json.loads(
        json.dumps(result).replace('"warnings": []', '"warnings": [{"code": "other_tracks_ignored", "detail": ""}]')
    )
    missing = {"scores": {"error": {"code": "file_unreadable", "detail": ""}}, "revision": 2}
    entries = {"same": result, "other track": other_track, "missing": missing}
    Path("out.csv.partial").write_text("\n".join(json.dumps(entry | {"key": key}) for key, entry in entries.items()))
    assert [key for key in entries if key in Checkpoint(Path("out.csv"), "")] == ["same"]


def test_non_utf8_and_long_file_names_work_in_every_format(fake_models):
    Path("clips").mkdir()
    shutil.copy(SAMPLE, os.fsdecode(b"clips/caf\xe9.wav"))
    Path(os.fsdecode(b"clips/\xff.wav")).symlink_to("absent")
    long_name = "x" * 251 + ".csv"
    outputs = [f"-o{name}" for name in (long_name, os.fsdecode(b"\xe9.jsonl"), "out.parquet")]
    assert run_score("clips", *outputs, "--only=sincerity").exit_code == 0
    for table in (pd.read_csv(long_name), pd.read_parquet("out.parquet")):
        assert list(table.audio) == ["caf\\udce9.wav", "\\udcff.wav"]
        assert list(table.error.isna()) == [True, False]


def test_speaker_named_like_a_score_tier(fake_models):
    assert run_score("a.wav", f"--transcript={CASES}/tier-clash.vtt", "-ox.TextGrid", "-ox.csv").exit_code == 0
    grid = textgrid.openTextgrid("x.TextGrid", False)
    assert (len(grid.tiers), grid.getTier("Ann belief (2)").entries[0].label) == (10, "I know it")
    assert len(pd.read_csv("x.csv")) == 2


def test_start_end_and_channel_select_the_audio(fake_models):
    Path("call.wav").write_bytes(
        encode_wav(mix_channels(70, (1, 0, load_sincerity_sample()), (60, 1, load_belief_sample())))
    )
    Path("words.txt").write_text(SAMPLE_TRANSCRIPT)
    end = 60 + load_belief_sample().duration
    rows = [
        ("call.wav", "0 days 00:01:00", end, 1),
        ("call.wav", 1, 3.5, 0),
        ("a.wav", "NA", "", ""),
        ("call.wav", 3, 2, 0),
    ]
    write_csv(Path("in.csv"), "audio,start,end,channel,transcript", [(*row, "words.txt") for row in rows])
    run_score("in.csv", "-o", "out.csv")
    table = pd.read_csv("out.csv")
    assert table.duration[1] == 2.5
    assert table.sincerity_probability[0] == table.sincerity_probability[2] != table.sincerity_probability[1]
    assert table.scored_transcript[0] == SAMPLE_TRANSCRIPT
    assert table.error[3].startswith("segment_invalid: Line 5")


def test_model_variable_selects_the_bundle(registry):
    run_score("in.csv", "-o", "out.csv", AVOWAL_SINCERITY_MODEL="paper default")
    assert pd.read_csv("out.csv").sincerity_model[0].startswith("paper@")


def test_dask_settings_have_absolute_paths(tmp_path):
    settings = resolve_paths(Settings(cache_dir=Path("cache"), base_models=Path("base"), belief_model=("./custom",)))
    assert (settings.cache_dir, settings.base_models) == (tmp_path / "cache", tmp_path / "base")
    assert (settings.belief_model, settings.sincerity_model) == ((str(tmp_path / "custom"),), ("default",))


def test_directory_scan_follows_links_and_reports_what_it_skips(caplog):
    for name in ("clips/A.WAV", "clips/b.wav", "clips/.trash/c.wav", "clips/notes.pdf", "elsewhere/d.flac"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    Path("clips/A.TXT").write_text("I doubt it.")
    shutil.copy(CASES / "karaoke.vtt", "clips/B.vtt")
    Path("clips/linked").symlink_to("../elsewhere")
    Path("elsewhere/loop").symlink_to("../clips")
    corpus = read_directory(Path("clips"), None)
    assert corpus.rows == [["A.WAV"], ["b.wav"], ["linked/d.flac"]]
    assert [job.transcript and job.transcript[:11] for job in corpus.jobs] == ["I doubt it.", "I doubt the", None]
    assert sorted(message.rpartition(": ")[2] for message in caplog.messages) == [".trash", "linked/loop", "notes.pdf"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_row_that_belief_refuses_keeps_its_sincerity_score(fake_models, suffix):
    write_csv(Path("in.csv"), "audio,transcript", [("a.wav", "I doubt it"), ("a.wav", "word " * 600)])
    assert run_score("in.csv", "-o", f"out.{suffix}").exit_code == 0
    read_table = {"csv": pd.read_csv, "jsonl": partial(pd.read_json, lines=True), "parquet": pd.read_parquet}[suffix]
    table = read_table(f"out.{suffix}")
    assert (list(table.belief.isna()), list(table.error.isna())) == ([False, True], [True, False])
    assert table.error[1].startswith("transcript_too_long")
    assert table.sincerity_probability[1] == table.sincerity_probability[0]
    assert table.duration[1] == table.duration[0]


def test_utterances_that_sincerity_refuses_keep_their_belief_scores(fake_models):
    def refuse_request(request):
        raise InputError("no_speech", "No speech was found.")

    intercept_preprocess(fake_models, "sincerity", refuse_request)
    Path("a.srt").write_bytes(encode_srt((0, 1.5, "I doubt it."), (1.5, 3, "I know it.")))
    assert run_score("a.wav", "--transcript=a.srt", "-o", "out.csv").exit_code == 0
    table = pd.read_csv("out.csv")
    assert list(table.belief_label) == ["probably_false", "probably_true"]
    assert list(table.error) == ["no_speech: No speech was found."] * 2
    assert table.sincerity_probability.isna().all()
