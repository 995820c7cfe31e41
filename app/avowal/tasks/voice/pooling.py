"""Reduces Whisper's frames to the voice vector, on NumPy arrays or torch tensors."""

from collections.abc import Mapping
from typing import NamedTuple

from avowal.runtime.arrays import Array, get_namespace
from avowal.tasks.sincerity.aggregation import aggregate_batch
from avowal.tasks.sincerity.spec import Functionals

# A frame counts in full from this logit of voicing, and not at all below 0.
FULL_VOICING_LOGIT = 2
# Keeps the weights defined for a whisper.
MIN_VOICING = 1e-6


class VoiceParts(NamedTuple):
    """The parts of the vector, in order. Each is shaped (clips, width)."""

    # The mean of every layer's frames, then their standard deviation.
    functionals: Array
    # The same for the pitch of the voiced frames.
    pitch: Array
    # Means of the last layer's voiced frames, with weights that decay backward from the end at each time constant.
    endings: Array


def split_voice_vectors(vectors: Array, layer_count: int, layer_width: int) -> VoiceParts:
    end = 2 * layer_count * layer_width
    return VoiceParts(vectors[:, :end], vectors[:, end : end + 2], vectors[:, end + 2 :])


def pool_voice(probe: Mapping[str, Array], frames: Array, mask: Array) -> Array:
    """With `probe` bound, a `Reducer`. Time is counted in voiced frames, so trailing noise does not move the end."""
    namespace, layer_width = get_namespace(frames), len(probe["hidden_weights"])
    hidden = (frames[..., :layer_width] @ probe["hidden_weights"] + probe["hidden_bias"]).clip(min=0)
    outputs = hidden @ probe["output_weights"] + probe["output_bias"]
    voicing = (outputs[..., :1] / FULL_VOICING_LOGIT).clip(MIN_VOICING, 1) * mask
    pitch, shares = outputs[..., 1:], voicing / voicing.sum(axis=1, keepdims=True)
    mean_pitch = shares.mT @ pitch
    pitch_deviation = namespace.sqrt(shares.mT @ (pitch - mean_pitch) ** 2)
    frames_to_end = voicing.sum(axis=1, keepdims=True) - voicing.cumsum(axis=1)
    weights = voicing * namespace.exp(-frames_to_end / probe["time_constants"])
    endings = (weights / weights.sum(axis=1, keepdims=True)).mT @ frames[..., -layer_width:]
    functionals = aggregate_batch(frames, mask, Functionals(), {})
    parts = functionals, mean_pitch[:, 0], pitch_deviation[:, 0], endings.reshape(len(frames), -1)
    return namespace.concat(parts, axis=1)
