"""`avowal-train speakers`: fits the projection that tells speakers apart, and exports its bundle."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg
import soxr
from numpy.typing import NDArray
from tqdm import tqdm

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.audio.decode import decode
from avowal.audio.sounds import detect_sounds
from avowal.bundles import hub
from avowal.bundles.bundle import Bundle, Manifest, ReferenceCase
from avowal.errors import SetupError
from avowal.runtime.onnx import OnnxRuntime
from avowal.runtime.quantization import measure_input_ranges
from avowal.settings import RuntimeOptions
from avowal.tasks.speaker.model import SpeakerModel, describe_encoder
from avowal.tasks.speaker.postprocess import SpeakerPostprocessor
from avowal.tasks.speaker.predictor import name_dimensions
from avowal.tasks.speaker.preprocess import preprocess_sounds
from avowal.tasks.speaker.spec import SpeakerConfig
from avowal_training.belief.corpora import load_cb_prosody
from avowal_training.bundles import check_destination, load_reference_clip, write_bundle, write_model_card
from avowal_training.sources import WHISPER, get_data_source

# Each has a manifest.csv with the columns audio and speaker.
MANIFEST_CORPORA = ("trustworthy-en", "intonation-en", "sarcasm-en")
MAX_CLIPS_PER_SPEAKER = 20
MIN_SOUND_SECONDS = 0.375
# Each speaker also becomes a new one at each of these speeds, through a random channel.
SPEEDS = (0.88, 1.12)
CHANNEL_FREQUENCIES = (0, 200, 500, 1000, 2000, 3000, 4000)
DIMENSION_COUNT = 32
# The share of the within-speaker covariance that is replaced by a multiple of the identity.
SHRINKAGE = 0.5
CALIBRATION_CLIP_STEP = 40


def train_speaker_model(data_directory: Path, bundle_directory: Path, options: RuntimeOptions) -> Bundle:
    check_destination(bundle_directory)
    clips, config = _list_clips(data_directory), SpeakerConfig()
    whisper = hub.pin_model(WHISPER, hub.WEIGHT_FILES, options.base_models)
    source = describe_encoder(whisper, config, options.base_models)
    vectors, classes, durations, calibration_segments = [], [], [], []
    with closing(OnnxRuntime(options, allow_int8=False)) as runtime:
        model = SpeakerModel(source, runtime)
        for index, (path, speaker_id) in enumerate(tqdm(clips, "sounds", unit=" clips", mininterval=2)):
            for variant, sounds in enumerate(_generate_variants(path, speaker_id)):
                vectors += model([item := preprocess_sounds(config, False, sounds)])
                classes += [speaker_id * (len(SPEEDS) + 1) + variant] * len(sounds)
                durations += [len(sound) / SAMPLE_RATE for sound in sounds]
                calibration_segments += item.segments[0] * (index % CALIBRATION_CLIP_STEP == 0)
        mean, projection = fit_projection(np.vstack(vectors), np.array(classes), np.array(durations))
        item = preprocess_sounds(config, False, [load_reference_clip().samples])
        reference = SpeakerPostprocessor(mean, projection)(item, model([item])[0])[0]
    corpus_names = ["cb-prosody", *MANIFEST_CORPORA]
    manifest = Manifest(
        task="speaker",
        name=bundle_directory.resolve().name,
        trained_on=f"{len(clips)} clips of {', '.join(corpus_names)}, also resampled and filtered. Research-only data.",
        data=list(map(get_data_source, corpus_names)),
        scores={},
        base_models={"whisper": whisper},
        config=config.model_dump(mode="json"),
        known=[ReferenceCase(expected=name_dimensions(reference))],
    )
    ranges = measure_input_ranges(source.build(), calibration_segments)
    tensors = {"weights": {"mean": mean, "projection": projection}, "ranges": ranges}
    bundle = write_bundle(bundle_directory, manifest, tensors)
    write_model_card(
        bundle,
        f"The mean and deviation of the frames after the first layer of `{WHISPER}`'s encoder, "
        f"projected onto {DIMENSION_COUNT} linear discriminants.",
        "It is measured on calls that it was not fitted on, in `docs/benchmarks/calls.md`.",
        [
            "It tells apart the speakers of one recording, by their microphones as well as their voices. "
            "It does not identify anyone across recordings.",
            "It was fitted on English speech only.",
        ],
    )
    return bundle


def fit_projection(
    vectors: Floats, classes: NDArray[np.int64], durations: NDArray[np.float64]
) -> tuple[Floats, Floats]:
    """Linear discriminant analysis, in which a vector's within-class variance is inverse to its duration."""
    mean, deviation = vectors.mean(axis=0), vectors.std(axis=0)
    points, classes = (vectors - mean) / deviation, np.unique(classes, return_inverse=True)[1]
    class_seconds = np.bincount(classes, durations)
    centroids = np.zeros((len(class_seconds), points.shape[1]))
    np.add.at(centroids, classes, points * (durations / class_seconds[classes])[:, None])
    residuals = (points - centroids[classes]) * np.sqrt(durations)[:, None]
    within = residuals.T @ residuals / (len(points) - len(centroids))
    within = (1 - SHRINKAGE) * within + SHRINKAGE * within.trace() / len(within) * np.eye(len(within))
    between = np.cov(centroids.T, aweights=np.sqrt(class_seconds))
    count = min(DIMENSION_COUNT, len(within))
    ratios, directions = scipy.linalg.eigh(between, within, subset_by_index=[len(within) - count, len(within) - 1])
    # A direction counts by how well it separates speakers, but the best two may not outweigh the third.
    weights = np.sqrt((ratios / ratios[-3]).clip(0, 1))
    return mean, (directions * weights / deviation[:, None])[:, ::-1].astype(np.float32)


