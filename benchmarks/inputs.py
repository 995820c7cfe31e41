"""Real speech from CB-Prosody, as clips, corpora and long recordings."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pysubs2

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.audio.decode import decode
from avowal_training.belief.corpora import load_cb_prosody

PAUSE_SAMPLES = np.zeros(SAMPLE_RATE * 6 // 10, np.float32)
# Container, codec, rate and layout.
FORMATS = {
    "wav": ("wav", "pcm_s16le", SAMPLE_RATE, "mono"),
    "flac": ("flac", "flac", SAMPLE_RATE, "mono"),
    "mp3": ("mp3", "libmp3lame", 48_000, "stereo"),
    "webm": ("webm", "libopus", 48_000, "stereo"),
}


@dataclass
class SpeechClip:
    path: Path
    transcript: str
    rating: float

    @cached_property
    def content(self) -> bytes:
        return self.path.read_bytes()

    @cached_property
    def samples(self) -> Floats:
        return decode(self.content, 120).samples


def load_clips(data_directory: Path) -> list[SpeechClip]:
    return [
        SpeechClip(example.audio.resolve(), example.transcript, example.rating)
        for example in load_cb_prosody(data_directory)
        if example.audio
    ]


def encode_audio(parts: Iterable[Floats], audio_format: str) -> bytes:
    container, codec, sample_rate, layout = FORMATS[audio_format]
    content = io.BytesIO()
    with av.open(content, "w", format=container) as output:
        stream = output.add_stream(codec, rate=sample_rate, layout=layout)
        assert isinstance(stream, av.AudioStream)
        for part in parts:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(part)[None], format="flt", layout="mono")
            frame.sample_rate = SAMPLE_RATE
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return content.getvalue()


def build_long_clip(speech_clips: list[SpeechClip], seconds: float, audio_format: str) -> tuple[bytes, str]:
    """Returns the encoded audio, and its transcript truncated to fit the token limit."""
    selected_clips = [clip for clip, _ in _iterate_timeline(speech_clips, seconds)]
    samples = np.concatenate([part for clip in selected_clips for part in (clip.samples, PAUSE_SAMPLES)])[
        : int(seconds * SAMPLE_RATE)
    ]
    words = " ".join(clip.transcript for clip in selected_clips).split()
    return encode_audio([samples], audio_format), " ".join(words[: min(280, round(3 * seconds))])


def build_recording(speech_clips: list[SpeechClip], seconds: float, audio_format: str) -> tuple[bytes, bytes]:
    """Returns the encoded concatenation of the clips, and its SRT file."""
    timeline, subtitles = list(_iterate_timeline(speech_clips, seconds)), pysubs2.SSAFile()
    for clip, start in timeline:
        end = start + len(clip.samples) / SAMPLE_RATE
        subtitles.append(pysubs2.SSAEvent(round(1000 * start), round(1000 * end), clip.transcript))
    audio = encode_audio((part for clip, _ in timeline for part in (clip.samples, PAUSE_SAMPLES)), audio_format)
    return audio, subtitles.to_string("srt").encode()


def write_manifest(path: Path, speech_clips: list[SpeechClip], row_count: int) -> Path:
    """Cycles through the clips. Each row drops one more sample, since training refuses copies and the corpus has one.

    The labels and the speakers are synthetic, and serve only to time training.
    """
    table = []
    for row_index, clip in enumerate(islice(cycle(speech_clips), row_count)):
        audio = path.with_name(f"{row_index}.wav")
        audio.write_bytes(encode_audio([clip.samples[row_index:]], "wav"))
        table.append(
            (audio.name, clip.transcript, clip.rating, int(clip.rating > 0), row_index % len(speech_clips) % 10)
        )
    pd.DataFrame(table, columns=["audio", "transcript", "rating", "label", "speaker"]).to_csv(path, index=False)
    return path


def _iterate_timeline(speech_clips: list[SpeechClip], seconds: float) -> Iterator[tuple[SpeechClip, float]]:
    start = 0.0
    for clip in cycle(speech_clips):
        if start >= seconds:
            return
        yield clip, start
        start += (len(clip.samples) + len(PAUSE_SAMPLES)) / SAMPLE_RATE
