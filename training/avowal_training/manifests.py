"""Loads and checks the audio of users' manifests, for both tasks."""

import atexit
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from avowal.audio.clip import SAMPLE_RATE, AudioNormalization, Clip, Floats
from avowal.audio.decode import AudioStreamReader, decode, read_whole_clip
from avowal.audio.segments import Segment, read_segments
from avowal.audio.sources import encode_wav, open_binary
from avowal.errors import InputError, escape_surrogates
from avowal.formats.tables.manifest import Manifest
from avowal.formats.tables.rows import Row, Table
from avowal.settings import Limits

# Equal-length clips with at least this correlation are duplicates, regardless of container, bit depth or gain.
MIN_DUPLICATE_CORRELATION = 0.999
SIGNATURE_SAMPLES = 512
_LISTENER_COLUMN = re.compile(r"listener|rater|annotator|judge|participant|worker|coder|respondent")


@dataclass(frozen=True)
class ManifestClip:
    # A file that contains exactly this clip.
    path: Path
    # The clip's identifier in result files.
    name: str
    # The location of its first occurrence, for error messages.
    location: str
    # An earlier clip with the same audio under another name, or in another manifest.
    original: ManifestClip | None = None

    def make_repeated_error(self, earlier_location: str) -> InputError:
        relation = f"has the same audio as {self.original.name}" if self.original else "is already"
        return InputError("audio_repeated", f"{self.name} {relation} on {earlier_location}")


class ClipLoader:
    """Validates audio as the service does, and detects duplicates, which could leak across folds."""

    def __init__(self, normalization: AudioNormalization) -> None:
        self._normalization = normalization
        self._signatures: dict[int, list[tuple[Floats, ManifestClip, str]]] = defaultdict(list)

    def load_manifest(self, manifest: Manifest) -> Callable[[Row], ManifestClip]:
        """Decodes each file once. The returned function returns a row's clip, or raises the row's error."""
        first_rows: dict[Path, dict[Segment, Row]] = defaultdict(dict)
        for row in manifest.table.rows:
            with suppress(InputError):
                path, segment = manifest.read_segment(row)
                first_rows[path.resolve()].setdefault(segment, row)
        clips: dict[tuple[Path, Segment], ManifestClip | InputError] = {}
        for path, rows in first_rows.items():
            for segment, audio, is_whole_file in self._decode_segments(path, list(rows)):
                try:
                    if isinstance(audio, InputError):
                        raise audio
                    self._normalization.apply(audio)
                except InputError as error:
                    clips[path, segment] = error
                    continue
                name = rows[segment].require_text(manifest.audio_column).replace("\\", "/") + _format_segment_suffix(
                    segment
                )
                clip_path = path if is_whole_file else _write_temporary_clip(audio)
                clips[path, segment] = self._register_clip(
                    audio, clip_path, name, manifest.table.name, rows[segment].line
                )

        def get_clip(row: Row) -> ManifestClip:
            path, segment = manifest.read_segment(row)
            if isinstance(clip := clips[path.resolve(), segment], InputError):
                raise clip
            return clip

        return get_clip

    def _decode_segments(
        self, path: Path, segments: list[Segment]
    ) -> Iterator[tuple[Segment, Clip | InputError, bool]]:
        """Each segment with its audio, and whether the file's checksum identifies that audio in `runs/`."""
        limits = Limits(max_clip_seconds=self._normalization.max_seconds)
        ranges = sorted((segment for segment in segments if segment.has_range), key=lambda segment: segment.start)
        for segment, audio in zip(ranges, read_segments(path, ranges, limits) if ranges else (), strict=True):
            yield segment, audio, False
        for segment in (segment for segment in segments if not segment.has_range):
            try:
                with open_binary(path) as file:
                    audio = read_whole_clip(reader := AudioStreamReader(file, limits.max_clip_seconds), segment.channel)
            except InputError as error:
                yield segment, error, False
            else:
                is_unselected = segment.channel is None or reader.channel_count == 1
                yield segment, audio, is_unselected and not reader.track_index

    def _register_clip(self, audio: Clip, path: Path, name: str, table_name: str, line: int) -> ManifestClip:
        signature = audio.samples[np.linspace(0, len(audio.samples) - 1, SIGNATURE_SAMPLES, dtype=int)]
        signature = signature - signature.mean()
        signature /= np.linalg.norm(signature) + 1e-20
        same_length_signatures = self._signatures[len(audio.samples)]
        for other_signature, original, other_table_name in same_length_signatures:
            if abs(signature @ other_signature) >= MIN_DUPLICATE_CORRELATION:
                location = original.location + f" of {other_table_name}" * (other_table_name != table_name)
                return ManifestClip(path, name, f"line {line}", ManifestClip(original.path, original.name, location))
        same_length_signatures.append((signature, clip := ManifestClip(path, name, f"line {line}"), table_name))
        return clip


def has_listener_column(table: Table) -> bool:
    return any(map(_LISTENER_COLUMN.search, table.column_indices))


def read_clip(path: Path, normalization: AudioNormalization) -> Clip:
    return decode(path.read_bytes(), normalization.max_seconds)


def get_corpus_name(manifest_path: Path) -> str:
    return escape_surrogates(
        manifest_path.resolve().parent.name if manifest_path.stem.lower() == "manifest" else manifest_path.stem
    )


def _format_segment_suffix(segment: Segment) -> str:
    end = "" if segment.end is None else f",{segment.end:.10g}"
    parts = [f"t={segment.start:.10g}{end}"] * segment.has_range
    parts += [f"channel={segment.channel}"] * (segment.channel is not None)
    return "#" * bool(parts) + "&".join(parts)


def _write_temporary_clip(audio: Clip) -> Path:
    with tempfile.NamedTemporaryFile(suffix=".wav", dir=_get_temporary_directory(), delete=False) as file:
        file.write(encode_wav(audio.samples, SAMPLE_RATE))
    return Path(file.name)


@cache
def _get_temporary_directory() -> str:
    directory = tempfile.mkdtemp(prefix="avowal-clips-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory
