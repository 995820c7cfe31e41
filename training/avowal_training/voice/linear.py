"""Linear functions of the voice vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression

from avowal.audio.clip import Floats

Columns = NDArray[np.int64]


@dataclass(frozen=True)
class LinearHead:
    # One for every column of the vector, with the standardization folded in.
    weights: Floats
    bias: float

    def __call__(self, vectors: Floats) -> NDArray[np.float64]:
        return np.asarray(vectors @ self.weights + self.bias, np.float64)

    @classmethod
    def combine(cls, heads: Sequence[Self], factors: Sequence[float], bias: float = 0) -> Self:
        weights = np.asarray(factors, np.float32) @ np.stack([head.weights for head in heads])
        return cls(weights, float(np.dot(factors, [head.bias for head in heads])) + bias)


class Standardizer:
    def __init__(self, vectors: Floats, columns: Columns) -> None:
        """It selects `columns`, which may repeat."""
        self._columns, self._width = columns, vectors.shape[1]
        self._mean, self._deviation = vectors[:, columns].mean(axis=0), vectors[:, columns].std(axis=0) + 1e-6

    def __call__(self, vectors: Floats) -> Floats:
        return np.asarray((vectors[:, self._columns] - self._mean) / self._deviation)

    def build_head(self, coefficients: NDArray[Any], intercept: float = 0) -> LinearHead:
        """From a linear function of the standardized columns."""
        weights = coefficients / self._deviation
        full_weights = np.bincount(self._columns, weights, self._width).astype(np.float32)
        return LinearHead(full_weights, float(intercept - weights @ self._mean))


def fit_logistic(
    vectors: Floats, columns: Columns, labels: ArrayLike, row_weights: ArrayLike, penalty: float
) -> LinearHead:
    """`penalty` is that of the squared weights, for each row."""
    standardize = Standardizer(vectors, columns)
    model = LogisticRegression(alpha=penalty * len(vectors), tol=1e-3, max_iter=300)
    model.fit(standardize(vectors), labels, row_weights)
    return standardize.build_head(model.coef_[0], model.intercept_[0])
