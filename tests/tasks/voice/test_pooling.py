import numpy as np
import pytest
import torch

from avowal.tasks.voice.pooling import pool_voice, split_voice_vectors

# In the first layer, channel 0 is the voicing and channel 1 the pitch.
PROBE = {
    "hidden_weights": np.eye(4, 2, dtype=np.float32),
    "hidden_bias": np.zeros(2, np.float32),
    "output_weights": np.float32([[9, 0], [0, 1]]),
    "output_bias": np.float32([-4, 0]),
    "time_constants": np.float32([2, 100]),
}


def make_frames(pitches, noise_count=0):
    """Two layers. The last one repeats the pitch in its first channel."""
    frames = np.zeros((1, len(pitches) + noise_count, 8), np.float32)
    frames[0, : len(pitches), 0] = 1
    frames[0, :, 1] = frames[0, :, 4] = [*pitches, *[50] * noise_count]
    return frames


def pool_parts(frames):
    return split_voice_vectors(pool_voice(PROBE, frames, np.ones_like(frames[..., :1])), 2, 4)


def test_trailing_noise_changes_neither_pitch_nor_ending():
    pitches = [1] * 20 + [3] * 20
    clean, noisy = pool_parts(make_frames(pitches)), pool_parts(make_frames(pitches, 100))
    assert clean.pitch[0] == pytest.approx([2, 1])
    assert clean.endings[0, [0, 4]] == pytest.approx([3, 2.1], abs=0.01)
    assert noisy.pitch == pytest.approx(clean.pitch, abs=0.01)
    assert noisy.endings == pytest.approx(clean.endings, abs=0.01)


def test_unvoiced_clip_has_a_finite_vector():
    assert np.isfinite(np.hstack(pool_parts(make_frames([], 30)))).all()


def test_padded_tensors_match_arrays():
    frames = make_frames([1, 2, 5, 3], 2)
    padded, mask = (torch.tensor(np.pad(a, ((0, 0), (0, 5), (0, 0)))) for a in (frames, np.ones_like(frames[..., :1])))
    vector = pool_voice({name: torch.tensor(array) for name, array in PROBE.items()}, padded, mask)
    assert vector.numpy() == pytest.approx(np.hstack(pool_parts(frames)), abs=1e-4)
