"""Reads plain text, for analysis without audio."""

from avowal.formats.text import decode_transcript
from avowal.formats.transcripts.caption_blocks import Block
from avowal.formats.transcripts.captions import convert_blocks
from avowal.formats.transcripts.cues import Transcript, check_line_count

# Nominal times order the lines and separate the paragraphs. They are never reported.
SECONDS_PER_WORD, PARAGRAPH_PAUSE_SECONDS = 0.3, 10


def read_untimed_text(content: bytes) -> Transcript:
    """Each line is read as a caption, so that it may start with a speaker's name."""
    check_line_count(content)
    blocks, position = [], 0.0
    for line in map(str.strip, decode_transcript(content).splitlines()):
        start, position = position, position + (SECONDS_PER_WORD * len(line.split()) or PARAGRAPH_PAUSE_SECONDS)
        blocks += [Block(start, position, [line])] * bool(line)
    return Transcript(convert_blocks(blocks), is_timed=False)
