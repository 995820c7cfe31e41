"""Locates pretrained base models, on the Hugging Face hub or in a directory that the user names."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from avowal.errors import SetupError
from avowal.files import compute_sha256

WEIGHT_FILES = ("config.json", "model.safetensors")
TOKENIZER_FILE = "tokenizer.json"
MAX_ETAG_TIMEOUT_SECONDS = 86_400
# The hub does not distinguish a private repository from one that does not exist.
_NOT_FOUND_STATUSES = (401, 403, 404)


class PinnedModel(BaseModel, frozen=True):
    """A base model at an exact revision, with the checksum of each file."""

    name: str
    revision: str
    checksums: dict[str, str]

    @property
    def short_name(self) -> str:
        return self.name.rsplit("/", 1)[-1]

    @property
    def content_hash(self) -> str:
        return hashlib.sha256(repr(sorted(self.checksums.items())).encode()).hexdigest()[:12]

    def get_url(self, file: str) -> str:
        return f"https://huggingface.co/{self.name}/resolve/{self.revision}/{file}"


def pin_model(name: str, files: Sequence[str], base_models: Path | None) -> PinnedModel:
    unpinned = PinnedModel(name=name, revision="main", checksums=dict.fromkeys(files, ""))
    [directory] = _locate_models([unpinned], base_models)
    # The hub's cache names a snapshot after its commit.
    revision = "main" if base_models else directory.name
    return PinnedModel(name=name, revision=revision, checksums={f: compute_sha256(directory / f) for f in files})


def fetch_models(models: Mapping[str, PinnedModel], base_models: Path | None) -> dict[str, Path]:
    """The directory that holds each model's files, with their checksums verified."""
    directories = _locate_models(list(models.values()), base_models)
    for model, directory in zip(models.values(), directories, strict=True):
        for file, checksum in model.checksums.items():
            if compute_sha256(directory / file) != checksum:
                raise SetupError(
                    "base_model_differs",
                    f"{directory / file} does not have the pinned checksum. "
                    f"Delete it and download {model.get_url(file)} again.",
                )
    return dict(zip(models, directories, strict=True))


def _locate_models(models: Sequence[PinnedModel], base_models: Path | None) -> list[Path]:
    if not base_models:
        return [_download_model(model, models) for model in models]
    if not all((base_models / model.short_name / file).is_file() for model in models for file in model.checksums):
        raise SetupError("base_model_missing", f"Base models are missing. Download:{_list_files(models, base_models)}")
    return [base_models / model.short_name for model in models]


def _download_model(model: PinnedModel, required_models: Sequence[PinnedModel]) -> Path:
    # Imported here: a start from a warm cache has no use for it.
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    # A mirror's setup may ask for a timeout of years, which overflows in the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_ETAG_TIMEOUT_SECONDS)
    try:
        # For a branch name, a download contacts the hub even if every file is cached.
        paths = [try_to_load_from_cache(model.name, file, revision=model.revision) for file in model.checksums]
        if not all(isinstance(path, str) for path in paths):
            paths = [hf_hub_download(model.name, file, revision=model.revision) for file in model.checksums]
    except Exception as error:
        responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
        status = next((response.status_code for response in responses if response is not None), None)
        if isinstance(error, HFValidationError) or status in _NOT_FOUND_STATUSES:
            raise SetupError(
                "model_not_found",
                f"The hub has no accessible model named {model.name!r} with the files {', '.join(model.checksums)}"
                f"{f' (HTTP {status})' if status else ''}. Check the name, as in openai/whisper-small.",
            ) from error
        raise SetupError(
            "hub_unreachable",
            f"Could not download from the Hugging Face hub ({type(error).__name__}). On a machine that reaches it, "
            f"download:{_list_files(required_models, 'DIR')}\nDIR is any directory. "
            "Then start again with --base-models DIR.",
        ) from error
    return Path(str(paths[0])).parent


def _list_files(models: Sequence[PinnedModel], directory: Path | str) -> str:
    return "".join(
        f"\n  into {directory}/{model.short_name}/"
        + "".join(f"\n    {model.get_url(file)}" for file in model.checksums)
        for model in models
    )
