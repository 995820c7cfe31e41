"""Exports torch modules for the CPU runtime, in float32 or with int8 matrix products."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from avowal.audio.clip import Floats
from avowal.audio.mel import WHISPER_WINDOW_STEPS
from avowal.runtime.base import WhisperSource
from avowal.runtime.encoders import Encoder, Head, WhisperEncoder
from avowal.runtime.onnx_session import GRAPH_FILE, INPUT_NAME
from avowal.runtime.onnx_whisper import DECODER_PADDING_STRIDE, PROJECTION_FILE, STEP_FILE
from avowal.runtime.quantization import apply_row_scaling, apply_smoothquant
from avowal.runtime.whisper_decoder import WhisperDecoder
from avowal.runtime.whisper_padding import store_padding


class _ConvolutionAsProduct(nn.Module):
    """The same function as `convolution`, as one matrix product: faster, and quantizable."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        self.convolution = convolution
        self.weight = nn.Parameter(convolution.weight.transpose(1, 2).flatten(1))

    def forward(self, channels: Tensor) -> Tensor:
        [width], [stride] = self.convolution.kernel_size, self.convolution.stride
        count = channels.shape[2]
        steps = pad(channels.transpose(1, 2), (0, 0, width // 2, width // 2))
        taps = torch.cat([steps[:, first : first + count : stride] for first in range(width)], dim=2)
        return linear(taps, self.weight, self.convolution.bias).transpose(1, 2)


class _FusedAttention(nn.Module):
    """Whisper's attention by ONNX Runtime's flash kernel. The standard one fills 72 MB a layer for 30 s of audio."""

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.attention = attention

    def forward(self, hidden_states: Tensor, **_: object) -> tuple[Tensor, None]:
        attention = self.attention
        outputs = torch.onnx.ops.symbolic(
            "com.microsoft::MultiHeadAttention",
            [project(hidden_states) for project in (attention.q_proj, attention.k_proj, attention.v_proj)],
            {"num_heads": attention.num_heads},
            dtype=hidden_states.dtype,
            shape=hidden_states.shape,
            version=1,
        )
        return attention.out_proj(outputs), None


class _DecoderStep(nn.Module):
    """Takes each layer's past keys and values, and returns them extended by one step."""

    def __init__(self, decoder: WhisperDecoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(
        self, tokens: Tensor, position: Tensor, frame_bias: Tensor, projections: list[Tensor], caches: list[Tensor]
    ) -> list[Tensor]:
        extended: list[Tensor] = []

        def attend_to_past(index: int, queries: Tensor, *new: Tensor) -> Tensor:
            keys, values = (torch.cat([caches[2 * index + offset], new[offset]], dim=2) for offset in (0, 1))
            extended.extend([keys, values])
            weights: Tensor = (queries * self.decoder.head_width**-0.5 @ keys.mT).softmax(dim=-1)
            return weights @ values

        return [*self.decoder.compute_step(tokens, position, projections, attend_to_past, frame_bias), *extended]


@torch.no_grad()
def export_encoder(encoder: Encoder, path: Path, input_ranges: Mapping[str, Floats] | None = None) -> None:
    """For one segment of any length. With the `input_ranges` of its linear layers, in int8. Modifies `encoder`."""
    if input_ranges:
        apply_smoothquant(encoder, input_ranges)
    _write_encoder(encoder, path, is_int8=bool(input_ranges))


@torch.no_grad()
def export_head(head: Head, path: Path) -> None:
    _write_graph(head, (torch.zeros(1, head.input_width),), None, path)


@torch.no_grad()
def export_whisper(source: WhisperSource, directory: Path, is_int8: bool) -> None:
    """The encoder, the projection of its frames for the decoder, and one step of the decoder."""
    encoder = WhisperEncoder(source.locate())
    if is_int8:
        # Over a full 30 s, SmoothQuant triples the error of the frames.
        apply_row_scaling(encoder)
    decoder = WhisperDecoder(source.locate(), source.alignment_heads)
    example = torch.from_numpy(source.padding_example)
    store_padding(
        # The encoder's flash kernel takes no bias, so it cannot weight a frame as several.
        {layer.self_attn: 1 for layer in encoder.layers}
        | {layer.encoder_attn: DECODER_PADDING_STRIDE for layer in decoder.model.layers},
        lambda: decoder(encoder(pad(example, (0, 0, 0, WHISPER_WINDOW_STEPS - len(example)))[None])),
    )
    _write_encoder(encoder, directory / GRAPH_FILE, is_int8)
    # The input embeddings would be two thirds of the int8 graph. Whisper was trained in float16, so this loses nothing.
    decoder.model.embed_tokens.weight = nn.Parameter(decoder.model.embed_tokens.weight.half())
    frames = torch.zeros(1, encoder.count_frames(len(example)), encoder.width)
    beam_axis, step_axis, frame_axis = map(torch.export.Dim, ("beams", "steps", "frames"))
    _write_graph(decoder, (frames,), ({1: torch.export.Dim.AUTO},), directory / PROJECTION_FILE, is_int8)
    projections = [projection.contiguous() for projection in decoder(frames)]
    caches = [torch.zeros(3, decoder.head_count, 5, decoder.head_width) for _ in projections]
    _write_graph(
        _DecoderStep(decoder),
        (
            torch.zeros(3, dtype=torch.int64),
            torch.tensor([5]),
            torch.zeros(projections[0].shape[4]),
            projections,
            caches,
        ),
        (
            {0: beam_axis},
            None,
            {0: frame_axis},
            [{4: frame_axis}, {3: frame_axis}] * decoder.layer_count,
            [{0: beam_axis, 2: step_axis}] * len(caches),
        ),
        directory / STEP_FILE,
        is_int8,
    )


def _write_encoder(encoder: Encoder, path: Path, is_int8: bool) -> None:
    if isinstance(encoder, WhisperEncoder):
        encoder.conv1, encoder.conv2 = map(_ConvolutionAsProduct, (encoder.conv1, encoder.conv2))
        for layer in encoder.layers:
            layer.self_attn = _FusedAttention(layer.self_attn)
    _write_graph(encoder, (encoder.create_example()[None],), ({1: torch.export.Dim.AUTO},), path, is_int8)


def _write_graph(
    module: nn.Module, examples: tuple[Any, ...], dynamic_axes: Any, path: Path, is_int8: bool = False
) -> None:
    # Past 1.5 GB, float32 weights get a separate file, which an int8 export must not leave behind.
    with TemporaryDirectory(dir=path.parent) as temporary_directory, _suppress_warnings():
        float32_path = Path(temporary_directory, path.name) if is_int8 else path
        torch.onnx.export(
            module.eval(),
            examples,
            float32_path,
            input_names=[INPUT_NAME],
            dynamic_shapes=dynamic_axes,
            # The first with attention as one operator.
            opset_version=23,
            external_data=False,
            verbose=False,
        )
        if is_int8:
            # Without VNNI, a sum of two products with 8-bit weights can saturate, so every processor gets 7 bits.
            quantize_dynamic(
                float32_path, path, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
            )


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """The exporter and the quantizer print advice that no user can act on."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
