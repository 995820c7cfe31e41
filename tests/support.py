"""Sample clips, synthetic audio and synthetic corpora."""

import io
import string
from pathlib import Path

import av
import numpy as np
import pysubs2
import pytest
import soundfile

from avowal.audio.clip import SAMPLE_RATE, Clip
from avowal.audio.decode import decode
from avowal.files import get_resource_directory
from avowal.runtime.selection import uses_gpu
from avowal.settings import Device

ROOT = Path(__file__).parents[1]
SAMPLE = get_resource_directory("samples") / "doubt.wav"
SAMPLE_TRANSCRIPT = "Honestly, I don't think the train is going to be on time."
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not uses_gpu(Device.AUTO), reason="needs a GPU"))]


def load_belief_sample():
    return decode(SAMPLE.read_bytes(), 120)


def load_sincerity_sample():
    return decode((get_resource_directory("samples") / "apology.wav").read_bytes(), 120)


def mix_channels(seconds, *turns):
    """Samples shaped (time, channels). Each turn is (start_seconds, channel, clip)."""
    samples = np.zeros((round(seconds * SAMPLE_RATE), 1 + max(channel for _, channel, _ in turns)), np.float32)
    for start, channel, clip in turns:
        samples[round(start * SAMPLE_RATE) :, channel][: len(clip.samples)] += clip.samples
    return samples


def make_voiced_signal(seconds=1.0, pitch=120.0, rate=SAMPLE_RATE, seed=0):
    """Eight harmonics of `pitch`, amplitude-modulated at 4 Hz, with Gaussian noise."""
    time = np.arange(round(seconds * rate)) / rate
    harmonics = sum(np.sin(2 * np.pi * pitch * n * time) / n for n in range(1, 9))
    noise = np.random.default_rng(seed).normal(0, 0.02, len(time))
    return (0.15 * harmonics * (1.2 + np.sin(2 * np.pi * 4 * time + seed)) + noise).astype(np.float32)


def make_voiced_clip(seconds=1.0, pitch=120.0, seed=0):
    return Clip(make_voiced_signal(seconds, pitch, seed=seed))


def encode_wav(samples, rate=SAMPLE_RATE, subtype="PCM_16", kind="WAV"):
    content = io.BytesIO()
    soundfile.write(content, samples, rate, subtype, format=kind)
    return content.getvalue()


def encode_audio(samples, rate, container, codec, **options):
    content = io.BytesIO()
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = rate
    with av.open(content, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return content.getvalue()


def make_random_text(seed, word_count=5):
    generator = np.random.default_rng(seed)
    return " ".join("".join(generator.choice(list(string.ascii_lowercase), 4)) for _ in range(word_count))


def write_rated_clips(directory, count=20):
    """(file name, transcript, rating) for clips whose pitch is a linear function of the rating."""
    directory.mkdir(parents=True, exist_ok=True)
    rows = []
    for index in range(count):
        rating = [-2.0, 2.0][index % 2] + index / 100
        (directory / f"{index}.wav").write_bytes(
            encode_wav(make_voiced_signal(0.6 + index / 50, 200 + 45 * rating, seed=index))
        )
        rows.append((f"{index}.wav", make_random_text(index, 3 + index % 3), rating))
    return rows


def write_apology_clips(directory, speakers=6, clips=6):
    """(file name, sincere, speaker, gender) for 44.1 kHz stereo clips, of which the sincere ones have a lower pitch."""
    directory.mkdir(parents=True, exist_ok=True)
    rows = []
    for index in range(speakers * clips):
        speaker, is_sincere = index // clips, index % 2 == 0
        samples = make_voiced_signal(
            0.6, (110 if is_sincere else 260) + 3 * speaker + index % clips, 44_100, seed=index
        )
        (directory / f"{index}.wav").write_bytes(encode_wav(np.column_stack([samples, 0.8 * samples]), 44_100))
        rows.append((f"{index}.wav", is_sincere, f"voice{speaker}", "mf"[speaker % 2]))
    return rows


def write_csv(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n", encoding="utf-8")
    return path


def encode_srt(*cues):
    """Each cue is (start_seconds, end_seconds, text)."""
    subtitles = pysubs2.SSAFile()
    subtitles.extend(pysubs2.SSAEvent(round(1000 * start), round(1000 * end), text) for start, end, text in cues)
    return subtitles.to_string("srt").encode()
