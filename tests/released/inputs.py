"""The inputs and commands from which commit 90f0abc wrote the fixtures. Their bytes must never change."""

import os
import wave
from pathlib import Path

import safetensors.numpy

FIXTURES = Path(__file__).with_name("fixtures")
BASE_MODELS = FIXTURES / "base-models"
# A checkpoint's keys include each clip's absolute path and modification time.
CORPUS_DIRECTORY = Path("/tmp/avowal-released-corpus")
MTIME_NS = 1_700_000_000 * 10**9
CLIP_COUNT = 12

TRAIN_BELIEF = "belief --manifest corpus.csv --experiment table4-bert-whisper-late --epochs 1 --out belief"
TRAIN_SINCERITY = "sincerity --manifest corpus.csv --fusion whisper2 --out sincerity"
SCORE = "score corpus.csv -o scores.csv --belief-model ./belief --sincerity-model ./sincerity"


def write_corpus(directory, bundle_directory=FIXTURES / "belief"):
    """Writes corpus.csv and its clips, which are sample-exact slices of a bundle's synthetic reference audio."""
    samples = safetensors.numpy.load_file(next(bundle_directory.glob("known-*")))["audio"]
    lines = ["audio,transcript,rating,label,speaker"]
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(CLIP_COUNT):
        path = directory / f"{index}.wav"
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes(samples[3000 * index :][:6400].astype("<i2").tobytes())
        os.utime(path, ns=(MTIME_NS, MTIME_NS))
        verb, rating = [("doubt", -2), ("know", 2)][index % 2]
        lines.append(f"{path.name},I {verb} that bus {index} left,{rating},{index % 2},voice{index // 4}")
    (directory / "corpus.csv").write_text("\n".join(lines) + "\n")
