"""The members' classifiers, evaluated from plain arrays. A positive score means sincere."""

import numpy as np
from numpy.typing import NDArray

from avowal.audio.clip import Floats
from avowal.tasks.sincerity.aggregation import Arrays
from avowal.tasks.sincerity.spec import Classifier

Scores = NDArray[np.float64]

# In standard deviations. One outlier feature must not decide a linear score.
FEATURE_LIMIT = 5.0


def compute_member_scores(classifier: Classifier, vectors: Floats, arrays: Arrays) -> Scores:
    if classifier == "rf":
        return 2 * _compute_forest_probability(vectors, arrays) - 1
    return np.asarray(standardize(vectors, arrays) @ arrays["weights"] + arrays["bias"])


def standardize(vectors: Floats, arrays: Arrays) -> Scores:
    scaled = (vectors.astype(np.float64) - arrays["mean"]) / arrays["deviation"]
    return np.asarray(scaled.clip(-FEATURE_LIMIT, FEATURE_LIMIT))


def _compute_forest_probability(vectors: Floats, arrays: Arrays) -> Scores:
    """Walks every tree for every clip at once. A leaf leads to itself."""
    nodes = np.tile(arrays["roots"], (len(vectors), 1))
    while True:
        values = np.take_along_axis(vectors, arrays["feature"][nodes], axis=1)
        next_nodes = np.where(values <= arrays["threshold"][nodes], arrays["left"][nodes], arrays["right"][nodes])
        if np.array_equal(next_nodes, nodes):
            return np.asarray(arrays["sincere"][nodes].mean(axis=1))
        nodes = next_nodes
