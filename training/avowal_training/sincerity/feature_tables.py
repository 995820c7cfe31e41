"""Reads precomputed features, one row per clip, from CSV or ARFF."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

import arff
import numpy as np
import pandas as pd

from avowal.audio.clip import Floats
from avowal.errors import InputError
from avowal.formats.tables.reader import read_table
from avowal.formats.tables.rows import Record, Table, normalize_column

# Non-feature columns that openSMILE and DeepSpectrum write. A label used as a feature would be target leakage.
METADATA_COLUMNS = {
    "",
    "class",
    "label",
    "target",
    "frametime",
    "frameindex",
    "start",
    "end",
    "speaker",
    "gender",
    "partition",
}
AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".m4a", ".aiff")


def read_features(path: Path, clips: pd.DataFrame, label_columns: Iterable[str]) -> Floats:
    """In the order of `clips`. Rows are matched by the audio file's name, without its directory or extension."""
    names = [_get_clip_name(audio) for audio in clips.audio]
    if len(set(names)) < len(names):
        raise InputError("names_repeated", f"Two clips share a file name, so the rows of {path} cannot be matched.")
    table = _read_arff(path) if path.suffix.lower() == ".arff" else read_table(path, [])
    all_columns = list(table.column_indices)
    key_candidates = [*all_columns[:3], *all_columns[-3:]]
    key_column = max(
        key_candidates,
        key=lambda column: len({_get_clip_name(row.get_text(column)) for row in table.rows} & set(names)),
    )
    excluded_columns = METADATA_COLUMNS | {key_column, *map(normalize_column, label_columns)}
    feature_columns = [column for column in all_columns if column not in excluded_columns]
    rows = table.parse_rows(
        lambda row: (
            _get_clip_name(row.get_text(key_column)),
            [row.require_number(column) for column in feature_columns],
        )
    )
    vectors = dict(rows)
    if len(vectors) < len(rows):
        raise table.make_error([f"{key_column} has duplicate clip names; provide one row per clip"])
    if missing_names := [name for name in names if name not in vectors]:
        raise table.make_error([f"{len(missing_names)} clips have no row, such as {', '.join(missing_names[:3])}"])
    return np.array([vectors[name] for name in names], dtype=np.float32)


def _get_clip_name(audio: str) -> str:
    path = PureWindowsPath(audio.strip("'"))
    return path.stem if path.suffix.lower() in AUDIO_SUFFIXES else path.name


def _read_arff(path: Path) -> Table:
    try:
        content = arff.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, arff.ArffException) as error:
        raise InputError("table_unreadable", f"Could not read {path}: {error}") from error
    columns = [normalize_column(name) for name, _ in content["attributes"]]
    table = Table(str(path), columns, {name: index for index, name in enumerate(columns)})
    table.add_rows(
        Record(line_number, list(map(str, values))) for line_number, values in enumerate(content["data"], start=1)
    )
    return table
