"""Who committed to what, through each interface."""

import json

from typer.testing import CliRunner

from avowal.cli import commands
from avowal.scheduling.registry import ModelRegistry
from fakes import build_fake_registry
from servers import post_form
from support import encode_srt

CAPTIONS = encode_srt(
    (0, 2, "ANN: Hello."),
    (3, 8, "BOB: I know it was late, but I doubt it was lost."),
    (9, 12, "ANN: I promise a refund."),
    (11, 14, "ANN: I guess it comes \x1b[2J soon."),
)


def get_speakers(client, transcript=CAPTIONS, **fields):
    response = post_form(client, "/analyze", None, transcript=transcript, **fields)
    return json.loads(response.text.splitlines()[-1])["speakers"]


def test_last_line_summarizes_each_speaker(claims_client):
    ann, bob = get_speakers(claims_client, segmentation="cues")
    assert {act: count for act, count in ann.pop("speech_act").items() if count} == dict.fromkeys(
        ["statement", "promise", "social"], 1
    )
    assert ann == {
        "speaker": "ANN",
        "seconds": 7,
        "utterances": 3,
        "mean_belief": 2.075,
        "promises": [2],
        "firm_claims": [],
        "hedges": [3],
        "doubts": [],
        "matches": [],
    }
    assert (bob["firm_claims"], bob["doubts"]) == ([1], [1])


def test_proposition_adds_matches_and_keeps_the_commitments(claims_client):
    ann, bob = get_speakers(claims_client, proposition="there is a refund")
    assert (ann["matches"], ann["hedges"], bob["matches"], bob["doubts"]) == ([2], [3], [], [1])


def test_text_without_times_or_statements_has_nulls(claims_client):
    [speaker] = get_speakers(claims_client, b"Hello.")
    assert (speaker["speaker"], speaker["seconds"], speaker["mean_belief"]) == (None, None, None)


def test_command_prints_the_summary_as_plain_text(tokenizer_directory, monkeypatch, tmp_path):
    monkeypatch.setattr(ModelRegistry, "load", lambda _: build_fake_registry(tokenizer_directory, finds_claims=True))
    (tmp_path / "call.srt").write_bytes(CAPTIONS)
    result = CliRunner().invoke(commands, ["score", f"{tmp_path}/call.srt", f"-o{tmp_path}/out.csv"], color=True)
    assert result.stdout.splitlines()[:2] == [
        "ANN: 00:07 of talk in 3 utterances; 1 promise, 0 firm claims, 1 hedge, 0 doubts",
        "  00:09  promise  I promise a refund.",
    ]
    assert "\x1b" not in result.stdout
