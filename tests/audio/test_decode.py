import io

import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avowal.audio.clip import SAMPLE_RATE, AudioNormalization, Clip
from avowal.audio.decode import AudioStreamReader, decode
from avowal.errors import InputError, NotAudioError, TooLargeError
from support import SAMPLE, encode_audio, encode_wav, load_belief_sample, make_voiced_signal

NORMALIZATION = AudioNormalization(level="rms", target=0.05)
SPEECH = load_belief_sample().samples
SILENCE = np.zeros_like(SPEECH)


def erase_wav_sizes(content):
    """The header of a WAV written to a pipe, where the writer cannot seek back to set the sizes."""
    return content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:]


EQUIVALENT_FILES = {
    "24-bit": encode_wav(SPEECH, subtype="PCM_24"),
    "flac": encode_wav(SPEECH, kind="FLAC"),
    "aiff": encode_wav(SPEECH, kind="AIFF"),
    "sphere": encode_wav(SPEECH, kind="NIST"),
    "streamed": erase_wav_sizes(encode_wav(SPEECH)),
    "over full scale": encode_wav(SPEECH * 10, subtype="FLOAT"),
    "offset": encode_wav(SPEECH + 0.2, subtype="FLOAT"),
    "stereo": encode_wav(np.column_stack([SPEECH, SPEECH])),
    "opposite phase": encode_wav(np.column_stack([SPEECH, -SPEECH])),
    "centre of 5.1": encode_wav(np.column_stack([SILENCE, SILENCE, SPEECH, SILENCE, SILENCE, SILENCE])),
    "one of 12": encode_wav(np.column_stack([SPEECH, *[SILENCE] * 11])),
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_equivalent_files_normalize_to_the_same_samples(variant):
    clip = decode(EQUIVALENT_FILES[variant], 120)
    assert clip.warnings == ()
    np.testing.assert_allclose(NORMALIZATION.apply(clip), NORMALIZATION.apply(load_belief_sample()), atol=1e-4)


@pytest.mark.parametrize(
    ("container", "codec"), [("mp3", "libmp3lame"), ("ipod", "aac"), ("webm", "libopus"), ("ogg", "libopus")]
)
def test_lossy_files_keep_their_duration(container, codec):
    assert decode(
        encode_audio(make_voiced_signal(3, rate=48_000), 48_000, container, codec), 120
    ).duration == pytest.approx(3, abs=0.06)


def test_sample_rate_change_keeps_both_parts():
    muxer_options = {"write_xing": "0", "id3v2_version": "0"}
    parts = [
        encode_audio(make_voiced_signal(2, rate=rate), rate, "mp3", "libmp3lame", **muxer_options)
        for rate in (44_100, 48_000)
    ]
    assert decode(b"".join(parts), 120).duration == pytest.approx(4, abs=0.15)


def test_peak_normalization_matches_librosa(tmp_path):
    path = tmp_path / "stereo.wav"
    path.write_bytes(
        encode_wav(
            np.column_stack([make_voiced_signal(1, 120, 44_100), make_voiced_signal(1, 170, 44_100, seed=1)]), 44_100
        )
    )
    expected = librosa.util.normalize(librosa.load(path, sr=SAMPLE_RATE, mono=True)[0])
    np.testing.assert_allclose(
        AudioNormalization(level="peak").apply(decode(path.read_bytes(), 120)), expected, atol=2e-3
    )


def test_channel_argument_selects_one_channel():
    stereo = encode_wav(np.column_stack([SILENCE, SPEECH]))
    np.testing.assert_array_equal(decode(stereo, 120, channel=1).samples, SPEECH)
    assert not decode(stereo, 120, channel=0).samples.any()
    with pytest.raises(InputError, match="has 2"):
        decode(stereo, 120, channel=2)


def test_duration_limit_is_inclusive_and_named_in_the_error():
    assert decode(encode_wav(make_voiced_signal(2)), 2).duration == 2
    with pytest.raises(TooLargeError, match="2 s"):
        decode(encode_wav(make_voiced_signal(2.01)), 2)


def test_non_utf8_tags_are_ignored():
    untagged = encode_wav(SPEECH)
    body = untagged[8:36] + b"LIST\x10\0\0\0INFOINAM\x04\0\0\0caf\xe9" + untagged[36:]
    tagged = decode(b"RIFF" + len(body).to_bytes(4, "little") + body, 120)
    np.testing.assert_array_equal(tagged.samples, decode(untagged, 120).samples)
    assert not tagged.warnings


def test_playlist_cannot_open_another_file(tmp_path, monkeypatch):
    (tmp_path / "other.wav").write_bytes(SAMPLE.read_bytes())
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NotAudioError):
        decode(b"ffconcat version 1.0\nfile 'other.wav'\n", 120)


