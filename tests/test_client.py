"""The HTTP client's retries and errors. test_local.py compares its results with the in-process API's."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import avowal
from avowal import AsyncClient, Avowal, AvowalError, Client, InputError
from avowal.errors import OverloadedError
from servers import AUDIO, block_clip_workers, get_metric, post_form, read_status, run_server, wait_until

REJECTED_REQUESTS = 'avowal_requests_total{path="/sincerity",status="429"}'


def test_client_retries_until_overload_ends(fake_registry, blocker):
    with run_server(fake_registry, max_requests=2) as client, ThreadPoolExecutor(1) as pool:
        url = str(client.base_url)
        blocked_connections = block_clip_workers(client, fake_registry, blocker)
        with pytest.raises(OverloadedError):
            Client(url, retries=0).sincerity(AUDIO)
        rejected_count = get_metric(client, REJECTED_REQUESTS)
        retrying_future = pool.submit(Client(url).sincerity, AUDIO)
        wait_until(lambda: get_metric(client, REJECTED_REQUESTS) > rejected_count)
        blocker.release()
        assert list(map(read_status, blocked_connections)) == [200, 200]
        assert retrying_future.result().model_dump(mode="json") == post_form(client, "/sincerity").json()
    with pytest.raises(AvowalError, match="connection"):
        Client(url).sincerity(AUDIO)


@pytest.mark.slow
def test_client_imports_no_model_runtime():
    script = "import sys; from avowal import Client; print(*{'onnxruntime', 'av', 'torch'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_async_client_gives_the_results_and_errors_of_the_client(fake_client):
    async def call_methods():
        async with AsyncClient(url) as client:
            with pytest.raises(InputError, match="not audio"):
                await client.sincerity(b"junk")
            results = await asyncio.gather(client.belief(AUDIO, "I doubt it."), client.sincerity(AUDIO, model="paper"))
            return [*results, [utterance async for utterance in client.analyze(AUDIO)]]

    with Client(url := str(fake_client.base_url)) as client:
        expected = [client.belief(AUDIO, "I doubt it."), client.sincerity(AUDIO, model="paper")]
        assert asyncio.run(call_methods()) == [*expected, list(client.analyze(AUDIO))]


def test_local_api_takes_model_as_the_client_does(fake_models):
    with Avowal(sincerity_model=["default", "paper"]) as local:
        assert local.sincerity(AUDIO, model="paper").model.name == "paper"
        assert next(local.analyze(AUDIO, model="paper")).sincerity.model.name == "paper"
        with pytest.raises(InputError, match="Choose from: default"):
            local.belief(AUDIO, "Hi.", model="large")


def test_version_is_the_services(fake_client):
    assert avowal.__version__ == fake_client.get("/openapi.json").json()["info"]["version"]
