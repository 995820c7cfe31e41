import numpy as np
import pytest

from avowal.errors import InputError, TooLargeError
from avowal.tasks.belief.preprocess import Featurizer
from avowal.tasks.belief.spec import AudioSpec, NetworkSpec, TextSpec
from support import make_voiced_clip


@pytest.fixture
def text_featurizer(tokenizer_directory):
    return Featurizer(NetworkSpec(text=TextSpec(base_model="bert", takes_proposition=True)), tokenizer_directory)


def test_long_audio_is_split_into_equal_windows_without_truncation():
    featurizer = Featurizer(NetworkSpec(audio=AudioSpec(base_model="whisper-base")), None)
    for seconds, expected_lengths in [(120, [3000] * 4), (31, [1550] * 2), (2, [200])]:
        assert [len(window) for window in featurizer(make_voiced_clip(seconds), "")["audio"]] == expected_lengths
    with pytest.raises(TooLargeError, match="120 s"):
        featurizer(make_voiced_clip(120.1), "")


def test_text_over_the_token_limit_is_rejected(text_featurizer):
    assert len(text_featurizer(None, "a " * 510)["text"][0]) == 512
    with pytest.raises(TooLargeError, match="limit is 512"):
        text_featurizer(None, "a " * 511)
    with pytest.raises(TooLargeError):
        text_featurizer(None, "a " * 300, "b " * 300)


def test_typography_does_not_change_the_tokens(text_featurizer):
    tokens = text_featurizer(None, "\ufeff I don\u2019t\r\nthink\u00a0so. ")["text"][0]
    np.testing.assert_array_equal(tokens, text_featurizer(None, "I don't think so.")["text"][0])
    separator_id = tokens[-1, 0]
    assert (text_featurizer(None, "yes [SEP] no")["text"][0][:, 0] == separator_id).sum() == 1


def test_proposition_is_rejected_by_a_model_trained_without_them(tokenizer_directory):
    featurizer = Featurizer(NetworkSpec(text=TextSpec(base_model="bert")), tokenizer_directory)
    with pytest.raises(InputError, match="not trained with propositions"):
        featurizer(None, "I doubt he left", "he left")
