"""Users' training manifests: listeners, duplicates, time ranges and shared speakers."""

import numpy as np
import pytest

from avowal.errors import InputError
from avowal.tasks.belief.spec import NetworkSpec
from avowal_training.belief.manifest import open_manifest, read_examples
from avowal_training.manifests import read_clip
from avowal_training.sincerity.corpus import ColumnOptions, read_corpora
from avowal_training.sincerity.splits import assign_speaker_folds
from support import encode_wav, make_voiced_signal, write_apology_clips, write_csv, write_rated_clips

SPEC = NetworkSpec()


def read_belief_manifest(directory, header, rows):
    return read_examples(open_manifest(write_csv(directory / "in.csv", header, rows)), SPEC, lambda *_: None)


def test_listener_ratings_are_averaged(tmp_path):
    clips = write_rated_clips(tmp_path, 10)
    rows = [(name, text, rating + offset, offset, "NA") for offset in (-1, 0, 0.4) for name, text, rating in clips]
    examples = read_belief_manifest(tmp_path, "audio,transcript,rating,listener,proposition", rows)
    assert [example.rating for example in examples] == pytest.approx([rating - 0.2 for *_, rating in clips])
    assert {example.proposition for example in examples} == {None}


def test_duplicate_with_different_format_and_gain_is_rejected(tmp_path):
    rows = [*write_rated_clips(tmp_path, 10), ("copy.flac", "other words", 1)]
    (tmp_path / "copy.flac").write_bytes(
        encode_wav(0.5 * read_clip(tmp_path / "3.wav", SPEC.conditioning).samples, kind="FLAC")
    )
    with pytest.raises(InputError, match=r"line 12: copy\.flac has the same audio as 3\.wav on line 5"):
        read_belief_manifest(tmp_path, "audio,transcript,rating", rows)


def test_start_end_and_channel_select_audio_segment(tmp_path):
    call = np.column_stack([make_voiced_signal(130, 120), make_voiced_signal(130, 200, seed=1)])
    (tmp_path / "call.wav").write_bytes(encode_wav(call))
    rows = [("call.wav", "yes", 1, 10 * index, 10.1 * index + 1, index % 2) for index in reversed(range(12))]
    example = read_belief_manifest(tmp_path, "audio,transcript,rating,start,end,channel", rows)[-2]
    assert example.name == "call.wav#t=10,11.1&channel=1"
    np.testing.assert_allclose(read_clip(example.audio, SPEC.conditioning).samples, call[160_000:177_600, 1], atol=1e-4)


def test_misspelled_group_column_is_rejected(tmp_path):
    with pytest.raises(InputError, match="named groups and none named group"):
        read_belief_manifest(tmp_path, "audio,transcript,rating,groups", [("a.wav", "yes", 1, "g")])


def test_sincerity_label_is_listener_majority_or_thresholded_mean(tmp_path):
    clips, votes = write_apology_clips(tmp_path, 1, 3), [(1, 1, 0), (0, 0, 1), (0, 1)]
    rows = [
        (clip[0], vote, "Ann", index)
        for clip, labels in zip(clips, votes, strict=True)
        for index, vote in enumerate(labels)
    ]
    manifest = write_csv(tmp_path / "in.csv", "audio,label,speaker,rater", rows)
    assert list(read_corpora([manifest], ColumnOptions()).sincere) == [True, False]
    assert list(read_corpora([manifest], ColumnOptions(threshold=0.5)).sincere) == [True, False, True]
    with pytest.raises(InputError, match="as many sincere labels"):
        read_corpora([write_csv(tmp_path / "in.csv", "audio,label,speaker,n", rows)], ColumnOptions())


def test_speaker_in_two_manifests_has_one_fold(tmp_path):
    rows = write_apology_clips(tmp_path, 5, 6)
    first_rows = [row for index, row in enumerate(rows) if index % 6 < 2]
    # Different clip counts and letter case would change the order of speaker assignment.
    second_rows = [
        (*row[:2], row[2].upper(), row[3]) for index, row in enumerate(rows) if 2 <= index % 6 < 3 + index // 6
    ]
    manifests = [
        write_csv(tmp_path / f"{index}.csv", "audio,label,speaker,gender", table)
        for index, table in enumerate([first_rows, second_rows])
    ]
    clips = read_corpora(manifests, ColumnOptions())
    assert list(clips.assign(fold=assign_speaker_folds(clips)).groupby("speaker").fold.nunique()) == [1] * 5
    with pytest.raises(InputError, match=r"same audio as 0\.wav on line 2 of .*0\.csv"):
        read_corpora([manifests[0], write_csv(tmp_path / "2.csv", "audio,label,speaker,gender", rows)], ColumnOptions())
