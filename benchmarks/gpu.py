"""Every model on the GPU runtime, beside batched half-precision transformers, with random weights.

It needs no hub and no installation: PYTHONPATH=app python -m benchmarks.gpu
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

import numpy as np
import torch

from avowal.audio.clip import SAMPLE_RATE, Clip
from avowal.audio.sounds import Sound
from avowal.bundles.bundle import Bundle
from avowal.runtime.torch import TorchRuntime
from avowal.settings import DEFAULT_SPEECH_MODEL, RuntimeOptions
from avowal.tasks.asr.predictor import build_speech_recognizer
from avowal.tasks.asr.preprocess import SpeechRequest
from avowal.tasks.asr.spec import pin_recognizer
from avowal.tasks.belief.predictor import build_belief_predictor
from avowal.tasks.belief.preprocess import BeliefRequest
from avowal.tasks.predictor import AnyPredictor
from avowal.tasks.sincerity.predictor import build_sincerity_predictor
from avowal.tasks.sincerity.preprocess import SincerityRequest
from avowal.tasks.speaker.predictor import build_speaker_embedder
from benchmarks.peers.batched_transformers import Example, create_peer
from benchmarks.random_models import WORD_COUNT, repin_bundle, write_base_models

TASKS = ("belief", "sincerity", "asr", "speaker")
SOUNDS_PER_CLIP = 3
PARITY_CLIP_COUNT = 8
# Recognition costs far more a clip, so its batches are this many times smaller.
ASR_BATCH_DIVISOR = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--task", choices=TASKS, action="append", help="repeatable; all by default")
    parser.add_argument("--batch", type=int, default=240, help="the most clips in a batch")
    parser.add_argument("--batches", type=int, default=24)
    parser.add_argument("--threads", type=int, default=4, help="batches in flight")
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    if arguments.device == "cuda":
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with TemporaryDirectory() as directory:
        write_base_models(base_models := Path(directory))
        options = RuntimeOptions(cache_dir=base_models / "cache", base_models=base_models)
        for task in arguments.task or TASKS:
            _benchmark_task(task, options, arguments)


def _benchmark_task(task: str, options: RuntimeOptions, arguments: argparse.Namespace) -> None:
    examples, start = _generate_examples(np.random.default_rng(0)), time.perf_counter()
    dtype = torch.float16 if arguments.device == "cuda" else torch.float32
    runtime = TorchRuntime(options.model_copy(update={"torch_compile": arguments.compile}), arguments.device, dtype)
    predictor = _build_predictor(task, runtime, options)
    print(f"{task}: {runtime.description}, loaded and warmed in {time.perf_counter() - start:.1f} s")

    def predict(batch: Sequence[Example]) -> object:
        return predictor.predict([_build_request(task, example) for example in batch])

    with closing(_build_predictor(task, TorchRuntime(options, "cpu", torch.float32), options)) as reference:
        _print_parity(task, predictor, reference, list(islice(examples, min(arguments.batch, PARITY_CLIP_COUNT))))
    # No two batches are alike, as in service: a repeated one would hide the cost of each new shape.
    max_size = max(1, arguments.batch // (ASR_BATCH_DIVISOR if task == "asr" else 1))
    sizes = [max_size - index % (1 + max_size // 6) for index in range(arguments.threads + arguments.batches)]
    batches = [list(islice(examples, size)) for size in sizes]
    assert options.base_models
    rate = _measure_rate(predict, batches, arguments.threads)
    peer_rate = _measure_rate(
        create_peer(task, options.base_models, arguments.device, dtype), batches, arguments.threads
    )
    print(f"  {rate:.1f} clips a second; {peer_rate:.1f} for transformers. Ratio {rate / peer_rate:.1f}x")
    latencies = [timeit(partial(predict, [example]), number=1) for example in islice(examples, arguments.batches)]
    print(f"  One clip at a time: median {1000 * np.median(latencies):.1f} ms, worst {1000 * max(latencies):.1f} ms")
    predictor.close()


def _build_predictor(task: str, runtime: TorchRuntime, options: RuntimeOptions) -> AnyPredictor:
    assert options.base_models
    if task == "belief":
        return build_belief_predictor(repin_bundle(Bundle.open("belief"), options.base_models), runtime, options)
    if task == "sincerity":
        return build_sincerity_predictor(repin_bundle(Bundle.open("sincerity"), options.base_models), runtime, options)
    if task == "speaker":
        return build_speaker_embedder(repin_bundle(Bundle.open("speaker"), options.base_models), runtime, options)
    return build_speech_recognizer(pin_recognizer(DEFAULT_SPEECH_MODEL, options), runtime, options)


def _build_request(task: str, example: Example) -> object:
    clip, transcript = example
    if task == "asr":
        # Random weights never end a transcript, so each clip decodes up to its token limit, with word times.
        # Any other kind of audio would then be decoded again.
        return SpeechRequest(clip.samples, "doubtful", [Sound(0, len(clip.samples), 0, is_speech=True)])
    if task == "speaker":
        return np.array_split(clip.samples, SOUNDS_PER_CLIP)
    return BeliefRequest(clip, transcript) if task == "belief" else SincerityRequest(clip)


def _measure_rate(score: Callable[[Sequence[Example]], object], batches: list[list[Example]], threads: int) -> float:
    """The first `threads` batches are a warm-up."""
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(score, batches[:threads]))
        start = time.perf_counter()
        list(pool.map(score, batches[threads:]))
    return sum(map(len, batches[threads:])) / (time.perf_counter() - start)


def _print_parity(task: str, predictor: AnyPredictor, reference: AnyPredictor, batch: Sequence[Example]) -> None:
    def compute_outputs(model: AnyPredictor) -> Any:
        outputs = model.model([model.processors.preprocess(_build_request(task, example)) for example in batch])
        outputs = [output.scores for output in outputs] if task in ("belief", "sincerity") else outputs
        return np.array([output[0].hypothesis.mean_log_probability for output in outputs] if task == "asr" else outputs)

    actual, expected = compute_outputs(predictor), compute_outputs(reference)
    print(
        f"  At most {np.abs(actual - expected).max():.4f} from float32 on the CPU, "
        f"whose outputs span {expected.min():.2f} to {expected.max():.2f}"
    )


def _generate_examples(random: np.random.Generator) -> Iterator[Example]:
    """Clips of 4 to 6 s, with 10 to 29 words."""
    noise = random.standard_normal(600 * SAMPLE_RATE, np.float32)
    while True:
        length = int(SAMPLE_RATE * random.uniform(4, 6))
        transcript = " ".join(f"w{index}" for index in random.integers(1, WORD_COUNT, random.integers(10, 30)))
        yield Clip(noise[random.integers(len(noise) - length) :][:length]), transcript


if __name__ == "__main__":
    main()
