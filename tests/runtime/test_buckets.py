from hypothesis import given
from hypothesis import strategies as st

from avowal.runtime.buckets import assign_buckets, list_buckets, split_batch

BUCKETS = list_buckets(3000, 4)


def test_bucket_count_is_small():
    assert sorted({bucket.step_count for bucket in BUCKETS}) == [200, 400, 600, 1000, 1504, 3000]
    assert len(BUCKETS) < 25


@given(st.lists(st.lists(st.integers(1, 3000), min_size=1, max_size=4), max_size=200))
def test_every_clip_is_assigned_once_to_a_listed_bucket_that_holds_it(clips):
    passes = list(assign_buckets(clips, BUCKETS))
    assert sorted(index for _, indices in passes for index in indices) == list(range(len(clips)))
    for bucket, indices in passes:
        assert bucket in BUCKETS
        assert bucket.clip_count / 2 <= len(indices) <= bucket.clip_count
        assert all(len(clips[i]) <= bucket.segment_count and max(clips[i]) <= bucket.step_count for i in indices)


def test_split_batch_prefers_few_passes():
    assert list(split_batch(100, (1, 4, 16, 64))) == [64, 64]
    assert list(split_batch(21, (1, 4, 16, 64))) == [16, 4, 1]
