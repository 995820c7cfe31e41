"""Reconciles a stream's timestamps with its sample count, as a player does."""

# More than codec delay or timestamp jitter explains.
GAP_TOLERANCE_SECONDS = 0.25
OVERLAP_TOLERANCE_SECONDS = 0.1
# A longer step back is a clock reset in any container. A broadcast stream's clock can also jump forward.
MAX_OVERLAP_SECONDS = 1
MAX_BROADCAST_GAP_SECONDS = 10
BROADCAST_CONTAINERS = ("mpegts", "mpeg")


class Timeline:
    def __init__(self, origin: float, container_format: str) -> None:
        self._origin = origin
        self._max_gap = MAX_BROADCAST_GAP_SECONDS if container_format in BROADCAST_CONTAINERS else float("inf")
        # Seconds from the start, as a player shows them.
        self.position = 0.0

    def advance(self, timestamp: float | None, duration: float) -> tuple[float, bool]:
        """For the next frame: the seconds of gap before it, and whether it overlaps audio already played."""
        offset = 0 if timestamp is None else timestamp - self._origin - self.position
        if offset < -MAX_OVERLAP_SECONDS or (offset > self._max_gap and self.position):
            self._origin += offset
            offset = 0
        if offset < -max(OVERLAP_TOLERANCE_SECONDS, duration):
            return 0, True
        gap = offset if offset > GAP_TOLERANCE_SECONDS else 0
        self.position += gap + duration
        return gap, False
