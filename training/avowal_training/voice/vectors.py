"""The voice vector of each variant of each utterance, from the encoder that serves on a CPU."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from avowal.audio.clip import SAMPLE_RATE, Clip, Floats
from avowal.files import compute_sha256, write_atomically
from avowal.runtime.artifact_cache import COMPILER_VERSION
from avowal.runtime.onnx import OnnxRuntime
from avowal.tasks.voice.encoder import VoiceEncoder
from avowal.tasks.voice.pooling import VoiceParts, split_voice_vectors
from avowal.tasks.voice.spec import PROBE_PREFIX
from avowal_training.cache_keys import compute_digest
from avowal_training.channels import apply_noisy_telephone, apply_random_channel
from avowal_training.voice.contours import Contour, impose_contour
from avowal_training.voice.corpora import INTONATION, SARCASM_CORPORA, load_utterances, read_samples
from avowal_training.voice.front_end import FrontEnd, load_or_fit_front_end
from avowal_training.workspace import Workspace

# Increment it when a code change would alter a variant or its vector.
ALGORITHM_VERSION = 1
# `telephone` is only ever scored.
VARIANTS = ("clean", "telephone", "channel", "rise", "fall")
# The small corpora pass through more channels, of the same kinds.
CHANNEL_COUNTS = {INTONATION: 4, "irony-fr": 3, "sarcasm-en": 2}
# Of the ordinary speech, every fourth utterance is also scored by telephone.
TELEPHONE_STEP = 4
CHUNK_SIZE = 200

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class VoiceData:
    front_end: FrontEnd
    # The columns of `load_utterances`, with a row for each vector, and its `utterance` index and `variant`.
    rows: pd.DataFrame
    vectors: Floats

    @property
    def columns(self) -> VoiceParts:
        """The indices of each part of a vector."""
        return list_columns(self.front_end, self.vectors.shape[1])


def list_columns(front_end: FrontEnd, vector_width: int) -> VoiceParts:
    layer_width = len(front_end.load_arrays()[f"{PROBE_PREFIX}hidden_weights"])
    parts = split_voice_vectors(np.arange(vector_width)[None], front_end.spec.layers, layer_width)
    return VoiceParts(*(part[0] for part in parts))


def load_voice_data(data_directory: Path, workspace: Workspace) -> VoiceData:
    utterances = load_utterances(data_directory)
    front_end, options = load_or_fit_front_end(utterances, workspace), workspace.runtime
    chunks = []
    with (
        closing(OnnxRuntime(options, allow_int8=True)) as runtime,
        threadpool_limits(1),
        ThreadPoolExecutor(options.threads) as pool,
    ):
        encoder = front_end.load_encoder(runtime, options.base_models)
        constants = ALGORITHM_VERSION, COMPILER_VERSION, encoder.preprocess.key, CHANNEL_COUNTS, TELEPHONE_STEP
        for chunk in tqdm(list(batched(utterances.itertuples(), CHUNK_SIZE, strict=False)), "voice vectors"):
            key = compute_digest(
                constants, [(row.Index, row.audio, compute_sha256(Path(str(row.path)))) for row in chunk]
            )
            if not (path := workspace.runs_directory / "voice" / f"vectors-{key}.safetensors").exists():
                # Praat is not thread-safe, so only the encoding is parallel.
                jobs = [
                    (row.Index, VARIANTS.index(name), pool.submit(_encode_samples, encoder, samples))
                    for row in chunk
                    for name, samples in _generate_variants(row)
                ]
                keys, vectors = np.array([job[:2] for job in jobs]), np.stack([job[2].result() for job in jobs])
                write_atomically(path, safetensors.numpy.save({"keys": keys, "vectors": vectors}))
            chunks.append(safetensors.numpy.load_file(path))
    indices, variants = np.vstack([arrays["keys"] for arrays in chunks]).T
    rows = utterances.loc[indices].reset_index(names="utterance").assign(variant=np.array(VARIANTS)[variants])
    return VoiceData(front_end, rows, np.vstack([arrays["vectors"] for arrays in chunks]))


def _encode_samples(encoder: VoiceEncoder, samples: Floats) -> Floats:
    return next(encoder([encoder.preprocess(Clip(samples))])).values


def _generate_variants(utterance: Any) -> Iterator[tuple[str, Floats]]:
    samples, rng = read_samples(utterance), np.random.default_rng(utterance.Index)
    yield "clean", samples
    if utterance.corpus in CHANNEL_COUNTS or utterance.Index % TELEPHONE_STEP == 0:
        yield "telephone", apply_noisy_telephone(samples, rng)
    for _ in range(CHANNEL_COUNTS.get(utterance.corpus, 1)):
        yield "channel", apply_random_channel(samples, rng)
    for contour in get_args(Contour) if utterance.corpus not in SARCASM_CORPORA or utterance.Index % 2 else ():
        # Its length varies, so that length does not predict the contour either.
        ending = samples[-round(SAMPLE_RATE * rng.uniform(1.5, 5)) :]
        if (resynthesized := impose_contour(ending, contour, rng)) is not None:
            yield contour, apply_random_channel(resynthesized, rng) if rng.random() < 0.75 else resynthesized
