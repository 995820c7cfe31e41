"""Profiles the CPU time of one /belief request by stage."""

import json
import time
import timeit
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from avowal.audio.decode import decode
from avowal.audio.speech_check import contains_speech
from avowal.bundles.bundle import Bundle
from avowal.runtime.artifact_cache import get_artifact_directory
from avowal.runtime.onnx_session import GRAPH_FILE, INPUT_NAME, create_inference_session
from avowal.settings import Device, RuntimeOptions
from avowal.tasks.belief.predictor import load_belief_predictor
from avowal.tasks.belief.preprocess import BeliefRequest
from avowal.tasks.belief.spec import Branch
from avowal.tasks.voice.spec import VOICE_ROLE
from avowal_training.reports.markdown import format_table
from benchmarks.inputs import SpeechClip

# Multiplications for each frame in 12 BERT layers, and in 3 Whisper layers with their two convolutions.
MULTIPLICATIONS_PER_FRAME: dict[Branch, int] = {
    "text": 12 * 12 * 768**2,
    "audio": (3 * 12 + 3) * 512**2 + 2 * 240 * 512,
}
INT8_KERNELS = ("DynamicQuantizeMatMul", "DynamicQuantizeLinear", "MatMulIntegerToFloat")


def profile_stages(speech_clips: Sequence[SpeechClip]) -> Iterator[str]:
    options = RuntimeOptions(device=Device.CPU, threads=1)
    predictor = load_belief_predictor("default", options)
    bundle = Bundle.open("belief")
    voice_digest = bundle.manifest.files[VOICE_ROLE].sha256[:12]
    keys = {
        "text": f"belief-{bundle.info.version}-text",
        "audio": f"whisper3-{bundle.manifest.base_models['audio'].content_hash}-{voice_digest}",
    }
    with threadpool_limits(1):
        start_time = time.perf_counter()
        clips = [decode(speech_clip.content, 120) for speech_clip in speech_clips]
        decode_end_time = time.perf_counter()
        speech_seconds = min(timeit.repeat(lambda: list(map(contains_speech, clips)), number=1, repeat=2))
        preprocess_start_time = time.perf_counter()
        inputs = [
            predictor.processors.preprocess(BeliefRequest(clip, speech_clip.transcript))
            for clip, speech_clip in zip(clips, speech_clips, strict=True)
        ]
        seconds = {
            "Decoding": decode_end_time - start_time,
            "The check for speech": speech_seconds,
            "Level, log-mel and tokens": time.perf_counter() - preprocess_start_time,
        }
    rates = {}
    for branch, multiplication_count in MULTIPLICATIONS_PER_FRAME.items():
        parts = [item.features.get(branch, item.voice) for item in inputs]
        segments = [segment for part in parts if isinstance(part, list) for segment in part]
        kernels = _profile_kernels(
            get_artifact_directory(options.cache_dir, f"{keys[branch]}-int8") / GRAPH_FILE, segments
        )
        int8_microseconds, name = sum(map(kernels.pop, INT8_KERNELS)), "BERT" if branch == "text" else "Whisper"
        seconds |= {f"{name}, 8-bit products": int8_microseconds / 1e6, f"{name}, all else": kernels.total() / 1e6}
        frame_count = sum(len(segment) if branch == "text" else (len(segment) + 1) // 2 for segment in segments)
        rates[name] = 2 * multiplication_count * frame_count / int8_microseconds * 1e6
    ms_by_stage = {name: 1000 * total / len(speech_clips) for name, total in seconds.items()}
    request_ms = sum(ms_by_stage.values())
    yield format_table(
        ["Stage", "Core ms", "Share"],
        ([stage, f"{ms:.1f}", f"{ms / request_ms:.0%}"] for stage, ms in ms_by_stage.items()),
    )
    yield (
        f"Whisper's products, quantisation included, run at {rates['Whisper'] / 1e9:.0f} GOP/s on one core. "
        f"BERT's run at {rates['BERT'] / 1e9:.0f}: a sentence has few tokens, and all 85 MB of weights are read "
        "for each."
    )


def _profile_kernels(graph: Path, segments: Sequence[np.ndarray]) -> Counter[str]:
    """Total microseconds per operator type."""
    with TemporaryDirectory() as directory:
        session = create_inference_session(graph, 1, profile_prefix=Path(directory, "profile"))
        for segment in segments:
            session.run(None, {INPUT_NAME: segment[None]})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    kernels = Counter[str]()
    for event in events:
        if event["name"].endswith("kernel_time"):
            kernels[event["args"]["op_name"]] += event["dur"]
    return kernels
