"""Forms, errors and the OpenAPI document, on models without weights."""

import subprocess
import sys

import numpy as np
import pytest

from servers import AUDIO, FORM_TYPE, build_form, parse_problem, post_form
from support import SAMPLE_TRANSCRIPT, encode_wav, load_belief_sample, make_voiced_signal

SPEECH = load_belief_sample().samples


INVALID_AUDIO = {
    "audio_empty": (422, b""),
    "audio_undecodable": (415, b"<html>404 Not Found</html>"),
    "audio_silent": (422, encode_wav(np.zeros(16_000))),
    "audio_too_short": (422, encode_wav(make_voiced_signal(0.05))),
    "audio_too_long": (413, encode_wav(np.zeros(121 * 8000), 8000, kind="FLAC")),
    "upload_too_large": (413, bytes(5_000_001)),
}


@pytest.mark.parametrize("path", ["/belief", "/sincerity"])
@pytest.mark.parametrize("code", INVALID_AUDIO)
def test_invalid_audio_gets_its_error_code(fake_client, path, code):
    status, audio = INVALID_AUDIO[code]
    assert parse_problem(post_form(fake_client, path, audio)) == (status, code)


@pytest.mark.parametrize(
    ("path", "fields", "expected"),
    [
        ("/belief", {"transcript": ""}, (422, "transcript_blank")),
        ("/belief", {"transcript": " \n... "}, (422, "transcript_blank")),
        ("/belief", {"transcript": "word " * 600}, (413, "transcript_too_long")),
        ("/belief", {"transcript": "word " * 3000}, (413, "transcript_too_long")),
        ("/belief", {"transcript": "naïve".encode("cp1252")}, (422, "transcript_not_utf8")),
        ("/belief", {"transcript": None, "audio": None}, (422, "audio_missing")),
        ("/belief", {"Proposition": "he left"}, (422, "field_invalid")),
        ("/belief", {"audio": "clip.wav"}, (422, "field_invalid")),
        ("/belief", {f"extra{n}": "x" for n in range(20)}, (413, "form_too_large")),
        ("/sincerity", {"audio": None}, (422, "field_invalid")),
        ("/belief", {"channel": "1"}, (422, "no_such_channel")),
        ("/belief", {"channel": "left"}, (422, "field_invalid")),
        ("/belief", {"model": "other"}, (422, "unknown_model")),
        ("/sincerity", {"fusion": "vote"}, (422, "field_invalid")),
    ],
)
def test_invalid_field_gets_its_error_code(fake_client, path, fields, expected):
    assert parse_problem(post_form(fake_client, path, **fields)) == expected


def test_framework_errors_are_problem_json(fake_client):
    assert parse_problem(fake_client.get("/nowhere")) == (404, "not_found")
    assert parse_problem(fake_client.get("/belief")) == (405, "method_not_allowed")
    assert parse_problem(fake_client.post("/analyze", json={"audio": "x"})) == (422, "form_missing")
    assert (
        parse_problem(fake_client.post("/belief", content=b"x", headers={"content-type": "multipart/form-data"}))[0]
        == 400
    )


def test_chunked_body_is_limited_while_it_is_read(fake_client):
    part_header = b'--x\r\nContent-Disposition: form-data; name="audio"; filename="a"\r\n\r\n'
    body = iter([part_header, bytes(6_000_000)])
    response = fake_client.post("/sincerity", content=body, headers={"content-type": "multipart/form-data; boundary=x"})
    assert parse_problem(response) == (413, "upload_too_large")


@pytest.mark.parametrize("path", ["/belief", "/sincerity"])
def test_openapi_example_has_the_response_fields(fake_client, path):
    operation = fake_client.get("/openapi.json").json()["paths"][path]["post"]
    assert set(operation["responses"]["200"]["content"]["application/json"]["example"]) == set(
        post_form(fake_client, path).json()
    )


def test_truncated_form_is_rejected(fake_client):
    response = fake_client.post("/sincerity", content=build_form()[:-20], headers={"content-type": FORM_TYPE})
    assert parse_problem(response) == (400, "request_malformed")


def test_two_files_in_one_field_are_rejected(fake_client):
    assert parse_problem(fake_client.post("/sincerity", files=[("audio", AUDIO)] * 2)) == (422, "field_invalid")


def test_bom_line_breaks_and_curly_quotes_do_not_change_the_result(fake_client):
    typographic = SAMPLE_TRANSCRIPT.replace("'", "\u2019").replace(" the ", "\r\nthe ") + "\r\n"
    expected = post_form(fake_client, "/belief").json()
    assert post_form(fake_client, "/belief", transcript=typographic.encode("utf-8-sig")).json() == expected
    assert (
        post_form(fake_client, "/belief", transcript=typographic, proposition="", channel="", model="").json()
        == expected
    )
    assert post_form(fake_client, "/belief", transcript="I know it.").json()["belief"] > expected["belief"] + 3


@pytest.mark.parametrize(("repeats", "transcript"), [(1, SAMPLE_TRANSCRIPT * 8), (10, "He left.")])
def test_implausible_speech_rate_gets_a_warning(fake_client, repeats, transcript):
    result = post_form(fake_client, "/belief", encode_wav(np.tile(SPEECH, repeats)), transcript=transcript).json()
    assert [warning["code"] for warning in result["warnings"]] == ["transcript_mismatch"]


def test_non_latin_transcript_gets_a_warning(fake_client):
    result = post_form(fake_client, "/belief", transcript="Я думаю, что это так").json()
    assert [warning["code"] for warning in result["warnings"]] == ["not_english"]


@pytest.mark.slow
def test_generated_requests_conform_to_the_openapi_document(fake_client, tmp_path):
    # Schemathesis's other checks assume that arbitrary bytes are valid audio.
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = ["-m", "schemathesis.cli", "run", f"{fake_client.base_url}/openapi.json", "--checks", checks]
    options = ["--seed", "0", "--max-examples", "25", "--phases", "examples,coverage,fuzzing"]
    process = subprocess.run([sys.executable, *command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout
    assert "Tested: 10" in process.stdout


def test_model_field_selects_the_model(fake_client):
    default, paper = (post_form(fake_client, "/sincerity", model=name).json() for name in (None, "paper"))
    assert (default["model"]["name"], paper["model"]["name"]) == ("default", "paper")
    assert default["label"] != paper["label"]


def test_missing_transcript_is_recognized(fake_client):
    result = post_form(fake_client, "/belief", encode_wav(make_voiced_signal(2)), transcript=None).json()
    assert (result["transcript"], result["transcript_source"]) == ("I doubt that it lasts 2 seconds.", "recognised")
