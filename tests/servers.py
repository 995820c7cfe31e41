"""Real uvicorn servers on loopback, and helpers that call them."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import httpx
import pytest

from avowal.api.coordinator import LocalCoordinator
from avowal.api.server import create_server
from avowal.pipeline.engine import Engine
from avowal.settings import ServerSettings
from fakes import intercept_preprocess
from support import SAMPLE, SAMPLE_TRANSCRIPT, encode_wav

AVOWAL = [sys.executable, "-c", "from avowal.cli import main; main()"]
AUDIO = SAMPLE.read_bytes()
FORM_TYPE = "multipart/form-data; boundary=x"


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition was not met within {timeout} s."
        time.sleep(0.01)
    return value


@contextmanager
def run_server(registry, **overrides):
    """Serves from a thread, so that a test can block or break the models. Yields a client."""
    settings = ServerSettings(threads=2, **overrides)
    engine = Engine(registry, registry.metrics, settings)
    server = create_server(engine, LocalCoordinator(registry, settings, engine), settings)
    with socket.create_server(("127.0.0.1", 0)) as listener, closing(engine):
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        wait_until(lambda: server.started)
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=120) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(30)


@contextmanager
def run_serve_command(directory, *arguments):
    """`avowal serve` as a subprocess, logging to `directory`/log. Yields the process and its URL."""
    log = directory / "log"
    command = [*AVOWAL, "serve", "--port", "0", "--device", "cpu", *map(str, arguments)]
    with log.open("w") as file, subprocess.Popen(command, cwd=directory, stdout=file, stderr=file) as process:
        try:
            wait_until(lambda: "Listening on http://" in log.read_text() or process.poll() is not None, 300)
            assert process.poll() is None, log.read_text()
            yield process, re.search(r"http://127\.0\.0\.1:\d+", log.read_text())[0]
        finally:
            process.kill()


def post_form(client, path, audio=AUDIO, headers=None, **fields):
    """A bytes field is sent as a file, and a None field is omitted."""
    fields = {"audio": audio, **({"transcript": SAMPLE_TRANSCRIPT} if path == "/belief" else {}), **fields}
    parts = {
        name: ("upload" if isinstance(value, bytes) else None, value)
        for name, value in fields.items()
        if value is not None
    }
    return client.post(path, files=parts or {"unused": (None, "")}, headers=headers)


def parse_problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    assert response.json()["detail"].endswith((".", "wav"))
    return response.status_code, response.json()["code"]


def build_form(audio=AUDIO):
    return b'--x\r\nContent-Disposition: form-data; name="audio"; filename="a"\r\n\r\n' + audio + b"\r\n--x--\r\n"


def begin_upload(url, content_length, body_prefix=b""):
    """Opens a POST /sincerity that declares `content_length` bytes and has sent only `body_prefix`."""
    connection = socket.create_connection(("127.0.0.1", urlsplit(str(url)).port), timeout=60)
    headers = f"Host: test\r\nContent-Type: {FORM_TYPE}\r\nContent-Length: {content_length}\r\n"
    connection.sendall(f"POST /sincerity HTTP/1.1\r\n{headers}\r\n".encode() + body_prefix)
    return connection


def block_clip_workers(client, registry, blocker):
    """Occupies both threads of the clips pool until `blocker` is released. Returns the two connections."""
    intercept_preprocess(registry, "sincerity", blocker)
    connections = [begin_upload(client.base_url, len(build_form()), build_form()) for _ in range(2)]
    wait_until(lambda: len(blocker.calls) == 2)
    return connections


def read_status(connection):
    with connection:
        return int(connection.recv(12)[9:])


def get_metric(client, name):
    match = re.search(rf"^{re.escape(name)} (.*)$", client.get("/metrics").text, re.MULTILINE)
    return float(match[1]) if match else 0


def post_recording(client, samples, warning=None, **fields):
    """The utterances, after checking the last line against them."""
    response = post_form(client, "/analyze", None if samples is None else encode_wav(samples), **fields)
    *lines, last = map(json.loads, response.text.splitlines())
    assert [notice["code"] for notice in last.pop("warnings", [])] == [warning] * bool(warning)
    if "transcript" not in fields:
        seconds = sum(line["end"] - line["start"] for line in lines if not line["transcript"])
        assert last.pop("unrecognized_seconds") == pytest.approx(seconds, abs=0.1)
    assert sum(speaker["utterances"] for speaker in last.pop("speakers")) == sum(
        bool(line["transcript"]) for line in lines
    )
    assert last == {"done": True, "utterances": len(lines)}
    return lines
