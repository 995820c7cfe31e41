"""`avowal score`, on the shipped bundles."""

import csv
import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import LocalCluster
from praatio import textgrid
from typer.testing import CliRunner

from avowal.cli import commands
from avowal.errors import InputError
from servers import AVOWAL, wait_until
from support import SAMPLE, SAMPLE_TRANSCRIPT, encode_srt, encode_wav, load_belief_sample, mix_channels, write_csv
from transcripts import read_utterances

pytestmark = pytest.mark.usefixtures("registry")


def run_score(*arguments):
    result = CliRunner().invoke(commands, ["score", *map(str, arguments), "--device", "cpu"], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode_wav(load_belief_sample().samples[:24_000]))
    rows = [(index, "a.wav", f"I {['doubt', 'know'][index % 2]} that {index} left") for index in range(160)]
    return write_csv(tmp_path / "manifest.csv", "id,audio,transcript", rows)


def assert_all_rows_scored(path):
    rows = read_rows(path)
    assert [(row["id"], float(row["belief"]) > 0) for row in rows] == [(str(n), bool(n % 2)) for n in range(160)]
    assert all(row["scored_transcript"] == row["transcript"] for row in rows)


def test_manifest_keeps_its_columns_order_and_invalid_rows(tmp_path):
    (tmp_path / "clips").mkdir()
    shutil.copy(SAMPLE, tmp_path / "clips/a.wav")
    (tmp_path / "junk.wav").write_text("junk")
    lines = [
        "Calls in May;;;;",
        ";Audio ;TRANSCRIPT;Belief;Note",
        f"007;clips\\a.wav;{SAMPLE_TRANSCRIPT};-1,5;=1+1",
        ";;;;",
        "008;gone.wav;Hello;;",
        "009;junk.wav;Hello;;",
        "010;C:\\study\\clips\\a.wav;;;",
    ]
    (tmp_path / "in.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    run_score(tmp_path / "in.csv", *(f"-o{tmp_path}/out.{suffix}" for suffix in ("csv", "jsonl", "parquet")))

    given, missing, undecodable, recognized = read_rows(tmp_path / "out.csv")
    assert list(given.items())[:5] == [
        ("", "007"), ("Audio", "clips\\a.wav"), ("TRANSCRIPT", SAMPLE_TRANSCRIPT), ("Belief", "-1,5"), ("Note", "'=1+1")
    ]  # fmt: skip
    assert float(given["avowal_belief"]) == pytest.approx(float(recognized["avowal_belief"]), abs=0.3)
    assert (given["transcript_source"], recognized["transcript_source"]) == ("given", "recognised")
    assert missing["error"].startswith("file_missing: Line 5")
    assert undecodable["error"].startswith("audio_undecodable")
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert (first["Note"], first["avowal_belief"]) == ("=1+1", float(given["avowal_belief"]))
    assert pd.read_parquet(tmp_path / "out.parquet").avowal_belief[0] == first["avowal_belief"]
    assert not list(tmp_path.glob("*.partial"))


def test_directory_input_reads_sidecar_transcripts(tmp_path):
    (tmp_path / "day 1").mkdir()
    shutil.copy(SAMPLE, tmp_path / "day 1/a.WAV")
    (tmp_path / "day 1/a.txt").write_text("I'm sure he left.\n", encoding="utf-8-sig")
    (tmp_path / "day 1/._a.WAV").write_text("a Mac's metadata")
    run_score(tmp_path, "-o", tmp_path / "out.csv", "--only", "belief")
    [row] = read_rows(tmp_path / "out.csv")
    assert (row["audio"], row["scored_transcript"], row["sincerity_label"]) == ("day 1/a.WAV", "I'm sure he left.", "")


@pytest.mark.parametrize("output", ["manifest.csv", "out.xlsx", "absent/out.csv"])
def test_invalid_output_is_rejected_before_scoring(manifest, output):
    before = manifest.read_bytes()
    with pytest.raises(InputError, match=output):
        run_score(manifest, "-o", manifest.parent / output)
    assert manifest.read_bytes() == before


def test_killed_run_resumes_without_losing_or_repeating_a_row(manifest):
    output, checkpoint = manifest.with_name("out.csv"), manifest.with_name("out.csv.partial")
    command = [*AVOWAL, "score", manifest, "-o", output, "--only", "belief"]
    with subprocess.Popen(command) as process:
        wait_until(lambda: checkpoint.exists() and checkpoint.read_text().count("\n") > 10)
        process.kill()
    with checkpoint.open("a") as file:
        file.write('\n{"key": "cut sho')
    finished_count = checkpoint.read_text().count("}}\n")
    assert (
        f"Resuming: {finished_count} of 160"
        in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    )
    assert_all_rows_scored(output)


def test_dask_cluster_finishes_after_losing_a_worker(manifest):
    output, checkpoint = manifest.with_name("out.csv"), manifest.with_name("out.csv.partial")
    loopback_options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback_options) as cluster, ThreadPoolExecutor(1) as pool:
        future = pool.submit(
            run_score, manifest, "-o", output, "--only", "belief", "--scheduler", cluster.scheduler_address
        )
        wait_until(lambda: checkpoint.exists() or future.done())
        assert not future.done(), future.result()
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        future.result()
    assert_all_rows_scored(output)


def test_recording_is_written_as_csv_textgrid_and_html(tmp_path):
    (tmp_path / "call.wav").write_bytes(
        encode_wav(mix_channels(9, (1, 0, load_belief_sample()), (5, 0, load_belief_sample())))
    )
    (tmp_path / "call.srt").write_bytes(
        encode_srt((1, 5.5, f"A: {SAMPLE_TRANSCRIPT}"), (5, 8, 'A: =1 &lt;/script&gt; "so"'))
    )
    outputs = [f"-o{tmp_path}/out.{suffix}" for suffix in ("csv", "TextGrid", "html")]
    run_score(tmp_path / "call.wav", "--transcript", tmp_path / "call.srt", *outputs)

    first, second = read_rows(tmp_path / "out.csv")
    assert (first["start"], first["speaker"], second["transcript"]) == ("1.0", "A", '\'=1 </script> "so"')
    grid = textgrid.openTextgrid(str(tmp_path / "out.TextGrid"), False)
    assert grid.getTier("A belief").entries[0].label == first["belief"]
    assert [cue.speaker for cue in read_utterances((tmp_path / "out.TextGrid").read_bytes())] == ["A", "A (2)"]
    page = (tmp_path / "out.html").read_text()
    assert page.count("</script>") == 3
    assert "http" not in page
