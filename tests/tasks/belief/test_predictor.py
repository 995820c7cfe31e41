"""Loading, int8 and the self-test, on a tiny trained bundle."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from avowal.bundles.bundle import Bundle
from avowal.errors import SetupError
from avowal.runtime.onnx import OnnxRuntime
from avowal.runtime.selection import uses_gpu
from avowal.settings import Device
from avowal.tasks.belief.predictor import load_belief_predictor
from avowal.tasks.belief.preprocess import BeliefRequest
from support import make_random_text, make_voiced_clip


@pytest.fixture
def bundle_copy(tiny_belief_bundle, tmp_path):
    return shutil.copytree(tiny_belief_bundle, tmp_path / "copy")


def edit_manifest(directory, edit):
    manifest = json.loads((directory / "manifest.json").read_text())
    edit(manifest)
    (directory / "manifest.json").write_text(json.dumps(manifest))


def test_int8_result_does_not_depend_on_its_batch(tiny_belief_bundle, options):
    requests = [
        BeliefRequest(make_voiced_clip(seconds, 90 + 4 * seconds), make_random_text(index, index + 1))
        for index, seconds in enumerate([0.25, 45, 3.01])
    ]
    with closing(load_belief_predictor(tiny_belief_bundle, options)) as predictor:
        assert "int8" in predictor.runtime.description
        expected = [predictor.predict([request])[0] for request in requests]
        assert predictor.predict(requests) == expected
    assert np.ptp([result.belief for result in expected]) > 0.05


def test_inaccurate_int8_falls_back_to_float32(tiny_belief_bundle, options, monkeypatch):
    load_head = OnnxRuntime.load_head

    def load_biased_head(runtime, source):
        apply_head, input_width = load_head(runtime, source)
        return lambda rows: apply_head(rows) + runtime.is_reduced_precision, input_width

    monkeypatch.setattr(OnnxRuntime, "load_head", load_biased_head)
    with closing(load_belief_predictor(tiny_belief_bundle, options)) as predictor:
        assert "float32" in predictor.runtime.description


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda manifest: manifest["known"][0]["expected"].update(belief=9), "known_output_differs"),
        (lambda manifest: manifest.update(format_version=4), "bundle_too_new"),
        (lambda manifest: manifest.pop("config"), "bundle_invalid"),
        (lambda manifest: manifest["files"]["weights"].update(name="../weights"), "bundle_invalid"),
        (lambda manifest: manifest["files"]["weights"].update(sha256="0"), "bundle_invalid"),
        (
            lambda manifest: manifest["base_models"]["text"]["checksums"].update({"config.json": "0"}),
            "base_model_differs",
        ),
    ],
)
def test_invalid_bundle_is_not_loaded(bundle_copy, options, edit, code):
    edit_manifest(bundle_copy, edit)
    with pytest.raises(SetupError) as error:
        load_belief_predictor(bundle_copy, options)
    assert error.value.code == code


def test_bundle_for_the_other_task_is_rejected(tiny_belief_bundle):
    with pytest.raises(SetupError, match="not a sincerity bundle"):
        Bundle.open("sincerity", tiny_belief_bundle)


def test_unreachable_hub_error_lists_urls_and_directories(tiny_belief_bundle, options, tmp_path, monkeypatch):
    def fail_download(*_, **__):
        raise OSError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail_download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    with pytest.raises(SetupError) as error:
        load_belief_predictor(
            tiny_belief_bundle, options.model_copy(update={"base_models": None, "cache_dir": tmp_path})
        )
    for expected in (
        "bert-base-uncased/resolve/main/model.safetensors",
        "whisper-base/resolve",
        "DIR/whisper-base/",
        "--base-models",
    ):
        assert expected in error.value.detail


@pytest.mark.skipif(uses_gpu(Device.AUTO), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_an_error(tiny_belief_bundle, options):
    with pytest.raises(SetupError, match="finds no GPU"):
        load_belief_predictor(tiny_belief_bundle, options.model_copy(update={"device": Device.CUDA}))
