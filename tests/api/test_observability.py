"""Request metrics, timing headers and logs."""

import json
import logging
import re

import httpx
import pytest

from avowal.api.logs import JsonLinesFormatter
from fakes import get_model
from servers import (
    get_metric,
    post_form,
    run_server,
)
from support import encode_srt


def test_request_gets_metrics_server_timing_and_an_id(fake_client):
    names = [
        'avowal_requests_total{path="/belief",status="200"}',
        'avowal_batch_size_count{task="belief"}',
        'avowal_stage_seconds_count{stage="decode"}',
    ]
    before = [get_metric(fake_client, name) for name in names]
    response = post_form(fake_client, "/belief", headers={"X-Request-ID": "call-7"})
    assert [get_metric(fake_client, name) - count for name, count in zip(names, before, strict=True)] == [1, 1, 1]
    assert re.findall(r"(\w+);dur=", response.headers["server-timing"]) == ["decode", "prepare", "predict", "total"]
    assert response.headers["x-request-id"] == "call-7"
    assert re.fullmatch("[0-9a-f]{32}", fake_client.get("/x", headers={"X-Request-ID": '"<b>'}).headers["x-request-id"])


def test_exception_message_is_not_logged(caplog):
    transcript = "the merger is off"
    try:
        raise ValueError(transcript)
    except ValueError:
        logging.getLogger("avowal").exception("request failed")
    line = JsonLinesFormatter().format(caplog.records[0])
    assert json.loads(line)["error"] == "ValueError"
    assert transcript not in line


def test_failed_analyze_stream_is_counted_as_500(fake_registry):
    def fail_second_utterance(inputs):
        if any("second" in item.transcript for item in inputs):
            raise RuntimeError

    def get_request_counts():
        name = 'avowal_requests_total{{path="/analyze",status="{}"}}'
        return {status: get_metric(client, name.format(status)) for status in (200, 500)}

    captions = encode_srt((0, 1.5, "The first one."), (1.5, 3, "The second one."))
    with run_server(fake_registry) as client:
        assert json.loads(post_form(client, "/analyze", transcript=captions).text.splitlines()[-1])["done"]
        get_model(fake_registry, "belief").on_batch = fail_second_utterance
        with pytest.raises(httpx.RemoteProtocolError, match="incomplete"):
            post_form(client, "/analyze", transcript=captions)
        assert get_request_counts() == {200: 1, 500: 1}
