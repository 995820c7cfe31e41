"""The GPU's Whisper decoder against the CPU's."""

from contextlib import closing
from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch

from avowal.runtime.torch import TorchRuntime
from avowal.runtime.whisper_outputs import find_monotonic_path
from avowal.settings import RuntimeOptions
from avowal.tasks.asr.predictor import build_speech_recognizer
from avowal.tasks.asr.preprocess import SpeechRequest
from avowal.tasks.asr.spec import DEFAULT_MODEL
from support import DEVICES, load_belief_sample, load_sincerity_sample, mix_channels


@pytest.mark.parametrize("boundaries", list(combinations_with_replacement([1, 4, 9], 2))[1:3])
def test_monotonic_path_starts_each_token_at_its_block(boundaries):
    token_by_frame = np.searchsorted(boundaries, np.arange(12), side="right")
    similarity = np.where(token_by_frame == np.arange(3)[:, None], 1, -1).astype(np.float32)
    assert find_monotonic_path(similarity) == [0, *boundaries]


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
def test_batch_gives_the_cpu_runtimes_words_and_times(registry, device):
    doubt, apology = load_belief_sample(), load_sincerity_sample()
    call = mix_channels(16, (1, 0, doubt), (9, 0, apology))[:, 0]
    requests = [
        SpeechRequest(call, "recording"),
        SpeechRequest(doubt.samples),
        SpeechRequest(np.zeros(9000), "recording", []),
    ]
    options, dtype = RuntimeOptions(), torch.float16 if device == "cuda" else torch.float32
    with closing(build_speech_recognizer(DEFAULT_MODEL, TorchRuntime(options, device, dtype), options)) as recognizer:
        actual = recognizer.predict(requests)
    expected = registry.get_runners("asr")[0].predictor.predict(requests)
    assert [len(result.words) > 10 for result in expected] == [True, True, False]
    for result, reference in zip(actual, expected, strict=True):
        assert [word.text.strip(".,") for word in result.words] == [word.text.strip(".,") for word in reference.words]
        assert [word.end for word in result.words] == pytest.approx([word.end for word in reference.words], abs=0.2)
        assert result.warnings == ()
