"""Praat TextGrids and ELAN files."""

import pympi
import pytest
from praatio import textgrid

from avowal.formats.transcripts.reader import read_transcript
from transcripts import CASES, A, B, C, read_error, read_spans, read_turns


def build_textgrid(tmp_path, tiers, layout="long_textgrid"):
    grid = textgrid.Textgrid(0, 16)
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, 16))
    grid.save(str(tmp_path / "grid"), layout, True)
    return (tmp_path / "grid").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "texts", "spans"),
    [
        ("exponent.TextGrid", [A, B], [(0, 3.8), (6, 8.5)]),
        ("point-time.TextGrid", [A, B], [(1, 3.8), (6, 8.5)]),
        ("short-no-final-newline.TextGrid", [A, B], [(0, 5), (5, 8.5)]),
        ("commented.TextGrid", [A], [(1, 3.8)]),
        ("ref-tier.eaf", [A, B, C], [(1, 3.8), (6, 8.5), (11, 13.2)]),
        ("unaligned-slot.eaf", [A, B, C], [(1, 3.8), (6, 8.5), (11, 13.2)]),
    ],
)
def test_case_has_expected_intervals(name, texts, spans):
    content = (CASES / name).read_bytes()
    assert (read_turns(content), read_spans(content)) == ([("A", text) for text in texts], spans)


@pytest.mark.parametrize(("tier_name", "expected"), [("Transcript", None), ("utterances", None), ("Anna", "Anna")])
def test_only_tier_with_a_generic_name_has_no_speaker(tmp_path, tier_name, expected):
    assert read_turns(build_textgrid(tmp_path, {tier_name: [(1, 3, A)]}).encode()) == [(expected, A)]


def test_label_with_textgrid_syntax_is_unchanged():
    turns = read_turns((CASES / "item-in-label.TextGrid").read_bytes())
    assert turns[0] == ("Zoë", "That item [laughs] I don't think the train is on time.")


@pytest.mark.parametrize(("layout", "encoding"), [("long_textgrid", "utf-16"), ("short_textgrid", "utf-8-sig")])
def test_intervals_stay_as_annotated_and_other_tiers_are_reported(tmp_path, layout, encoding):
    labels = ['Zoë said "no"! It is 5.', "I don't think that", "he left"]
    tiers = {
        "Ann": [(index, index + 1, label) for index, label in enumerate(labels)],
        "Ann - words": [(0, 1, "Zoë")],
        "Ann belief": [(0, 1, "-1.5")],
        "ids": [(0, 1, "talk_001")],
    }
    content = build_textgrid(tmp_path, tiers, layout).encode(encoding)
    assert read_turns(content) == [("Ann", label) for label in labels]
    assert read_transcript(content).skipped_tiers == ("Ann - words", "Ann belief", "ids")


def test_word_tier_alone_is_joined(tmp_path):
    words = [(1, 1.2, "i"), (1.2, 1.6, "doubt"), (1.6, 2, "it"), (2, 2.3, "sp"), (4, 5, "yes")]
    content = build_textgrid(tmp_path, {"Ann - words": words, "Ann - phones": [(1, 1.2, "AY1")]})
    assert read_turns(content) == [("Ann", "i doubt it"), ("Ann", "yes")]


def test_chronological_textgrid():
    header = '"Praat chronological TextGrid text file"\n0 16 ! Time domain.\n2 ! Number of tiers.\n'
    tiers = '"IntervalTier" "Ann" 0 16\n"TextTier" "tones" 0 16\n'
    assert read_turns(f'{header}{tiers}! Ann:\n1 1 3.8\n"{A}"\n2 2\n"H*"\n') == [("Ann", A)]


def test_every_truncation_of_a_textgrid_is_refused():
    content = (CASES / "exponent.TextGrid").read_bytes().rstrip()
    assert "truncated" in read_error((CASES / "truncated.TextGrid").read_bytes())
    assert all("truncated" in read_error(content[:length]) for length in range(30, len(content)))


def test_interval_past_the_declared_size_is_refused():
    assert "line 12 is past the declared" in read_error(
        (CASES / "commented.TextGrid").read_text().replace("\n3\n", "\n\n2\n")
    )


def test_elan_reads_one_tier_for_each_participant(tmp_path):
    document = pympi.Eaf()
    document.add_tier("speech", part="Ann")
    document.add_annotation("speech", 1000, 3800, A)
    document.add_tier("meaning", parent="speech")
    document.add_ref_annotation("meaning", "speech", 1500, "a remark on it")
    document.add_tier("ref@Ben", part="Ben")
    document.add_annotation("ref@Ben", 6000, 8500, "talk.002")
    for name, text in (("ft@Ben", "Le bureau est fermé."), ("tx@Ben", B)):
        document.add_tier(name, parent="ref@Ben")
        document.add_ref_annotation(name, "ref@Ben", 7000, text)
    document.to_file(tmp_path / "call.eaf")
    content = (tmp_path / "call.eaf").read_bytes()
    assert read_turns(content) == [("Ann", A), ("Ben", B)]
    assert set(read_transcript(content).skipped_tiers) == {"meaning", "ref@Ben", "ft@Ben"}


def test_elan_last_unaligned_slot_is_estimated():
    content = (CASES / "unaligned-slot.eaf").read_text().replace(' TIME_VALUE="13200"', "")
    assert read_spans(content)[2] == pytest.approx((11, 14), abs=0.5)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"Just the words, with no times.", "transcript_untimed: The transcript is text without times"),
        (b"", "transcript_untimed: The transcript is empty"),
        (b"WEBVTT\n", "transcript_untimed"),
        pytest.param(b"00:01.000 --> 00:02.000\n" + b"a " * 300_001, "300,000 words", id="too many words"),
        pytest.param(b"start,end,text\n" + b"1,2,a\n" * 500_000, "500,000 lines", id="too many lines"),
        ("00:01.000 --> 00:02.000\nZoë".encode("cp1252"), "transcript_not_utf8"),
        ("00:01.000 --> 00:02.000\nZoë".encode("utf-16"), "transcript_not_utf8"),
        (b"<ANNOTATION_DOCUMENT><TIER", "transcript_unreadable: Could not parse the transcript as ELAN"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><ANNOTATION_DOCUMENT/>', "XML entities"),
        (b"ooBinaryFile\x08TextGrid", "it is binary"),
        (b"PK\x03\x04 a Word file", "transcript_unreadable"),
    ],
)
def test_unusable_file_names_the_cause(content, expected):
    assert expected in read_error(content)
