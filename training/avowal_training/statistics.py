"""Metrics shared by training and the reports."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

RESAMPLE_COUNT = 10_000
Vector = NDArray[np.float64]
# Reduces gold and predicted values along the last axis, so that all resamples are evaluated in one call.
Metric = Callable[[Vector, Vector], Vector]


def compute_mae(gold: ArrayLike, predicted: ArrayLike) -> Vector:
    return np.asarray(np.abs(np.asarray(gold) - np.asarray(predicted)).mean(axis=-1))


def compute_pearson(gold: ArrayLike, predicted: ArrayLike) -> Vector:
    """Returns 0 where either input is constant."""
    centered_gold, centered_predicted = (
        np.asarray(values) - np.asarray(values).mean(axis=-1, keepdims=True) for values in (gold, predicted)
    )
    return np.asarray(
        (centered_gold * centered_predicted).sum(axis=-1)
        / np.sqrt(
            (centered_gold * centered_gold).sum(axis=-1) * (centered_predicted * centered_predicted).sum(axis=-1)
        ).clip(min=1e-12)
    )


def compute_uar(gold: ArrayLike, predicted: ArrayLike) -> Vector:
    """Unweighted average recall of booleans."""
    y_true, y_pred = np.broadcast_arrays(np.asarray(gold, dtype=bool), np.asarray(predicted, dtype=bool))
    recalls = [
        ((y_pred == y_true) & class_mask).sum(axis=-1) / class_mask.sum(axis=-1).clip(min=1)
        for class_mask in (y_true, ~y_true)
    ]
    return np.asarray(np.mean(recalls, axis=0))


def compute_reliability_bins(gold: ArrayLike, probability: ArrayLike) -> pd.DataFrame:
    """For each of ten equal-width probability bins: the mean probability, the positive rate and the clip count."""
    frame = pd.DataFrame({"gold": np.asarray(gold, dtype=float), "probability": np.asarray(probability)})
    bins = frame.groupby((frame.probability * 10).astype(int).clip(upper=9))
    return bins.mean().assign(clips=bins.size())


def compute_calibration_error(gold: ArrayLike, probability: ArrayLike) -> float:
    bins = compute_reliability_bins(gold, probability)
    return float(np.average((bins.gold - bins.probability).abs(), weights=bins.clips))


def bootstrap_metric(metric: Metric, gold: ArrayLike, predicted: ArrayLike) -> Vector:
    """Evaluates `metric` on each resample. The seed is fixed, so calls with equal-length inputs are paired."""
    y_true, y_pred = np.asarray(gold), np.asarray(predicted)
    resample_indices = np.random.default_rng(0).integers(len(y_true), size=(RESAMPLE_COUNT, len(y_true)))
    return np.concatenate(
        [metric(y_true[indices], y_pred[indices]) for indices in np.array_split(resample_indices, 20)]
    )


def compute_interval(metric: Metric, gold: ArrayLike, predicted: ArrayLike) -> tuple[float, float]:
    """The central 95% of `bootstrap_metric`."""
    low, high = np.quantile(bootstrap_metric(metric, gold, predicted), [0.025, 0.975]).tolist()
    return low, high
