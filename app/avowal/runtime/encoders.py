"""Pretrained encoders behind one interface: (batch, steps, channels) in, (batch, frames, width) out."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch.nn.utils.rnn import pad_sequence


class Encoder(nn.Module):
    width: int
    # Whether `forward` masks padding without reading `lengths` on the host.
    supports_padding = True

    @property
    def blocks(self) -> nn.Module:
        """The transformer layers: what adapters and quantization apply to."""
        return self.get_submodule("layers")

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        """`lengths` gives each row's steps before the padding; None means that there is no padding."""
        raise NotImplementedError

    def create_example(self) -> Tensor:
        """One valid segment, for tracing."""
        raise NotImplementedError

    def count_frames(self, step_count: Any) -> Any:
        """For an integer or a tensor of them."""
        return step_count


class Head(nn.Module):
    """From (rows, input_width) to (rows, outputs)."""

    input_width: int


class TextEncoder(Encoder):
    """Its input channels are the token id, the segment id and the attention mask."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        model = load_pretrained(directory, add_pooling_layer=False)
        self.width = model.config.hidden_size
        self.embeddings = model.embeddings
        self.layers = model.encoder.layer

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.apply_output(self.run_layers(self.embed_tokens(inputs), inputs, slice(None)), inputs)

    def embed_tokens(self, inputs: Tensor) -> Tensor:
        hidden: Tensor = self.embeddings(input_ids=inputs[..., 0], token_type_ids=inputs[..., 1])
        return hidden

    def run_layers(self, hidden: Tensor, inputs: Tensor, layers: slice) -> Tensor:
        # A row for each query, because ONNX Runtime's attention does not broadcast one.
        attention_mask = (inputs[:, None, None, :, 2] > 0).expand(-1, -1, inputs.shape[1], -1)
        for layer in self.layers[layers]:
            hidden = layer(hidden, attention_mask)
        return hidden

    def apply_output(self, hidden: Tensor, inputs: Tensor) -> Tensor:
        """From the last layer's states to the frames."""
        return hidden

    def create_example(self) -> Tensor:
        return torch.tensor([[2, 0, 1]] * 8)


class WhisperEncoder(Encoder):
    """Whisper's encoder at any length up to 30 s: the position table is sliced, not the audio padded."""

    def __init__(self, directory: Path, layer_count: int | None = None, outputs_every_layer: bool = False) -> None:
        """With `outputs_every_layer`, a frame is the concatenation of every kept layer's output."""
        super().__init__()
        encoder = load_pretrained(directory).encoder
        self.conv1, self.conv2 = encoder.conv1, encoder.conv2
        self.register_buffer("positions", encoder.embed_positions.weight.detach(), persistent=False)
        self.layers = encoder.layers[:layer_count]
        self.norm = encoder.layer_norm
        self._output_count = len(self.layers) if outputs_every_layer else 1
        self._band_count = encoder.config.num_mel_bins
        self.width = encoder.config.d_model * self._output_count

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        hidden = gelu(self.conv1(inputs.transpose(1, 2)))
        attention_mask = None
        if lengths is not None:
            valid_mask = torch.arange(inputs.shape[1], device=inputs.device) < lengths[:, None]
            # The first convolution's bias fills the padding, and the second would read it.
            hidden = hidden * valid_mask[:, None]
            attention_mask = valid_mask[:, None, None, ::2]
        hidden = gelu(self.conv2(hidden)).transpose(1, 2)
        outputs = [hidden + self.get_buffer("positions")[: hidden.shape[1]]]
        for layer in self.layers:
            outputs = [*outputs, layer(outputs[-1], attention_mask)][-self._output_count :]
        normalized: list[Tensor] = list(map(self.norm, outputs))
        return torch.cat(normalized, dim=2) if len(normalized) > 1 else normalized[0]

    def create_example(self) -> Tensor:
        return torch.zeros(100, self._band_count)

    def count_frames(self, step_count: Any) -> Any:
        return (step_count + 1) // 2


class WaveformEncoder(Encoder):
    """wav2vec2, HuBERT and similar models."""

    # The first layer normalizes over time, which no mask reaches.
    supports_padding = False

    def __init__(self, directory: Path, layer_count: int | None) -> None:
        super().__init__()
        self.model = load_pretrained(directory, mask_time_prob=0.0, layerdrop=0.0)
        self.model.encoder.layers = self.model.encoder.layers[:layer_count]
        self.width = self.model.config.hidden_size

    @property
    def blocks(self) -> nn.Module:
        blocks: nn.Module = self.model.encoder.layers
        return blocks

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        if lengths is None:
            frames: Tensor = self.model(inputs[..., 0]).last_hidden_state
            return frames
        rows = [self(row[None, :length])[0] for row, length in zip(inputs, lengths, strict=True)]
        return pad_sequence(rows, batch_first=True)

    def create_example(self) -> Tensor:
        return torch.zeros(16_000, 1)

    def count_frames(self, step_count: Any) -> Any:
        for kernel, stride in zip(self.model.config.conv_kernel, self.model.config.conv_stride, strict=True):
            step_count = (step_count - kernel) // stride + 1
        return step_count


def load_pretrained(directory: Path, **options: Any) -> Any:
    # Its load report lists the pretraining heads, which are left out on purpose.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.AutoModel.from_pretrained(
        directory, dtype=torch.float32, attn_implementation="sdpa", use_safetensors=True, **options
    )
