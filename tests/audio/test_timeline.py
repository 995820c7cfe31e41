"""Timestamps, tracks and time ranges, in generated containers."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.decode import AudioStreamReader, decode
from avowal.audio.segments import Segment, read_segments
from avowal.settings import Limits
from support import encode_wav, make_voiced_signal

# Twenty seconds of silence, then one of signal.
SAMPLES = np.concatenate([np.zeros(20 * SAMPLE_RATE, np.float32), make_voiced_signal(1)])


def mux_tracks(container_format, tracks, map_time=lambda seconds: seconds, default_index=None):
    content = io.BytesIO()
    with av.open(content, "w", format=container_format) as output:
        streams = [output.add_stream("aac", rate=SAMPLE_RATE, layout="mono") for _ in tracks]
        if default_index is not None:
            streams[default_index].disposition = Disposition.default
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, 0, Fraction(1, SAMPLE_RATE)
            for packet in [*stream.encode(frame), *stream.encode(None)]:
                packet.pts = packet.dts = round(map_time(packet.pts / SAMPLE_RATE) * SAMPLE_RATE)
                output.mux(packet)
    return content.getvalue()


def find_onsets(content):
    samples = np.concatenate(list(AudioStreamReader(io.BytesIO(content), 3600, fill_gaps=True)))[:, 0]
    loud_indices = np.flatnonzero(np.abs(samples) > 0.05)
    return list(loud_indices[np.diff(loud_indices, prepend=-SAMPLE_RATE) >= SAMPLE_RATE] / SAMPLE_RATE)


@pytest.mark.parametrize(
    ("container_format", "map_time", "expected"),
    [
        ("matroska", lambda seconds: 0.95 * seconds, 19),
        ("mp4", lambda seconds: 0.95 * seconds, 19),
        ("matroska", lambda seconds: seconds + 30 * (seconds > 5), 50),
        ("mpegts", lambda seconds: seconds + 3 * (seconds > 5), 23),
        ("mpegts", lambda seconds: seconds + 20_000 * (seconds > 5), 20),
    ],
    ids=["mkv overlap", "mp4 overlap", "mkv gap", "ts gap", "ts clock jump"],
)
def test_sample_positions_follow_container_timestamps(container_format, map_time, expected):
    assert find_onsets(mux_tracks(container_format, [SAMPLES], map_time)) == pytest.approx([expected], abs=0.2)


def test_clock_reset_loses_no_audio():
    assert find_onsets(2 * mux_tracks("mpegts", [SAMPLES])) == pytest.approx([20, 41.1], abs=0.25)


@pytest.mark.parametrize(("default_index", "expected_seconds"), [(0, 1), (1, 3)])
def test_default_track_is_decoded(default_index, expected_seconds):
    clip = decode(
        mux_tracks("matroska", [make_voiced_signal(1), make_voiced_signal(3)], default_index=default_index), 120
    )
    assert clip.duration == pytest.approx(expected_seconds, abs=0.15)
    assert [warning.code for warning in clip.warnings] == ["other_tracks_ignored"]


def test_time_ranges_are_sample_exact(tmp_path):
    samples = np.random.default_rng(0).integers(-9000, 9000, (130 * SAMPLE_RATE, 2), dtype=np.int16)
    (tmp_path / "a.wav").write_bytes(encode_wav(samples))
    segments = [
        Segment(0, 125),
        Segment(1, 60, 1),
        Segment(2, 3, 0),
        Segment(3, 4, 2),
        Segment(128, None, 1),
        Segment(129, 140),
    ]
    too_long, long, short, no_channel, tail, past_end = read_segments(tmp_path / "a.wav", segments, Limits())
    for clip, (start, end, channel) in [(long, (1, 60, 1)), (short, (2, 3, 0)), (tail, (128, 130, 1))]:
        np.testing.assert_array_equal(clip.samples * 32768, samples[start * SAMPLE_RATE : end * SAMPLE_RATE, channel])
    assert (too_long.code, no_channel.code, past_end.code) == (
        "audio_too_long",
        "no_such_channel",
        "segment_past_the_end",
    )


def test_clip_that_was_already_cut_to_its_range_is_read_whole(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode_wav(make_voiced_signal(2)))
    clips = read_segments(tmp_path / "a.wav", [Segment(0.5, 2.5), Segment(61, 63)], Limits())
    assert [clip.duration for clip in clips] == [2, 2]