@pytest.mark.parametrize(
    "content",
    [
        *(encode_wav(SPEECH, kind=kind) for kind in ("WAV", "AIFF", "FLAC")),
        encode_audio(SPEECH, 16_000, "mp3", "libmp3lame"),
        encode_audio(SPEECH, 16_000, "webm", "libopus"),
    ],
    ids=["wav", "aiff", "flac", "mp3", "webm"],
)
def test_truncated_file_is_decoded_with_a_warning(content):
    assert decode(content, 120).warnings == ()
    clip = decode(content[: len(content) * 2 // 3], 120)
    assert 1 < clip.duration < load_belief_sample().duration
    assert [warning.code for warning in clip.warnings] == ["audio_damaged"]


@pytest.mark.parametrize(
    ("samples", "code"),
    [
        (SILENCE, "audio_silent"),
        (SILENCE + 0.3, "audio_silent"),
        (np.random.default_rng(0).integers(-1, 2, 16_000) / 32768, "audio_silent"),
        (SPEECH[8000:8800], "audio_too_short"),
        (np.append(SPEECH, np.nan), "audio_not_finite"),
    ],
)
def test_unusable_samples_are_rejected(samples, code):
    with pytest.raises(InputError) as error:
        NORMALIZATION.apply(Clip(samples.astype(np.float32)))
    assert error.value.code == code


@given(gain=st.floats(0.01, 1000), offset=st.floats(-0.5, 0.5))
def test_normalization_removes_gain_and_dc_offset(gain, offset):
    normalized = NORMALIZATION.apply(Clip((SPEECH + offset) * gain))
    np.testing.assert_allclose(normalized, NORMALIZATION.apply(load_belief_sample()), atol=1e-5)


@given(
    variant=st.sampled_from(sorted(EQUIVALENT_FILES)),
    edits=st.dictionaries(st.integers(0, 120), st.integers(0, 255), max_size=6),
)
def test_corrupt_header_gives_finite_samples_or_an_input_error(variant, edits):
    content = bytearray(EQUIVALENT_FILES[variant])
    for position, value in edits.items():
        content[position] = value
    try:
        samples = NORMALIZATION.apply(decode(bytes(content), 120))
    except InputError:
        return
    assert np.isfinite(samples).all()


def test_wav_with_stale_header_size_is_fully_decoded():
    content = encode_wav(SPEECH[:16_000])[:44] + encode_wav(SPEECH)[44:]
    np.testing.assert_array_equal(decode(content, 120).samples, SPEECH)
    assert decode(encode_wav(SPEECH) + b"ID3" + bytes(5000), 120).duration == load_belief_sample().duration


def test_corrupt_packets_give_a_warning_and_fill_gaps_keeps_the_duration():
    content = encode_audio(np.tile(SPEECH, 2), 16_000, "ogg", "libopus")
    corrupted = content[: len(content) // 2] + bytes(1500) + content[len(content) // 2 + 1500 :]
    clip = decode(corrupted, 120)
    assert (clip.duration < 2 * load_belief_sample().duration - 0.5, clip.warnings[0].code) == (True, "audio_damaged")
    blocks = AudioStreamReader(io.BytesIO(corrupted), 120, fill_gaps=True)
    assert sum(map(len, blocks)) == pytest.approx(2 * len(SPEECH), abs=500)
