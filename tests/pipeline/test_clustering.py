import numpy as np
import pytest

from avowal.formats.transcripts.cues import Cue
from avowal.pipeline.clustering import cluster_speakers
from avowal.pipeline.turns import find_speakers


def generate_conversation(speakers, separation=2.0):
    """Four sounds for each turn in `speakers`. Returns their embeddings, spans and true labels."""
    random, labels = np.random.default_rng(0), np.repeat(speakers, 4)
    centroids = separation * random.standard_normal((max(speakers) + 1, 32))
    starts = 1.6 * np.arange(len(labels)) + np.arange(len(labels)) // 4
    return centroids[labels] + random.standard_normal((len(labels), 32)), np.c_[starts, starts + 1.5], labels


@pytest.mark.parametrize(
    "speakers",
    [[0] * 3, [0] * 300, [0, 1, 0, 1], [*range(12)] * 40, [0, 1] * 500 + [2, 2, 0, 1]],
    ids=["short monologue", "long monologue", "short call", "twelve speakers", "brief late speaker"],
)
def test_each_speaker_keeps_one_label(speakers):
    embeddings, spans, expected = generate_conversation(speakers)
    labels = cluster_speakers(embeddings, spans)
    assert len(set(zip(labels, expected, strict=True))) == len(set(labels)) == len(set(expected))


@pytest.mark.parametrize("speaker_count", [1, 2, 3, 5])
def test_given_number_of_speakers_is_kept(speaker_count):
    embeddings, spans, _ = generate_conversation([0, 1, 2] * 4)
    assert len(set(cluster_speakers(embeddings, spans, speaker_count))) == speaker_count


@pytest.mark.parametrize("speaker_count", [None, 3])
def test_single_sound_has_one_speaker(speaker_count):
    assert list(cluster_speakers(np.ones((1, 32)), np.array([[0.0, 1.0]]), speaker_count)) == [0]


def test_span_gets_the_speaker_who_has_most_of_it():
    turns = [Cue(0, 10, "", "Host"), Cue(4, 5, "", "Guest"), Cue(10.5, 14, "", "Guest")]
    spans = [(1, 6), (4.1, 4.9), (9.5, 12), (14.3, 15), (30, 31)]
    assert find_speakers(turns, spans) == ["Host", "Guest", "Guest", "Guest", None]
    assert find_speakers([], spans[:1]) == [None]
