"""Lets one function run on NumPy arrays and on torch tensors."""

import sys
from typing import Any

import numpy as np

# A NumPy array or a torch tensor.
Array = Any


def get_namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def mark_smallest(values: Array, count: int) -> Array:
    """Ones at the `count` smallest values along the last axis, and zeros elsewhere."""
    marks = get_namespace(values).zeros_like(values)
    if not isinstance(values, np.ndarray):
        return marks.scatter_(-1, values.topk(count, largest=False).indices, 1)
    indices = values.argmin(axis=-1, keepdims=True) if count == 1 else values.argpartition(count - 1)[..., :count]
    np.put_along_axis(marks, indices, 1, axis=-1)
    return marks
