"""Chooses the device and the precision: the fastest runtime on which a model passes its self-test."""

import ctypes
import logging
import sys
from collections.abc import Callable, Iterator
from typing import Protocol

from avowal.errors import SetupError
from avowal.runtime.base import Runtime
from avowal.settings import Device, RuntimeOptions

log = logging.getLogger(__name__)


class SelfTestable(Protocol):
    def find_self_test_failure(self) -> str | None: ...


def uses_gpu(device: Device) -> bool:
    # Without the driver there is no GPU, and no reason to spend seconds importing torch.
    if device == Device.CPU or (device == Device.AUTO and not _has_nvidia_driver()):
        return False
    import torch

    if device == Device.CUDA and not torch.cuda.is_available():
        raise SetupError(
            "no_gpu", "The device is cuda, but torch finds no GPU. Install a CUDA build, or use --device cpu."
        )
    return torch.cuda.is_available()


def select_first_passing[Model: SelfTestable](build: Callable[[Runtime], Model], options: RuntimeOptions) -> Model:
    failure = None
    for runtime in _create_runtimes(options):
        try:
            model = build(runtime)
            if not (failure := model.find_self_test_failure()):
                return model
        except BaseException:
            runtime.close()
            raise
        log.warning("%s", failure)
        runtime.close()
    raise SetupError(
        "known_output_differs",
        f"{failure} It is not served. Reinstall with the versions in requirements.lock, or export the bundle again.",
    )


def _create_runtimes(options: RuntimeOptions) -> Iterator[Runtime]:
    """Fastest first, and lazily: a fallback may take a minute to compile."""
    if uses_gpu(options.device):
        import torch

        from avowal.runtime.torch import TorchRuntime

        yield TorchRuntime(options, "cuda", torch.float16)
        yield TorchRuntime(options, "cuda", torch.float32, use_graphs=False)
    else:
        from avowal.runtime.onnx import OnnxRuntime

        yield (runtime := OnnxRuntime(options, allow_int8=True))
        if runtime.is_reduced_precision:
            yield OnnxRuntime(options, allow_int8=False)


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
