"""Finished rows on disk, so that a killed run resumes."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from avowal.bulk.jobs import Job
from avowal.results import Scores

# Entries without a revision were written before the default audio track and clock jumps were handled.
REVISION = 2
_REVISED_WARNINGS = ("other_tracks_ignored", "audio_damaged")
# These describe the file system at one moment, not the file's content.
TRANSIENT_ERRORS = ("file_missing", "file_unreadable")
MAX_NAME_BYTES = 255


class _Entry(BaseModel):
    key: str
    revision: int = 1
    scores: Scores

    @property
    def is_reusable(self) -> bool:
        if self.scores.error:
            return self.revision == REVISION and self.scores.error.code not in TRANSIENT_ERRORS
        result = self.scores.belief or self.scores.sincerity
        codes = {warning.code for warning in result.warnings} if result else set()
        return self.revision == REVISION or codes.isdisjoint(_REVISED_WARNINGS)


class Checkpoint:
    """A row's key covers all that decides its scores, so the manifest may be edited between runs."""

    def __init__(self, output: Path, models: str, recognizer: str = "") -> None:
        """`models` identifies the bundles, and `recognizer` what transcribes the rows that have no transcript."""
        name = f"{output.name}.partial"
        if len(os.fsencode(name)) > MAX_NAME_BYTES:
            name = f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.partial"
        self.path = output.with_name(name)
        self._models, self._recognizer = models, recognizer
        self._finished: dict[str, Scores] = {}
        if self.path.exists():
            # It holds transcripts, and may have been created with the default mode.
            with suppress(PermissionError):
                self.path.chmod(0o600)
            for line in self.path.read_bytes().splitlines():
                # A kill can truncate a line.
                with suppress(ValidationError):
                    if (entry := _Entry.model_validate_json(line)).is_reusable:
                        self._finished[entry.key] = entry.scores

    def compute_key(self, job: Job) -> str:
        """Stored keys depend on this exact text."""
        try:
            status = job.audio.stat()
            size, mtime_ns = status.st_size, status.st_mtime_ns
        except OSError:
            size = mtime_ns = -1
        fields = f"audio={job.audio!r}, transcript={job.transcript!r}, proposition={job.proposition!r}"
        text = f"({self._models!r}, Job({fields}, channel={job.segment.channel!r}), {size}, {mtime_ns})"
        time_range = repr((job.segment.start, job.segment.end)) * job.segment.has_range
        return hashlib.sha256((text + time_range + self._recognizer * (job.transcript is None)).encode()).hexdigest()

    def __contains__(self, key: str) -> bool:
        return key in self._finished

    def __getitem__(self, key: str) -> Scores:
        return self._finished[key]

    def has_other_keys(self, keys: Iterable[str]) -> bool:
        return bool(self._finished.keys() - keys)

    def add(self, key: str, scores: Scores) -> None:
        self._finished[key] = scores
        self.path.touch(0o600)
        with self.path.open("a", encoding="utf-8") as file:
            # The newline comes first, so that a truncated line never corrupts the next.
            file.write("\n" + _Entry(key=key, scores=scores, revision=REVISION).model_dump_json())

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
