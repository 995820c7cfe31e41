"""Compares Avowal with the baseline servers: interleaved in one run, over HTTP, on the same real clips."""

import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from matplotlib.figure import Figure

from avowal.audio.clip import SAMPLE_RATE
from avowal.settings import count_usable_cpus
from avowal_training.commands.shared import DEFAULT_DATA_DIRECTORY, DataOption
from avowal_training.reports.markdown import format_table, write_figure
from benchmarks import inputs
from benchmarks.interleaving import (
    ROUND_COUNT,
    Target,
    run_at_load_fraction,
    run_interleaved,
    run_interleaved_with_command,
)
from benchmarks.load import LoadResult, run_closed_loop, serialize_request
from benchmarks.pages import OUTPUT_DIRECTORY, write_page
from benchmarks.servers import AVOWAL_EXECUTABLE, Server, run_server
from benchmarks.stages import profile_stages

CORE_COUNT = count_usable_cpus()
CONCURRENCY = 8 * CORE_COUNT
# Fractions of the peak rate, and the number of passes over the clips at each.
PASSES_BY_LOAD_FRACTION = {0.4: 1, 0.7: 3, 0.85: 1}
# The paper's network is too slow to run on every clip.
PAPER_CLIP_STRIDE, PAPER_CLIP_COUNT = 10, 32
# Backend, worker count, threads per worker, and batch size.
LITSERVE_CONFIGURATIONS = [
    ("onnx", CORE_COUNT, 1, 1),
    ("onnx", CORE_COUNT, 1, 4),
    ("onnx", 1, CORE_COUNT, 8),
    ("torch", CORE_COUNT, 1, 1),
    ("torch", CORE_COUNT, 1, 4),
]


