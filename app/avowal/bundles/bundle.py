"""A bundle is a directory that holds one trained model: a manifest, small weights and a card."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from avowal.bundles.hub import PinnedModel
from avowal.errors import SetupError
from avowal.files import compute_sha256, get_resource_directory
from avowal.results import ModelInfo

# Format 2 adds networks that find claims, and 3 the voice encoder. A bundle has the lowest format that holds it.
FORMAT_VERSIONS = (1, 2, 3)
MANIFEST = "manifest.json"
BundleTask = Literal["belief", "sincerity", "speaker"]


class StoredFile(BaseModel, frozen=True):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    sha256: str


class DataSource(BaseModel, frozen=True):
    name: str
    terms: str
    credit: str = ""


class ReferenceCase(BaseModel, frozen=True):
    """What the model gave at export for the bundle's reference audio and this transcript."""

    transcript: str = ""
    expected: dict[str, float]


class Manifest(BaseModel, frozen=True):
    format_version: Literal[1, 2, 3] = 1
    task: BundleTask
    name: str
    trained_on: str
    data: list[DataSource]
    scores: dict[str, float]
    # For belief: as `config.residuals`, but for other kinds of input. They change no score.
    residuals: dict[str, tuple[float, float]] = Field(default_factory=dict)
    base_models: dict[str, PinnedModel] = Field(default_factory=dict)
    # Specific to the task: the network or the members, with their preprocessing.
    config: dict[str, Any]
    known: list[ReferenceCase] = Field(default_factory=list)
    files: dict[str, StoredFile] = Field(default_factory=dict)


@dataclass(frozen=True)
class Bundle:
    directory: Path
    manifest: Manifest

    @classmethod
    def open(cls, task: BundleTask, name_or_directory: str | Path = "default") -> Self:
        """A shipped bundle by its name, or any bundle by its directory. Checksums are verified."""
        names = {
            path.parent.name: path.parent for path in get_resource_directory("models").glob(f"{task}/*/{MANIFEST}")
        }
        directory = names.get(name_or_directory) if isinstance(name_or_directory, str) else None
        directory = directory or Path(name_or_directory)
        if not (directory / MANIFEST).is_file():
            raise SetupError(
                "bundle_missing",
                f"{directory} holds no {MANIFEST}. Name a bundle's directory, "
                f"or a shipped {task} bundle: {', '.join(sorted(names))}.",
            )
        manifest = read_manifest(directory)
        if manifest.task != task:
            raise SetupError("bundle_invalid", f"{directory} is a {manifest.task} bundle, not a {task} bundle.")
        for file in manifest.files.values():
            if not (directory / file.name).is_file() or compute_sha256(directory / file.name) != file.sha256:
                raise _make_invalid_bundle_error(directory, f"{file.name} is missing or does not match its checksum")
        return cls(directory, manifest)

    @property
    def info(self) -> ModelInfo:
        content = self.manifest.model_dump_json(include={"base_models", "config", "files"})
        version = hashlib.sha256(content.encode()).hexdigest()[:12]
        return ModelInfo(name=self.manifest.name, version=version, trained_on=self.manifest.trained_on)

    def parse_config[Config: BaseModel](self, kind: type[Config]) -> Config:
        try:
            return kind.model_validate(self.manifest.config)
        except ValidationError as error:
            raise _make_invalid_bundle_error(self.directory, _describe_first_problem(error)) from error

    def get_path(self, role: str) -> Path:
        if role not in self.manifest.files:
            raise _make_invalid_bundle_error(self.directory, f"it lists no {role} file")
        return self.directory / self.manifest.files[role].name

    def load_arrays(self, role: str) -> dict[str, NDArray[Any]]:
        return safetensors.numpy.load_file(self.get_path(role))

    def load_reference_audio(self) -> NDArray[np.float32]:
        return np.asarray(self.load_arrays("known")["audio"] / 32768, dtype=np.float32)

    def compute_reference_error(self, outputs: Sequence[Mapping[str, float]]) -> float:
        """The largest difference between the outputs for the reference cases and those at export."""
        cases = zip(self.manifest.known, outputs, strict=True)
        errors = [abs(actual[name] - value) for case, actual in cases for name, value in case.expected.items()]
        return float(np.nan_to_num(errors, nan=np.inf).max(initial=0))


def read_manifest(directory: Path) -> Manifest:
    try:
        fields = json.loads((directory / MANIFEST).read_bytes())
        if isinstance(fields, dict) and fields.get("format_version", 1) not in FORMAT_VERSIONS:
            raise SetupError(
                "bundle_too_new",
                f"{directory} has format version {fields['format_version']}, and this release reads "
                f"versions up to {FORMAT_VERSIONS[-1]}. Upgrade avowal.",
            )
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise _make_invalid_bundle_error(directory, _describe_first_problem(error)) from error
    except ValueError as error:
        raise _make_invalid_bundle_error(directory, f"{MANIFEST} is not JSON") from error


def _describe_first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"


def _make_invalid_bundle_error(directory: Path, reason: str) -> SetupError:
    return SetupError("bundle_invalid", f"The bundle in {directory} is damaged: {reason}. Copy or export it again.")
