import numpy as np

from avowal_training.speakers import fit_projection


def test_projection_favours_the_directions_that_separate_speakers():
    random, classes = np.random.default_rng(0), np.repeat(np.arange(40), 20)
    vectors = random.standard_normal((len(classes), 50))
    vectors[:, :3] += 3 * random.standard_normal((40, 3))[classes]
    # The largest variance, but within each speaker.
    vectors[:, 3] *= 100
    mean, projection = fit_projection(vectors.astype(np.float32), classes, np.ones(len(classes)))
    influence = np.linalg.norm(projection[:, :3] * vectors.std(axis=0)[:, None], axis=1)
    assert influence[:3].min() > 5 * influence[3:].max()
    assert np.abs(((vectors - mean) @ projection).mean(axis=0)).max() < 1e-3
