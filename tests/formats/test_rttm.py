from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avowal.errors import InputError
from avowal.formats.rttm import read_rttm, serialize_rttm
from avowal.results import Utterance

LINE = "SPEAKER call 1 0.50 2.25 <NA> <NA> Agent <NA> <NA>\n"


def read_turns(text, audio_name=""):
    return [(turn.start, turn.end, turn.speaker) for turn in read_rttm(text.encode(), audio_name)]


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        "\ufeff" + LINE.replace("\n", "\r\n\r\n"),
        LINE.replace(" ", "\t"),
        LINE.replace(".", ","),
        LINE.replace("Agent <NA> <NA>", "Agent 0.93"),
        LINE.replace("Agent <NA> <NA>", "Agent"),
        LINE.replace("call", "my first call"),
        ";; comment\nSPKR-INFO call 1 <NA> <NA> <NA> unknown Agent <NA>\n" + LINE,
    ],
)
def test_forms_of_one_turn_are_read_alike(text):
    assert read_turns(text) == [(0.5, 2.75, "Agent")]


def test_name_may_have_spaces():
    assert read_turns(LINE.replace("Agent", "Speaker 1"))[0][2] == "Speaker 1"


def test_audio_name_selects_among_recordings():
    text = LINE + LINE.replace("call", "other_call").replace("Agent", "Host")
    assert read_turns(text, "Other call.mp3") == [(0.5, 2.75, "Host")]
    with pytest.raises(InputError, match="several recordings: call, other_call"):
        read_turns(text, "upload")


@pytest.mark.parametrize("line", [LINE.replace("2.25", "-1"), LINE.replace("0.50", "nan"), LINE[:25], "Agent"])
def test_invalid_line_is_named(line):
    with pytest.raises(InputError, match="line 2"):
        read_turns(LINE + line)


def test_written_file_is_read_back():
    utterances = [
        Utterance(start=1, end=2.5, channel=0, speaker="Speaker 1", transcript="Yes."),
        Utterance(start=3, end=4, channel=0, speaker=None, transcript=""),
    ]
    assert read_turns(serialize_rttm(utterances, "a b.wav").decode()) == [(1, 2.5, "Speaker_1")]


@given(st.lists(st.sampled_from([*LINE.split(), "\n", "1e999", "²"]), max_size=25))
def test_any_fields_give_valid_turns_or_an_input_error(fields):
    with suppress(InputError):
        assert all(0 <= start <= end and name for start, end, name in read_turns(LINE + "SPEAKER " + " ".join(fields)))
