"""Calibration, and the paper's two ways of fusing members."""

import numpy as np

from avowal.results import FusionRule
from avowal.tasks.sincerity.members import Scores
from avowal.tasks.sincerity.spec import Calibration

# Small enough to decide a tied vote and nothing else.
TIE_BREAK = 1e-3


def calibrate_scores(scores: Scores, calibration: Calibration) -> Scores:
    """It has no offset, so that the label is always the side of 0.5 that the probability is on."""
    return np.asarray(0.5 + np.tanh(calibration.slope * scores.clip(-calibration.limit, calibration.limit) / 2) / 2)


def fuse_scores(probabilities: Scores, rule: FusionRule) -> Scores:
    """From (members, clips) to a score for each clip: the mean confidence, or the vote's margin."""
    confidence = 2 * probabilities.mean(axis=0) - 1
    if rule == "confidence":
        return np.asarray(confidence)
    return np.asarray(np.where(probabilities > 0.5, 1, -1).mean(axis=0) + TIE_BREAK * confidence)
