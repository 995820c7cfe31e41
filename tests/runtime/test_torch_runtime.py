"""The GPU runtime against the CPU one. Without a GPU, its code runs on the CPU, except for graphs and pinned memory."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from avowal.audio.clip import Clip
from avowal.audio.mel import MelSpec
from avowal.bundles.bundle import Bundle
from avowal.runtime.base import EncoderSource
from avowal.runtime.cuda_graphs import GraphCapturer
from avowal.runtime.encoders import TextEncoder, WaveformEncoder, WhisperEncoder
from avowal.runtime.onnx import OnnxRuntime
from avowal.runtime.torch import TorchRuntime
from avowal.settings import RuntimeOptions
from avowal.tasks.asr.predictor import build_speech_recognizer
from avowal.tasks.asr.spec import DEFAULT_MODEL
from avowal.tasks.belief.pooling import pool_frames
from avowal.tasks.belief.predictor import build_belief_predictor
from avowal.tasks.belief.preprocess import BeliefRequest
from avowal.tasks.sincerity.predictor import build_sincerity_predictor
from avowal.tasks.sincerity.preprocess import SincerityRequest
from support import DEVICES, load_belief_sample, load_sincerity_sample, make_voiced_signal

MEL = MelSpec(80, 3800, window_seconds=2)
# Odd and even frame counts, and three windows of which one is quiet. A loud clip must not raise a quiet one's floor.
SIGNALS = [
    make_voiced_signal(1.01),
    np.pad(make_voiced_signal(0.3, 200), (0, 4000)) * 1e-3,
    np.concatenate([make_voiced_signal(3, 300), make_voiced_signal(2) * 1e-5]),
    *(make_voiced_signal(0.9, 100 + 20 * index) for index in range(3)),
]
BUILDERS = {
    "belief": partial(build_belief_predictor, Bundle.open("belief")),
    "sincerity": partial(build_sincerity_predictor, Bundle.open("sincerity")),
    "asr": partial(build_speech_recognizer, DEFAULT_MODEL),
}


@torch.no_grad()
def encode_separately(encoder, clips, pooling):
    frames = [torch.cat([encoder(torch.from_numpy(part)[None]) for part in clip], dim=1) for clip in clips]
    return np.vstack([pool_frames(pooling, item, torch.ones_like(item[..., :1])) for item in frames])


def encode_in_runtime(runtime, source, clips, pooling):
    with closing(runtime):
        return np.stack(list(runtime.load_encoder(source, partial(pool_frames, pooling))(clips)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("pooling", ["mean", "max"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-3), (torch.float16, 0.02)])
def test_whisper_batch_equals_separate_clips(base_models, device, pooling, dtype, tolerance):
    build = partial(WhisperEncoder, base_models / "whisper-base")
    expected = encode_separately(build().eval(), list(map(MEL.compute_segments, SIGNALS)), pooling)
    clips = [MEL.compute_segments(signal, as_waveforms=True) for signal in SIGNALS]
    source = EncoderSource("whisper", build, MEL.max_steps, 3, MEL)
    actual = encode_in_runtime(TorchRuntime(RuntimeOptions(), device, dtype), source, clips, pooling)
    assert np.abs(expected[0] - expected[1]).max() > 3 * tolerance
    np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "is_compiled"),
    [
        ("bert-base-uncased", False),
        ("roberta-base", False),
        ("hubert-base", False),
        pytest.param("bert-base-uncased", True, marks=pytest.mark.slow),
    ],
)
def test_other_encoders_batch_equals_separate_clips(base_models, monkeypatch, device, name, is_compiled):
    # Traced as for a GPU, without the minute that code generation takes.
    monkeypatch.setattr("torch.compile", partial(torch.compile, backend="eager"))
    if name == "hubert-base":
        build, clips = partial(WaveformEncoder, base_models / name, None), [[signal[:, None]] for signal in SIGNALS]
    else:
        build = partial(TextEncoder, base_models / name)
        clips = [[np.array([[4 + (index * n) % 50, 0, 1] for index in range(n)])] for n in (3, 5, 7, 40, 64)]
    runtime = TorchRuntime(RuntimeOptions(torch_compile=is_compiled), device, torch.float32)
    actual = encode_in_runtime(runtime, EncoderSource(name, build, 64), clips, "mean")
    np.testing.assert_allclose(actual, encode_separately(build().eval(), clips, "mean"), atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("task", ["belief", "sincerity"])
def test_shipped_model_gives_the_cpu_runtimes_scores(device, task):
    options, dtype = RuntimeOptions(), torch.float16 if device == "cuda" else torch.float32
    clips = [load_belief_sample(), load_sincerity_sample(), Clip(np.tile(load_belief_sample().samples, 10))]
    requests, field, tolerance = list(map(SincerityRequest, clips)), "probability", 0.03
    if task == "belief":
        texts = ["I doubt it.", "I know he left.", "Maybe.", "I doubt it."]
        requests, field, tolerance = list(map(BeliefRequest, [*clips, None], texts, strict=True)), "belief", 0.2
    scores = []
    for runtime in (TorchRuntime(options, device, dtype), OnnxRuntime(options, allow_int8=True)):
        with closing(BUILDERS[task](runtime, options)) as predictor:
            assert predictor.find_self_test_failure() is None
            scores.append([getattr(result, field) for result in predictor.predict(requests)])
    assert np.ptp(scores[1]) > 2 * tolerance
    assert scores[0] == pytest.approx(scores[1], abs=tolerance)


class OperationRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.operations.append((str(operation), [getattr(argument, "shape", None) for argument in args]))
        return operation(*args, **(kwargs or {}))


@pytest.mark.slow
@pytest.mark.parametrize("task", BUILDERS)
def test_captured_functions_meet_the_conditions_of_a_cuda_graph(monkeypatch, task):
    """Each runs the same operations on the same shapes every time, and reads no value on the host."""
    functions, options = [], RuntimeOptions()
    monkeypatch.setattr(GraphCapturer, "capture", lambda _, function: functions.append(function) or function)
    monkeypatch.setattr("avowal.runtime.buckets.BATCH_SIZES", (1,))
    monkeypatch.setattr("avowal.runtime.torch_whisper.BATCH_SIZES", (1,))
    with closing(BUILDERS[task](TorchRuntime(options, "cpu", torch.float32), options)) as predictor:

        def record_operations():
            with torch.inference_mode(), OperationRecorder() as recorder:
                # Buckets come largest first, so these are the cheapest of each encoder.
                for function in (functions[-1], functions[min(5, len(functions) - 2)]):
                    function()
            return recorder.operations

        before = record_operations()
        predictor.compute_reference_error()
        assert record_operations() == before
    names = {name.split(".")[1] for name, _ in before}
    assert len(names) > 10
    assert names.isdisjoint({"item", "_local_scalar_dense", "is_nonzero", "nonzero", "masked_select", "lift_fresh"})


@pytest.mark.slow
@pytest.mark.parametrize("task", BUILDERS)
def test_every_bucket_runs_in_float16_without_touching_the_host(monkeypatch, task):
    """The meta device has no values, and refuses to mix with CPU tensors, as a CUDA graph does."""
    outputs, options = [], RuntimeOptions()
    monkeypatch.setattr(GraphCapturer, "capture", lambda _, function: outputs.append(function()))
    BUILDERS[task](TorchRuntime(options, "meta", torch.float16), options).close()
    assert len(outputs) >= 6
    assert {output.device.type for output in outputs} == {"meta"}
