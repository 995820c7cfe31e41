"""deploy/nginx.conf, in front of replicas on loopback."""

import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from servers import post_form, run_serve_command, wait_until
from support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")]


@contextmanager
def run_nginx(directory, replica_urls):
    """Runs the shipped configuration with local addresses, logging to `directory`/log. Yields a client."""
    servers = "\n".join(rf"server {url.removeprefix('http://')} \1" for url in replica_urls)
    config, count = re.subn(r"server avowal:8000 (.*?;)", servers, (ROOT / "deploy/nginx.conf").read_text())
    assert count == 1
    config = re.sub(r"resolver .*| resolve\b", "", config).replace("/tmp/", "")
    socket_path = directory / "s"
    (directory / "nginx.conf").write_text(config.replace("listen 8000", f"listen unix:{socket_path}"))
    command = ["nginx", "-p", directory, "-c", "nginx.conf", "-g", "daemon off; master_process off;"]
    with (directory / "log").open("a") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            wait_until(socket_path.exists, 20)
            transport = httpx.HTTPTransport(uds=str(socket_path))
            with httpx.Client(transport=transport, base_url="http://proxy", timeout=120) as client:
                yield client
        finally:
            process.terminate()


@contextmanager
def run_stub_replica(status):
    """Answers each POST with `status` and the request's body. Yields its URL and the bodies received."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(body := self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()


@pytest.mark.parametrize("path", ["/belief", "/analyze"])
@pytest.mark.parametrize(("status", "is_retried"), [(503, True), (429, True), (500, False)])
def test_post_is_retried_only_if_the_replica_is_unhealthy_or_full(tmp_path, path, status, is_retried):
    bodies = [f"request {index}".encode() for index in range(6)]
    with (
        run_stub_replica(status) as (failing_url, failed_bodies),
        run_stub_replica(200) as (healthy_url, _),
        run_nginx(tmp_path, [failing_url, healthy_url]) as client,
    ):
        responses = [client.post(path, content=body) for body in bodies]
    assert failed_bodies
    expected = [(status if body in failed_bodies and not is_retried else 200, body) for body in bodies]
    assert [(response.status_code, response.content) for response in responses] == expected


def test_requests_to_a_killed_replica_are_retried_and_no_query_is_logged(registry, tmp_path):
    with ExitStack() as stack:
        replicas = []
        for name in "ab":
            (tmp_path / name).mkdir()
            replicas.append(stack.enter_context(run_serve_command(tmp_path / name)))
        client = stack.enter_context(run_nginx(tmp_path, [url for _, url in replicas]))
        statuses, stop_event = [], threading.Event()

        def send_requests():
            while not stop_event.is_set():
                statuses.append(post_form(client, "/belief?q=merger", transcript="I doubt it").status_code)

        with ThreadPoolExecutor(8) as pool:
            futures = [pool.submit(send_requests) for _ in range(8)]
            try:
                wait_until(lambda: (tmp_path / "a/log").read_text().count('"/belief"') > 10)
                replicas[0][0].kill()
                count_at_kill = len(statuses)
                wait_until(lambda: len(statuses) > count_at_kill + 40)
            finally:
                stop_event.set()
        # The kill can fall between one response's header and its body, and no proxy can repeat that request.
        errors = [type(error) for future in futures if (error := future.exception())]
        assert errors in ([], [httpx.RemoteProtocolError])
        assert set(statuses) == {200}
        # A body this large is buffered in a file, which nginx reports with the request line.
        assert post_form(client, "/sincerity?q=merger", bytes(2_000_000)).status_code == 415
    log = (tmp_path / "log").read_text()
    assert "upstream_status" in log
    assert "merger" not in log
