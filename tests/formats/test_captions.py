"""SRT and WebVTT as real tools write them."""

import pytest

from transcripts import CASES, A, B, C, build_srt, read_error, read_spans, read_turns

UNPUNCTUATED = ["I doubt the parcel will arrive", "I am sure the office is closed", "maybe the meeting was moved"]
EXPECTED_TURNS = {
    "teams-unpadded.vtt": [("Host", A), ("Guest", B), ("Host", C)],
    "teams-unpadded-long.vtt": [("Host", C), ("Host", A), ("Guest", B), ("Host", C)],
    "youtube-rolling.vtt": [(None, text) for text in UNPUNCTUATED],
    "karaoke.vtt": [(None, A), (None, B)],
    "note-with-times.vtt": [(None, A), (None, C)],
    "two-voices.vtt": [("Host", A), ("Guest", B)],
    "zoom-names.vtt": [("Host, Acme", A), ("Guest One (she/her)", B), ("Guest\u2019s iPhone", C)],
    "name-on-change.srt": [("Speaker 1", A), ("Speaker 1", B), *(("Speaker 2", text) for text in (C, "Yes.", "Fine."))],
    "whispercpp-diarized.srt": [("speaker 0", A), ("speaker 1", B), ("speaker 0", C)],
    "whisperx-highlight.srt": [("SPEAKER_00", A)],
    "split-sentence.vtt": [("Agent", "I really don't think that we can refund you before Friday.")],
    "colon.srt": [
        (None, "I doubt this: the train is on time."), (None, "Fine."), (None, "It rained."),
        (None, "I doubt this: he left."),
    ],
    "two-speakers.srt": [
        (None, "Is it on time?"), (None, "I doubt it."), ("ANNA", "It is on time."), ("BEN", "I doubt it.")
    ],
    "no-milliseconds.srt": [(None, "I doubt it."), (None, "It is certain."), (None, "Bye.")],
    "time-in-text.srt": [(None, "I doubt we meet from 10:00:00.0 to 11:00:00.0 today."), (None, "Next one.")],
    "tier-clash.vtt": [("Ann", "I doubt it"), ("Ann belief", "I know it")],
}  # fmt: skip


@pytest.mark.parametrize("name", EXPECTED_TURNS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_case_has_expected_turns(name, encoding, newline):
    content = (CASES / name).read_text("utf-8").replace("\n", newline).encode(encoding)
    assert read_turns(content) == EXPECTED_TURNS[name]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("teams-unpadded.vtt", [(1, 3.8), (6, 8.5), (11.1, 13.2)]),
        ("teams-unpadded-long.vtt", [(11.1, 13.2), (611.1, 613.2), (661.1, 663.2), (4211.04, 4213.2)]),
        ("whisperx-highlight.srt", [(1, 3.45)]),
        ("karaoke.vtt", [(1, 3.8), (6, 8.5)]),
        ("no-milliseconds.srt", [(0, 2), (2, 4), (4, 6)]),
    ],
)
def test_case_has_expected_times(name, expected):
    assert read_spans((CASES / name).read_bytes()) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"1\n00:00:01,000 --> 00:00:03,800\n{A}\n2\n00:00:06,000 --> 00:00:08,500\n{B}",
        f"1\n\n00:00:01,000 --> 00:00:03,800\n\n{A}\n\n\n\n2\n\n00:00:06,000 --> 00:00:08,500\n\n{B}\n\n3\n",
        f"00:00:01,000 \u2013> 00:00:03,8  X1:4 X2:9\n{A}\n\n0:00:06.000-->0:00:08:500\n{{\\an8}}<i>{B}</i>\n",
        f"WEBVTT - a title\n\nSTYLE\n::cue {{ color: red }}\n\nid/1\n00:01.000 --> 00:03.800 align:start\n{A}\n\n"
        f"\ufeffWEBVTT\n\n9f2c-2/0\n00:06.000 --> 00:08.500\n<c.loud>{B}</c>\n\nNOTE\nlast",
        f"0:00:01.000,0:00:03.800\n{A}\n\n0:00:06.000,0:00:08.500\n{B}\n",
        f"[00:00:01.000 --> 00:00:03.800]   {A}\n[00:00:06.000 --> 00:00:08.500]   {B}\n",
        f"7\n00:00:06,000 --> 00:00:08,500\n{B}\n\n"
        "3\n00:00:01,000 --> 00:00:03,800\nI doubt the parcel\n\nwill arrive today.",
    ],
    ids=["no blank lines", "double spaced", "typed", "concatenated", "sbv", "console", "unordered"],
)
def test_layout_does_not_change_result(text):
    assert (read_turns(text), read_spans(text)) == ([(None, A), (None, B)], [(1, 3.8), (6, 8.5)])


