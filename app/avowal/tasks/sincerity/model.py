"""Scores a batch: Whisper's frames, each member's aggregation, and each member's classifier."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avowal.audio.clip import Floats
from avowal.bundles import hub
from avowal.bundles.bundle import Bundle
from avowal.runtime.arrays import Array, get_namespace
from avowal.runtime.base import EncoderSource, Runtime
from avowal.tasks.predictor import check_finite
from avowal.tasks.sincerity.aggregation import Arrays, aggregate_batch, aggregate_frames
from avowal.tasks.sincerity.members import compute_member_scores
from avowal.tasks.sincerity.postprocess import SincerityOutput
from avowal.tasks.sincerity.preprocess import SincerityInput
from avowal.tasks.sincerity.spec import Functionals, MemberSpec, Preprocessing, SincerityConfig, get_whisper_layers
from avowal.tasks.whisper_layers import describe_whisper_layers

_AGGREGATION_ARRAYS = ("frame_mean", "frame_deviation", "codebook", "priors", "means", "variances")


class SincerityModel:
    def __init__(self, bundle: Bundle, runtime: Runtime, base_models: Path | None) -> None:
        config = bundle.parse_config(SincerityConfig)
        self._runtime, self._members = runtime, config.members
        self._arrays: dict[str, dict[str, Array]] = {member.name: {} for member in config.members}
        for key, array in bundle.load_arrays("weights").items():
            member_name, array_name = key.split(".")
            self._arrays[member_name][array_name] = array
        self._layers = get_whisper_layers(member.descriptors for member in config.members)
        self._whisper_members = [member for member in config.members if member.descriptors in self._layers]
        self._smile_members = [member for member in config.members if member.descriptors not in self._layers]
        self._vector_lengths: list[int] = []
        if self._layers:
            # Export stores the ranges only if int8 proved accurate enough.
            ranges = bundle.get_path("ranges") if "ranges" in bundle.manifest.files else None
            whisper, layer_count = bundle.manifest.base_models["whisper"], max(self._layers.values())
            source = describe_whisper(whisper, layer_count, config.preprocessing, base_models, ranges)
            device_arrays = [self._copy_aggregation_arrays(member) for member in self._whisper_members]
            self._encode = runtime.load_encoder(source, partial(self._aggregate_layers, device_arrays))

    def __call__(self, inputs: Sequence[SincerityInput]) -> list[SincerityOutput]:
        vectors: dict[str, Floats] = {}
        encoded = self._encode([item.whisper_segments for item in inputs]) if self._layers else None
        if self._smile_members:
            columns = zip(*self._runtime.map_on_host(self._aggregate_smile, inputs), strict=True)
            vectors |= {member.name: np.stack(rows) for member, rows in zip(self._smile_members, columns, strict=True)}
        if encoded:
            check_finite(concatenated := np.stack(list(encoded)))
            parts = np.split(concatenated, np.cumsum(self._vector_lengths[:-1]), axis=1)
            vectors |= {member.name: part for member, part in zip(self._whisper_members, parts, strict=True)}
        scores = [compute_member_scores(m.classifier, vectors[m.name], self._arrays[m.name]) for m in self._members]
        check_finite(scores)
        return list(map(SincerityOutput, np.column_stack(scores)))

    def _copy_aggregation_arrays(self, member: MemberSpec) -> Arrays:
        arrays = self._arrays[member.name]
        return {name: self._runtime.copy_to_device(arrays[name]) for name in _AGGREGATION_ARRAYS if name in arrays}

    def _aggregate_layers(self, member_arrays: Sequence[Arrays], frames: Array, mask: Array) -> Array:
        """The Whisper members' vectors, concatenated. Records their lengths, which depend on the encoder's width."""
        layers = split_layers(frames, max(self._layers.values()))
        vectors = [
            aggregate_batch(layers[self._layers[member.descriptors] - 1], mask, member.aggregation, arrays)
            for member, arrays in zip(self._whisper_members, member_arrays, strict=True)
        ]
        self._vector_lengths = [vector.shape[1] for vector in vectors]
        return get_namespace(frames).concat(vectors, axis=1)

    def _aggregate_smile(self, item: SincerityInput) -> list[Floats]:
        return [
            item.smile_descriptors[member.descriptors].functionals
            if isinstance(member.aggregation, Functionals)
            else aggregate_frames(
                item.smile_descriptors[member.descriptors].frames, member.aggregation, self._arrays[member.name]
            )
            for member in self._smile_members
        ]


def describe_whisper(
    model: hub.PinnedModel, layer_count: int, spec: Preprocessing, base_models: Path | None, ranges: Path | None = None
) -> EncoderSource:
    return describe_whisper_layers(model, layer_count, spec.mel, spec.whisper.max_seconds, base_models, ranges)


def split_layers(frames: Array, layer_count: int) -> list[Array]:
    width = frames.shape[-1] // layer_count
    return [frames[..., index * width : (index + 1) * width] for index in range(layer_count)]