def main(data: DataOption = DEFAULT_DATA_DIRECTORY) -> None:
    speech_clips = inputs.load_clips(data)
    belief_requests = [
        serialize_request("/belief", clip.content, {"transcript": clip.transcript}) for clip in speech_clips
    ]
    sincerity_requests = [serialize_request("/sincerity", clip.content) for clip in speech_clips[::2]]
    paper_requests = [serialize_request("/sincerity", clip.content, {"model": "paper"}) for clip in speech_clips[::2]]
    model_arguments = ["--sincerity-model", "default", "--sincerity-model", "paper"]
    subprocess.run([AVOWAL_EXECUTABLE, "compile", *model_arguments], check=True)

    with run_server(AVOWAL_EXECUTABLE, "serve", "--device", "cpu") as server:
        overhead = _measure_overhead(server, belief_requests)
        latency_curve = {
            load_fraction: run_at_load_fraction(load_fraction, CONCURRENCY, (server, belief_requests * pass_count))
            for load_fraction, pass_count in PASSES_BY_LOAD_FRACTION.items()
        }
        uniform_result = run_at_load_fraction(
            0.7, CONCURRENCY, (server, belief_requests * PASSES_BY_LOAD_FRACTION[0.7]), uniform_arrivals=True
        )
        with ThreadPoolExecutor(1) as pool:
            load_future = pool.submit(run_closed_loop, server.port, belief_requests + sincerity_requests, 100)
            probe_result = run_closed_loop(server.port, [serialize_request("/healthz")] * 300, 1, pause_seconds=0.03)
        assert load_future.result().rate
        start_seconds, resident_mb = server.start_seconds, server.get_resident_mb()

        row_count = 2 * len(speech_clips)
        (bulk_rate, http_rate), (both_rate, both_http_rate) = (
            _measure_bulk_scoring((server, belief_requests[::4]), speech_clips, row_count, *options)
            for options in (["--only", "belief"], [])
        )

        rates_by_peer, sampled_requests = {}, belief_requests[::PAPER_CLIP_STRIDE][:PAPER_CLIP_COUNT]
        for worker_count, thread_count in ((1, CORE_COUNT), (CORE_COUNT, 1)):
            with run_server(
                *_build_peer_command("paper_belief", workers=worker_count, threads=thread_count), probe_path="/docs"
            ) as peer:
                rates_by_peer["The paper's network", f"{worker_count} x {thread_count}", 1] = _measure_rates(
                    (server, belief_requests), (peer, sampled_requests)
                )
                if worker_count == 1:
                    median_ms, paper_median_ms = (
                        result.get_latency_ms(50)
                        for result in run_interleaved(1, (server, sampled_requests), (peer, sampled_requests))
                    )
        for backend, worker_count, thread_count, batch_size in LITSERVE_CONFIGURATIONS:
            command = _build_peer_command(
                "litserve_belief", backend=backend, workers=worker_count, threads=thread_count, batch=batch_size
            )
            with run_server(*command, probe_path="/health") as peer:
                configuration = f"LitServe, {backend}", f"{worker_count} x {thread_count}", batch_size
                rates_by_peer[configuration] = _measure_rates((server, belief_requests), (peer, belief_requests))
    with (
        run_server(AVOWAL_EXECUTABLE, "serve", "--device", "cpu", *model_arguments) as server,
        run_server(*_build_peer_command("paper_sincerity"), probe_path="/docs") as peer,
    ):
        sincerity_rate, libraries_rate, paper_bundle_rate = _measure_rates(
            (server, sincerity_requests * 3), (peer, sincerity_requests), (server, paper_requests)
        )

    paper_rates, litserve_rates = (
        min(
            (pair for key, pair in rates_by_peer.items() if key[0].startswith(prefix)),
            key=lambda pair: pair[0] / pair[1],
        )
        for prefix in ("The", "Lit")
    )
    rates = [
        ("/belief", paper_rates[0], "The paper's network: torch, float32, padded", paper_rates[1]),
        ("/belief", litserve_rates[0], "Our weights, unpadded, float32, behind LitServe", litserve_rates[1]),
        (
            "/sincerity, `default`",
            sincerity_rate,
            "The paper's members: librosa, openSMILE, scikit-learn",
            libraries_rate,
        ),
        ("/sincerity, `paper`", paper_bundle_rate, "The same", libraries_rate),
        (f"`avowal score --only belief`, {row_count} rows, with start-up", bulk_rate, "Our own /belief", http_rate),
    ]
    both_ratio = (bulk_rate / http_rate) / (both_rate / both_http_rate)
    other_measurements = [
        ["`avowal score`: the time for both scores against belief alone", f"{both_ratio:.2f}x"],
        ["/belief, median for one caller", f"{median_ms:.0f} ms"],
        ["The same for the paper's network", f"{paper_median_ms:.0f} ms, {paper_median_ms / median_ms:.1f}x ours"],
        ["/belief at 70% of peak, Poisson arrivals: median and p99", _format_latency(latency_curve[0.7])],
        ["The same with evenly spaced arrivals", _format_latency(uniform_result)],
        [
            "/healthz beside 100 callers, p99 and worst",
            f"{probe_result.get_latency_ms(99):.0f} ms and {probe_result.get_latency_ms(100):.0f} ms",
        ],
        ["Start with a warm cache", f"{start_seconds:.1f} s"],
        ["Resident memory after that load, both models", f"{resident_mb:.0f} MB"],
    ]
    seconds = np.mean([len(clip.samples) for clip in speech_clips]) / SAMPLE_RATE
    blocks = [
        f"Requests carry CB-Prosody's {len(speech_clips)} clips (16 kHz WAV, {seconds:.1f} s on average) and their "
        f"transcripts; no server caches results. The load generator shares the cores. Rates are with {CONCURRENCY} "
        f"callers. The one-caller medians, and the paper network's rate, use {PAPER_CLIP_COUNT} evenly spaced clips.",
        f"The machine is shared and its speed drifts, so we and each peer alternate in {ROUND_COUNT} turns, and our "
        "rate differs from row to row. Each ratio is against the peer's setting that comes closest to us. In the same "
        "way each load alternates with measuring our peak, and so does `avowal score`. The page is from one run.",
        format_table(
            ["Ours", "Clips a second", "Peer", "Clips a second", "Ratio"],
            (
                [name, f"{avowal_rate:.1f}", peer, f"{peer_rate:.1f}", f"{avowal_rate / peer_rate:.2f}x"]
                for name, avowal_rate, peer, peer_rate in rates
            ),
        ),
        format_table(["Measure", "Result"], other_measurements),
        write_figure(
            _plot_latency(latency_curve),
            OUTPUT_DIRECTORY / "latency.png",
            "Latency against load, under Poisson arrivals",
        ),
        "## The peers' settings",
        format_table(
            ["Peer", "Workers x threads", "Batch", "Clips a second", "Ours beside it", "Ratio"],
            (
                [*configuration, f"{peer_rate:.1f}", f"{avowal_rate:.1f}", f"{avowal_rate / peer_rate:.2f}x"]
                for configuration, (avowal_rate, peer_rate) in rates_by_peer.items()
            ),
        ),
        "## Where a /belief request's time goes",
        *profile_stages(speech_clips),
        overhead,
    ]
    write_page("serving", "Speed beside the alternatives", blocks)


