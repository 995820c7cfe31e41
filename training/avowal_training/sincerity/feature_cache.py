"""A content-addressed disk cache of descriptors, so that each clip is processed once."""

import io
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from avowal.audio.clip import Floats
from avowal.audio.smile import Descriptors
from avowal.bundles import hub
from avowal.files import compute_sha256, write_atomically
from avowal.runtime.onnx import OnnxRuntime
from avowal.tasks.sincerity.aggregation import aggregate_frames
from avowal.tasks.sincerity.model import describe_whisper, split_layers
from avowal.tasks.sincerity.preprocess import SincerityPreprocessor, SincerityRequest
from avowal.tasks.sincerity.spec import DescriptorSet, Functionals, Preprocessing, get_whisper_layers
from avowal_training.augment import AUGMENTATIONS, NOISE_DB
from avowal_training.cache_keys import compute_digest, list_changed_constants
from avowal_training.manifests import read_clip
from avowal_training.sources import WHISPER
from avowal_training.workspace import Workspace, create_progress_bar

# Increment it when a code change would alter the descriptors or an augmentation.
ALGORITHM_VERSION = 1
ORIGINAL = "original"
PREPROCESSING = Preprocessing()


class FeatureCache:
    def __init__(
        self, audio_paths: Sequence[Path], descriptor_sets: Collection[DescriptorSet], workspace: Workspace
    ) -> None:
        self._audio_paths = audio_paths
        self._workspace = workspace
        self.checksums = [compute_sha256(path) for path in audio_paths]
        base_models = workspace.runtime.base_models
        self.whisper = (
            hub.pin_model(WHISPER, hub.WEIGHT_FILES, base_models) if get_whisper_layers(descriptor_sets) else None
        )

    def compute_key(self, name: DescriptorSet) -> str:
        model_checksums = self.whisper.checksums if self.whisper and get_whisper_layers([name]) else None
        constants = list_changed_constants("descriptors", algorithm_version=ALGORITHM_VERSION, noise_db=NOISE_DB)
        return f"{name}-{compute_digest(PREPROCESSING.model_dump_json(), model_checksums, *constants)}"

    def load_functionals(self, name: DescriptorSet, variant: str = ORIGINAL) -> Floats:
        return np.stack(
            [np.load(self._get_cache_path(index, name, variant)) for index in range(len(self._audio_paths))]
        )

    def load_frames(self, name: DescriptorSet, index: int) -> Floats:
        frames: Floats = np.load(self._get_cache_path(index, name, "frames"))
        return frames

    def extract_missing(self, descriptor_sets: Collection[DescriptorSet], variant: str = ORIGINAL) -> None:
        """`variant` is `ORIGINAL` or a key of `AUGMENTATIONS`. For an augmentation, only functionals are cached."""
        missing_indices = [
            index
            for index in range(len(self._audio_paths))
            if not all(self._get_cache_path(index, name, variant).exists() for name in descriptor_sets)
        ]
        if not missing_indices:
            return
        options = self._workspace.runtime
        preprocess, layers = SincerityPreprocessor(descriptor_sets, PREPROCESSING), get_whisper_layers(descriptor_sets)
        onnx_runtime = OnnxRuntime(options, allow_int8=False)
        if layers:
            assert self.whisper
            source = describe_whisper(self.whisper, max(layers.values()), PREPROCESSING, options.base_models)
            encode = onnx_runtime.load_encoder(source, lambda frames, _: frames)

        def extract_clip(index: int) -> None:
            clip = read_clip(self._audio_paths[index], PREPROCESSING.opensmile)
            item = preprocess(SincerityRequest(clip if variant == ORIGINAL else AUGMENTATIONS[variant](clip)))
            descriptors = dict(item.smile_descriptors)
            if layers:
                layer_frames = split_layers(next(encode([item.whisper_segments])), max(layers.values()))
                for name, layer in layers.items():
                    frames = layer_frames[layer - 1]
                    descriptors[name] = Descriptors(frames, aggregate_frames(frames, Functionals(), {}))
            for name, extracted in descriptors.items():
                if variant == ORIGINAL:
                    _save_array(self._get_cache_path(index, name, "frames"), extracted.frames)
                _save_array(self._get_cache_path(index, name, variant), extracted.functionals)

        progress = create_progress_bar(f"descriptors, {variant}", len(missing_indices), "clips")
        with progress, closing(onnx_runtime), threadpool_limits(1), ThreadPoolExecutor(options.threads) as pool:
            for _ in pool.map(extract_clip, missing_indices):
                progress.update()

    def _get_cache_path(self, index: int, name: DescriptorSet, suffix: str) -> Path:
        directory = self._workspace.runs_directory / "descriptors" / self.compute_key(name)
        return directory / f"{self.checksums[index][:24]}-{suffix}.npy"


def _save_array(path: Path, array: Floats) -> None:
    content = io.BytesIO()
    np.save(content, array)
    write_atomically(path, content.getvalue())