def _list_clips(data_directory: Path) -> list[tuple[Path, int]]:
    """Each with a speaker id. CB-Prosody names no speakers, so each of its clips counts as one."""
    clips = [(example.audio, example.name) for example in load_cb_prosody(data_directory) if example.audio]
    for name in MANIFEST_CORPORA:
        if not (path := data_directory / name / "manifest.csv").is_file():
            raise SetupError("corpus_missing", f"{path} is missing. It needs the columns audio and speaker.")
        rows = pd.read_csv(path).groupby("speaker").head(MAX_CLIPS_PER_SPEAKER)
        clips += [
            (path.parent / audio, f"{name}/{speaker}") for audio, speaker in zip(rows.audio, rows.speaker, strict=True)
        ]
    speaker_ids: dict[str, int] = {}
    return [(path, speaker_ids.setdefault(speaker, len(speaker_ids))) for path, speaker in clips]


def _generate_variants(path: Path, speaker_id: int) -> Iterator[list[Floats]]:
    """The clip's sounds as recorded, then as each simulated speaker. Nothing if it has no speech."""
    samples = decode(path.read_bytes(), 120).samples
    min_length = MIN_SOUND_SECONDS * SAMPLE_RATE
    if sounds := [sound for sound in detect_sounds(samples) if sound.is_speech and sound.length > min_length]:
        random = np.random.default_rng(speaker_id)
        for speed in (1, *SPEEDS):
            variant = samples if speed == 1 else _simulate_speaker(samples, speed, random)
            yield [variant[int(sound.start / speed) : int(sound.end / speed)] for sound in sounds]


def _simulate_speaker(samples: Floats, speed: float, random: np.random.Generator) -> Floats:
    """Draws as many numbers from `random` for any clip, so that a speaker keeps one channel."""
    gains_db = random.normal(0, 5, len(CHANNEL_FREQUENCIES))
    gains_db[[0, -1]] -= random.uniform(0, [30, 20])
    resampled = soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE)
    noise_level = resampled.std() * 10 ** (-random.uniform(20, 45) / 20)
    spectrum = np.fft.rfft(
        resampled + noise_level * np.random.default_rng(len(samples)).standard_normal(len(resampled))
    )
    response_db = np.interp(np.fft.rfftfreq(len(resampled), 1 / SAMPLE_RATE), CHANNEL_FREQUENCIES, gains_db)
    return np.fft.irfft(spectrum * 10 ** (response_db / 20), len(resampled)).astype(np.float32)
