"""Directories of compiled artifacts: each is built once, under a lock, and is never visible incomplete."""

import json
import logging
import shutil
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from avowal.errors import SetupError
from avowal.files import compute_sha256

# Increment it when the same weights would compile to a different artifact.
COMPILER_VERSION = 6
CHECKSUMS_FILE = "checksums.json"

log = logging.getLogger(__name__)


def get_artifact_directory(cache_dir: Path, key: str) -> Path:
    return cache_dir / f"{key}-v{COMPILER_VERSION}-ort{version('onnxruntime')}"


def get_or_build_artifact(cache_dir: Path, key: str, build: Callable[[Path], None]) -> Path:
    """`build` fills the directory that it is given. `key` must change whenever its content would."""
    directory = get_artifact_directory(cache_dir, key)
    if has_valid_checksums(directory):
        return directory
    try:
        cache_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock"):
            if not has_valid_checksums(directory):
                _build_artifact(directory, build)
    except ModuleNotFoundError as error:
        raise SetupError(
            "compiler_missing",
            f"{cache_dir} holds no valid build of {key}, and this installation has no {error.name} to "
            "make one. Run `avowal compile` in a full installation, or rebuild the image with the model.",
        ) from error
    except OSError as error:
        raise SetupError(
            "cache_unwritable", f"Could not build the model cache in {cache_dir}: {error}. Name another --cache-dir."
        ) from error
    return directory


def cache_files(cache_dir: Path, key: str, locate: Callable[[], Path], names: Sequence[str]) -> Path:
    """Copies a base model's small files, so that a warm start needs neither the hub nor its cache."""

    def copy_files(directory: Path) -> None:
        source = locate()
        for name in names:
            shutil.copyfile(source / name, directory / name)

    return get_or_build_artifact(cache_dir, key, copy_files)


def has_valid_checksums(directory: Path) -> bool:
    try:
        return bool(json.loads((directory / CHECKSUMS_FILE).read_bytes()) == _compute_checksums(directory))
    except (OSError, ValueError):
        return False


def _compute_checksums(directory: Path) -> dict[str, str]:
    return {path.name: compute_sha256(path) for path in directory.iterdir() if path.name != CHECKSUMS_FILE}


def _build_artifact(directory: Path, build: Callable[[Path], None]) -> None:
    log.info("Compiling %s. This happens once, and can take a minute.", directory)
    incomplete = Path(f"{directory}.partial")
    for stale in (incomplete, directory):
        shutil.rmtree(stale, ignore_errors=True)
    incomplete.mkdir()
    build(incomplete)
    (incomplete / CHECKSUMS_FILE).write_text(json.dumps(_compute_checksums(incomplete)))
    incomplete.rename(directory)
