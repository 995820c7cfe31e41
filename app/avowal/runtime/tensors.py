"""Moves batches to a device, and pads them there without a torch call for each clip."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def copy_to_device(arrays: Sequence[NDArray[Any]], device: torch.device) -> Tensor:
    """Concatenates them in pinned memory, so that the host does not wait for the copy."""
    shape, dtype = (sum(map(len, arrays)), *arrays[0].shape[1:]), getattr(torch, arrays[0].dtype.name)
    staged = torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")
    np.concatenate(arrays, out=staged.numpy())
    return staged.to(device, non_blocking=True)


def unpad_sequences(rows: Tensor, lengths: Sequence[int]) -> Tensor:
    """The valid steps of each row, concatenated. The host finds them, because a mask would wait for the device."""
    indices = np.flatnonzero(np.arange(rows.shape[1]) < np.array(lengths)[:, None])
    return rows.flatten(0, 1)[copy_to_device([indices], rows.device)]


def pad_sequences(steps: Tensor, lengths: Sequence[int]) -> Tensor:
    """Splits `steps` into rows of these lengths, and pads them with zeros to the longest."""
    counts = copy_to_device([np.array(lengths)], steps.device)[:, None]
    positions = torch.arange(max(lengths), device=steps.device)
    with_padding = torch.cat([steps, torch.zeros_like(steps[:1])])
    return with_padding[torch.where(positions < counts, counts.cumsum(0) - counts + positions, len(steps))]
