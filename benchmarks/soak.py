"""Soak test: sends a mix of valid and corrupted requests, and records status codes and memory."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import typer

from avowal.runtime.process import TRIM_INTERVAL_SECONDS
from avowal_training.commands.shared import DEFAULT_DATA_DIRECTORY, DataOption
from avowal_training.reports.markdown import format_table
from benchmarks import inputs
from benchmarks.load import run_closed_loop, serialize_request
from benchmarks.pages import write_page
from benchmarks.servers import AVOWAL_EXECUTABLE, run_server

ROUND_COUNT, CONCURRENCY = 10, 16


def main(data: DataOption = DEFAULT_DATA_DIRECTORY, requests: int = 10_000) -> None:
    speech_clips, rng = inputs.load_clips(data), random.Random(0)
    compressed = [
        inputs.encode_audio([clip.samples], audio_format)
        for clip in speech_clips[:15]
        for audio_format in ("mp3", "webm", "flac")
    ]
    long_audio, long_transcript = inputs.build_long_clip(speech_clips, 120, "flac")
    request_mix = {
        "clips to /belief": (
            55,
            [serialize_request("/belief", clip.content, {"transcript": clip.transcript}) for clip in speech_clips],
        ),
        "clips to /sincerity": (15, [serialize_request("/sincerity", clip.content) for clip in speech_clips]),
        "text alone": (
            10,
            [serialize_request("/belief", None, {"transcript": clip.transcript}) for clip in speech_clips],
        ),
        "compressed clips": (5, [serialize_request("/sincerity", audio) for audio in compressed]),
        "corrupted files": (
            13.9,
            [serialize_request("/sincerity", _corrupt_bytes(audio, rng)) for audio in compressed * 20],
        ),
        "recognition": (0.7, [serialize_request("/belief", clip.content) for clip in speech_clips]),
        "120 s clips": (0.3, [serialize_request("/belief", long_audio, {"transcript": long_transcript})]),
        "30 s recordings": (0.1, [serialize_request("/analyze", inputs.build_recording(speech_clips, 30, "mp3")[0])]),
    }
    weights, request_pools = zip(*request_mix.values(), strict=True)
    rows = []
    with run_server(AVOWAL_EXECUTABLE, "serve") as server, ThreadPoolExecutor(1) as pool:
        for round_number in range(1, ROUND_COUNT + 1):
            batch = [
                rng.choice(request_pool)
                for request_pool in rng.choices(request_pools, weights, k=requests // ROUND_COUNT)
            ]
            load_future, rss_samples = pool.submit(run_closed_loop, server.port, batch, CONCURRENCY), []
            while not load_future.done():
                rss_samples.append(server.get_resident_mb())
                time.sleep(0.2)
            time.sleep(TRIM_INTERVAL_SECONDS + 1)
            counts = ", ".join(
                f"{code}: {count}" for code, count in sorted(Counter(load_future.result().statuses).items())
            )
            memory = median(rss_samples), max(rss_samples), server.get_resident_mb()
            rows.append([round_number * len(batch), counts, *map(round, memory)])
            print(rows[-1], flush=True)
    mix_description = ", ".join(f"{weight:g}% {name}" for name, (weight, _) in request_mix.items())
    blocks = [
        f"{CONCURRENCY} callers send {mix_description}. "
        "Memory is resident, read five times a second and again after a pause.",
        format_table(["Requests so far", "Statuses", "Median MB", "Peak MB", "Idle MB"], rows),
    ]
    write_page("soak", "Soak test", blocks)


def _corrupt_bytes(content: bytes, rng: random.Random) -> bytes:
    corrupted = bytearray(content[: rng.randrange(1, len(content))])
    for _ in range(rng.randrange(20)):
        corrupted[rng.randrange(min(len(corrupted), rng.choice([100, 10_000])))] = rng.randrange(256)
    return bytes(corrupted)


if __name__ == "__main__":
    typer.run(main)
