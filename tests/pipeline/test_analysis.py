"""POST /analyze. A test of recognition or of scores uses the shipped bundles."""

import json

import numpy as np
import pytest

from avowal.errors import InputError
from fakes import intercept_preprocess
from servers import parse_problem, post_form, post_recording, run_server
from support import SAMPLE_TRANSCRIPT, encode_srt, encode_wav, load_belief_sample, load_sincerity_sample, mix_channels
from transcripts import CASES

DOUBT, APOLOGY = load_belief_sample(), load_sincerity_sample()
CALL = mix_channels(12, (1, 0, DOUBT), (4, 1, APOLOGY))
CUES = encode_srt(
    (1, 1 + DOUBT.duration, f"CALLER: {SAMPLE_TRANSCRIPT}"), (4, 10, "AGENT: I am so sorry that I forgot.")
)


def test_cue_is_scored_like_a_clip_of_its_channel(client):
    first, second = post_recording(client, CALL, transcript=CUES)
    assert set(first) == {"start", "end", "channel", "speaker", "transcript", "belief", "sincerity"}
    assert [(line["channel"], line["speaker"]) for line in (first, second)] == [(0, "CALLER"), (1, "AGENT")]
    assert first["belief"]["belief"] == pytest.approx(post_form(client, "/belief").json()["belief"], abs=0.05)
    clip_probability = post_form(client, "/sincerity").json()["probability"]
    assert first["sincerity"]["probability"] == pytest.approx(clip_probability, abs=0.02)
    assert abs(second["belief"]["belief"] - first["belief"]["belief"]) > 1
    assert abs(second["sincerity"]["probability"] - clip_probability) > 0.05
    assert post_recording(client, CALL, "other_channel_cues", transcript=CUES, channel="1") == [second]


@pytest.mark.parametrize("gain", [0.04, 0.08, 0.2])
def test_channels_are_recognized_separately_despite_crosstalk(client, gain):
    lines = post_recording(client, CALL + gain * CALL[:, ::-1])
    assert [line["channel"] for line in lines] == [0, 1, 1]
    for word, line in zip(["train", "birthday", "again"], lines, strict=True):
        assert word in line["transcript"]
    assert (lines[0]["start"], lines[0]["end"]) == pytest.approx((1, 1 + DOUBT.duration), abs=0.6)
    assert lines[0]["belief"]["label"] == "probably_false"


@pytest.mark.parametrize("gain", [1, -0.5, 0])
def test_duplicate_channels_are_scored_once(client, gain):
    assert [line["channel"] for line in post_recording(client, np.column_stack([CALL[:, 0], gain * CALL[:, 0]]))] == [0]


def test_sentence_across_a_window_boundary_is_one_complete_utterance(client):
    lines = post_recording(client, mix_channels(70, (20, 0, DOUBT), (48, 0, DOUBT)))
    assert [round(line["start"]) for line in lines] == [20, 48]
    assert all("think the train is going to be on time" in line["transcript"] for line in lines)


@pytest.mark.parametrize(("pause", "repeat_count"), [(0.7, 5), (5, 5), (1.3, 10)])
def test_each_repetition_of_a_sentence_is_an_utterance(client, pause, repeat_count):
    starts = [1 + index * (DOUBT.duration + pause) for index in range(repeat_count)]
    lines = post_recording(client, mix_channels(starts[-1] + 5, *((start, 0, DOUBT) for start in starts)))
    assert [line["start"] for line in lines] == pytest.approx(starts, abs=0.6)


def test_split_sentence_is_scored_whole(client):
    captions = (CASES / "split-sentence.vtt").read_bytes()
    [line] = post_recording(client, CALL[:, 0], transcript=captions)
    assert line["belief"]["belief"] < -1.5
    assert len(post_recording(client, CALL[:, 0], transcript=captions, segmentation="cues")) == 2
    assert post_form(client, "/belief", transcript=captions).json()["transcript"] == line["transcript"]


def test_invalid_cue_gets_its_error_and_other_cues_are_scored(fake_client):
    cues = encode_srt(
        (0, 0.9, "Silence."), (1, 3, "[laughter]"), (2, 2.1, "Oh."), (4, 9, "I'm sorry."), (50, 52, "Late.")
    )
    codes = [
        line.get("error", {}).get("code")
        for line in post_recording(fake_client, CALL, "non_speech_cues", transcript=cues)
    ]
    assert codes == ["audio_silent", "audio_too_short", None, "cue_past_the_end"]


