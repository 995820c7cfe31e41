"""`avowal serve` as a process: startup and shutdown."""

import json
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from avowal.files import get_resource_directory
from avowal.settings import RuntimeOptions
from servers import (
    AVOWAL,
    begin_upload,
    build_form,
    get_metric,
    post_form,
    read_status,
    run_serve_command,
    run_server,
    wait_until,
)


def test_sigterm_drains_admitted_requests_and_the_log_has_no_user_text(registry, tmp_path):
    with run_serve_command(tmp_path) as (process, url), httpx.Client(base_url=url) as client:
        assert (
            post_form(client, "/belief?q=merger", None, transcript="I'm sure he left the merger").json()["belief"] > 2
        )
        assert client.get("/merger").status_code == 404
        admitted = [begin_upload(url, len(build_form()), build_form()[:-10]) for _ in range(6)]
        wait_until(lambda: get_metric(client, 'avowal_requests_in_flight{kind="clips"}') == 6)
        process.send_signal(signal.SIGTERM)
        wait_until(lambda: "Waiting for connections" in (tmp_path / "log").read_text())
        for connection in admitted:
            connection.sendall(build_form()[-10:])
        assert list(map(read_status, admitted)) == [200] * 6
        process.wait(60)
    log = (tmp_path / "log").read_text()
    assert "merger" not in log
    assert [json.loads(line).get("status") for line in log.splitlines()].count(200) == 7


def test_concurrent_starts_after_a_killed_build_compile_once(registry, tmp_path):
    cache = tmp_path / "cache"
    # Only the sincerity encoder is left to compile, which keeps the test short.
    shutil.copytree(
        RuntimeOptions().cache_dir,
        cache,
        ignore=lambda directory, names: [
            name for name in names if name.startswith("whisper3-") or name.endswith(".partial")
        ],
    )
    with subprocess.Popen([*AVOWAL, "compile", "--cache-dir", cache]) as process:
        wait_until(lambda: list(cache.glob("whisper*.partial")))
        process.kill()

    def serve_and_score(name):
        (tmp_path / name).mkdir()
        with run_serve_command(tmp_path / name, "--cache-dir", cache) as (_, url), httpx.Client(base_url=url) as client:
            return post_form(client, "/sincerity").json()

    with ThreadPoolExecutor(2) as pool, run_server(registry) as client:
        assert list(pool.map(serve_and_score, "ab")) == [post_form(client, "/sincerity").json()] * 2
    assert sum((tmp_path / name / "log").read_text().count("Compiling") for name in "ab") == 1


@pytest.mark.slow
def test_corrupt_bundle_fails_startup_with_a_message(tmp_path):
    bundle = shutil.copytree(get_resource_directory("models") / "belief/default", tmp_path / "copy")
    next(bundle.glob("weights*")).write_bytes(b"truncated")
    process = subprocess.run([*AVOWAL, "serve", "--belief-model", bundle], capture_output=True, text=True)
    assert process.returncode == 1
    assert re.fullmatch(r"error: The bundle in .* is damaged: .*\n", process.stderr)
