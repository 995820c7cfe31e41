"""From frames to one vector for each clip: functionals, a bag of audio words, or a Fisher vector.

Each function takes padded frames (clips, frames, width) and their mask, as NumPy arrays or as torch tensors.
"""

from collections.abc import Mapping

import numpy as np

from avowal.audio.clip import Floats
from avowal.runtime.arrays import Array, get_namespace, mark_smallest
from avowal.tasks.sincerity.spec import Aggregation, AudioWords, Functionals

# What training fitted, by name.
Arrays = Mapping[str, Array]


def aggregate_frames(frames: Floats, spec: Aggregation, arrays: Arrays) -> Floats:
    """For one clip's (frames, width)."""
    vector: Floats = aggregate_batch(frames[None], np.ones((1, len(frames), 1), np.float32), spec, arrays)[0]
    return vector


def aggregate_batch(frames: Array, mask: Array, spec: Aggregation, arrays: Arrays) -> Array:
    namespace, frame_counts = get_namespace(frames), mask.sum(axis=1)
    if isinstance(spec, Functionals):
        mean = frames.sum(axis=1) / frame_counts
        variance = (mask.mT @ (frames - mean[:, None]) ** 2)[:, 0] / frame_counts
        return namespace.concat([mean, namespace.sqrt(variance)], axis=1)
    frames = (frames - arrays["frame_mean"]) / arrays["frame_deviation"]
    if isinstance(spec, AudioWords):
        counts = count_words(frames, mask, arrays["codebook"], spec.assignments)
        return namespace.log10(counts + 1) if spec.normalisation == "log" else counts / frame_counts
    vectors = compute_fisher_vectors(frames, mask, arrays["priors"], arrays["means"], arrays["variances"])
    return namespace.asarray(vectors, dtype=namespace.float32)


def count_words(frames: Array, mask: Array, codebook: Array, assignments: int) -> Array:
    """Each frame adds one to each of its nearest words, as in openXBOW."""
    distances = (codebook**2).sum(axis=1) - 2 * frames @ codebook.T
    return (mask.mT @ mark_smallest(distances, min(assignments, len(codebook))))[:, 0]


def compute_fisher_vectors(frames: Array, mask: Array, priors: Array, means: Array, variances: Array) -> Array:
    """VLFeat's improved form: first-order terms, then second-order ones, with a signed root and unit length."""
    namespace = get_namespace(frames)

    def to_float64(array: Array) -> Array:
        return namespace.asarray(array, dtype=namespace.float64)

    points = to_float64(frames)
    squares = points**2
    constants = namespace.log(priors) - (namespace.log(variances) + means**2 / variances).sum(axis=1) / 2
    log_density = constants + points @ to_float64(means / variances).T - squares @ to_float64(0.5 / variances).T
    posteriors = namespace.exp(log_density - namespace.amax(log_density, axis=2, keepdims=True))
    posteriors = (posteriors / posteriors.sum(axis=2, keepdims=True) * mask).mT
    mass, sums, square_sums = posteriors.sum(axis=2, keepdims=True), posteriors @ points, posteriors @ squares
    first = (sums - mass * means) / namespace.sqrt(variances * priors[:, None])
    second = ((square_sums - 2 * means * sums + mass * means**2) / variances - mass) / namespace.sqrt(
        2 * priors[:, None]
    )
    gradient = namespace.concat([first, second], axis=1).reshape(len(frames), -1)
    magnitude = namespace.abs(gradient)
    return namespace.sign(gradient) * namespace.sqrt(magnitude / magnitude.sum(axis=1, keepdims=True))
