"""Writes bundles atomically: an interrupted export leaves the previous bundle valid."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from avowal.audio.clip import Clip
from avowal.audio.decode import decode
from avowal.bundles.bundle import MANIFEST, Bundle, Manifest, StoredFile, read_manifest
from avowal.errors import SetupError
from avowal.files import get_resource_directory, write_atomically

Tensors = Mapping[str, NDArray[Any]]
MODEL_CARD_FILE = "README.md"


def load_reference_clip() -> Clip:
    """The clip is synthetic speech, so that no bundle contains a person's recording."""
    return decode((get_resource_directory("samples") / "doubt.wav").read_bytes(), max_seconds=10)


def check_destination(bundle_directory: Path) -> None:
    """Called before training, so that an invalid `bundle_directory` fails early."""
    if (bundle_directory / MANIFEST).exists():
        read_manifest(bundle_directory)
    elif bundle_directory.is_file() or (bundle_directory / MODEL_CARD_FILE).exists():
        raise SetupError(
            "destination_taken",
            f"{bundle_directory} contains files that are not a bundle. Pass a new directory as --out.",
        )


def write_bundle(bundle_directory: Path, manifest: Manifest, tensors: Mapping[str, Tensors]) -> Bundle:
    """Tensor files are content-addressed, and the manifest is replaced last, atomically."""
    previous_files = read_manifest(bundle_directory).files.values() if (bundle_directory / MANIFEST).exists() else ()
    reference_audio = {"audio": np.rint(load_reference_clip().samples * 32768).astype(np.int16)}
    files = {}
    for role, arrays in {**tensors, "known": reference_audio}.items():
        content = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
        checksum = hashlib.sha256(content).hexdigest()
        files[role] = StoredFile(name=f"{role}-{checksum[:8]}.safetensors", sha256=checksum)
        write_atomically(bundle_directory / files[role].name, content)
    manifest = manifest.model_copy(update={"files": files})
    write_atomically(
        bundle_directory / MANIFEST,
        f"{manifest.model_dump_json(indent=1, exclude=None if manifest.residuals else {'residuals'})}\n".encode(),
    )
    for file in set(previous_files) - set(files.values()):
        (bundle_directory / file.name).unlink(missing_ok=True)
    return Bundle(bundle_directory, manifest)


def write_model_card(bundle: Bundle, architecture: str, method: str, limitations: list[str]) -> None:
    manifest = bundle.manifest
    score_rows = [f"| `{name}` | {value:.3f} |" for name, value in manifest.scores.items()]
    lines = [
        f"# {manifest.task}/{manifest.name}",
        f"Version `{bundle.info.version}`. {architecture}",
        "## Data",
        manifest.trained_on,
        "\n".join(
            ["| Corpus | Terms | Credit |", "|---|---|---|"]
            + [f"| {source.name} | {source.terms} | {source.credit} |" for source in manifest.data]
        ),
        "## Scores",
        method,
        "\n".join(["| Measure | Value |", "|---|---|", *score_rows] if score_rows else []),
        "## Limits",
        "\n".join(f"- {limitation}" for limitation in limitations),
    ]
    write_atomically(bundle.directory / MODEL_CARD_FILE, ("\n\n".join(filter(None, lines)) + "\n").encode())


def make_parity_error(max_error: float) -> SetupError:
    return SetupError(
        "export_differs",
        f"The served model's scores differ from the trained model's by {max_error:.4f}, so nothing was exported.",
    )
