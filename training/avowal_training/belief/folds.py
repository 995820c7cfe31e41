"""Assigns each clip to a cross-validation fold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedKFold

from avowal_training.belief.examples import Example

FOLD_COUNT = 5
PAPER_SEED = 19


def assign_stratified_folds(examples: Sequence[Example], seed: int = PAPER_SEED) -> NDArray[np.int64]:
    """The default `seed` gives the paper's folds. The strata are the rounded ratings -3 | -2, -1 | 0 | 1, 2 | 3."""
    strata = np.digitize(np.round([example.rating for example in examples]), [-2.5, -0.5, 0.5, 2.5])
    splits = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed).split(strata, strata)
    return _build_fold_ids([test_indices for _, test_indices in splits])


def assign_grouped_folds(examples: Sequence[Example], seed: int = PAPER_SEED) -> NDArray[np.int64]:
    groups = [example.group for example in examples]
    splitter = GroupKFold(min(FOLD_COUNT, len(set(groups))), shuffle=True, random_state=seed)
    return _build_fold_ids([test_indices for _, test_indices in splitter.split(groups, groups=groups)])


def _build_fold_ids(test_indices_by_fold: list[NDArray[np.int64]]) -> NDArray[np.int64]:
    folds = np.empty(sum(map(len, test_indices_by_fold)), np.int64)
    for fold, indices in enumerate(test_indices_by_fold):
        folds[indices] = fold
    return folds
