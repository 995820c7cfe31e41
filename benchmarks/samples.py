"""Synthesizes the samples."""

from pathlib import Path

import numpy as np
import soundfile

from avowal.audio.clip import SAMPLE_RATE
from avowal_training.voice.contours import RISE_SEMITONES, Contour, impose_contour
from benchmarks.behaviour import VOICES, load_synthesizer

DIRECTORY = Path("samples")
SENTENCE = "The shop is open on Sunday."
CONTOURS: dict[str, Contour] = {"assertion": "fall", "disbelief": "rise"}
CALL = (
    "Good morning, how can I help you?",
    "I was charged twice for my order. I think it happened on Friday.",
    "I am sorry about that. I will refund the second payment today.",
    "Thank you. I doubt that the parcel has been sent.",
    "It left our warehouse yesterday. It will probably arrive on Monday.",
)
PAUSE_SAMPLES = round(0.7 * SAMPLE_RATE)


def main() -> None:
    voices = list(map(load_synthesizer, VOICES))
    for name, contour in CONTOURS.items():
        samples = impose_contour(
            voices[0](SENTENCE).samples, contour, np.random.default_rng(0), sum(RISE_SEMITONES) / 2
        )
        assert samples is not None
        soundfile.write(DIRECTORY / f"{name}.wav", 0.8 * samples, SAMPLE_RATE)
    turns = [np.pad(voices[index % 2](text).samples, (0, PAUSE_SAMPLES)) for index, text in enumerate(CALL)]
    soundfile.write(DIRECTORY / "call.flac", 0.8 * np.concatenate(turns), SAMPLE_RATE)


if __name__ == "__main__":
    main()
