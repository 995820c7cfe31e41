"""Real calls in mono, with their reference words and speaker turns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.audio.decode import decode
from avowal.formats.transcripts.cues import Cue
from avowal.formats.transcripts.words import has_speech
from benchmarks.inputs import load_clips

# Every threshold was chosen on the tuning split.
Split = Literal["tuning", "test"]
MAX_CALL_SECONDS = 3600
JOINED_CLIP_COUNT, JOINED_PAUSE_SECONDS = 60, 1.5


@dataclass(frozen=True)
class Call:
    samples: Floats
    # Their text is empty where the reference's words have no times.
    turns: list[Cue]
    text: str

    @property
    def duration(self) -> float:
        return len(self.samples) / SAMPLE_RATE


def load_bank_calls(data_directory: Path, split: Split) -> list[Call]:
    """Alternate calls of `harper-valley`, with the two sides mixed."""
    directory, calls = data_directory / "harper-valley", []
    groups = list(pd.read_csv(directory / "segments.csv", keep_default_na=False).groupby("audio"))
    for name, rows in groups[split == "test" :: 2]:
        cues = rows.sort_values("start")[["start", "end", "transcript", "role"]].itertuples(index=False)
        turns = [turn for cue in cues if has_speech((turn := Cue(*cue)).text)]
        calls.append(Call(_read_audio(directory / str(name)), turns, " ".join(turn.text for turn in turns)))
    return calls


def load_earnings_calls(data_directory: Path, split: Split) -> list[Call]:
    path = data_directory / "earnings-21" / ("4394084" if split == "tuning" else "4387865")
    rows = map(str.split, path.with_suffix(".rttm").read_text().splitlines())
    turns = [Cue(float(row[3]), float(row[3]) + float(row[4]), "", row[7]) for row in rows]
    tokens = pd.read_csv(path.with_suffix(".nlp"), sep="|", keep_default_na=False, dtype=str).token
    return [Call(_read_audio(path.with_suffix(".mp3")), turns, " ".join(tokens))]


def load_joined_clips(data_directory: Path, split: Split) -> list[Call]:
    """CB-Prosody clips with silence between them. Their speakers are unknown."""
    clips = load_clips(data_directory)[split == "test" :: 2][:JOINED_CLIP_COUNT]
    parts = [np.pad(clip.samples, (0, round(JOINED_PAUSE_SECONDS * SAMPLE_RATE))) for clip in clips]
    starts = np.cumsum([0, *map(len, parts)]) / SAMPLE_RATE
    turns = [
        Cue(start, start + len(clip.samples) / SAMPLE_RATE, clip.transcript)
        for start, clip in zip(starts, clips, strict=False)
    ]
    return [Call(np.concatenate(parts), turns, " ".join(turn.text for turn in turns))]


def _read_audio(path: Path) -> Floats:
    return decode(path.read_bytes(), MAX_CALL_SECONDS).samples
