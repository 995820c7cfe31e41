"""The fixed set of padded shapes that a GPU runs, and the assignment of clips to them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# As shares of the longest segment. For 30 s of audio: 2, 4, 6, 10, 15 and 30 s.
LENGTH_SHARES = (1 / 15, 2 / 15, 1 / 5, 1 / 3, 1 / 2, 1)
BATCH_SIZES = (1, 4, 16, 64)
# The longest segments that fit in one forward pass. Shorter ones fill the same number of steps.
MAX_FULL_SEGMENTS = 16


class Bucket(NamedTuple):
    clip_count: int
    segment_count: int
    step_count: int


def list_buckets(max_steps: int, max_segments: int) -> list[Bucket]:
    # Multiples of 8 suit tensor cores.
    lengths = sorted({min(max_steps, 8 * max(1, round(share * max_steps / 8))) for share in LENGTH_SHARES})
    buckets = [
        Bucket(size, 1, length)
        for length in lengths
        for size in BATCH_SIZES
        if size * length <= MAX_FULL_SEGMENTS * max_steps
    ]
    return buckets + [Bucket(1, 2**power, max_steps) for power in range(1, (max_segments - 1).bit_length() + 1)]


def assign_buckets(clips: Sequence[Sequence[int]], buckets: Sequence[Bucket]) -> Iterator[tuple[Bucket, list[int]]]:
    """`clips` holds the length of each clip's segments. Yields each forward pass with the indices of its clips."""
    sizes_by_shape = defaultdict(list)
    for bucket in sorted(buckets, key=lambda bucket: (*bucket[1:], bucket.clip_count)):
        sizes_by_shape[bucket[1:]].append(bucket.clip_count)
    indices_by_shape = defaultdict(list)
    for index, lengths in enumerate(clips):
        fitting = (shape for shape in sizes_by_shape if shape[0] >= len(lengths) and shape[1] >= max(lengths))
        if not (shape := next(fitting, None)):
            raise ValueError(f"No bucket holds segments of lengths {lengths}.")
        indices_by_shape[shape].append(index)
    for shape, indices in indices_by_shape.items():
        for size in split_batch(len(indices), sizes_by_shape[shape]):
            yield Bucket(size, *shape), indices[:size]
            indices = indices[size:]


def split_batch(item_count: int, sizes: Sequence[int]) -> Iterator[int]:
    """Batch sizes, from the ascending `sizes`, that cover `item_count` items. Each is at least half full."""
    while item_count > 0:
        larger = next((size for size in sizes if item_count <= size <= 2 * item_count), None)
        yield (size := larger or max(size for size in sizes if size <= item_count))
        item_count -= size
