"""openSMILE's frame descriptors and functionals, both from a single pass.

openSMILE is licensed for non-commercial use, so it is loaded only once a model asks for it.
"""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np

from avowal.audio.clip import SAMPLE_RATE, Floats

SmileSet = Literal["is09", "is10", "compare", "egemaps"]

_CONFIGS: dict[SmileSet, str] = {
    "is09": "is09-13/IS09_emotion.conf",
    "is10": "is09-13/IS10_paraling_compat.conf",
    "compare": "compare/ComParE_2016.conf",
    "egemaps": "egemaps/v02/eGeMAPSv02.conf",
}
# ComParE's functionals are two fifths of its time. The other sets' cost little.
_COMPARE_FRAMES = Path(__file__).with_name("configs") / "compare_frames.conf"
# Added in eGeMAPS v02; the sincerity paper uses the 23 descriptors from before.
_LATER_DESCRIPTORS = ("F2bandwidth", "F3bandwidth")
_FRAMES, _FUNCTIONALS = "extsinklld", "extsinkfunc"


@dataclass(frozen=True)
class Descriptors:
    frames: Floats
    functionals: Floats


def extract_descriptors(samples: Floats, name: SmileSet, frames_only: bool = False) -> Descriptors:
    """With `frames_only` the functionals are empty."""
    frames: list[Floats] = []
    functionals: list[Floats] = []
    # Clipped, because +1.0 would overflow to -32768.
    pcm = np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)
    with _open_instance(name, frames_only) as smile:
        smile.external_sink_set_callback(_FRAMES, lambda row: frames.append(row.copy()))
        if not frames_only:
            smile.external_sink_set_callback(_FUNCTIONALS, lambda row: functionals.append(row.copy()))
        smile.external_audio_source_write_data("extsource", pcm.tobytes())
        smile.external_audio_source_set_eoi("extsource")
        smile.run()
    is_kept = [not column.startswith(_LATER_DESCRIPTORS) for column in _list_columns(name, _FRAMES)]
    return Descriptors(np.stack(frames)[:, is_kept], np.empty(0, np.float32) if frames_only else functionals[0])


def get_functional_names(name: SmileSet) -> list[str]:
    return _list_columns(name, _FUNCTIONALS)


@cache
def _list_columns(name: SmileSet, sink: str) -> list[str]:
    with _open_instance(name) as smile:
        count = smile.external_sink_get_num_elements(sink)
        return [smile.external_sink_get_element_name(sink, index) for index in range(count)]


@contextmanager
def _open_instance(name: SmileSet, frames_only: bool = False) -> Iterator[Any]:
    root = _ensure_ascii_path(_locate_core() / "config")
    config = root / _CONFIGS[name]
    options = {
        "source": root / "shared/standard_external_wave_input.conf.inc",
        "sink": root / "shared/standard_external_data_output_multi.conf.inc",
        "bufferModeRbConf": root / "shared/BufferModeRb.conf.inc",
        "frameModeFunctionalsConf": root / "shared/FrameModeFunctionals.conf.inc",
        "sampleRate": SAMPLE_RATE,
    }
    if name == "compare" and frames_only:
        config = _ensure_ascii_path(_COMPARE_FRAMES.parent) / _COMPARE_FRAMES.name
        options["descriptors"] = root / "compare/ComParE_2016_core.lld.conf.inc"
    smile = _load_binding().OpenSMILE()
    smile.initialize(str(config), options)
    try:
        yield smile
    finally:
        smile.free()


@cache
def _load_binding() -> ModuleType:
    """That one file: importing its package would bring in pandas and pyarrow, 275 MB that serving never uses."""
    spec = spec_from_file_location("opensmile.core.lib", _locate_core() / "lib.py")
    assert spec
    assert spec.loader
    binding = module_from_spec(spec)
    spec.loader.exec_module(binding)
    return binding


@cache
def _locate_core() -> Path:
    return Path(str(distribution("opensmile").locate_file("opensmile/core")))


@cache
def _ensure_ascii_path(directory: Path) -> Path:
    if str(directory).isascii():
        return directory
    # The library takes ASCII paths only, and many home directories are not.
    temporary_directory = tempfile.mkdtemp(prefix="avowal-")
    atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
    return shutil.copytree(directory, Path(temporary_directory) / "config")
