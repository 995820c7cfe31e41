from types import SimpleNamespace

import numpy as np
import torch

from avowal.runtime.quantization import apply_smoothquant


def test_smoothquant_factors_are_correctly_rounded():
    """So every processor compiles the same weights."""
    layer, ranges = torch.nn.Linear(4096, 1), np.random.default_rng(0).uniform(0.1, 30, 4096).astype(np.float32)
    torch.nn.init.ones_(layer.weight)
    apply_smoothquant(SimpleNamespace(blocks=torch.nn.Sequential(layer)), {"0": ranges})
    np.testing.assert_array_equal(layer.weight[0].detach(), np.sqrt(ranges.astype(np.float64)).astype(np.float32))
