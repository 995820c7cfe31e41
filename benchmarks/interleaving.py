"""Interleaves measurements in short rounds, so that a shared machine's speed drift biases no target."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from subprocess import DEVNULL

import psutil

from benchmarks.load import LoadResult, run_closed_loop, run_open_loop
from benchmarks.servers import Server

ROUND_COUNT = 4

Target = tuple[Server, Sequence[bytes]]


def run_interleaved(concurrency: int, *targets: Target) -> list[LoadResult]:
    """Returns one result per target, after a warm-up round."""

    def run_target(server: Server, requests: Sequence[bytes]) -> LoadResult:
        with ExitStack() as stack:
            # An idle server may poll, on the same cores.
            for other_server in {target_server for target_server, _ in targets} - {server}:
                stack.enter_context(other_server.suspend())
            return run_closed_loop(server.port, requests, concurrency)

    for server, requests in targets:
        run_target(server, requests[: max(4, len(requests) // 10)])
    rounds = [
        [run_target(server, requests[round_index::ROUND_COUNT]) for server, requests in targets]
        for round_index in range(ROUND_COUNT)
    ]
    return [_merge_results(load_results) for load_results in zip(*rounds, strict=True)]


def run_at_load_fraction(
    load_fraction: float, concurrency: int, target: Target, uniform_arrivals: bool = False
) -> LoadResult:
    """Each round measures the peak rate, then sends the same requests at `load_fraction` of it."""
    server, requests = target
    load_results = []
    for round_index in range(ROUND_COUNT):
        peak_rate = run_closed_loop(server.port, requests[round_index::ROUND_COUNT], concurrency).rate
        load_results.append(
            run_open_loop(
                server.port,
                requests[round_index::ROUND_COUNT],
                load_fraction * peak_rate,
                seed=round_index,
                uniform_arrivals=uniform_arrivals,
            )
        )
    return _merge_results(load_results)


def run_interleaved_with_command(concurrency: int, target: Target, *command: object) -> tuple[LoadResult, float]:
    """Returns the server's result and the command's running time. Each is suspended while the other is measured."""
    server, requests = target
    load_results, seconds = [run_closed_loop(server.port, requests, concurrency)], 0.0
    with psutil.Popen(list(map(str, command)), stdout=DEVNULL, stderr=DEVNULL) as process:
        try:
            while process.poll() is None:
                start_time = time.perf_counter()
                process.resume()
                with server.suspend(), suppress(psutil.TimeoutExpired):
                    process.wait(load_results[-1].seconds)
                seconds += time.perf_counter() - start_time
                if process.poll() is None:
                    process.suspend()
                load_results.append(run_closed_loop(server.port, requests, concurrency))
        finally:
            # Waiting for a suspended process would block forever.
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert process.returncode == 0, command
    return _merge_results(load_results), seconds


def _merge_results(load_results: Sequence[LoadResult]) -> LoadResult:
    return LoadResult(
        sum(result.seconds for result in load_results),
        [latency for result in load_results for latency in result.latencies],
        [status for result in load_results for status in result.statuses],
    )
