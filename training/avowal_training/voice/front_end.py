"""Fits what the voice encoder adds to Whisper: a probe for voicing and pitch, and the int8 input ranges."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from avowal.audio.clip import SAMPLE_RATE, Clip, Floats
from avowal.bundles import hub
from avowal.files import compute_sha256, write_atomically
from avowal.runtime.base import Runtime
from avowal.runtime.quantization import measure_input_ranges
from avowal.tasks.voice.encoder import VoiceEncoder
from avowal.tasks.voice.spec import PROBE_PREFIX, RANGES_PREFIX, VoiceSpec
from avowal.tasks.whisper_layers import describe_whisper_layers
from avowal_training.cache_keys import compute_digest
from avowal_training.channels import degrade_signal, vary_timing
from avowal_training.sources import WHISPER
from avowal_training.voice.contours import measure_pitch
from avowal_training.voice.corpora import read_samples
from avowal_training.workspace import Workspace

# Increment it when a code change would alter the probe or the ranges.
ALGORITHM_VERSION = 1
SPEC = VoiceSpec()
# In voiced frames of 20 ms: the last syllable's end, the last word or two, and the utterance.
TIME_CONSTANTS = (4, 25, 100)
CLIP_COUNT, CALIBRATION_CLIP_COUNT, MAX_CLIP_SECONDS = 1000, 48, 4
HIDDEN_WIDTH, STEP_COUNT, BATCH_SIZE, LEARNING_RATE = 64, 3000, 512, 3e-3
# The probe gives pitch in half octaves from this.
REFERENCE_HERTZ = 160
PITCH_LOSS_WEIGHT = 2


@dataclass(frozen=True)
class FrontEnd:
    spec: VoiceSpec
    whisper: hub.PinnedModel
    # A file of the role `VOICE_ROLE`.
    path: Path

    def load_encoder(self, runtime: Runtime, base_models: Path | None) -> VoiceEncoder:
        return VoiceEncoder(self.spec, self.whisper, self.path, runtime, base_models)

    def load_arrays(self) -> dict[str, Floats]:
        return safetensors.numpy.load_file(self.path)


def load_or_fit_front_end(utterances: pd.DataFrame, workspace: Workspace) -> FrontEnd:
    """It reads no label, only Praat's pitch."""
    base_models = workspace.runtime.base_models
    whisper = hub.pin_model(WHISPER, hub.WEIGHT_FILES, base_models)
    sample = utterances.sample(min(CLIP_COUNT, len(utterances)), random_state=0)
    settings = TIME_CONSTANTS, CALIBRATION_CLIP_COUNT, MAX_CLIP_SECONDS, HIDDEN_WIDTH, STEP_COUNT, LEARNING_RATE
    key = compute_digest(ALGORITHM_VERSION, SPEC, settings, whisper.checksums, list(map(compute_sha256, sample.path)))
    if not (path := workspace.runs_directory / "voice" / f"front-end-{key}.safetensors").exists():
        mels, pitches = zip(*map(_create_example, sample.itertuples(), range(len(sample)), strict=True), strict=True)
        encoder, first_layer = (
            describe_whisper_layers(whisper, count, SPEC.mel, MAX_CLIP_SECONDS, base_models, None).build().eval()
            for count in (SPEC.layers, 1)
        )
        ranges = measure_input_ranges(encoder, mels[:CALIBRATION_CLIP_COUNT])
        with torch.no_grad():
            frames = [first_layer(torch.tensor(mel)[None])[0] for mel in tqdm(mels, "pitch probe", mininterval=2)]
        hertz = np.concatenate([pitch[: len(part)] for pitch, part in zip(pitches, frames, strict=True)])
        probe = _fit_probe(torch.cat(frames), torch.tensor(hertz)) | {
            "time_constants": np.array(TIME_CONSTANTS, np.float32)
        }
        arrays = {PROBE_PREFIX + name: np.ascontiguousarray(array) for name, array in probe.items()}
        write_atomically(path, safetensors.numpy.save(arrays | {RANGES_PREFIX + n: a for n, a in ranges.items()}))
    return FrontEnd(SPEC, whisper, path)


def _create_example(utterance: object, seed: int) -> tuple[Floats, Floats]:
    """The log-mel of the degraded signal, and the pitch of the clean one."""
    rng = np.random.default_rng(seed)
    samples = vary_timing(read_samples(utterance)[-MAX_CLIP_SECONDS * SAMPLE_RATE :], rng)
    untrimmed = SPEC.conditioning.model_copy(update={"trim_db": None}).apply(Clip(degrade_signal(samples, rng)))
    return SPEC.mel.compute_segments(untrimmed[: len(samples)])[0], measure_pitch(samples)


def _fit_probe(frames: Tensor, hertz: Tensor) -> dict[str, Floats]:
    torch.manual_seed(0)
    mean, deviation = frames.mean(dim=0), frames.std(dim=0)
    is_voiced, pitch = (hertz > 0).float(), 2 * (hertz.clamp(min=1) / REFERENCE_HERTZ).log2()
    hidden, output = nn.Linear(frames.shape[1], HIDDEN_WIDTH), nn.Linear(HIDDEN_WIDTH, 2)
    probe = nn.Sequential(hidden, nn.ReLU(), output)
    optimizer = torch.optim.AdamW(probe.parameters())
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=STEP_COUNT)
    for batch in torch.randint(len(frames), (STEP_COUNT, BATCH_SIZE)):
        logits, predicted = probe((frames[batch] - mean) / deviation).T
        pitch_loss = ((predicted - pitch[batch]).abs() * is_voiced[batch]).mean()
        (binary_cross_entropy_with_logits(logits, is_voiced[batch]) + PITCH_LOSS_WEIGHT * pitch_loss).backward()
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
    weights = (hidden.weight / deviation).T
    tensors = {"hidden_weights": weights, "hidden_bias": hidden.bias - mean @ weights}
    tensors |= {"output_weights": output.weight.T, "output_bias": output.bias}
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
