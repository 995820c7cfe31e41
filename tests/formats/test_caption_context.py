"""Decisions about captions that depend on the neighbouring cues."""

import pytest

from transcripts import build_srt, read_turns


def test_name_after_an_unfinished_sentence_is_a_name():
    turns = read_turns(build_srt("Anna: I don't think that", "Ben: Really?", "It is late.", "Fine.", "Bye."))
    assert turns[:3] == [("Anna", "I don't think that"), ("Ben", "Really?"), ("Ben", "It is late.")]


@pytest.mark.parametrize(
    "texts",
    [
        ["Bottom line: it is late.", "Bottom line: it is not."],
        ["Amazon: that is who.", "Fine.", "Yes."],
        ["WE CAN. NOTE: IT IS LATE.", "FINE."],
    ],
)
def test_colon_inside_a_sentence_is_speech(texts):
    assert read_turns(build_srt(*texts), "cues") == [(None, text) for text in texts]


def test_names_in_a_lowercase_transcript():
    assert read_turns(build_srt("Anna: i doubt it", "so do i", "Ben: no"))[-1] == ("Ben", "no")


def test_unpunctuated_cues_are_split_before_a_sentence_opener():
    texts = ["I doubt the parcel will arrive", "I don't think", "We can come", "Maybe it moved"]
    assert [text for _, text in read_turns(build_srt(*texts))] == [texts[0], "I don't think We can come", texts[3]]


def test_unknown_cue_settings_are_ignored():
    assert read_turns("WEBVTT\n\n00:01.000-->00:03.000 line:0 other\nNo.") == [(None, "No.")]
