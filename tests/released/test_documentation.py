"""The examples in the README and the docs run as written."""

import json
import re
import shlex
import shutil
import subprocess

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from avowal import cli
from avowal_training import cli as training_cli
from support import ROOT, SAMPLE, SAMPLE_TRANSCRIPT, encode_audio, load_belief_sample, write_csv

PAGES = "\n".join(path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
COMMANDS = [
    shlex.split(line, comments=True)
    for block in re.findall(r"```sh\n(.*?)```", PAGES, re.DOTALL)
    for line in block.replace("\\\n", " ").splitlines()
]
PROGRAMS = {"avowal": cli.commands, "avowal-train": training_cli.commands}


def parametrize_commands(predicate):
    return pytest.mark.parametrize("command", list(filter(predicate, COMMANDS)), ids=lambda words: " ".join(words)[:70])


@pytest.fixture(autouse=True)
def example_directory(tmp_path, monkeypatch):
    """Creates the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name in ("samples", "clips"):
        shutil.copytree(SAMPLE.parent, tmp_path / name)
    shutil.copy(SAMPLE, "call.wav")
    for suffix, codec in (("mp4", "aac"), ("mp3", "libmp3lame")):
        (tmp_path / f"call.{suffix}").write_bytes(encode_audio(load_belief_sample().samples, 16_000, suffix, codec))
    (tmp_path / "call.vtt").write_text(f"WEBVTT\n\n00:00.000 --> 00:03.300\n<v Caller>{SAMPLE_TRANSCRIPT}\n")
    write_csv(tmp_path / "manifest.csv", "audio,transcript", [("call.wav", f'"{SAMPLE_TRANSCRIPT}"')])


@parametrize_commands(lambda words: words[0] == "curl")
def test_curl_example(client, command):
    address = f"127.0.0.1:{client.base_url.port}"
    arguments = [word.replace("localhost:8000", address) for word in command]
    output = subprocess.run([*arguments, "--fail-with-body"], capture_output=True, check=True).stdout
    result = json.loads(output.splitlines()[0])
    assert result.keys() & {"belief", "probability", "results"}


@parametrize_commands(lambda words: words[:2] == ["avowal", "score"] and "--scheduler" not in words)
def test_score_example(registry, command):
    assert CliRunner().invoke(cli.commands, command[1:], catch_exceptions=False).exit_code == 0
    output = command[command.index("-o") + 1]
    table = pd.read_parquet(output) if output.endswith(".parquet") else pd.read_csv(output)
    # The sample doubts its own claim, and says nothing about the example's proposition.
    assert (table.belief.min() < -1) == ("--proposition" not in command)
    assert table.error.isna().all()


@parametrize_commands(lambda words: words[0] in PROGRAMS)
def test_example_options_are_accepted(command):
    """Covers the examples that are too slow to run: training, serving and Dask have their own tests."""
    parser, arguments = typer.main.get_command(PROGRAMS[command[0]]), command[1:]
    while hasattr(parser, "commands"):
        parser = parser.commands[arguments.pop(0)]
    assert parser.make_context(command[0], arguments).params


@pytest.mark.parametrize("source", re.findall(r"```python\n(.*?)```", PAGES, re.DOTALL), ids=lambda text: text[:30])
def test_python_example(client, source, capsys):
    exec(source.replace("http://127.0.0.1:8000", str(client.base_url)), {})
    assert len(capsys.readouterr().out.splitlines()) >= source.count("print(")
