"""Reads a sincerity corpus from its label table."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import pandas as pd

from avowal.errors import InputError
from avowal.formats.tables.manifest import Manifest
from avowal.formats.tables.rows import Row, normalize_column
from avowal.tasks.sincerity.spec import Preprocessing
from avowal_training.manifests import ClipLoader, get_corpus_name, has_listener_column

PARTITIONS = ("train", "validation", "test")
_LABEL_ALIASES = dict.fromkeys(["s", "sincere", "1", "1.0", "yes", "true"], True) | dict.fromkeys(
    ["ns", "not_sincere", "notsincere", "non_sincere", "insincere", "sarcastic", "0", "0.0", "no", "false"], False
)
_GENDER_ALIASES = dict.fromkeys(["m", "male", "man", "men"], "M") | dict.fromkeys(
    ["f", "female", "w", "woman", "women"], "F"
)
_PARTITION_ALIASES = (
    dict.fromkeys(["train", "training"], "train")
    | dict.fromkeys(["val", "val.", "valid", "validation", "dev", "devel", "development"], "validation")
    | dict.fromkeys(["test", "testing"], "test")
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ColumnOptions:
    audio: str = "audio"
    label: str = "label"
    speaker: str = "speaker"
    gender: str = "gender"
    # None ignores any partitions.
    partition: str | None = "partition"
    # If set, labels are ratings, and a rating of at least `threshold` is sincere.
    threshold: float | None = None
    sheet: str | None = None


def read_corpora(manifest_paths: Sequence[Path], columns: ColumnOptions) -> pd.DataFrame:
    """Columns: corpus, audio (as written), path, sincere, speaker, gender and partition (both may be empty)."""
    loader = ClipLoader(Preprocessing().opensmile)
    # Speaker names are case-insensitive across manifests, so that "Ann" and "ann" are in the same split.
    canonical_speakers: dict[str, str] = {}
    return pd.concat(
        [_read_corpus(path, columns, loader, canonical_speakers) for path in manifest_paths], ignore_index=True
    )


def _read_corpus(
    path: Path, columns: ColumnOptions, loader: ClipLoader, canonical_speakers: dict[str, str]
) -> pd.DataFrame:
    # An optional column is required if the user named it explicitly.
    optional_columns = {"gender": columns.gender} | ({"partition": columns.partition} if columns.partition else {})
    explicit_columns = [name for default, name in optional_columns.items() if name != default]
    manifest = Manifest(
        path,
        columns.audio,
        [columns.label, columns.speaker, *explicit_columns],
        list(optional_columns.values()),
        columns.sheet,
    )
    table, get_clip = manifest.table, loader.load_manifest(manifest)
    partition_column = table.find_column([columns.partition or ""])
    labels_by_clip: dict[Path, tuple[dict[str, str], list[float]]] = {}

    def add_row(row: Row) -> None:
        speaker, label = row.require_text(columns.speaker), _read_label(row, columns)
        clip = get_clip(row)
        if clip.original:
            raise clip.make_repeated_error(clip.original.location)
        fields = {
            "audio": clip.name,
            "speaker": canonical_speakers.setdefault(speaker.casefold(), speaker),
            "gender": _GENDER_ALIASES.get(row.get_text(columns.gender).casefold(), ""),
            "partition": _read_partition(row, partition_column) if partition_column else "",
        }
        first_fields, labels = labels_by_clip.setdefault(clip.path, (fields, []))
        if conflicting_fields := [name for name in ("speaker", "partition") if first_fields[name] != fields[name]]:
            raise clip.make_repeated_error(f"{clip.location}, with another {conflicting_fields[0]}")
        labels.append(label)

    table.parse_rows(add_row)
    if len(labels_by_clip) < len(table.rows):
        log.info("Averaged %d labels into %d clips.", len(table.rows), len(labels_by_clip))
    clips = pd.DataFrame(
        {"corpus": get_corpus_name(path), **fields, "path": clip_path, "rating": fmean(labels)}
        for clip_path, (fields, labels) in labels_by_clip.items()
    )
    if columns.threshold is None and (tied_clips := list(clips.audio[clips.rating == 0.5])):
        cause = f"{len(tied_clips)} clips have as many sincere labels as not_sincere ones: {', '.join(tied_clips[:10])}"
        if not has_listener_column(table):
            raise table.make_error([cause])
        log.warning("%s. They are excluded.", cause)
        clips = clips[clips.rating != 0.5]
    clips = clips.assign(sincere=clips.rating >= (0.5 if columns.threshold is None else columns.threshold))
    problems = [
        f"speaker {speaker} is in more than one partition: {', '.join(sorted(set(partitions)))}"
        for speaker, partitions in clips.groupby("speaker").partition
        if partitions.nunique() > 1
    ]
    if clips.sincere.nunique() < 2:
        problems.append("every clip has the same label")
    if problems:
        raise table.make_error(problems)
    return clips.drop(columns="rating")


def _read_label(row: Row, columns: ColumnOptions) -> float:
    if columns.threshold is not None:
        return row.require_number(columns.label)
    text = row.require_text(columns.label)
    if normalize_column(text) not in _LABEL_ALIASES or text.startswith("-"):
        raise InputError(
            "label_unknown",
            f"{columns.label} is {text!r}; write S or NS, 1 or 0, sincere or not_sincere, "
            "or give --threshold for ratings",
        )
    return _LABEL_ALIASES[normalize_column(text)]


def _read_partition(row: Row, column: str) -> str:
    if row.require_text(column).casefold() not in _PARTITION_ALIASES:
        raise InputError(
            "partition_unknown", f"{column} is {row.require_text(column)!r}; write train, validation or test"
        )
    return _PARTITION_ALIASES[row.require_text(column).casefold()]
