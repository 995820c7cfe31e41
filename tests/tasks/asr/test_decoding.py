"""Chunk packing, and the handling of repetition loops and of the token limit."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.sounds import Sound
from avowal.errors import InputError
from avowal.runtime.base import Hypothesis, SpeechChunk
from avowal.tasks.asr.model import SpeechModel, has_loop
from avowal.tasks.asr.postprocess import Recognition, RecognizedWord
from avowal.tasks.asr.preprocess import WHISPER_WINDOW_SAMPLES, SpeechInput, pack_sounds, pad_sounds

LOOP = [1, 2, 3] * 8


def decode_chunk(generate_tokens, kind="clip"):
    """Of 10 s, which is quietest at 4 s."""

    def transcribe(chunks):
        return [Hypothesis(generate_tokens(chunk), [], -0.1, 0, 1) for chunk in chunks]

    mel = np.ones((1000, 80), np.float32)
    mel[393:408] = 0
    model = SpeechModel(None, SimpleNamespace(load_transcriber=lambda _: transcribe))
    return model([SpeechInput(kind, [SpeechChunk(mel, 50, False)], [])])[0]


@given(st.lists(st.tuples(st.integers(0, 5 * SAMPLE_RATE), st.integers(1, 3 * SAMPLE_RATE)), max_size=60))
def test_packing_keeps_every_sound_within_the_window(gaps_and_lengths):
    sounds = []
    for gap, length in gaps_and_lengths:
        start = gap + (sounds[-1].end if sounds else 0)
        sounds.append(Sound(start, start + length, 0, True))
    padded = pad_sounds(sounds, SAMPLE_RATE)
    ranges = list(pack_sounds(sounds, padded))
    assert [sound for indices in ranges for sound in sounds[indices]] == sounds
    assert all(0 < sum(sound.length for sound in padded[indices]) <= WHISPER_WINDOW_SAMPLES for indices in ranges)


def test_packing_splits_at_the_longest_pause():
    sounds = [Sound(start * SAMPLE_RATE, (start + 6) * SAMPLE_RATE, 0, True) for start in (0, 7, 20, 27, 34, 41)]
    assert list(pack_sounds(sounds, sounds)) == [slice(0, 2), slice(2, 6)]


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [([], False), ([7, 8] * 4, False), (list(range(30)) * 2, False), ([9, *LOOP, 4], True), ([5] * 16, True)],
)
def test_loop_is_told_from_natural_repetition(tokens, expected):
    assert has_loop(tokens) == expected


@pytest.mark.parametrize("failure", [LOOP, list(range(50))], ids=["loop", "token limit"])
def test_failed_chunk_is_decoded_in_halves_at_its_pause(failure):
    parts = decode_chunk(lambda chunk: failure if len(chunk.mel) == 1000 else [len(chunk.mel)])
    assert [(part.offset_seconds, part.hypothesis.tokens, part.has_failed) for part in parts] == [
        (0, [400], False),
        (4, [600], False),
    ]


def test_persistent_loop_is_refused():
    assert {part.has_failed for part in decode_chunk(lambda _: LOOP)} == {True}
    assert len(decode_chunk(lambda _: LOOP, "doubtful")) == 1
    with pytest.raises(InputError, match="repeats itself"):
        Recognition([RecognizedWord("Yes", 0, 1, True)], is_complete=False).require_text()