def test_input_errors_are_returned_before_the_stream_starts(fake_client):
    assert parse_problem(post_form(fake_client, "/analyze", b"junk")) == (415, "audio_undecodable")
    assert parse_problem(post_form(fake_client, "/analyze", encode_wav(CALL * 0))) == (422, "audio_silent")
    assert parse_problem(post_form(fake_client, "/analyze", channel="1")) == (422, "no_such_channel")
    assert parse_problem(post_form(fake_client, "/analyze", transcript=b"words")) == (422, "transcript_untimed")
    assert parse_problem(post_form(fake_client, "/analyze", model="other")) == (422, "unknown_model")


def test_model_field_applies_to_the_task_that_has_the_model(fake_client):
    line = post_recording(fake_client, CALL, transcript=CUES, model="paper")[0]
    assert (line["belief"]["model"]["name"], line["sincerity"]["model"]["name"]) == ("default", "paper")


def test_short_sentence_inside_a_cue_is_scored(fake_client):
    lines = post_recording(fake_client, CALL[:, 0], transcript=encode_srt((1.5, 3, f"No. {SAMPLE_TRANSCRIPT}")))
    assert [line.get("error") for line in lines] == [None, None]


@pytest.mark.parametrize(("name", "expected"), [("talk.wav", [6, 11]), ("talk.mp4", [1, 6]), ("upload", None)])
def test_elan_offset_is_that_of_the_uploaded_file(fake_client, name, expected):
    video = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///talk.mp4"/></HEADER>'
    document = (CASES / "time-origin.eaf").read_text().replace("</HEADER>", video)
    response = fake_client.post(
        "/analyze", files={"audio": (name, encode_wav(np.tile(DOUBT.samples, 5))), "transcript": document.encode()}
    )
    if expected:
        assert [json.loads(line).get("start") for line in response.text.splitlines()] == [*expected, None]
    else:
        assert parse_problem(response) == (422, "transcript_media_ambiguous")


@pytest.mark.parametrize("noise_std", [0.001, 0.05])
def test_channel_with_only_noise_is_not_a_speaker(fake_client, noise_std):
    samples = np.column_stack([CALL.sum(axis=1), np.random.default_rng(0).normal(0, noise_std, len(CALL))])
    for fields in ({}, {"channel": "0"}):
        assert [line["channel"] for line in post_recording(fake_client, samples, transcript=CUES, **fields)] == [0, 0]
    assert parse_problem(post_form(fake_client, "/analyze", encode_wav(samples), transcript=CUES, channel="1")) == (
        422,
        "audio_silent",
    )


def test_copy_of_a_channel_keeps_its_cues(fake_client):
    samples = np.column_stack([CALL.sum(axis=1)] * 2)
    assert [line["channel"] for line in post_recording(fake_client, samples, transcript=CUES, channel="1")] == [1, 1]


def test_utterance_that_belief_refuses_keeps_its_sincerity_score(fake_client):
    accepted, refused = (
        post_recording(fake_client, CALL[:, 0], transcript=encode_srt((1, 4, text)), segmentation="cues")[0]
        for text in ("I doubt it.", "word " * 600)
    )
    assert (refused["error"]["code"], "belief" in refused, "error" in accepted) == ("transcript_too_long", False, False)
    assert refused["sincerity"] == accepted["sincerity"]


def test_utterance_that_sincerity_refuses_keeps_its_belief_score(fake_registry):
    def refuse_long_clip(request):
        if request.clip.duration > 5:
            raise InputError("audio_too_long", "The clip is longer than 5 s.")

    with run_server(fake_registry) as client:
        first, second = post_recording(client, CALL, transcript=CUES)
        intercept_preprocess(fake_registry, "sincerity", refuse_long_clip)
        del second["sincerity"]
        error = {"code": "audio_too_long", "detail": "The clip is longer than 5 s."}
        assert post_recording(client, CALL, transcript=CUES) == [first, second | {"error": error}]
    assert second["belief"]["label"] == "probably_true"
