"""int8 and its fallback, on the shipped bundle."""

from contextlib import closing

import numpy as np
import pytest

from avowal.settings import Device, RuntimeOptions
from avowal.tasks.sincerity.predictor import load_sincerity_predictor
from avowal.tasks.sincerity.preprocess import SincerityRequest
from support import load_belief_sample, load_sincerity_sample


def test_float32_fallback_is_used_if_int8_fails_its_self_test_and_is_close_to_int8(registry, monkeypatch):
    int8_predictor = registry.get_runners("sincerity")[0].predictor
    assert "int8" in int8_predictor.runtime.description
    monkeypatch.setattr("avowal.tasks.sincerity.predictor.REDUCED_PRECISION_TOLERANCE", -1)
    requests = [SincerityRequest(load_sincerity_sample()), SincerityRequest(load_belief_sample())]
    with closing(load_sincerity_predictor("default", RuntimeOptions(device=Device.CPU))) as float32_predictor:
        assert "float32" in float32_predictor.runtime.description
        expected = [result.probability for result in float32_predictor.predict(requests)]
    assert [result.probability for result in int8_predictor.predict(requests)] == pytest.approx(expected, abs=0.03)
    assert np.ptp(expected) > 0.06
