"""Builds a sincerity result from the members' scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avowal.results import MemberResult, ModelInfo, SincerityLabel, SincerityResult
from avowal.tasks.sincerity.fusion import calibrate_scores, fuse_scores
from avowal.tasks.sincerity.members import Scores
from avowal.tasks.sincerity.preprocess import SincerityInput
from avowal.tasks.sincerity.spec import SincerityConfig


def get_label(probability: float) -> SincerityLabel:
    return "sincere" if probability > 0.5 else "not_sincere"


def get_probabilities(result: SincerityResult) -> dict[str, float]:
    """The fused probability and each member's, under the names of a bundle's reference outputs."""
    return {"fused": result.probability} | {member.name: member.probability for member in result.members}


class SincerityOutput(NamedTuple):
    # Each member's, uncalibrated.
    scores: Scores
    delivery: float | None = None


@dataclass(frozen=True)
class SincerityPostprocessor:
    config: SincerityConfig
    info: ModelInfo

    def __call__(self, item: SincerityInput, output: SincerityOutput) -> SincerityResult:
        members, fusion = self.config.members, self.config.fusions[item.fusion]
        calibrated = np.array(
            [calibrate_scores(s, member.calibration) for s, member in zip(output.scores, members, strict=True)]
        )
        probability = float(calibrate_scores(fuse_scores(calibrated[:, None], item.fusion), fusion.calibration)[0])
        confidence = max(probability, 1 - probability)
        return SincerityResult(
            label=get_label(probability),
            probability=round(probability, 4),
            confident=fusion.confident_from is not None and confidence >= fusion.confident_from,
            delivery=None if output.delivery is None else round(output.delivery, 3),
            fusion=item.fusion,
            members=[
                MemberResult(name=member.name, label=get_label(value), probability=round(value, 4))
                for member, value in zip(members, calibrated.tolist(), strict=True)
            ],
            duration=round(item.duration, 3),
            warnings=list(item.warnings),
            model=self.info,
        )
