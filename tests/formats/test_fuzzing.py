"""Properties of every parser, on generated and corrupted input."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avowal.errors import InputError
from avowal.formats.tables.reader import parse_table
from transcripts import CASES, build_srt, read_utterances

SEEDS = [path.read_bytes() for path in sorted(CASES.iterdir())] + [
    b'start,end,speaker,text\n1,2,Ann,"I doubt it, really."\n2,3,NA,No\n',
    json.dumps(
        {"results": {"items": [{"start_time": "1", "end_time": "2", "alternatives": [{"content": "a"}]}]}}
    ).encode(),
    json.dumps(
        {"text": "a b", "words": [{"text": "a", "start": 1, "end": 2}, {"text": "b", "start": 2, "end": 3}]}
    ).encode(),
]
FRAGMENTS = [*'\n\r\0"<>[]():,.- ', "-->", "<v ", "<u>", ">>", "null", "1e999", "&#", "A:", "00:01.000", "\u2028", "²"]
WORDS = st.sampled_from(["I", "doubt", "that", "Mr.", "it.", "No?", "well...", "U.S.", "5", "and,", "Yes!"])


@pytest.mark.slow
@settings(max_examples=1500)
@given(
    seed=st.sampled_from(SEEDS),
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(FRAGMENTS)), min_size=1, max_size=5),
)
def test_corrupted_transcript_gives_ordered_utterances_or_an_input_error(seed, edits):
    content = bytearray(seed)
    for position, length, fragment in edits:
        start = int(position * len(content))
        content[start : start + length] = fragment.encode()
    with suppress(InputError):
        cues = read_utterances(bytes(content))
        assert all(cue.text.strip() for cue in cues)
        assert [cue.start for cue in cues] == sorted(cue.start for cue in cues)


@settings(max_examples=200)
@given(
    texts=st.lists(st.lists(WORDS, min_size=1, max_size=9).map(" ".join), min_size=1, max_size=12), gap=st.floats(0, 2)
)
def test_segmentation_keeps_every_word_in_order(texts, gap):
    assert " ".join(cue.text for cue in read_utterances(build_srt(*texts, gap=gap))) == " ".join(texts)


@settings(max_examples=200)
@given(
    cells=st.lists(st.text('ab" ', max_size=6).map(str.strip), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t"),
)
def test_unbalanced_quotes_never_merge_rows(cells, separator):
    rows = [("audio", "text", "n"), *((f"{index}.wav", cell, "1") for index, cell in enumerate(cells))]
    table = parse_table("\n".join(map(separator.join, rows)).encode(), "table", ["audio"])
    assert [row.get_text("audio") for row in table.rows] == [row[0] for row in rows[1:]]
