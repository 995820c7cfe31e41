"""Download errors, with the hub's client mocked."""

import httpx
import pytest
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError, RepositoryNotFoundError

from avowal.bundles import hub
from avowal.errors import SetupError
from avowal.settings import RuntimeOptions
from avowal.tasks.asr.predictor import load_speech_recognizer


def make_http_error(status):
    response = httpx.Response(status, request=httpx.Request("HEAD", "http://127.0.0.1/model"))
    return RepositoryNotFoundError(f"HTTP {status}", response=response)


def make_wrapped_error(cause):
    """The hub's client raises this type if a file's metadata request fails and the file is not cached."""
    error = LocalEntryNotFoundError("The file is not cached.")
    error.__cause__ = cause
    return error


@pytest.fixture
def fail_downloads(monkeypatch):
    def set_error(error):
        def raise_error(*arguments, **options):
            raise error

        monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_error)
        monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments, **options: None)

    return set_error


@pytest.mark.parametrize(
    ("download_error", "expected_code"),
    [
        (make_http_error(404), "model_not_found"),
        (make_http_error(401), "model_not_found"),
        (make_wrapped_error(make_http_error(403)), "model_not_found"),
        (HFValidationError("The repository id is invalid."), "model_not_found"),
        (make_wrapped_error(make_http_error(503)), "hub_unreachable"),
        (make_wrapped_error(httpx.ConnectError("Name resolution failed.")), "hub_unreachable"),
        (OSError(), "hub_unreachable"),
    ],
    ids=["404", "401", "wrapped 403", "invalid name", "wrapped 503", "offline", "os error"],
)
def test_wrong_name_and_unreachable_hub_have_different_codes(fail_downloads, tmp_path, download_error, expected_code):
    fail_downloads(download_error)
    with pytest.raises(SetupError) as error:
        load_speech_recognizer("openai/whisper-typo", RuntimeOptions(cache_dir=tmp_path))
    assert error.value.code == expected_code
    assert "openai/whisper-typo" in error.value.detail
    assert ("--base-models" in error.value.detail) == (expected_code == "hub_unreachable")
    assert list(tmp_path.iterdir()) == []


def test_unreachable_hub_lists_the_files_of_every_model(fail_downloads):
    fail_downloads(OSError())
    models = {
        name: hub.PinnedModel(name=f"owner/{name}", revision="abc", checksums=dict.fromkeys(hub.WEIGHT_FILES, ""))
        for name in ("text", "audio")
    }
    with pytest.raises(SetupError) as error:
        hub.fetch_models(models, None)
    for name in models:
        assert f"DIR/{name}/" in error.value.detail
        assert all(f"owner/{name}/resolve/abc/{file}" in error.value.detail for file in hub.WEIGHT_FILES)
