"""The numpy classifiers and aggregations, against independent implementations."""

import numpy as np
import pytest
from skimage.feature import fisher_vector as skimage_fisher_vector
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from avowal.tasks.sincerity.aggregation import compute_fisher_vectors, count_words
from avowal.tasks.sincerity.fusion import calibrate_scores, fuse_scores
from avowal.tasks.sincerity.members import compute_member_scores
from avowal_training.sincerity.fitting import SEED, fit_classifiers, score_classifiers
from avowal_training.sincerity.selection import find_confidence_threshold, fit_calibration

GENERATOR = np.random.default_rng(0)
VECTORS = GENERATOR.normal(size=(80, 120)).astype(np.float32)
LABELS = VECTORS[:, :3].sum(axis=1) > 0.5


def test_fisher_vectors_match_scikit_image():
    frames = VECTORS.reshape(-1, 6).astype(np.float64)
    mixture = GaussianMixture(3, covariance_type="diag", random_state=0).fit(frames)
    # scikit-image has a leading term for each weight, and the opposite sign in the second order.
    first, second = np.split(skimage_fisher_vector(frames[:50], mixture)[3:], 2)
    gradient = np.concatenate([first, -second])
    signed_root = np.sign(gradient) * np.sqrt(np.abs(gradient))
    [actual] = compute_fisher_vectors(
        frames[None, :50], np.ones((1, 50, 1)), mixture.weights_, mixture.means_, mixture.covariances_
    )
    np.testing.assert_allclose(actual, signed_root / np.linalg.norm(signed_root), atol=1e-8)


@pytest.mark.parametrize("assignments", [1, 5])
def test_word_counts_match_nearest_neighbors(assignments):
    codebook, frames = VECTORS[:20], VECTORS[20:]
    nearest = NearestNeighbors().fit(codebook).kneighbors(frames, assignments, return_distance=False)
    np.testing.assert_array_equal(
        count_words(frames[None], np.ones((1, len(frames), 1)), codebook, assignments)[0],
        np.bincount(nearest.ravel(), minlength=20),
    )


def test_forests_match_scikit_learn_at_every_size():
    settings = [{"max_depth": 6, "n_estimators": size} for size in (5, 20)]
    for setting, arrays in zip(settings, fit_classifiers("rf", settings, VECTORS[:60], LABELS[:60]), strict=True):
        forest = RandomForestClassifier(class_weight="balanced", random_state=SEED, **setting)
        expected = forest.fit(VECTORS[:60], LABELS[:60]).predict_proba(VECTORS)[:, 1]
        np.testing.assert_allclose(compute_member_scores("rf", VECTORS, arrays), 2 * expected - 1, atol=1e-9)


@pytest.mark.parametrize(("name", "model"), [("lr", LogisticRegression(alpha=20)), ("svm", LinearSVC(C=0.05))])
def test_linear_model_fitted_in_the_row_space_matches_the_full_fit(name, model):
    [arrays] = fit_classifiers(name, [{"C": 0.05}], VECTORS[:60], LABELS[:60])
    reference = make_pipeline(StandardScaler(), model.set_params(class_weight="balanced")).fit(
        VECTORS[:60], LABELS[:60]
    )
    np.testing.assert_allclose(
        compute_member_scores(name, VECTORS, arrays), reference.decision_function(VECTORS), atol=0.02
    )


def test_models_of_a_grid_are_scored_as_each_alone():
    models = list(fit_classifiers("svm", [{"C": 1e-4}, {"C": 1e-2}, {"C": 1}], VECTORS[:60], LABELS[:60]))
    expected = [compute_member_scores("svm", VECTORS, model) for model in models]
    np.testing.assert_allclose(score_classifiers("svm", models, VECTORS), expected, atol=1e-9)


def test_high_dimensional_svm_converges():
    generator = np.random.default_rng(2)
    vectors = generator.normal(size=(100, 5)) @ generator.normal(size=(5, 2000)) + generator.normal(size=(100, 2000))
    labels = np.arange(100) % 2 == 0
    [arrays] = fit_classifiers("svm", [{"C": 1}], vectors[:80], labels[:80])
    reference = make_pipeline(StandardScaler(), LinearSVC(tol=1e-9, max_iter=100_000)).fit(vectors[:80], labels[:80])
    np.testing.assert_allclose(
        compute_member_scores("svm", vectors, arrays), reference.decision_function(vectors), atol=0.002
    )


@pytest.mark.parametrize("name", ["lr", "svm"])
def test_identical_vectors_give_zero_scores(name):
    vectors = np.tile(VECTORS[0], (20, 1))
    [arrays] = fit_classifiers(name, [{"C": 1}], vectors, np.arange(20) % 2 == 0)
    np.testing.assert_allclose(compute_member_scores(name, vectors, arrays), 0, atol=0.01)


def test_fusion_rules_can_disagree():
    members = np.array([[0.55], [0.55], [0.05]])
    assert fuse_scores(members, "confidence") < 0 < fuse_scores(members, "label")


def test_tied_vote_is_decided_by_confidence():
    assert fuse_scores(np.array([[0.55], [0.1]]), "label") < 0 < fuse_scores(np.array([[0.9], [0.45]]), "label")


def test_calibration_recovers_the_slope_and_is_flat_for_random_labels():
    generator = np.random.default_rng(1)
    scores = generator.normal(size=4000) * 10
    correlated_labels = generator.random(4000) < 1 / (1 + np.exp(-0.2 * scores))
    calibration = fit_calibration(scores, correlated_labels)
    assert calibration.slope == pytest.approx(0.2, abs=0.02)
    assert find_confidence_threshold(calibrate_scores(scores, calibration), correlated_labels) == pytest.approx(
        0.77, abs=0.03
    )

    random_labels = generator.random(4000) < 0.5
    calibration = fit_calibration(scores, random_labels)
    assert calibrate_scores(np.array([1e9]), calibration) < 0.55
    assert find_confidence_threshold(calibrate_scores(scores, calibration), random_labels) is None
