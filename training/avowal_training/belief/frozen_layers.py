"""Makes the frozen parts of a network cheap to train through."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from avowal.audio.clip import Floats
from avowal.runtime.encoders import TextEncoder
from avowal.tasks.belief.adapters import LoraLinear
from avowal.tasks.belief.network import BeliefNetwork
from avowal_training.belief.examples import FeaturizedExample
from avowal_training.belief.int8_product import compile_int8_product

Precision = Literal["float32", "bfloat16", "int8"]
Product = Callable[[Floats], Floats]


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, get_product: Callable[[bool], Product]) -> Tensor:
        context.get_product = get_product
        return torch.from_numpy(get_product(False)(inputs.detach().contiguous().numpy()))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(context.get_product(True)(gradient.contiguous().numpy())), None


def encode_tokens(
    network: BeliefNetwork, items: Sequence[FeaturizedExample], trained_layers: int | None = None
) -> tuple[Tensor, Tensor]:
    """The text encoder's frames and their mask.

    In training, or if `trained_layers` is given, the layers below the trained ones run once per item.
    """
    encoder, spec, device = network.get_encoder("text"), network.spec.text, network.fusion.centre.device
    assert isinstance(encoder, TextEncoder)
    assert spec
    assert spec.tuned_layers
    inputs = pad_sequence([torch.from_numpy(item.features["text"][0]) for item in items], batch_first=True).to(device)
    if not (torch.is_grad_enabled() or trained_layers):
        # The cached states have the reduced precision of training.
        return encoder(inputs).float(), inputs[..., 2:].float()
    depth = min(trained_layers or spec.tuned_layers, spec.tuned_layers)
    if missing := [index for index, item in enumerate(items) if depth not in item.frozen_states]:
        was_training, rows = encoder.training, inputs[missing]
        with torch.no_grad():
            states = encoder.eval().run_layers(encoder.embed_tokens(rows), rows, slice(-depth))
        encoder.train(was_training)
        for index, state in zip(missing, states, strict=True):
            items[index].frozen_states[depth] = state[: len(items[index].features["text"][0])].half()
    hidden = pad_sequence([item.frozen_states[depth] for item in items], batch_first=True).float()
    frames = encoder.apply_output(encoder.run_layers(hidden, inputs, slice(-depth, None)), inputs)
    return frames.float(), inputs[..., 2:].float()


def select_reduced_precision(device: torch.device) -> Precision:
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "int8"


@contextmanager
def speed_up_frozen_layers(network: BeliefNetwork, precision: Precision = "float32") -> Iterator[None]:
    # Otherwise autocast converts the adapters' base weights again at every step.
    weights = [
        layer.base.weight for layer in network.modules() if isinstance(layer, LoraLinear) and precision == "bfloat16"
    ]
    originals = [weight.data for weight in weights]
    for weight in weights:
        weight.data = weight.data.bfloat16()
    # On an AMD processor, torch's MKL takes twice as long as NumPy. With more threads, their pools would compete.
    uses_numpy = precision == "float32" and network.fusion.centre.device.type == "cpu" and torch.get_num_threads() == 1
    # A frozen audio encoder runs once for each clip, and its cached output must be exact.
    text_layers = set(network.get_encoder("text").modules()) if network.spec.text else set()
    layers = [
        layer
        for layer in network.modules()
        if isinstance(layer, nn.Linear)
        and not layer.weight.requires_grad
        and (uses_numpy or (precision == "int8" and layer in text_layers))
    ]
    for layer in layers:
        get_product = cache(partial(_create_product, layer.weight.numpy(), precision))
        vars(layer)["forward"] = partial(_apply_frozen_layer, layer, get_product)
    try:
        yield
    finally:
        for weight, original in zip(weights, originals, strict=True):
            weight.data = original
        for layer in layers:
            del vars(layer)["forward"]


def _create_product(weight: Floats, precision: Precision, is_backward: bool) -> Product:
    matrix = weight if is_backward else weight.T
    return compile_int8_product(matrix, torch.get_num_threads()) if precision == "int8" else lambda rows: rows @ matrix


def _apply_frozen_layer(layer: nn.Linear, get_product: Callable[[bool], Product], inputs: Tensor) -> Tensor:
    product: Tensor = _FrozenProduct.apply(inputs.flatten(0, -2), get_product).unflatten(0, inputs.shape[:-1])
    return product if layer.bias is None else product + layer.bias
