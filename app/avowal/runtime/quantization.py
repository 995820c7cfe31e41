"""Prepares an encoder for int8 matrix products, without changing its float32 function."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from avowal.audio.clip import Floats
from avowal.runtime.encoders import Encoder, TextEncoder


class _ScaledInput(nn.Module):
    scale: Tensor

    def __init__(self, layer: nn.Module, scale: Tensor) -> None:
        super().__init__()
        self.layer = layer
        self.register_buffer("scale", scale)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.layer(inputs * self.scale)
        return outputs


class _RowScaledLinear(nn.Module):
    """Scales each row to the same range, since a few outlier tokens would otherwise set the quantization step."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, inputs: Tensor) -> Tensor:
        row_range = inputs.abs().amax(dim=-1, keepdim=True) + 1e-6
        product = linear(inputs / row_range, self.layer.weight) * row_range
        return product if self.layer.bias is None else product + self.layer.bias


def get_linear_layers(encoder: Encoder) -> dict[str, nn.Linear]:
    return {name: layer for name, layer in encoder.blocks.named_modules() if isinstance(layer, nn.Linear)}


@torch.no_grad()
def measure_input_ranges(encoder: Encoder, segments: Iterable[Floats]) -> dict[str, Floats]:
    """The largest absolute value of each input channel of each linear layer."""
    names: dict[nn.Module, str] = {layer: name for name, layer in get_linear_layers(encoder).items()}
    ranges: dict[str, Tensor] = {}

    def record_range(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        channel_range = inputs[0].abs().amax(dim=(0, 1)).cpu()
        ranges[names[layer]] = torch.maximum(channel_range, ranges.get(names[layer], channel_range))

    hooks = [layer.register_forward_pre_hook(record_range) for layer in names]
    for segment in segments:
        encoder(torch.as_tensor(segment)[None].to(next(encoder.parameters()).device))
    for hook in hooks:
        hook.remove()
    return {name: channel_range.numpy() for name, channel_range in ranges.items()}


def apply_smoothquant(encoder: Encoder, input_ranges: Mapping[str, Floats]) -> None:
    """Moves scale from inputs to weights: a few channels, tens of times the rest, would use up all 8 bits."""
    layers = get_linear_layers(encoder)
    ranges = {name: torch.tensor(input_ranges[name]) for name in layers}
    weight_ranges = {name: layer.weight.abs().amax(dim=0) for name, layer in layers.items()}
    for name, layer in layers.items():
        # Query, key and value read one input. Given one factor, they also share its scaling and quantization.
        shared = torch.stack([weight_ranges[other] for other in layers if ranges[other].equal(ranges[name])])
        # Inputs and weights share the range equally. Torch's square root would round differently on each processor.
        ratio = ranges[name].clamp(min=1e-3) / shared.amax(dim=0).clamp(min=1e-5)
        factor = torch.from_numpy(np.sqrt(ratio.numpy(force=True)))
        layer.weight = nn.Parameter(layer.weight * factor)
        scales_rows = isinstance(encoder, TextEncoder) and layer.in_features > layer.out_features
        encoder.blocks.set_submodule(name, _ScaledInput(_RowScaledLinear(layer) if scales_rows else layer, 1 / factor))


def apply_row_scaling(encoder: Encoder) -> None:
    """Needs no calibration data."""
    for name, layer in get_linear_layers(encoder).items():
        encoder.blocks.set_submodule(name, _RowScaledLinear(layer))
