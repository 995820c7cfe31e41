"""Replaces the work on Whisper's padding with stored keys and values.

Whisper needs 30 s of input: with less, it stops early or repeats itself. But the states of the padding hardly depend on
the speech before it, so those of one example serve for all.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn


class _PaddedProjection(nn.Module):
    padding: Tensor

    def __init__(self, projection: nn.Module, example_output: Tensor, stride: int) -> None:
        super().__init__()
        self.projection, self._stride = projection, stride
        self.register_buffer("padding", example_output[:, (stride - 1) // 2 :: stride].half())

    def forward(self, hidden: Tensor) -> Tensor:
        first = (hidden.shape[1] + self._stride // 2) // self._stride
        return torch.cat([self.projection(hidden), self.padding[:, first:].float()], dim=1)


def store_padding(strides: Mapping[nn.Module, int], run_example: Callable[[], object]) -> None:
    """Makes attention layers complete their keys and values to 30 s with those that they compute in `run_example`.

    `strides` maps each layer to the number of padding frames that one stored frame represents.
    """
    outputs: dict[nn.Module, Tensor] = {}
    projections = {layer.get_submodule(name): (layer, name) for layer in strides for name in ("k_proj", "v_proj")}
    hooks = [
        projection.register_forward_hook(lambda module, _, output: outputs.update({module: output}))
        for projection in projections
    ]
    run_example()
    for hook in hooks:
        hook.remove()
    for projection, (layer, name) in projections.items():
        layer.set_submodule(name, _PaddedProjection(projection, outputs[projection], strides[layer]))
