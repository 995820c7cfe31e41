"""A speaker's usual delivery."""

import math
from dataclasses import dataclass

MIN_OTHER_UTTERANCES = 5
# Repeats of one clip have no deviation.
MIN_DEVIATION = 0.05


@dataclass
class SpeakerBaseline:
    count: int = 0
    total: float = 0
    total_squares: float = 0

    def add(self, delivery: float) -> None:
        self.count += 1
        self.total += delivery
        self.total_squares += delivery**2

    def compute_relative(self, delivery: float) -> float | None:
        """The standard score of a `delivery` that has been added, among the others."""
        if (other_count := self.count - 1) < MIN_OTHER_UTTERANCES:
            return None
        mean = (self.total - delivery) / other_count
        variance = (self.total_squares - delivery**2 - other_count * mean**2) / (other_count - 1)
        return round((delivery - mean) / math.sqrt(max(variance, MIN_DEVIATION**2)), 2) + 0.0
