"""Metrics on out-of-fold predictions: data frames with the columns fold, gold and prediction."""

import numpy as np
import pandas as pd

from avowal_training.statistics import bootstrap_metric, compute_interval, compute_mae, compute_pearson

RESULT_COLUMNS = ["audio_file", "fold", "gold", "prediction"]
TAIL_PROBABILITY = 0.05
CHANCE_WARNING = "The model is not better than chance, which is always answering the median: do not rely on its scores."


def compute_residual_range(held_out: pd.DataFrame) -> tuple[float, float]:
    """The central 90% of the residuals. Weibull plotting positions make that the expected coverage on new clips."""
    low, high = np.quantile(
        held_out.gold - held_out.prediction, [TAIL_PROBABILITY, 1 - TAIL_PROBABILITY], method="weibull"
    )
    return round(float(low), 3), round(float(high), 3)


def compute_metrics(held_out: pd.DataFrame) -> dict[str, float]:
    is_covered = []
    for fold, fold_rows in held_out.groupby("fold"):
        other_folds = held_out[held_out.fold != fold]
        is_covered += list((fold_rows.gold - fold_rows.prediction).between(*compute_residual_range(other_folds)))
    return {
        "mae": float(compute_mae(held_out.gold, held_out.prediction)),
        "pearson": float(compute_pearson(held_out.gold, held_out.prediction)),
        "constant_mae": float(compute_mae(held_out.gold, _predict_constant(held_out))),
        "interval_coverage": float(np.mean(is_covered)),
    }


def describe_accuracy(held_out: pd.DataFrame) -> str:
    scores, (low, high) = compute_metrics(held_out), compute_interval(compute_mae, held_out.gold, held_out.prediction)
    return (
        f"On held-out groups the MAE is {scores['mae']:.3f} (95% interval {low:.3f} to {high:.3f}), "
        f"against {scores['constant_mae']:.3f} for always answering the median."
    )


def beats_constant(held_out: pd.DataFrame) -> bool:
    """In at least 97.5% of paired resamples."""
    model, constant = (
        bootstrap_metric(compute_mae, held_out.gold, predicted)
        for predicted in (held_out.prediction, _predict_constant(held_out))
    )
    return bool((model < constant).mean() >= 0.975)


def _predict_constant(held_out: pd.DataFrame) -> pd.Series:
    return held_out.fold.map({fold: held_out.gold[held_out.fold != fold].median() for fold in held_out.fold.unique()})