@pytest.mark.parametrize(
    "timing", ["00:00:06,000 - 00:00:08,500", "00:00:06,000 --> 00:0", "00:00:O6,000 --> 00:00:08,500"]
)
def test_malformed_timing_names_its_line(timing):
    assert "line 6 is not a valid timing" in read_error(f"{build_srt(A)}2\n{timing}\n{B}\n")


@pytest.mark.parametrize(
    "text",
    [
        "2",
        "10:30:00 is too late.",
        "NOTE that it moved.",
        "It went A --> B.",
        "Meet 10:00 --> 11:00 or never.",
        "3 < 4 and 5 > 4.",
        "-5 degrees is cold.",
        "Look: it rained.",
        "The thing is: it rained.",
        "He said: it rained.",
        "I DOUBT THIS: IT RAINED.",
        "Step 1: wait.",
        "Bad news: it rained.",
        "See https://example.org now.",
        "[Laughs] I doubt it.",
    ],
)
def test_text_that_resembles_markup_is_unchanged(text):
    assert read_turns(build_srt(text, "Fine.", text), "cues") == [(None, text), (None, "Fine."), (None, text)]


@pytest.mark.parametrize(
    "name",
    ["Dr. Zoë O'Neil", "maria de la cruz", "john.smith", "+1 555 010 0000", "李明", "iPhone (2)", "Will", "Li He", "I"],
)
def test_name_is_removed_from_text(name):
    turns = read_turns(build_srt(f"{name}: {A}", "Host: Look: it rained.", f"{name}: {C}"))
    assert turns == [(name, A), ("Host", "Look: it rained."), (name, C)]


@pytest.mark.parametrize(
    ("texts", "expected_speakers"),
    [
        ([f"Anna: {A}", B, f"Ben:\n{C}"], ["Anna", "Anna", "Ben"]),
        ([f">> ANNA: {A} >> {B}", f">> Ben: {C}"], ["ANNA", None, "Ben"]),
        ([f"[Anna Lee] {A}", f"[Ben] {B}", f"[Speaker 3] {C}"], ["Anna Lee", "Ben", "Speaker 3"]),
        ([f"(speaker 0) {A}", f"(speaker ?) {B} [SPEAKER_TURN]", f"(speaker 1) {C}"], ["speaker 0", None, "speaker 1"]),
        ([f"Anna Lee\n{A}", f"Ben\n{B}", f"Anna Lee\n{C}"], ["Anna Lee", "Ben", "Anna Lee"]),
        ([f"- {A} - {B}", f"<v Zoë &amp; I>{C}"], [None, None, "Zoë & I"]),
        ([f"ANNA: {A} BEN: {B}", C], ["ANNA", "BEN", "BEN"]),
    ],
)
def test_speaker_conventions(texts, expected_speakers):
    assert read_turns(build_srt(*texts)) == list(zip(expected_speakers, [A, B, C], strict=True))


def test_rolling_lines_without_transitions_are_read_once():
    text = build_srt("I don't think", "I don't think\nthat it is late.", "that it is late.\nNo.", "No.\nNo.")
    assert read_turns(text) == [(None, "I don't think that it is late."), (None, "No."), (None, "No.")]


def test_repeated_speech_is_kept():
    assert read_turns(build_srt("No.", "No.", "No.")) == [(None, "No.")] * 3
    assert read_turns(build_srt(*["<u>Not</u> now.", "Not <u>now.</u>"] * 2)) == [(None, "Not now.")] * 2
