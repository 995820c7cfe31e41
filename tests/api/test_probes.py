"""/healthz and /readyz fail for a broken model or a stalled worker, and not for one bad item."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from avowal.runtime.onnx_session import Session
from fakes import get_model
from servers import begin_upload, block_clip_workers, parse_problem, post_form, read_status, run_server, wait_until
from support import encode_wav, make_voiced_signal

# A request that reaches each task's model.
REQUESTS = {
    "belief": {"path": "/belief"},
    "sincerity": {"path": "/sincerity"},
    "asr": {"path": "/belief", "transcript": None},
}
PROBES = ["/healthz", "/readyz"]
WORKER_DEAD = (503, "worker_dead")


def get_probe_statuses(client):
    return [client.get(path).status_code for path in PROBES]


def assert_request_fails_the_probes(client, task):
    assert parse_problem(post_form(client, **REQUESTS[task])) == WORKER_DEAD
    for response in map(client.get, PROBES):
        assert parse_problem(response) == WORKER_DEAD
        assert f"Model {task}/" in response.json()["detail"]


@pytest.mark.parametrize("task", REQUESTS)
def test_model_that_raises_is_unhealthy_until_it_passes_its_self_test(fake_registry, task):
    def fail_batch(inputs):
        raise RuntimeError

    model = get_model(fake_registry, task)
    with run_server(fake_registry) as client:
        assert get_probe_statuses(client) == [200, 200]
        model.on_batch = fail_batch
        assert_request_fails_the_probes(client, task)

        # Admission refuses every POST before its body, so traffic cannot reset the failure.
        model.on_batch = lambda inputs: None
        assert read_status(begin_upload(client.base_url, 1_000_000)) == 503
        response = client.post("/belief", data={"transcript": "I doubt it."})
        assert (parse_problem(response), response.headers["retry-after"]) == (WORKER_DEAD, "5")
        assert get_probe_statuses(client) == [503, 503]

        fake_registry.get_runners(task)[0].run_self_test()
        assert get_probe_statuses(client) == [200, 200]
        assert post_form(client, **REQUESTS[task]).status_code == 200


@pytest.mark.parametrize("task", REQUESTS)
def test_encoder_that_returns_nan_is_unhealthy(registry, monkeypatch, task):
    run_session = Session.__call__
    with run_server(registry) as client:
        try:
            with monkeypatch.context() as patch:
                patch.setattr(Session, "__call__", lambda *arguments: run_session(*arguments) * np.float32("nan"))
                assert_request_fails_the_probes(client, task)
        finally:
            # Other tests share this registry.
            registry.get_runners(task)[0].run_self_test()
        assert get_probe_statuses(client) == [200, 200]


@pytest.mark.parametrize("task", REQUESTS)
def test_bad_item_fails_alone_and_the_probes_pass(fake_registry, task):
    def fail_two_second_clips(inputs):
        if any(item.duration == 2 for item in inputs):
            raise FloatingPointError

    def post_clip(seconds):
        return post_form(client, audio=encode_wav(make_voiced_signal(seconds)), **REQUESTS[task])

    get_model(fake_registry, task).on_batch = fail_two_second_clips
    with run_server(fake_registry) as client, ThreadPoolExecutor(8) as pool:
        assert [response.status_code for response in pool.map(post_clip, [2, 1] * 4)] == [500, 200] * 4
        assert parse_problem(post_clip(2)) == (500, "internal_error")
        assert get_probe_statuses(client) == [200, 200]


def test_stalled_pool_fails_the_probes_until_it_progresses(fake_registry, blocker):
    with run_server(fake_registry, stall_seconds=1) as client:
        blocked_connections = block_clip_workers(client, fake_registry, blocker)
        wait_until(lambda: get_probe_statuses(client) == [503, 503], 20)
        assert [parse_problem(client.get(path)) for path in PROBES] == [(503, "worker_stalled")] * 2
        blocker.release()
        assert list(map(read_status, blocked_connections)) == [200, 200]
        assert get_probe_statuses(client) == [200, 200]


def test_stalled_recognizer_fails_the_probes(fake_registry, blocker):
    get_model(fake_registry, "asr").on_batch = blocker
    with run_server(fake_registry, stall_seconds=0.2) as client, ThreadPoolExecutor(1) as pool:
        future = pool.submit(post_form, client, **REQUESTS["asr"])
        wait_until(lambda: blocker.calls and get_probe_statuses(client) == [503, 503], 20)
        assert parse_problem(client.get("/healthz")) == (503, "worker_stalled")
        blocker.release()
        assert future.result().status_code == 200
