"""JSON, raw and batch bodies, fields in the wrong part of a request, pinned versions and CORS."""

import base64
import codecs
import json

import pytest

from servers import AUDIO, block_clip_workers, parse_problem, post_form, post_recording, read_status, run_server
from support import SAMPLE_TRANSCRIPT, encode_srt

ENCODED = base64.b64encode(AUDIO).decode()
ITEM = {"audio": ENCODED, "transcript": SAMPLE_TRANSCRIPT}
JSON_TYPE = {"content-type": "application/json; charset=utf-8"}
ORIGIN = "https://app.example"


@pytest.mark.parametrize("path", ["/belief", "/sincerity"])
@pytest.mark.parametrize(
    "audio",
    [
        ENCODED,
        f"data:audio/wav;base64,{ENCODED}",
        base64.encodebytes(AUDIO).decode(),
        base64.urlsafe_b64encode(AUDIO).decode().rstrip("="),
    ],
    ids=["plain", "data_url", "wrapped", "url_safe"],
)
def test_json_gives_the_result_of_a_form(fake_client, path, audio):
    body = codecs.BOM_UTF8 + json.dumps(ITEM | {"audio": audio, "channel": None, "model": None}).encode()
    assert fake_client.post(path, content=body, headers=JSON_TYPE).json() == post_form(fake_client, path).json()


def test_raw_audio_takes_its_fields_from_the_query(fake_client):
    response = fake_client.post("/sincerity?model=paper", content=AUDIO, headers={"content-type": "audio/wav"})
    assert response.json() == post_form(fake_client, "/sincerity", model="paper").json()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'{"audio": "clip.wav"}', (422, "field_invalid")),
        (b'{"audio": [1, 2]}', (422, "field_invalid")),
        (b'{"transcript": 5}', (422, "field_invalid")),
        (b"[]", (422, "field_invalid")),
        (b'{"transcript": "\\ud800"}', (400, "request_malformed")),
        (b'{"transcript": ', (400, "request_malformed")),
        (b"[" * 10_000, (400, "request_malformed")),
        (b"[" + b"{}," * 600_000 + b"{}]", (413, "form_too_large")),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_json_gets_its_error_code(fake_client, body, expected):
    assert parse_problem(fake_client.post("/belief", content=body, headers=JSON_TYPE)) == expected


@pytest.mark.parametrize("path", ["/belief", "/sincerity"])
def test_bad_item_fails_alone(fake_client, path):
    items = [ITEM, {"audio": "anVuaw=="}, 5, ITEM | {"model": "other"}, ITEM]
    first, *failed, last = fake_client.post(f"{path}/batch", json={"items": items}).json()["results"]
    assert first == last == post_form(fake_client, path).json()
    assert [result["error"]["code"] for result in failed] == ["audio_undecodable", "field_invalid", "unknown_model"]


def test_batch_counts_as_its_items(fake_registry, blocker):
    def post_batch(count):
        return client.post("/belief/batch", json={"items": [{"transcript": "I know it."}] * count})

    with run_server(fake_registry, max_requests=4) as client:
        assert parse_problem(post_batch(5)) == (413, "batch_too_large")
        connections = block_clip_workers(client, fake_registry, blocker)
        assert parse_problem(post_batch(3)) == (429, "overloaded")
        blocker.release()
        assert list(map(read_status, connections)) == [200, 200]
        assert [len(post_batch(count).json()["results"]) for count in (0, 2)] == [0, 2]


@pytest.mark.parametrize(
    ("path", "fields", "remedy"),
    [
        ("/belief?proposition=it+rains", {}, "Send it in the body"),
        ("/sincerity?Channel=1", {}, "Send it in the body"),
        ("/belief", {"transcript": None, "text": "I doubt it"}, "Name it transcript"),
        ("/analyze", {"num_speakers": "2"}, "Name it speakers"),
        ("/analyze", {"fusion": "label"}, "Only /sincerity"),
        ("/belief", {"speakers": "2"}, "Only /analyze"),
    ],
)
def test_field_that_would_be_ignored_is_refused(fake_client, path, fields, remedy):
    response = post_form(fake_client, path, **fields)
    assert parse_problem(response) == (422, "field_invalid")
    assert remedy in response.json()["detail"]


def test_field_beside_the_items_is_refused(fake_client):
    response = fake_client.post("/belief/batch", json={"items": [ITEM], "proposition": "it rains"})
    assert "Put it in each item" in response.json()["detail"]


def test_unrelated_fields_are_ignored(fake_client):
    assert post_form(fake_client, "/sincerity?trace=1", transcript="Hi.", call_id="7").status_code == 200


def test_version_is_pinned(fake_client):
    pinned_name = "{name}@{version}".format_map(post_form(fake_client, "/sincerity", model="paper").json()["model"])
    assert post_form(fake_client, "/sincerity", model=pinned_name).json()["model"]["name"] == "paper"
    assert post_recording(fake_client, None, transcript=encode_srt((0, 1, "Hi.")), model=pinned_name)
    for path in ("/sincerity", "/analyze"):
        response = post_form(fake_client, path, model="paper@000000000000")
        assert parse_problem(response) == (422, "unknown_model")
        assert pinned_name in response.json()["detail"]


def test_cors_is_off_by_default(fake_client):
    assert "access-control-allow-origin" not in fake_client.get("/models", headers={"Origin": ORIGIN}).headers


def test_allowed_origin_passes_the_preflight_and_reads_errors(fake_registry):
    preflight = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type,x-api-key"}
    with run_server(fake_registry, cors_origins=f"{ORIGIN}/", api_key="sesame") as client:
        assert client.options("/belief", headers=preflight | {"Origin": ORIGIN}).status_code == 200
        assert client.options("/belief", headers=preflight | {"Origin": "https://other.example"}).status_code == 400
        response = client.post("/belief", headers={"Origin": ORIGIN})
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (401, ORIGIN)
