"""Builds transcripts, and reads them as utterances."""

from pathlib import Path

import pytest

from avowal.errors import InputError
from avowal.formats.transcripts.reader import read_transcript
from avowal.pipeline.segmentation import segment_transcript

CASES = Path(__file__).parent / "formats/cases"
A, B, C = "I doubt the parcel will arrive today.", "I am sure the office is closed.", "Maybe the meeting was moved."


def read_utterances(content, segmentation="sentences"):
    content = content.encode() if isinstance(content, str) else content
    return [utterance.cue for utterance in segment_transcript(read_transcript(content), segmentation)]


def read_turns(content, segmentation="sentences"):
    return [(cue.speaker, cue.text) for cue in read_utterances(content, segmentation)]


def read_spans(content, segmentation="sentences"):
    return [(round(cue.start, 3), round(cue.end, 3)) for cue in read_utterances(content, segmentation)]


def read_error(content):
    with pytest.raises(InputError) as error:
        read_utterances(content)
    return f"{error.value.code}: {error.value.detail}"


def build_srt(*texts, gap=0):
    """Cues of 2 s each."""
    starts = [index * (2 + gap) for index in range(len(texts))]
    return "".join(
        f"{index}\n00:00:{start:06.3f} --> 00:00:{start + 2:06.3f}\n{text}\n\n"
        for index, (start, text) in enumerate(zip(starts, texts, strict=True), start=1)
    )
