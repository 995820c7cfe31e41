"""Reads SRT and WebVTT."""

from collections.abc import Iterator, Sequence
from itertools import count

from avowal.formats.text import decode_transcript
from avowal.formats.transcripts.caption_blocks import Block, parse_blocks
from avowal.formats.transcripts.caption_markup import Line, parse_lines, strip_markup
from avowal.formats.transcripts.caption_repeats import merge_highlights, remove_rolled_lines
from avowal.formats.transcripts.caption_speakers import assign_speakers
from avowal.formats.transcripts.cues import Cue, Transcript, check_line_count, check_word_count
from avowal.formats.transcripts.words import Token, interpolate_words, join_words


def read_captions(content: bytes) -> Transcript:
    check_line_count(content)
    return Transcript(
        convert_blocks(remove_rolled_lines(list(merge_highlights(parse_blocks(decode_transcript(content))))))
    )


def convert_blocks(blocks: Sequence[Block]) -> list[Cue]:
    check_word_count(strip_markup(line) for block in blocks for line in block.lines)
    parsed = [(block, lines) for block in blocks if (lines := _parse_block(block))]
    labelled = zip(parsed, assign_speakers([lines for _, lines in parsed]), strict=True)
    return [cue for (block, _), lines in labelled for cue in _build_cues(block, lines)]


def _parse_block(block: Block) -> list[Line]:
    lines, indices = parse_lines(block.lines), count()
    for line in lines if block.word_spans else ():
        line.tokens = [Token(token.text, *block.word_spans.get(next(indices), ())) for token in line.tokens]
    return lines


def _build_cues(block: Block, lines: list[Line]) -> Iterator[Cue]:
    """One cue for each speaker's turn in the block."""
    turns: list[Line] = []
    for line in lines:
        if not turns or line.starts_turn or line.speaker != turns[-1].speaker:
            turns.append(Line([], line.speaker, line.starts_turn))
        turns[-1].tokens += line.tokens
    # Shifting a file's cues leaves its word timestamps behind.
    tokens = [
        token if token.start is None or block.start <= token.start <= block.end else Token(token.text)
        for turn in turns
        for token in turn.tokens
    ]
    has_word_times = any(token.start is not None for token in tokens)
    words = interpolate_words(tokens, block.start, block.end) if has_word_times or len(turns) > 1 else []
    offset = 0
    for turn in turns:
        turn_words = tuple(words[offset : offset + len(turn.tokens)])
        start = turn_words[0].start if offset else block.start
        offset += len(turn.tokens)
        end = block.end if turn is turns[-1] else turn_words[-1].end
        text = join_words(turn.tokens)
        yield Cue(start, end, text, turn.speaker, None, turn_words if has_word_times else (), turn.starts_turn)
