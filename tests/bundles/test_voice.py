"""What the shipped models hear in the voice."""

import base64
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from avowal import cli
from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.decode import decode
from avowal.tasks.voice.encoder import VoiceVector
from avowal_training.channels import apply_noisy_telephone
from support import SAMPLE, encode_wav, write_csv

SENTENCE = "The shop is open on Sunday."
ASSERTION, DISBELIEF, CALL = (SAMPLE.with_name(name) for name in ("assertion.wav", "disbelief.wav", "call.flac"))


def request_belief(client, audio, transcript=SENTENCE, **fields):
    return client.post("/belief", json={"audio": base64.b64encode(audio).decode(), "transcript": transcript, **fields})


@pytest.mark.parametrize("by_telephone", [False, True])
def test_disbelief_pulls_the_score_down_and_an_assertion_leaves_it(client, by_telephone):
    signals = [decode(path.read_bytes(), 10).samples for path in (ASSERTION, DISBELIEF)]
    if by_telephone:
        signals = [apply_noisy_telephone(samples, np.random.default_rng(0)) for samples in signals]
    assertion, disbelief = (request_belief(client, encode_wav(samples)).json() for samples in signals)
    assert assertion["belief"] == assertion["modalities"]["text"] == disbelief["modalities"]["text"] > 2.25
    assert assertion["modalities"]["audio"] == 3
    assert disbelief["belief"] == disbelief["claims"][0]["belief"] <= (1.5 if by_telephone else 0)


@pytest.mark.parametrize(
    "transcript",
    ["The shop is open. Can you come on Sunday?", "I don't think the shop is open.", "Did you know that it is open?"],
)
def test_rise_that_is_not_about_an_affirmed_claim_changes_nothing(client, transcript):
    result = request_belief(client, DISBELIEF.read_bytes(), transcript).json()
    assert result["modalities"]["audio"] <= 0
    assert result["belief"] == result["modalities"]["text"]


@pytest.mark.parametrize("transcript", ["You drink tea", "You like cats.", "you wear glasses", "You own a farm"])
def test_short_statement_about_the_listener_is_a_claim(client, transcript):
    result = client.post("/belief", json={"transcript": transcript}).json()
    assert (result["statement"], result["belief"] > 2) == (transcript.rstrip("."), True)


@pytest.mark.parametrize("model", ["default", "paper"])
def test_audio_without_speech_is_refused_or_ignored(client, model):
    tone = encode_wav(0.3 * np.sin(np.arange(2 * SAMPLE_RATE) / 3))
    refusal = client.post("/sincerity", files={"audio": tone}, data={"model": model})
    assert (refusal.status_code, refusal.json()["code"]) == (422, "no_speech")
    result = request_belief(client, tone).json()
    assert result["modalities"] == {"text": result["belief"]}
    assert [warning["code"] for warning in result["warnings"]] == ["no_speech"]


def test_both_scores_share_one_encoding(client, registry, monkeypatch):
    inputs, model = [], registry.get_runners("sincerity")[0].predictor.model
    encoder, alone = model.encoder, client.post("/sincerity", files={"audio": SAMPLE.read_bytes()}).json()
    monkeypatch.setattr(model, "encoder", lambda items: inputs.extend(items) or encoder(items))
    lines = list(map(json.loads, client.post("/analyze", files={"audio": CALL.read_bytes()}).text.splitlines()[:-1]))
    assert [type(item) for item in inputs] == [VoiceVector] * len(lines)
    assert alone["relative"] is None


def test_manifest_with_speakers_gets_relative_and_the_same_probability(client, tmp_path):
    rows = [(path, SENTENCE, "Ann") for path in [ASSERTION, DISBELIEF, SAMPLE] * 2] + [(SAMPLE, SENTENCE, "")]
    manifest = write_csv(tmp_path / "clips.csv", "audio,transcript,Speaker", rows)
    assert CliRunner().invoke(cli.commands, ["score", str(manifest), "-o", str(tmp_path / "out.csv")]).exit_code == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.sincerity_relative.notna()) == [True] * 6 + [False]
    served = client.post("/sincerity", files={"audio": SAMPLE.read_bytes()}).json()
    assert table.sincerity_probability[2] == served["probability"]
