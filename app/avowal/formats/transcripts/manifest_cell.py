"""A manifest's transcript cell holds either the words or the name of a file with them."""

import re

from avowal.audio.sources import read_transcript_bytes
from avowal.errors import InputError
from avowal.formats.tables.paths import PathResolver
from avowal.formats.transcripts.reader import read_clip_transcript

_TRANSCRIPT_SUFFIX = re.compile(r"\.(?:txt|lab|srt|vtt|textgrid|eaf|json)$", re.IGNORECASE)


def read_transcript_cell(text: str, paths: PathResolver) -> str:
    if not _TRANSCRIPT_SUFFIX.search(text):
        return text
    try:
        path = paths.resolve(text)
    except InputError:
        # "Open notes.txt" is speech.
        if " " in text and not re.search(r"[/\\]", text):
            return text
        raise
    return read_clip_transcript(read_transcript_bytes(path)).strip()
