"""The in-process API and the client give the same results, from every kind of input."""

import io
import subprocess

import numpy as np
import pytest

from avowal import Avowal, Client, InputError
from support import SAMPLE, SAMPLE_TRANSCRIPT, encode_srt, load_belief_sample, load_sincerity_sample

SPEECH = load_belief_sample().samples


@pytest.fixture(scope="module")
def local(registry):
    with Avowal(device="cpu") as local:
        yield local


@pytest.fixture(params=["local", "remote"])
def api(request, local, client):
    with Client(str(client.base_url)) as remote:
        yield local if request.param == "local" else remote


def test_paths_bytes_and_arrays_agree(api, local):
    expected = local.belief(SAMPLE, SAMPLE_TRANSCRIPT)
    assert api.belief(str(SAMPLE), SAMPLE_TRANSCRIPT) == api.belief(SAMPLE.read_bytes(), SAMPLE_TRANSCRIPT) == expected
    assert api.sincerity(SAMPLE, fusion="label") == local.sincerity(SAMPLE, fusion="label")
    for array in (SPEECH, (SPEECH * 32767).astype(np.int16), np.stack([SPEECH] * 2), np.stack([SPEECH] * 2).T):
        assert api.belief(array, SAMPLE_TRANSCRIPT, sample_rate=16_000).belief == pytest.approx(
            expected.belief, abs=0.02
        )
    assert api.belief(transcript=SAMPLE_TRANSCRIPT).belief == expected.modalities["text"]


def test_different_inputs_get_different_scores(api):
    assert api.belief(SAMPLE, "I know the train is on time.").belief > api.belief(SAMPLE, SAMPLE_TRANSCRIPT).belief + 3
    apology = api.sincerity(load_sincerity_sample().samples, sample_rate=16_000)
    assert abs(apology.probability - api.sincerity(SAMPLE).probability) > 0.05


def test_analyze_yields_scored_utterances(api):
    [utterance] = api.analyze(SAMPLE, encode_srt((0, 3, SAMPLE_TRANSCRIPT)))
    assert (utterance.end, utterance.belief.label, utterance.error) == (3, "probably_false", None)


@pytest.mark.parametrize(
    ("audio", "code"),
    [(b"junk", "audio_undecodable"), ("absent.wav", "file_unreadable"), (SPEECH, "sample_rate_missing")],
)
def test_invalid_audio_raises_input_error(api, audio, code):
    with pytest.raises(InputError) as error:
        api.sincerity(audio)
    assert error.value.code == code


def test_file_objects_are_read_and_left_open(api, local):
    expected = local.belief(SAMPLE, SAMPLE_TRANSCRIPT)
    captions = encode_srt((0, 1, SAMPLE_TRANSCRIPT[:23]), (1, 3, SAMPLE_TRANSCRIPT[23:]))
    with SAMPLE.open("rb") as file:
        assert api.belief(file, SAMPLE_TRANSCRIPT) == api.belief(file, io.BytesIO(captions)) == expected
        assert len(list(api.analyze(file, io.StringIO(captions.decode())))) == 1
        assert len(list(api.analyze(file, captions, segmentation="cues"))) == 2
    with subprocess.Popen(["cat", SAMPLE], stdout=subprocess.PIPE) as pipe:
        assert api.belief(pipe.stdout, captions.decode()) == expected


def test_untimed_text_with_a_recording_names_the_cause(api):
    with pytest.raises(InputError, match="text without times"):
        list(api.analyze(SAMPLE, SAMPLE_TRANSCRIPT))


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"), [(np.int16, 1, 0), (np.int32, 65536, 0), (np.int64, 1, 0), (np.uint16, 1, 32768)]
)
def test_integer_array_is_scaled_and_dither_is_rejected_as_silence(api, dtype, scale, offset):
    dither = np.random.default_rng(0).integers(-1, 2, 16_000)
    with pytest.raises(InputError, match="silent"):
        api.sincerity((dither * scale + offset).astype(dtype), sample_rate=16_000)
    probability = api.sincerity(
        (np.rint(SPEECH * 32767) * scale + offset).astype(dtype), sample_rate=16_000
    ).probability
    assert probability == pytest.approx(api.sincerity(SAMPLE).probability, abs=0.02)
