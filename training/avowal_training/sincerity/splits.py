"""Speaker-independent splits: no speaker is in both the training and the test set."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from avowal.errors import InputError
from avowal_training.sincerity.corpus import PARTITIONS

FOLD_COUNT = 5
MIN_SPEAKER_COUNT = 3


def assign_speaker_groups(clips: pd.DataFrame, group_count: int) -> NDArray[np.int64]:
    """Returns each clip's group. Within each corpus, groups are balanced by gender, then by size.

    A speaker who occurs in several corpora has one group.
    """
    group_by_speaker: dict[object, int] = {}
    for _, corpus in clips.groupby("corpus"):
        sizes = pd.DataFrame(0, index=range(group_count), columns=corpus.gender.unique())
        speakers = sorted(corpus.groupby("speaker"), key=lambda item: (item[0] not in group_by_speaker, -len(item[1])))
        for speaker, speaker_clips in speakers:
            gender = speaker_clips.gender.iloc[0]
            group = group_by_speaker.setdefault(speaker, int(np.lexsort((sizes.sum(axis=1), sizes[gender]))[0]))
            sizes.loc[group, gender] += len(speaker_clips)
    return np.asarray(clips.speaker.map(group_by_speaker), dtype=np.int64)


def assign_speaker_folds(clips: pd.DataFrame) -> NDArray[np.int64]:
    _require_speakers(clips)
    folds = assign_speaker_groups(clips, min(FOLD_COUNT, clips.groupby("corpus").speaker.nunique().max()))
    # Nested cross-validation trains on all but two folds.
    for label, label_clips in clips.groupby("sincere"):
        if len(set(folds[label_clips.index])) < MIN_SPEAKER_COUNT:
            raise InputError(
                "class_too_rare",
                f"Too few speakers have {'sincere' if label else 'not_sincere'} clips to hold some out. "
                f"Each label needs at least {MIN_SPEAKER_COUNT}, in different folds.",
            )
    return folds


def assign_partitions(clips: pd.DataFrame) -> pd.DataFrame:
    """Keeps the manifest's partitions if it has any; otherwise splits by speaker."""
    if not clips.partition.any():
        _require_speakers(clips)
        clips = clips.assign(partition=np.array(PARTITIONS)[assign_speaker_groups(clips, len(PARTITIONS))])
    if incomplete_partitions := find_incomplete_partitions(clips):
        raise InputError(
            "partition_one_class",
            f"Each partition needs both labels, and these lack one: {', '.join(incomplete_partitions)}.",
        )
    return clips


def find_incomplete_partitions(clips: pd.DataFrame) -> list[str]:
    return [name for name in PARTITIONS if clips.sincere[clips.partition == name].nunique() < 2]


def _require_speakers(clips: pd.DataFrame) -> None:
    if (speaker_count := clips.groupby("corpus").speaker.nunique().max()) < MIN_SPEAKER_COUNT:
        raise InputError(
            "too_few_speakers",
            f"Holding speakers out needs at least {MIN_SPEAKER_COUNT}, and there are {speaker_count}.",
        )
