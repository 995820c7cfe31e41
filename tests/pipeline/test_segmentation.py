import pytest

from avowal.formats.transcripts.reader import read_transcript
from avowal.pipeline.segmentation import segment_transcript
from support import encode_srt
from transcripts import A, B, build_srt, read_spans, read_turns


def read_texts(content, segmentation="sentences"):
    return [text for _, text in read_turns(content, segmentation)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([f"{B} I doubt the", "parcel will arrive today. Yes."], [B, A, "Yes."]),
        (["I don't think Mr.", "Lee of the U.S. Army left at 5 p.m. It rained."], None),
        (["I don't think...", "We can."], ["I don't think... We can."]),
        (["I don't think that.", "we can."], ["I don't think that. we can."]),
        (['He asked "why?" and left. So did I. Fine.'], ['He asked "why?" and left.', "So did I.", "Fine."]),
        (["I don", "'t think so", "."], ["I don't think so."]),
        (["I doubt it. [laughs]", "[noise]", "♪", "(door slams)"], ["I doubt it. [laughs]"]),
        (["(I doubt it.)"], ["(I doubt it.)"]),
    ],
)
def test_cues_are_rejoined_and_split_at_sentence_ends(texts, expected):
    expected = expected or ["I don't think Mr. Lee of the U.S. Army left at 5 p.m.", "It rained."]
    assert read_texts(build_srt(*texts)) == expected


def test_cue_segmentation_keeps_cues():
    texts = ["I don't think that", "we can. Sorry."]
    assert read_texts(build_srt(*texts), "cues") == texts


@pytest.mark.parametrize(
    "content",
    [
        build_srt("I don't think that", "we can.", gap=1.3),
        build_srt("AGENT: I don't think that", "CALLER: Right.", "AGENT: we can."),
    ],
    ids=["pause", "speaker"],
)
def test_interrupted_sentence_is_split_and_marked(content):
    first, *_, last = segment_transcript(read_transcript(content.encode()), "sentences")
    assert (first.cue.text, last.cue.text) == ("I don't think that", "we can.")
    assert first.is_fragment
    assert last.is_fragment


def test_overlapping_speech_does_not_split_a_sentence():
    content = encode_srt((0, 2, "AGENT: I don't think that"), (1.2, 1.8, "CALLER: Yeah."), (2, 4, "AGENT: we can."))
    assert read_turns(content) == [("AGENT", "I don't think that we can."), ("CALLER", "Yeah.")]


def test_unpunctuated_text_is_split_at_short_pauses_after_complete_clauses():
    texts = read_texts(build_srt("my name is ann", "i don't think that", "we can refund it", gap=0.6))
    assert texts == ["my name is ann", "i don't think that we can refund it"]


def test_long_unpunctuated_text_is_split_at_cue_boundaries():
    spans = read_spans(build_srt(*["one two three four five six"] * 25))
    assert max(end - start for start, end in spans) <= 15
    assert all(start % 2 == 0 for start, _ in spans)
