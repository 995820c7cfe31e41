"""Groups a recording's sounds by speaker, in time and memory that are linear in their number.

It starts with too many clusters, then alternates between reassigning the sounds and merging the two nearest clusters.
"""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Labels = NDArray[np.intp]

# The initial clusters: one for each 5 s of speech, up to 10 and one more for each 100 s, up to the maximum.
SECONDS_PER_CLUSTER, BASE_CLUSTER_COUNT, SECONDS_PER_EXTRA_CLUSTER, MAX_CLUSTER_COUNT = 5, 10, 100, 50
# Ward's method is quadratic, so it first reduces each block of this many points.
BLOCK_SIZE = 200
# The probability that the next sound has the same speaker falls, with the pause, from the first value to the second.
STAY_WITHOUT_PAUSE, STAY_AFTER_PAUSE, PAUSE_SCALE_SECONDS = 0.95, 0.6, 0.7
# An embedding's dimensions are not independent, so their log-likelihood is scaled down.
LIKELIHOOD_SCALE = 0.3
# The number of neighbours on each side that inform a sound's label.
CONTEXT_SOUND_COUNT = 5
# A voice drifts, so no centroid is more precise than the mean of this much speech.
MAX_EVIDENCE_SECONDS = 4
# Clusters are different speakers if their squared distance is this many times its expectation for one speaker.
MIN_SPEAKER_DISTANCE = 2.55
# A cluster with less speech than this is often a cough or an odd word, and must be further away in proportion.
MIN_SPEAKER_SECONDS = 4


def cluster_speakers(embeddings: Matrix, spans: Matrix, speaker_count: int | None = None) -> Labels:
    """A label for each sound. `spans` has their starts and ends in seconds, in order."""
    durations = spans[:, 1] - spans[:, 0]
    pauses = np.abs(np.r_[np.inf, spans[1:, 0] - spans[:-1, 1]])
    stay = STAY_AFTER_PAUSE + (STAY_WITHOUT_PAUSE - STAY_AFTER_PAUSE) * np.exp(-pauses / PAUSE_SCALE_SECONDS)
    seconds, min_count = durations.sum(), speaker_count or 1
    estimate = min(seconds / SECONDS_PER_CLUSTER, BASE_CLUSTER_COUNT + seconds / SECONDS_PER_EXTRA_CLUSTER)
    initial_count = max(2 * min_count, min(int(estimate), MAX_CLUSTER_COUNT))
    labels = _cluster_by_ward(_average_with_neighbours(embeddings, durations, stay), durations, initial_count)
    while True:
        for _ in range(2):
            if (reassigned := _reassign_sounds(embeddings, durations, stay, labels)).max() + 1 >= min_count:
                labels = reassigned
        if labels.max() + 1 <= min_count:
            return labels
        distance, first, second = _find_nearest_clusters(embeddings, durations, labels)
        if not speaker_count and distance > MIN_SPEAKER_DISTANCE:
            return labels
        labels = _renumber(np.where(labels == second, first, labels))


def _renumber(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]


def _compute_centroids(points: Matrix, weights: Matrix, labels: Labels) -> tuple[Matrix, Matrix]:
    """With each cluster's total weight."""
    totals = np.bincount(labels, weights).astype(np.float64)
    return np.column_stack([np.bincount(labels, weights * column) for column in points.T]) / totals[:, None], totals


def _compute_squared_distances(points: Matrix) -> Matrix:
    """The diagonal is infinite."""
    norms = (points**2).sum(axis=1)
    distances: Matrix = norms[:, None] + norms - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    return distances


def _average_with_neighbours(points: Matrix, durations: Matrix, stay: Matrix) -> Matrix:
    """A short sound's embedding is noisy, and one that follows it closely is probably of the same speaker."""
    links = 0.5 * (stay[1:, None] > (STAY_WITHOUT_PAUSE + STAY_AFTER_PAUSE) / 2)
    weighted = np.column_stack([points * durations[:, None], durations])
    sums = weighted.copy()
    sums[1:] += links * weighted[:-1]
    sums[:-1] += links * weighted[1:]
    return sums[:, :-1] / sums[:, -1:]


def _cluster_by_ward(points: Matrix, weights: Matrix, cluster_count: int) -> Labels:
    if len(points) > max(BLOCK_SIZE, cluster_count):
        blocks = np.array_split(np.arange(len(points)), -(-len(points) // BLOCK_SIZE))
        parts = [block[0] + _cluster_by_ward(points[block], weights[block], len(block) // 4) for block in blocks]
        labels = _renumber(np.concatenate(parts))
        return _cluster_by_ward(*_compute_centroids(points, weights, labels), cluster_count)[labels]
    labels, weights = np.arange(len(points)), weights.copy()
    costs = _compute_squared_distances(points) / (1 / weights[:, None] + 1 / weights)
    for _ in range(len(points) - cluster_count):
        kept, merged = divmod(int(costs.argmin()), len(costs))
        # The Lance-Williams update.
        row = (weights + weights[kept]) * costs[kept] + (weights + weights[merged]) * costs[merged]
        weights[kept] += weights[merged]
        costs[kept] = costs[:, kept] = (row - weights * costs[kept, merged]) / (weights + weights[kept])
        costs[merged] = costs[:, merged] = np.inf
        labels[labels == merged] = kept
    return _renumber(labels)


def _reassign_sounds(points: Matrix, durations: Matrix, stay: Matrix, labels: Labels) -> Labels:
    """The most probable state of a hidden Markov model, by a forward-backward pass of limited range."""
    centroids, totals = _compute_centroids(points, durations, labels)
    scores = LIKELIHOOD_SCALE * durations[:, None] * (points @ centroids.T - (centroids**2).sum(axis=1) / 2)
    likelihoods = np.exp(scores - scores.max(axis=1, keepdims=True))
    prior, stay = np.sqrt(totals) / np.sqrt(totals).sum(), stay[1:, None]
    forward, backward = np.tile(prior, (len(points), 1)), np.ones_like(likelihoods)
    for _ in range(CONTEXT_SOUND_COUNT):
        past, future = (likelihoods * forward)[:-1], (likelihoods * backward)[1:]
        forward[1:] = stay * past / past.sum(axis=1, keepdims=True) + (1 - stay) * prior
        backward[:-1] = stay * future / (future @ prior)[:, None] + (1 - stay)
    return _renumber((likelihoods * forward * backward).argmax(axis=1))


def _find_nearest_clusters(points: Matrix, durations: Matrix, labels: Labels) -> tuple[float, int, int]:
    """Their distance, relative to its expectation for one speaker, and their labels."""
    centroids, totals = _compute_centroids(points, durations, labels)
    squared_error = durations @ ((points - centroids[labels]) ** 2).sum(axis=1)
    # Each dimension was scaled to a variance of about 1, which counts as one more observation.
    variance = (squared_error + points.shape[1]) / (len(points) - len(centroids) + 1)
    expected = variance * (1 / totals[:, None] + 1 / totals + 1 / MAX_EVIDENCE_SECONDS)
    distances = _compute_squared_distances(centroids) / expected
    distances *= np.minimum(1, np.minimum(totals[:, None], totals) / MIN_SPEAKER_SECONDS)
    return float(distances.min()), *divmod(int(distances.argmin()), len(distances))
