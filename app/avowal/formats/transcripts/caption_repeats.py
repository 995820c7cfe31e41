"""Removes the text that captions repeat for display: highlighted words and rolling lines."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from avowal.formats.transcripts.caption_blocks import Block
from avowal.formats.transcripts.caption_markup import strip_markup

# Blocks this close are contiguous, and one this short is only a transition between two displays.
TRANSITION_SECONDS = 0.05
MAX_ROLLING_LINES = 4
_HIGHLIGHT = re.compile(r"<(?:u|b|font\b[^<>]*+)>", re.IGNORECASE)


def merge_highlights(blocks: list[Block]) -> Iterator[Block]:
    """Whisper and WhisperX can write a block for each highlighted word. They become one block with word times."""
    merged: Block | None = None
    merged_text, frame_count = "", 0
    for block in [*blocks, Block(math.inf, math.inf)]:
        marked = " ".join(block.lines)
        text, highlight = strip_markup(marked), _HIGHLIGHT.search(marked)
        word_index = len(strip_markup(marked[: highlight.start()]).split()) if highlight else None
        # A highlight that does not advance means that the sentence is spoken again.
        last_index = next(reversed(merged.word_spans), -1) if merged else -1
        is_next_frame = last_index >= 0 if word_index is None else word_index > last_index
        if merged and text == merged_text and is_next_frame and block.start - merged.end <= TRANSITION_SECONDS:
            merged.end, frame_count = block.end, frame_count + 1
        else:
            if merged:
                yield merged if frame_count > 1 else replace(merged, word_spans={})
            merged, merged_text, frame_count = Block(block.start, block.end, block.lines), text, 1
        if word_index is not None:
            merged.word_spans[word_index] = block.start, block.end


def remove_rolled_lines(blocks: list[Block]) -> list[Block]:
    """In rolling captions, such as YouTube's, each block starts with the last lines of the one before."""
    texts = [list(map(strip_markup, block.lines)) for block in blocks]
    counts = [0]
    evidence = 0
    for (previous, block), (previous_lines, lines) in zip(pairwise(blocks), pairwise(texts), strict=True):
        is_contiguous = block.start - previous.end <= TRANSITION_SECONDS
        is_transition = block.end - block.start <= TRANSITION_SECONDS
        most = len(lines) if is_contiguous and (is_transition or len(lines) == 1) else len(lines) - 1
        overlaps = range(min(most, MAX_ROLLING_LINES), 0, -1)
        counts.append(next((count for count in overlaps if previous_lines[-count:] == lines[:count]), 0))
        # An identical block of ordinary length is no evidence: people repeat themselves.
        evidence += bool(counts[-1]) and (is_transition or lines != previous_lines)
    if not evidence or 3 * evidence < sum(map(bool, texts)) - 1:
        return blocks
    return [Block(block.start, block.end, block.lines[count:]) for block, count in zip(blocks, counts, strict=True)]
