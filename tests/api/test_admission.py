"""Overload, slow uploads, disconnects and deadlines, against a real uvicorn."""

import time

from avowal.api.limiter import GRACE_SECONDS
from servers import (
    begin_upload,
    block_clip_workers,
    build_form,
    get_metric,
    parse_problem,
    post_form,
    read_status,
    run_server,
    wait_until,
)

IN_FLIGHT = 'avowal_requests_in_flight{kind="clips"}'
QUEUE_DEPTH = 'avowal_queue_depth{queue="clips"}'


def test_overload_gives_429_before_the_upload_until_capacity_returns(fake_registry, blocker):
    with run_server(fake_registry, max_requests=2) as client:
        blocked_connections = block_clip_workers(client, fake_registry, blocker)
        assert read_status(begin_upload(client.base_url, 1_000_000)) == 429
        response = post_form(client, "/sincerity")
        assert (parse_problem(response), response.headers["retry-after"]) == ((429, "overloaded"), "1")
        assert client.get("/healthz").status_code == client.get("/readyz").status_code == 200
        blocker.release()
        assert list(map(read_status, blocked_connections)) == [200, 200]
        assert post_form(client, "/sincerity").status_code == 200


def test_bytes_in_flight_are_bounded(fake_registry, blocker):
    with run_server(fake_registry, max_upload_mb=1, max_inflight_mb=1) as client:
        blocked_connections = block_clip_workers(client, fake_registry, blocker)
        assert read_status(begin_upload(client.base_url, 900_000)) == 429
        assert read_status(begin_upload(client.base_url, 1_000_001)) == 413
        blocker.release()
        assert list(map(read_status, blocked_connections)) == [200, 200]


def test_stalled_upload_times_out(fake_registry):
    with run_server(fake_registry, upload_timeout=0.2) as client:
        assert read_status(begin_upload(client.base_url, len(build_form()), build_form()[:50_000])) == 408
        assert get_metric(client, IN_FLIGHT) == 0


def test_slow_upload_is_evicted_when_limiter_is_full(fake_registry):
    with run_server(fake_registry, max_requests=2) as client:
        slow_connections = [begin_upload(client.base_url, len(build_form()), build_form()[:10]) for _ in range(2)]
        wait_until(lambda: get_metric(client, IN_FLIGHT) == 2)
        time.sleep(2 * GRACE_SECONDS)
        assert post_form(client, "/sincerity").status_code == 200
        assert read_status(slow_connections[0]) == 429
        slow_connections[1].sendall(build_form()[10:])
        assert read_status(slow_connections[1]) == 200


def test_queued_work_is_cancelled_on_disconnect_or_deadline(fake_registry, blocker):
    with run_server(fake_registry) as client:
        blocked_connections = block_clip_workers(client, fake_registry, blocker)
        disconnecting_connection = begin_upload(client.base_url, len(build_form()), build_form())
        wait_until(lambda: get_metric(client, QUEUE_DEPTH) == 1)
        disconnecting_connection.close()
        wait_until(lambda: get_metric(client, IN_FLIGHT) == 2)
        response = post_form(client, "/sincerity", headers={"X-Request-Timeout": "0.1"})
        assert (parse_problem(response), get_metric(client, QUEUE_DEPTH)) == ((504, "deadline_exceeded"), 0)
        blocker.release()
        assert list(map(read_status, blocked_connections)) == [200, 200]
        assert post_form(client, "/sincerity").status_code == 200
        assert len(blocker.calls) == 3
