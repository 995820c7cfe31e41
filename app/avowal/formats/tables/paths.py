"""Resolves the file paths in a table's column."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from avowal.errors import InputError

MAX_PATH_LENGTH = 4096
MAX_SUFFIX_PARTS = 32


class PathResolver:
    def __init__(self, directory: Path, column_paths: Iterable[str]) -> None:
        """Relative paths start at `directory`. `column_paths` are all the paths that will be resolved."""
        self._directory = directory
        distinct = {PureWindowsPath(unicodedata.normalize("NFC", path).casefold()) for path in column_paths}
        self._suffix_counts = Counter(suffix for path in distinct for suffix in _list_suffixes(path))

    def resolve(self, text: str) -> Path:
        """A path from a Windows machine resolves to its longest suffix that exists and that no other path shares."""
        written = text[:MAX_PATH_LENGTH].replace("\\", "/")
        for candidate in (written, *_list_suffixes(PureWindowsPath(written))):
            # macOS stores accents apart from their letters.
            for form in (candidate, *(unicodedata.normalize(name, candidate) for name in ("NFC", "NFD"))):
                if os.path.isfile(self._directory / form):  # noqa: PTH113 - pathlib raises on an overlong name
                    if candidate is not written and self._is_shared(candidate):
                        raise InputError(
                            "file_ambiguous",
                            f"there is no file {text}, and {self._directory / form} matches another row's path too; "
                            "keep the original directories beside the table, or write relative paths",
                        )
                    return self._directory / form
        raise InputError("file_missing", f"there is no file {self._directory / written}")

    def _is_shared(self, suffix: str) -> bool:
        return self._suffix_counts[unicodedata.normalize("NFC", suffix).casefold()] > 1


def _list_suffixes(path: PureWindowsPath) -> list[str]:
    """Longest first. Empty for a path with no drive."""
    parts = path.parts[1:][-MAX_SUFFIX_PARTS:] if path.drive else ()
    return ["/".join(parts[start:]) for start in range(len(parts))]
