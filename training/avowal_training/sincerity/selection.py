"""Hyperparameter selection and calibration, on held-out speakers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score

from avowal.results import FusionRule
from avowal.tasks.sincerity.fusion import calibrate_scores, fuse_scores
from avowal.tasks.sincerity.members import Scores
from avowal.tasks.sincerity.spec import Calibration, FusionSpec
from avowal_training import statistics
from avowal_training.sincerity.fitting import Labels
from avowal_training.sincerity.grids import MemberType

FUSION_RULES: tuple[FusionRule, ...] = ("confidence", "label")
MIN_CONFIDENT_ACCURACY = 0.75
# The minimum number of held-out predictions needed to estimate a confidence threshold.
MIN_CONFIDENT_COUNT = 30

# Maps labels and scores to a metric for which higher is better.
Criterion = Callable[[Labels, Scores], float]


def compute_uar(sincere: Labels, scores: Scores) -> float:
    return float(statistics.compute_uar(sincere, scores > 0))


def compute_auc(sincere: Labels, scores: Scores) -> float:
    """Has much lower variance than UAR on a few hundred clips."""
    return float(roc_auc_score(sincere, scores)) if 0 < sincere.sum() < len(sincere) else 0.5


def average_over_corpora(criterion: Criterion, clips: pd.DataFrame, scores: Scores) -> float:
    sincere = clips.sincere.to_numpy()
    return float(
        np.mean([criterion(sincere[indices], scores[indices]) for indices in clips.groupby("corpus").indices.values()])
    )


@dataclass(frozen=True)
class Member:
    member_type: MemberType
    # An index into `GridSearch.list_hyperparameters(member_type)`.
    hyperparameter_index: int
    calibration: Calibration


@dataclass(frozen=True)
class Ensemble:
    members: list[Member]
    fusions: dict[FusionRule, FusionSpec]

    def predict_probability(self, scores: Mapping[MemberType, Scores], rule: FusionRule = "confidence") -> Scores:
        """Each value of `scores` has shape (hyperparameter combinations, clips)."""
        return calibrate_scores(_compute_fused_scores(self.members, scores, rule), self.fusions[rule].calibration)

    def mark_confident(self, probability: Scores) -> Labels:
        return np.maximum(probability, 1 - probability) >= (self.fusions["confidence"].confident_from or np.inf)


def select_hyperparameters(scores: Scores, clips: pd.DataFrame, criterion: Criterion) -> tuple[int, Calibration]:
    """`scores` has shape (hyperparameter combinations, clips), from classifiers trained on other speakers."""
    hyperparameter_index = int(np.argmax([average_over_corpora(criterion, clips, row) for row in scores]))
    return hyperparameter_index, fit_calibration(scores[hyperparameter_index], clips.sincere.to_numpy())


def fit_ensemble(members: Sequence[Member], scores: Mapping[MemberType, Scores], clips: pd.DataFrame) -> Ensemble:
    sincere = clips.sincere.to_numpy()
    fusions = {}
    for rule in FUSION_RULES:
        fused = _compute_fused_scores(members, scores, rule)
        calibration = fit_calibration(fused, sincere)
        threshold = find_confidence_threshold(calibrate_scores(fused, calibration), sincere)
        fusions[rule] = FusionSpec(calibration=calibration, confident_from=threshold)
    return Ensemble(list(members), fusions)


def fit_calibration(scores: Scores, sincere: Labels) -> Calibration:
    """Platt scaling with balanced class weights."""
    limit = max(float(np.quantile(np.abs(scores), 0.99)), 1e-12)
    margins = np.where(sincere, 1, -1) * scores.clip(-limit, limit) / limit
    class_counts = np.where(sincere, sincere.sum(), (~sincere).sum())
    # Platt's smoothed targets prevent overconfidence on a small separable sample.
    target = (class_counts + 1) / (class_counts + 2)

    def compute_loss(slope: float) -> float:
        losses = target * np.logaddexp(0, -slope * margins) + (1 - target) * np.logaddexp(0, slope * margins)
        return float((losses / class_counts).sum())

    # The slope is strictly positive, so that an uninformative member still has a vote in label fusion.
    return Calibration(slope=minimize_scalar(compute_loss, bounds=(0.01, 50), method="bounded").x / limit, limit=limit)


def find_confidence_threshold(probability: Scores, sincere: Labels) -> float | None:
    """The lowest confidence at which both it and the held-out accuracy reach `MIN_CONFIDENT_ACCURACY`."""
    confidence = np.maximum(probability, 1 - probability)
    accuracy = IsotonicRegression().fit_transform(confidence, ((probability > 0.5) == sincere).astype(float))
    qualifying_confidences = confidence[np.minimum(accuracy, confidence) >= MIN_CONFIDENT_ACCURACY]
    return float(qualifying_confidences.min()) if len(qualifying_confidences) >= MIN_CONFIDENT_COUNT else None


def _compute_fused_scores(members: Sequence[Member], scores: Mapping[MemberType, Scores], rule: FusionRule) -> Scores:
    return fuse_scores(
        np.stack(
            [
                calibrate_scores(scores[member.member_type][member.hyperparameter_index], member.calibration)
                for member in members
            ]
        ),
        rule,
    )
