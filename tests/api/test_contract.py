"""The HTTP contract, on the shipped bundles."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from avowal.audio.decode import decode
from servers import parse_problem, post_form
from support import SAMPLE, SAMPLE_TRANSCRIPT, encode_audio, encode_wav, load_belief_sample, load_sincerity_sample

SPEECH = load_belief_sample().samples
APOLOGY = load_sincerity_sample().samples


def post_samples(client, path, samples, **fields):
    return post_form(client, path, encode_wav(samples, subtype="FLOAT"), **fields).json()


def test_belief_response_matches_the_contract(client):
    result = post_form(client, "/belief").json()
    assert set(result) >= {"belief", "label", "interval", "modalities", "transcript", "duration", "warnings", "model"}
    assert -3 <= result["interval"][0] <= result["belief"] < result["interval"][1] <= 3
    assert (result["label"], round(result["belief"])) == ("probably_false", -2)
    assert set(result["modalities"]) == {"text", "audio"}
    assert (result["transcript"], result["warnings"]) == (SAMPLE_TRANSCRIPT, [])
    assert result["duration"] == pytest.approx(load_belief_sample().duration, abs=1e-3)
    assert set(result["model"]) == {"name", "version", "trained_on"}


def test_proposition_selects_the_rated_statement(client):
    transcript = "I know the shop is open, but I doubt they have bread"
    assert post_form(client, "/belief", transcript=transcript, proposition="the shop is open").json()["belief"] > 2
    assert post_form(client, "/belief", transcript=transcript, proposition="they have bread").json()["belief"] < -1


@pytest.mark.parametrize("fusion", ["confidence", "label"])
@pytest.mark.parametrize("model", ["default", "paper"])
def test_sincerity_response_matches_the_contract(client, model, fusion):
    result = post_form(client, "/sincerity", fusion=fusion, model=model).json()
    released_fields = {"label", "probability", "confident", "fusion", "members", "duration", "warnings", "model"}
    assert set(result) == released_fields | {"delivery", "relative"}
    assert (result["fusion"], result["model"]["name"]) == (fusion, model)
    for prediction in [result, *result["members"]]:
        assert prediction["label"] == ("sincere" if prediction["probability"] > 0.5 else "not_sincere")
    assert "sarcastic" in result["model"]["trained_on"]


def test_paper_bundle_has_the_members_of_table_6(client):
    names = [member["name"] for member in post_form(client, "/sincerity", model="paper").json()["members"]]
    assert names == ["boaw-compare-rf", "funcs-is10-rf", "fv-compare-rf", "funcs-egemaps-rf", "boaw-is10-svm"]


@pytest.mark.parametrize("path", ["/belief", "/sincerity"])
def test_maximum_length_clip_is_not_truncated(client, path):
    assert post_form(client, path, encode_wav(np.resize(SPEECH, 120 * 16_000))).json()["duration"] == 120


def test_probes_succeed_and_models_are_listed(client):
    assert client.get("/healthz").status_code == client.get("/readyz").status_code == 200
    models = [(model["task"], model["name"], model["default"]) for model in client.get("/models").json()]
    assert models == [("belief", "default", True), ("sincerity", "default", True), ("sincerity", "paper", False)]


def test_text_without_audio_gets_the_text_head_score(client):
    result = post_form(client, "/belief", None).json()
    text = post_form(client, "/belief").json()["modalities"]["text"]
    assert (result["belief"], result["modalities"], result["duration"]) == (text, {"text": text}, 0)
    assert [warning["code"] for warning in result["warnings"]] == ["text_only"]
    assert client.post("/belief", data={"transcript": SAMPLE_TRANSCRIPT}).json() == result


@pytest.mark.parametrize("gain", [1, 0.005])
def test_audio_without_transcript_is_recognized(client, gain):
    result = post_form(client, "/belief", encode_wav(SPEECH * gain, subtype="FLOAT"), transcript=None).json()
    assert "think the train is going to be on time" in result["transcript"]
    assert (result["label"], result["transcript_source"], result["warnings"]) == ("probably_false", "recognised", [])


@pytest.mark.parametrize(
    "samples", [np.random.default_rng(0).normal(0, 0.1, 48_000), np.sin(np.arange(48_000) / 6) / 2]
)
def test_noise_and_tone_give_no_speech(client, samples):
    assert parse_problem(post_form(client, "/belief", encode_wav(samples), transcript=None)) == (422, "no_speech")


def test_french_speech_gets_a_warning(client, corpora):
    french_clips = [decode(path.read_bytes(), 9).samples for path in sorted(corpora.glob("irony-fr/audio/*.flac"))[:4]]
    result = post_form(client, "/belief", encode_wav(np.concatenate(french_clips)), transcript=None).json()
    assert [warning["code"] for warning in result["warnings"]] == ["not_english"]


def test_result_does_not_depend_on_concurrent_requests(client):
    def send_request(request):
        path, audio, fields = request
        return post_form(client, path, audio, **fields).json()

    clips = [encode_wav(SPEECH[: 9000 * count]) for count in range(1, 7)]
    transcripts = [f"I {verb} it, " * count for count, verb in enumerate(["doubt", "know"] * 3, start=1)]
    requests = [("/belief", clip, {"transcript": text}) for clip, text in zip(clips, transcripts, strict=True)]
    requests += [("/sincerity", clip, {}) for clip in clips] + [("/belief", b"junk", {})]
    expected = list(map(send_request, requests))
    assert np.ptp([result["belief"] for result in expected[:6]]) > 2
    assert np.ptp([result["probability"] for result in expected[6:12]]) > 0.1
    with ThreadPoolExecutor(len(requests)) as pool:
        assert list(pool.map(send_request, requests)) == expected


@pytest.mark.parametrize(
    ("path", "field", "gain_tolerance", "codec_tolerance"),
    [("/belief", "belief", 0.05, 0.3), ("/sincerity", "probability", 0.02, 0.06)],
)
def test_score_is_invariant_to_gain_and_codec(client, path, field, gain_tolerance, codec_tolerance):
    expected = post_form(client, path).json()[field]
    assert post_samples(client, path, SPEECH * 0.02)[field] == pytest.approx(expected, abs=gain_tolerance)
    opus = encode_audio(SPEECH, 16_000, "ogg", "libopus")
    assert post_form(client, path, opus).json()[field] == pytest.approx(expected, abs=codec_tolerance)
    other_fields = {"transcript": "I know that I forgot about your birthday."} if path == "/belief" else {}
    assert abs(post_samples(client, path, APOLOGY, **other_fields)[field] - expected) > codec_tolerance


def test_belief_audio_head_depends_on_the_speech_and_not_on_the_gain(client):
    rise = decode(SAMPLE.with_name("disbelief.wav").read_bytes(), 10).samples
    original, quiet, other = (
        post_samples(client, "/belief", samples)["modalities"]["audio"] for samples in (rise, rise * 0.02, SPEECH)
    )
    assert quiet == pytest.approx(original, abs=0.05)
    assert abs(other - original) > 0.1


def test_sincerity_is_invariant_to_leading_and_trailing_silence(client):
    original, padded = (
        [post_samples(client, "/sincerity", np.pad(samples, padding))["probability"] for samples in (SPEECH, APOLOGY)]
        for padding in (0, (32_000, 48_000))
    )
    assert padded == pytest.approx(original, abs=0.02)
    assert np.ptp(padded) > 0.05
