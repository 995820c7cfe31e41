"""Fits aggregations and classifiers with scikit-learn, and returns the plain arrays that serving reads."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from avowal.audio.clip import Floats
from avowal.tasks.sincerity.aggregation import Arrays
from avowal.tasks.sincerity.members import Scores, compute_member_scores, standardize
from avowal.tasks.sincerity.spec import AudioWords, Classifier, FisherVector
from avowal_training.sincerity.grids import Parameters

Labels = NDArray[np.bool_]
Doubles = NDArray[np.float64]

SEED = 0
# The number of frames sampled to fit a codebook or a Gaussian mixture.
SAMPLED_FRAME_COUNT = 16_000
# Smaller eigenvalues are floating-point error (from duplicate clips, for example), and may be negative.
MIN_EIGENVALUE = 1e-8


def fit_aggregation(spec: AudioWords | FisherVector, clips: Iterable[Floats], clip_count: int) -> Arrays:
    """Fits on frames sampled evenly from `clip_count` training clips."""
    rng = np.random.default_rng(SEED)
    frames_per_clip = -(-SAMPLED_FRAME_COUNT // clip_count)
    sample = np.concatenate([frames[rng.permutation(len(frames))[:frames_per_clip]] for frames in clips])
    scaler = StandardScaler().fit(sample)
    arrays = {"frame_mean": scaler.mean_, "frame_deviation": scaler.scale_}
    if isinstance(spec, AudioWords):
        # Random frames, as in the paper: they perform as well as k-means centroids.
        arrays["codebook"] = rng.permutation(scaler.transform(sample))[: spec.words]
    else:
        mixture = GaussianMixture(
            spec.gaussians, covariance_type="diag", reg_covar=1e-2, max_iter=20, tol=1e-2, random_state=SEED
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(scaler.transform(sample))
        arrays |= {"priors": mixture.weights_, "means": mixture.means_, "variances": mixture.covariances_}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def fit_classifiers(
    classifier: Classifier, parameter_grid: Sequence[Parameters], vectors: Floats, sincere: Labels
) -> Iterator[Arrays]:
    """Yields one model per entry of `parameter_grid`, in order."""
    if classifier == "rf":
        return _fit_forests(parameter_grid, vectors, sincere)
    return _fit_linear_models(classifier, parameter_grid, vectors, sincere)


def score_classifiers(classifier: Classifier, models: Iterable[Arrays], vectors: Floats) -> Scores:
    """Shape (models, clips), for the models of one call of `fit_classifiers`."""
    if classifier == "rf":
        return np.stack([compute_member_scores(classifier, vectors, model) for model in models])
    # They share their standardization, which costs more than the products.
    models = list(models)
    stacked = {name: np.stack([model[name] for model in models], axis=-1) for name in ("weights", "bias")}
    return np.ascontiguousarray(compute_member_scores(classifier, vectors, {**models[0], **stacked}).T)


def _fit_linear_models(
    classifier: Classifier, parameter_grid: Sequence[Parameters], vectors: Floats, sincere: Labels
) -> Iterator[Arrays]:
    scaler = StandardScaler().fit(vectors)
    scaling = {"mean": scaler.mean_, "deviation": scaler.scale_}
    scaled = standardize(vectors, scaling)
    clip_count, feature_count = scaled.shape
    reduced, recover_weights = _project_onto_row_space(scaled) if clip_count < feature_count else (scaled, np.asarray)
    for parameters in parameter_grid:
        if classifier == "lr":
            model = LogisticRegression(alpha=1 / parameters["C"], class_weight="balanced", max_iter=300)
        else:
            # The primal solver converges poorly with many features, and the dual solver with few.
            model = LinearSVC(
                C=parameters["C"], class_weight="balanced", dual=feature_count >= 2 * clip_count, random_state=SEED
            )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(reduced, sincere)
        yield scaling | {"weights": recover_weights(model.coef_[0]), "bias": model.intercept_}


def _project_onto_row_space(rows: Doubles) -> tuple[Doubles, Callable[[Doubles], Doubles]]:
    """Returns the coordinates and the inverse map. The optimal weights lie in the row space, so the fit is exact."""
    eigenvalues, eigenvectors = np.linalg.eigh(rows @ rows.T)
    singular_values = np.sqrt(eigenvalues.clip(min=MIN_EIGENVALUE))
    return eigenvectors * singular_values, lambda coordinates: eigenvectors @ (coordinates / singular_values) @ rows


def _fit_forests(parameter_grid: Sequence[Parameters], vectors: Floats, sincere: Labels) -> Iterator[Arrays]:
    # With a fixed seed, a smaller forest is a prefix of a larger one.
    for tree_parameters, group in groupby(
        parameter_grid, lambda entry: {name: int(value) for name, value in entry.items() if name != "n_estimators"}
    ):
        tree_counts = [int(parameters["n_estimators"]) for parameters in group]
        forest = RandomForestClassifier(max(tree_counts), class_weight="balanced", random_state=SEED, **tree_parameters)
        arrays = convert_forest_to_arrays(forest.fit(vectors, sincere))
        yield from ({**arrays, "roots": arrays["roots"][:tree_count]} for tree_count in tree_counts)


def convert_forest_to_arrays(forest: RandomForestClassifier) -> Arrays:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    node_counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *node_counts[:-1]])
    offsets, nodes = np.repeat(roots, node_counts), np.arange(sum(node_counts))

    def concatenate_attribute(name: str) -> NDArray[np.float64]:
        return np.concatenate([getattr(tree, name) for tree in trees])

    is_leaf = concatenate_attribute("children_left") < 0
    return {
        "roots": roots,
        "left": np.where(is_leaf, nodes, concatenate_attribute("children_left") + offsets),
        "right": np.where(is_leaf, nodes, concatenate_attribute("children_right") + offsets),
        "feature": np.where(is_leaf, 0, concatenate_attribute("feature")),
        "threshold": concatenate_attribute("threshold"),
        "sincere": concatenate_attribute("value")[:, 0, 1],
    }
