"""The forms that a file or audio takes in Python, each converted to a seekable binary file."""

import io
import os
import shutil
import tempfile
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from avowal.errors import InputError

# A path, a file's content, or an open file.
File = str | os.PathLike[str] | bytes | IO[bytes] | IO[str]
# An array is shaped (time,), (time, channels) or (channels, time).
Audio = File | NDArray[Any]
MAX_CHANNELS = 16


@contextmanager
def open_binary(source: Audio, sample_rate: int | None = None) -> Iterator[BinaryIO]:
    """An open file is read from its start if it can seek, and is left open."""
    if isinstance(source, np.ndarray):
        source = encode_wav(source, sample_rate)
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif isinstance(source, str | os.PathLike):
        with _open_path(source) as file:
            yield file
    elif not hasattr(source, "read") or getattr(source, "closed", False) or isinstance(source.read(0), str):
        detail = "Pass a path, bytes, a file that is open in binary mode or, for audio, a NumPy array"
        raise InputError("file_unreadable", f"Could not read this {type(source).__name__}. {detail}.")
    elif hasattr(source, "seekable") and source.seekable():
        source.seek(0)
        yield cast(BinaryIO, source)
    else:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(cast(BinaryIO, source), copy)
            copy.seek(0)
            yield copy


def read_transcript_bytes(source: File) -> bytes:
    """A string is a path, unless it can only be the transcript itself."""
    if isinstance(source, io.TextIOBase):
        if source.seekable():
            source.seek(0)
        return source.read().encode(errors="replace")
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110 - pathlib raises on an overlong name
        has_suffix = Path(source).suffix[1:].isalnum()
        if "\n" in source or (" " in source and not has_suffix):
            return source.encode(errors="replace")
    with open_binary(source) as file:
        return file.read()


def read_speakers(source: int | File | None) -> bytes | None:
    """Their number as text, or the content of an RTTM file."""
    if isinstance(source, int | np.integer) or (isinstance(source, str) and source.strip().isdecimal()):
        return str(source).encode()
    return None if source is None else read_transcript_bytes(source)


def read_clip_transcript_bytes(source: File) -> bytes:
    """A string is the transcript itself."""
    return source.encode(errors="replace") if isinstance(source, str) else read_transcript_bytes(source)


def get_file_name(source: Audio | None) -> str:
    """The name without its directory; empty if `source` has none."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "")
    return Path(name).name.encode(errors="replace").decode() if isinstance(name, str | os.PathLike) else ""


def encode_wav(samples: NDArray[Any], sample_rate: int | None) -> bytes:
    if not sample_rate or sample_rate < 0:
        raise InputError("sample_rate_missing", "An array of samples needs its sample_rate, in hertz.")
    is_real = samples.dtype.kind in "iuf"
    if not (is_real and samples.ndim in (1, 2) and samples.size and np.isfinite(samples).all()):
        raise InputError("array_invalid", "The samples must be finite real numbers, in one or two dimensions.")
    channels = np.column_stack([samples.T if len(samples) < samples.shape[-1] else samples]).astype(np.float64)
    if channels.shape[1] > MAX_CHANNELS:
        raise InputError("array_invalid", f"The shape {samples.shape} has more than {MAX_CHANNELS} channels.")
    if samples.dtype.kind == "u":
        channels -= np.round(channels.mean(axis=0))
    channels *= (2**31 - 1) / max(_get_full_scale(samples), np.abs(channels).max())
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((channels.shape[1], 4, int(sample_rate), 0, "NONE", ""))
        file.writeframes(channels.astype("<i4").tobytes())
    return content.getvalue()


def _get_full_scale(samples: NDArray[Any]) -> int:
    """The level decides only whether the audio is silent."""
    if samples.dtype.kind == "f":
        return 1
    if samples.dtype.itemsize <= 2:
        return int(2 ** (8 * samples.dtype.itemsize - 1))
    # A wide array holds either 16-bit values, or left-justified ones whose low byte is zero.
    return 2**15 if (samples % 256).any() else 2**31


def _open_path(path: str | os.PathLike[str]) -> BinaryIO:
    try:
        return Path(path).open("rb")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError("file_unreadable", f"Could not read {os.fspath(path)[:500]}: {cause}.") from error
