"""One step of Whisper's decoder, which the GPU runs directly and the CPU runs as an ONNX graph."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from avowal.runtime.encoders import load_pretrained

# From a layer's index and the step's queries, keys and values to the attention over all steps so far.
SelfAttention = Callable[[int, Tensor, Tensor, Tensor], Tensor]


class WhisperDecoder(nn.Module):
    def __init__(self, directory: Path, alignment_heads: Sequence[tuple[int, int]]) -> None:
        """`alignment_heads` are the (layer, head) pairs whose attention follows the time of each token."""
        super().__init__()
        self.model = load_pretrained(directory).decoder
        config = self.model.config
        self.layer_count, self.head_count = config.decoder_layers, config.decoder_attention_heads
        self.head_width = config.d_model // self.head_count
        self.output = nn.Linear(config.d_model, config.vocab_size, bias=False, device="meta")
        self.output.weight = self.model.embed_tokens.weight
        self._alignment_heads = alignment_heads

    def forward(self, frames: Tensor) -> list[Tensor]:
        """Each layer's transposed and scaled keys, then its values, for the encoder's `frames`.

        They are shaped (chunks, heads, 1, width, frames) and (chunks, heads, 1, frames, width).
        """
        projections = []
        for layer in self.model.layers:
            keys = self._split_heads(layer.encoder_attn.k_proj(frames) * self.head_width**-0.5)
            values = self._split_heads(layer.encoder_attn.v_proj(frames))
            projections += [keys.mT[:, :, None], values[:, :, None]]
        return projections

    def compute_step(
        self,
        tokens: Tensor,
        position: Tensor,
        projections: Sequence[Tensor],
        attend_to_past: SelfAttention,
        frame_bias: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The logits, and the alignment heads' weights as (rows, heads, frames).

        `tokens` has one for each row. Rows are one for each chunk in `projections`, or all beams of a single chunk.
        `frame_bias` is added to the attention scores of the frames.
        """
        model, chunk_count = self.model, projections[0].shape[0]
        positions = model.embed_positions.weight.index_select(0, position)
        hidden = model.embed_tokens(tokens).to(positions.dtype) + positions
        weights_by_layer = []
        for index, layer in enumerate(model.layers):
            attention, inputs = layer.self_attn, layer.self_attn_layer_norm(hidden)
            queries, keys, values = (
                project(inputs).view(-1, self.head_count, 1, self.head_width)
                for project in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            hidden = hidden + attention.out_proj(attend_to_past(index, queries, keys, values).flatten(1))

            queries = layer.encoder_attn.q_proj(layer.encoder_attn_layer_norm(hidden))
            queries = self._split_heads(queries.view(chunk_count, -1, queries.shape[1]))
            # A vector product for each beam: for a matrix product, ONNX Runtime would first copy the keys.
            keys, values = projections[2 * index : 2 * index + 2]
            scores = queries[..., None, :] @ keys
            weights = (scores if frame_bias is None else scores + frame_bias).softmax(dim=-1)
            weights_by_layer.append(weights.squeeze(3))
            attended = (weights @ values).transpose(1, 2)
            hidden = hidden + layer.encoder_attn.out_proj(attended.reshape(-1, hidden.shape[1]))
            hidden = hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
        alignment = torch.stack([weights_by_layer[layer][:, head] for layer, head in self._alignment_heads], dim=2)
        return self.output(model.layer_norm(hidden)).float(), alignment.flatten(0, 1)

    def _split_heads(self, hidden: Tensor) -> Tensor:
        return hidden.view(*hidden.shape[:2], self.head_count, self.head_width).transpose(1, 2)
