"""Checks output paths before a run, and writes each one independently after it."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from avowal.errors import InputError, SetupError
from avowal.files import write_atomically
from avowal.results import Scores

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunSummary:
    results: Sequence[Scores]
    written_paths: list[Path]
    # Why the command must exit with status 1, if it must.
    failures: list[str]
    # For a recording whose speech was recognized.
    unrecognized_seconds: float | None = None
    # For a recording: who committed to what.
    speaker_summary: str = ""


def check_outputs(outputs: Sequence[Path], suffixes: Collection[str], inputs: Sequence[Path]) -> None:
    for path in outputs:
        if path.suffix.lower() not in suffixes:
            raise InputError("output_invalid", f"{path} must end in one of: {', '.join(suffixes)}.")
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError("output_invalid", f"{path} is also an input. Name another output file.")
        if cause := _find_write_obstacle(path):
            raise InputError("output_invalid", f"{path} cannot be written: {cause}.")
        if path.suffix.lower() == ".parquet" and not find_spec("pyarrow"):
            raise SetupError("parquet_missing", "Parquet needs the parquet extra: pip install '.[parquet]'")


def write_outputs(outputs: Sequence[Path], results: Sequence[Scores], serialize: Callable[[str], bytes]) -> RunSummary:
    """`serialize` takes a lowercase suffix. If nothing was scored, existing files are left unchanged."""
    written_paths, failures = [], []
    if not (has_scores := any(scores.belief or scores.sincerity for scores in results)):
        cause = next((f"The first error: {scores.error.detail}" for scores in results if scores.error), None)
        failures.append(f"Nothing could be scored. {cause or 'No speech was found.'}")
    for path in dict.fromkeys(outputs):
        if not has_scores and path.is_file():
            log.warning("%s was left unchanged.", path)
            continue
        try:
            write_atomically(path, serialize(path.suffix.lower()))
            written_paths.append(path)
        # Whatever fails in one format, the results must still reach the others.
        except Exception as error:
            failures.append(f"Could not write {path}: {getattr(error, 'strerror', None) or repr(error)}.")
    return RunSummary(results, written_paths, failures)


def _find_write_obstacle(path: Path) -> str | None:
    try:
        path.stat()
    except FileNotFoundError:
        pass
    except OSError as error:
        return error.strerror
    if path.is_dir():
        return "it is a directory"
    if path.exists() and not os.access(path, os.W_OK):
        return "it is read-only"
    directory = path.parent if path.exists() and not path.is_file() else path.resolve().parent
    if not directory.is_dir():
        return "its directory does not exist"
    return None if os.access(directory, os.W_OK) else "its directory is read-only"
