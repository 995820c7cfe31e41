"""Whole calls: lost sound, utterance boundaries and speakers."""

import csv
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from typer.testing import CliRunner

from avowal import Avowal, Client
from avowal.audio.clip import SAMPLE_RATE, Clip
from avowal.audio.decode import decode
from avowal.cli import commands
from avowal.errors import InputError
from servers import parse_problem, post_form, post_recording
from support import encode_srt, encode_wav, load_belief_sample, load_sincerity_sample, mix_channels

DOUBT, APOLOGY = load_belief_sample(), load_sincerity_sample()
MONO = mix_channels(12, (1, 0, DOUBT), (6, 0, APOLOGY))
UNNAMED_CUES = encode_srt((1, 4.2, "I doubt it."), (6, 10.5, "I am sorry."))
RTTM = b"SPEAKER call 1 0.9 3.5 <NA> <NA> Caller <NA> <NA>\nSPEAKER call 1 6 4.6 <NA> <NA> Agent <NA> <NA>\n"


def get_speakers(lines):
    return [line["speaker"] for line in lines]


def make_ringing(seconds):
    time = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    return Clip(0.1 * (np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 480 * time)).astype(np.float32))


@pytest.fixture(scope="module")
def bank_calls(corpora):
    """Three of the tuning split, each as its mono samples and its reference rows."""
    if not (directory := corpora / "harper-valley").is_dir():
        pytest.skip("needs harper-valley")
    with (directory / "segments.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if not row["transcript"].startswith("[")]
    names = sorted({row["audio"] for row in rows})[:12:4]
    return [(decode((directory / n).read_bytes(), 999).samples, [r for r in rows if r["audio"] == n]) for n in names]


def test_bank_calls_are_covered_and_given_to_two_speakers(client, bank_calls):
    for samples, rows in bank_calls:
        lines, pairs = post_recording(client, samples), []
        for row in rows:
            middle = (float(row["start"]) + float(row["end"])) / 2
            pairs += [
                (row["role"], line["speaker"]) for line in lines if line["start"] - 0.2 < middle < line["end"] + 0.2
            ][:1]
        assert len(pairs) >= 0.9 * len(rows)
        assert np.mean([pair in [("agent", "Speaker 1"), ("caller", "Speaker 2")] for pair in pairs]) > 0.8


def test_transcript_without_names_or_punctuation_gets_speakers(client, bank_calls):
    samples, rows = bank_calls[0]
    captions = encode_srt(*((float(row["start"]), float(row["end"]), row["transcript"]) for row in rows))
    lines = post_recording(client, samples, transcript=captions, speakers="2")
    for text, expected in [("can i help", 1), ("patricia", 2), ("which card", 1), ("going to be it", 2)]:
        assert {line["speaker"] for line in lines if text in line["transcript"]} == {f"Speaker {expected}"}


def test_pause_ends_an_utterance_inside_a_sentence(client):
    first, second = np.split(DOUBT.samples, [round(1.5 * SAMPLE_RATE)])
    lines = post_recording(client, mix_channels(9, (1, 0, Clip(first)), (4, 0, Clip(second))))
    assert [(line["start"], line["end"]) for line in lines] == [
        pytest.approx((1, 2.5), abs=0.4),
        pytest.approx((4, 2.5 + DOUBT.duration), abs=0.4),
    ]


def test_quiet_speech_beside_a_transient_is_recognized(client):
    samples = mix_channels(12, (1, 0, Clip(DOUBT.samples / 100)), (6, 0, APOLOGY))
    samples[8000:8800, 0] = np.random.default_rng(0).uniform(-1, 1, 800)
    assert "think the train" in post_recording(client, samples)[0]["transcript"]


@pytest.mark.parametrize("seconds", [2, 40])
def test_ringing_gets_a_row_and_no_words(client, seconds):
    ringing, speech = post_recording(
        client, mix_channels(seconds + 9, (2, 0, make_ringing(seconds)), (seconds + 4, 0, DOUBT))
    )
    assert (ringing["transcript"], ringing["error"]["code"], ringing["speaker"]) == ("", "no_words", None)
    assert (ringing["start"], ringing["end"]) == pytest.approx((2, 2 + seconds), abs=0.3)
    assert speech["belief"]["label"] == "probably_false"


def test_noise_alone_is_one_row_without_words(client):
    [line] = post_recording(client, np.random.default_rng(0).normal(0, 0.1, 160_000))
    assert (line["start"], line["end"], line["error"]["code"]) == (0, 10, "no_words")


def test_sentence_across_two_windows_is_scored_whole(client, monkeypatch):
    monkeypatch.setattr("avowal.pipeline.recognition.CHUNKS_PER_WINDOW", 1)
    monkeypatch.setattr(
        "avowal.pipeline.recognition.pack_sounds", lambda run, *_: [slice(i, i + 1) for i in range(len(run))]
    )
    monkeypatch.setattr("avowal.pipeline.utterances.split_sentences", lambda words, **_: [list(words)] * bool(words))
    [line] = post_recording(client, mix_channels(8, (1, 0, APOLOGY)))
    assert line["belief"]["duration"] == pytest.approx(line["end"] - line["start"], abs=0.01)
    clip = post_form(client, "/sincerity", encode_wav(APOLOGY.samples)).json()
    assert line["sincerity"]["probability"] == pytest.approx(clip["probability"], abs=0.04)


def test_stereo_sides_are_speakers(fake_client):
    samples = mix_channels(12, (1, 1, DOUBT), (6, 0, APOLOGY))
    assert get_speakers(post_recording(fake_client, samples)) == ["Speaker 2", "Speaker 1"]
    assert get_speakers(post_recording(fake_client, samples, channel="1")) == ["Speaker 2"]
    assert get_speakers(post_recording(fake_client, samples, transcript=UNNAMED_CUES)) == ["Speaker 2", "Speaker 1"]
    assert get_speakers(post_recording(fake_client, samples, speakers=RTTM)) == ["Caller", "Agent"]


@pytest.mark.parametrize("fields", [{}, {"transcript": UNNAMED_CUES}])
def test_rttm_names_the_speakers(fake_client, fields):
    assert list(dict.fromkeys(get_speakers(post_recording(fake_client, MONO, speakers=RTTM, **fields)))) == [
        "Caller",
        "Agent",
    ]
    assert set(get_speakers(post_recording(fake_client, MONO, speakers="1", **fields))) == {"Speaker 1"}


def test_names_in_the_transcript_win(fake_client):
    captions = encode_srt((1, 4, "HOST: I doubt it."), (6, 10, "GUEST: I am sorry."))
    lines = post_recording(fake_client, MONO, "speakers_ignored", transcript=captions, speakers=RTTM)
    assert get_speakers(lines) == ["HOST", "GUEST"]


@pytest.mark.parametrize("speakers", ["0", "-1", "51", "two", "2.5", RTTM.replace(b" 1 ", b" 1 9")])
def test_invalid_speakers_are_refused(fake_client, speakers):
    response = post_form(fake_client, "/analyze", encode_wav(MONO), speakers=speakers)
    assert parse_problem(response) == (422, "speakers_invalid")


def test_transcript_without_audio_is_scored_as_text(fake_client):
    first, second = post_recording(fake_client, None, transcript=UNNAMED_CUES, speakers=RTTM)
    assert (first["start"], first["speaker"], first["belief"]["label"]) == (1, "Caller", "probably_false")
    assert set(second) == {"start", "end", "channel", "speaker", "transcript", "belief"}
    assert [warning["code"] for warning in second["belief"]["warnings"]] == ["text_only"]
    assert parse_problem(post_form(fake_client, "/analyze", None)) == (422, "audio_missing")


def test_plain_text_is_split_into_sentences_without_times(fake_client):
    text = "AGENT: I don't think that\nwe can refund it. Sorry.\n\nCALLER: I see.\n"
    with closing(Client(str(fake_client.base_url))) as client:
        utterances = [(u.start, u.speaker, u.transcript) for u in client.analyze(transcript=text)]
    assert utterances == [
        (None, "AGENT", "I don't think that we can refund it."),
        (None, "AGENT", "Sorry."),
        (None, "CALLER", "I see."),
    ]


def test_command_writes_rttm_and_reports_unrecognized_seconds(fake_models, tmp_path):
    (audio := tmp_path / "my call.wav").write_bytes(
        encode_wav(mix_channels(12, (1, 0, DOUBT), (7, 0, make_ringing(1))))
    )
    arguments = ["score", str(audio), "--speakers", "1", "-o", str(tmp_path / "out.rttm")]
    assert CliRunner().invoke(commands, arguments).stdout.endswith("; 1.0 s of sound left unrecognized\n")
    [fields] = map(str.split, (tmp_path / "out.rttm").read_text().splitlines())
    assert (fields[1], fields[7], float(fields[3])) == ("my_call", "Speaker_1", pytest.approx(1, abs=0.3))


def test_command_takes_a_transcript_as_its_input(fake_models, tmp_path):
    (captions := tmp_path / "call.srt").write_bytes(UNNAMED_CUES)
    assert CliRunner().invoke(commands, ["score", str(captions), "-o", str(tmp_path / "out.csv")]).exit_code == 0
    with (tmp_path / "out.csv").open() as file:
        assert [row["belief_label"] for row in csv.DictReader(file)] == ["probably_false", "probably_true"]


def test_python_api_takes_a_number_or_a_path(fake_models, tmp_path):
    (path := tmp_path / "call.rttm").write_bytes(RTTM)
    with Avowal() as avowal:
        for speakers, expected in [(1, "Speaker 1"), (path, "Caller"), (str(path), "Caller")]:
            assert next(avowal.analyze(encode_wav(MONO), UNNAMED_CUES, speakers=speakers)).speaker == expected
        with pytest.raises(InputError, match="from 1 to"):
            next(avowal.analyze(encode_wav(MONO), speakers=0))


@pytest.mark.slow
@pytest.mark.parametrize("transcript", [None, UNNAMED_CUES], ids=["recognized", "given"])
def test_memory_does_not_grow_with_the_duration(fake_models, transcript):
    def measure_peak_bytes(minutes):
        audio = encode_wav(np.resize(MONO[:, 0], minutes * 60 * SAMPLE_RATE))
        tracemalloc.start()
        assert sum(bool(utterance.belief) for utterance in avowal.analyze(audio, transcript)) >= 2
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    with Avowal(threads=2) as avowal:
        assert measure_peak_bytes(40) < 1.3 * measure_peak_bytes(12)
