"""Bounds the requests in flight, in number and in bytes."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from avowal.errors import OverloadedError, TooLargeError

MEGABYTE = 1_000_000
# At capacity, uploads below this rate are evicted with HTTP 429.
MIN_BYTES_PER_SECOND_UNDER_LOAD = 100_000
GRACE_SECONDS = 0.1


@dataclass
class Reservation:
    evict: Callable[[], None]
    reserved_bytes: int = 0
    # More than 1 for a batch.
    item_count: int = 1
    received_bytes: int = 0
    is_uploading: bool = True
    start_time: float = field(default_factory=time.monotonic)

    @property
    def is_slow_upload(self) -> bool:
        elapsed = time.monotonic() - self.start_time
        is_slow = self.received_bytes < MIN_BYTES_PER_SECOND_UNDER_LOAD * elapsed
        return self.is_uploading and elapsed > GRACE_SECONDS and is_slow


class RequestLimiter:
    def __init__(self, max_count: int, max_request_mb: int, max_total_mb: int) -> None:
        self._max_count = max_count
        self._max_request_mb = max_request_mb
        self._max_total_bytes = max(max_request_mb, max_total_mb) * MEGABYTE
        # Oldest first.
        self._reservations: dict[Hashable, Reservation] = {}

    def __len__(self) -> int:
        return sum(reservation.item_count for reservation in self._reservations.values())

    def reserve(self, key: Hashable, byte_count: int, evict: Callable[[], None], item_count: int = 1) -> None:
        """Creates a reservation, or enlarges the one that `key` has."""
        if byte_count > self._max_request_mb * MEGABYTE:
            raise TooLargeError(
                "upload_too_large",
                f"The request is larger than the limit of {self._max_request_mb} MB. Compress or split the audio.",
            )
        others = {other_key: other for other_key, other in self._reservations.items() if other_key != key}
        while (
            item_count + sum(other.item_count for other in others.values()) > self._max_count
            or byte_count + sum(other.reserved_bytes for other in others.values()) > self._max_total_bytes
        ):
            slow_key = next((other_key for other_key, other in others.items() if other.is_slow_upload), None)
            if slow_key is None:
                raise OverloadedError("overloaded", "Too many requests are in flight. Retry in a moment.")
            self.release(slow_key)
            others.pop(slow_key).evict()
        reservation = self._reservations.setdefault(key, Reservation(evict))
        reservation.reserved_bytes, reservation.item_count = byte_count, item_count

    def report_progress(self, key: Hashable, received_bytes: int, is_uploading: bool) -> None:
        if reservation := self._reservations.get(key):
            reservation.received_bytes, reservation.is_uploading = received_bytes, is_uploading

    def release(self, key: Hashable) -> None:
        self._reservations.pop(key, None)
