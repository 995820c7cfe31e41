"""`avowal serve --workers`: limits, metrics and shutdown hold for the whole service."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil
import pytest

from servers import begin_upload, build_form, get_metric, post_form, read_status, run_serve_command, wait_until

pytestmark = pytest.mark.usefixtures("registry")
IN_FLIGHT = 'avowal_requests_in_flight{kind="clips"}'


def list_workers(process):
    return [child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())]


@contextmanager
def run_workers(directory, *arguments):
    with (
        run_serve_command(directory, "--workers", 2, *arguments) as (process, url),
        httpx.Client(base_url=url, timeout=120, limits=httpx.Limits(max_keepalive_connections=0)) as client,
    ):
        wait_until(lambda: (directory / "log").read_text().count("startup complete") == 2)
        yield process, client


@contextmanager
def suspend(worker):
    """The other worker then accepts every connection."""
    worker.suspend()
    try:
        yield
    finally:
        worker.resume()


def test_results_limits_and_metrics_span_the_workers(client, tmp_path):
    requests = [("/belief", {}), ("/belief", {"transcript": None}), ("/sincerity", {}), ("/analyze", {})]
    expected = [post_form(client, path, **fields).text for path, fields in requests]
    with run_workers(tmp_path, "--max-requests", 1) as (process, service):
        first, second = list_workers(process)
        for worker in (first, second):
            with suspend(worker):
                assert [post_form(service, path, **fields).text for path, fields in requests] == expected
            wait_until(lambda: get_metric(service, IN_FLIGHT) == 0)
        assert get_metric(service, 'avowal_requests_total{path="/belief",status="200"}') == 4

        # A stalled upload in one worker is evicted by a request in the other.
        with suspend(second):
            stalled = begin_upload(service.base_url, len(build_form()), build_form()[:10])
            time.sleep(0.5)
        assert get_metric(service, IN_FLIGHT) == 1
        with suspend(first):
            assert post_form(service, "/sincerity").status_code == 200
        assert read_status(stalled) == 429

        with suspend(first):
            assert service.get("/healthz").json()["code"] == "worker_stalled"
        assert service.get("/healthz").status_code == 200


def test_sigterm_answers_admitted_requests_and_stops_every_process(tmp_path):
    with run_workers(tmp_path) as (process, service), ThreadPoolExecutor() as pool:
        workers = list_workers(process)
        admitted = [begin_upload(service.base_url, len(build_form()), build_form()[:-10]) for _ in range(4)]
        wait_until(lambda: get_metric(service, IN_FLIGHT) == 4)
        process.send_signal(signal.SIGTERM)
        wait_until(lambda: (tmp_path / "log").read_text().count("Shutting down") == 2)
        for connection in admitted:
            connection.sendall(build_form()[-10:])
        assert list(pool.map(read_status, admitted)) == [200] * 4
        assert process.wait(60) == 0
        assert not any(worker.is_running() for worker in workers)
    assert all(json.loads(line)["level"] == "info" for line in (tmp_path / "log").read_text().splitlines())


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_service_exits_when_a_worker_dies_or_stays_unhealthy(tmp_path, fault):
    with run_workers(tmp_path, "--unhealthy-timeout", 1) as (process, _):
        broken, other = list_workers(process)
        getattr(broken, fault)()
        assert process.wait(60) == 1
        for worker in (broken, other):
            wait_until(lambda worker=worker: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 20)
