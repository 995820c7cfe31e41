"""Scores the behavioural suite on the served model, with each sentence spoken by two synthetic voices."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import soxr
from huggingface_hub import hf_hub_download
from piper_tts import PiperVoice, SynthesisConfig

from avowal.audio.clip import SAMPLE_RATE, Clip
from avowal.settings import RuntimeOptions
from avowal.tasks.belief.predictor import load_belief_predictor
from avowal_training.belief.behaviour import score_suite
from avowal_training.workspace import write_results

REPOSITORY = "rhasspy/piper-voices"
VOICES = ("ljspeech", "john")
# No sampling, so that a rerun gives the same audio.
DETERMINISTIC_SYNTHESIS = SynthesisConfig(noise_scale=0, noise_w_scale=0)


def load_synthesizer(name: str) -> Callable[[str], Clip]:
    model_file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    voice = PiperVoice.load(hf_hub_download(REPOSITORY, model_file), hf_hub_download(REPOSITORY, f"{model_file}.json"))

    def synthesize_speech(text: str) -> Clip:
        # Piper reads uppercase words letter by letter.
        chunks = voice.synthesize(text.lower() if text.isupper() else text, DETERMINISTIC_SYNTHESIS)
        samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
        return Clip(soxr.resample(samples, voice.config.sample_rate, SAMPLE_RATE))

    return synthesize_speech


def main() -> None:
    predictor = load_belief_predictor("default", RuntimeOptions())
    cases = pd.concat(score_suite(predictor, load_synthesizer(name)).assign(voice=name) for name in VOICES)
    write_results(Path("results/belief/checks/default-behaviour.csv"), cases)
    print(cases.groupby(["part", "voice"]).in_range.mean())


if __name__ == "__main__":
    main()
