"""Reduces an encoder's frames to one vector, in training and on every runtime."""

import math

from avowal.runtime.arrays import Array, get_namespace
from avowal.tasks.belief.channels import AGREEMENT, SALIENCE, SCORE


def pool_frames(pooling: str, frames: Array, mask: Array) -> Array:
    """With `pooling` bound, a `Reducer`."""
    if pooling == "mean":
        return frames.sum(axis=1) / mask.sum(axis=1)
    if pooling == "first":
        return frames[:, 0]
    namespace = get_namespace(frames)
    if pooling == "salience":
        logits = namespace.where(mask[..., 0] > 0, frames[..., SALIENCE], -math.inf)
        weights = namespace.exp(logits - namespace.amax(logits, axis=1, keepdims=True))
        score = (weights * frames[..., SCORE]).sum(axis=1) / weights.sum(axis=1)
        return (score * frames[:, 0, AGREEMENT])[:, None]
    return namespace.amax(namespace.where(mask > 0, frames, -math.inf), axis=1)