def _format_latency(result: LoadResult) -> str:
    median_ms, p99_ms = result.get_latency_ms(50), result.get_latency_ms(99)
    return f"{median_ms:.0f} ms and {p99_ms:.0f} ms, {p99_ms / median_ms:.1f}x"


def _build_peer_command(name: str, **options: object) -> list[str]:
    return [
        sys.executable,
        "-m",
        f"benchmarks.peers.{name}",
        *(f"--{option}={value}" for option, value in options.items()),
    ]


def _measure_rates(*targets: Target) -> list[float]:
    rates = [result.rate for result in run_interleaved(CONCURRENCY, *targets)]
    print(*(f"{rate:.1f}" for rate in rates), "a second", flush=True)
    return rates


def _measure_overhead(server: Server, requests: Sequence[bytes]) -> str:
    initial_cpu_seconds = np.array([server.get_main_thread_seconds(), time.process_time()])
    result = run_closed_loop(server.port, requests, CONCURRENCY)
    http_fraction, generator_fraction = (
        [server.get_main_thread_seconds(), time.process_time()] - initial_cpu_seconds
    ) / (CORE_COUNT * result.seconds)
    return (
        f"Besides these, at peak load HTTP takes {http_fraction:.0%} of the cores "
        f"and the load generator {generator_fraction:.0%}."
    )


def _measure_bulk_scoring(
    target: Target, speech_clips: list[inputs.SpeechClip], row_count: int, *options: str
) -> tuple[float, float]:
    """Clips per second through `avowal score`, and through the server."""
    with TemporaryDirectory() as directory:
        manifest = inputs.write_manifest(Path(directory, "in.csv"), speech_clips, row_count)
        command = AVOWAL_EXECUTABLE, "score", manifest, "-o", f"{directory}/out.csv", *options
        result, seconds = run_interleaved_with_command(CONCURRENCY, target, *command)
    return row_count / seconds, result.rate


def _plot_latency(latency_curve: dict[float, LoadResult]) -> Figure:
    figure = Figure(figsize=(6, 3.4))
    axes = figure.subplots()
    for percentile in (99, 90, 50):
        latencies = [result.get_latency_ms(percentile) for result in latency_curve.values()]
        axes.plot([100 * load_fraction for load_fraction in latency_curve], latencies, "o-", label=f"p{percentile}")
    axes.set(xlabel="/belief load, % of peak", ylabel="Latency, ms", xlim=(0, 100), ylim=(0, None))
    axes.legend()
    return figure


if __name__ == "__main__":
    typer.run(main)
