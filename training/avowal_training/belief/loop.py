"""The training loop that every belief recipe runs."""

import math
import random
from collections.abc import Callable, Sequence
from itertools import batched
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import mse_loss, smooth_l1_loss
from transformers import get_linear_schedule_with_warmup

from avowal.tasks.belief.network import BeliefNetwork
from avowal.tasks.belief.pooling import pool_frames
from avowal.tasks.belief.postprocess import BeliefOutput
from avowal.tasks.belief.spec import Branch
from avowal_training.belief.examples import FeaturizedExample
from avowal_training.belief.frozen_layers import (
    Precision,
    encode_tokens,
    select_reduced_precision,
    speed_up_frozen_layers,
)
from avowal_training.belief.recipe import Stage
from avowal_training.belief.tagging import compute_claim_scores, compute_tagging_loss

PREDICTION_BATCH_SIZE = 8

# Items, and the number of them sampled per epoch.
SampleSource = tuple[Sequence[FeaturizedExample], int]


def embed_items(network: BeliefNetwork, branch: Branch, items: Sequence[FeaturizedExample]) -> Tensor:
    if branch == "text" and (spec := network.spec.text) and spec.tuned_layers:
        return cast(Tensor, pool_frames(spec.pooling, *encode_tokens(network, items)))
    if branch not in network.spec.pretrained or network.spec.branches[branch].tuning != "frozen":
        return network.embed(branch, [item.features[branch] for item in items])
    network.get_encoder(branch).eval()
    for item in items:
        if branch not in item.frozen_outputs:
            with torch.no_grad(), torch.autocast(network.fusion.centre.device.type, enabled=False):
                item.frozen_outputs[branch] = network.embed(branch, [item.features[branch]])[0]
    return torch.stack([item.frozen_outputs[branch] for item in items])


@torch.no_grad()
def predict_items(
    network: BeliefNetwork, items: Sequence[FeaturizedExample], precision: Precision = "float32"
) -> Tensor:
    network.eval()
    batches = _batch_by_length(items)
    with speed_up_frozen_layers(network, precision):
        scores = [_compute_scores(network, [items[index] for index in indices]).cpu() for indices in batches]
    return torch.cat(scores)[torch.tensor([index for indices in batches for index in indices]).argsort()]


@torch.no_grad()
def predict_outputs(
    network: BeliefNetwork, items: Sequence[FeaturizedExample], trained_layers: int | None = None
) -> list[BeliefOutput]:
    """As `BeliefModel` gives them, from a network that finds claims."""
    network.eval()
    outputs = {}
    with speed_up_frozen_layers(network):
        for indices in _batch_by_length(items):
            batch = [items[index] for index in indices]
            frames, mask = encode_tokens(network, batch, trained_layers)
            vectors = [embed_items(network, branch, batch) for branch in list(network.spec.branches)[1:]]
            scores = network.fusion(torch.cat([pool_frames("salience", frames, mask), *vectors], dim=1))
            for index, row, tokens in zip(indices, scores.cpu().numpy(), frames.cpu().numpy(), strict=True):
                outputs[index] = BeliefOutput(row, tokens[: len(items[index].features["text"][0])])
    return [outputs[index] for index in range(len(items))]


def _batch_by_length(items: Sequence[FeaturizedExample]) -> list[tuple[int, ...]]:
    order = sorted(range(len(items)), key=lambda index: _get_sequence_length(items[index]))
    return list(batched(order, PREDICTION_BATCH_SIZE, strict=False))


def train_network(
    network: BeliefNetwork,
    stage: Stage,
    sources: Sequence[SampleSource],
    seed: int,
    update_progress: Callable[[int], object],
) -> None:
    torch.manual_seed(seed)
    rng = random.Random(seed)
    device = network.fusion.centre.device
    optimiser = torch.optim.AdamW(
        _build_parameter_groups(network, stage), stage.learning_rate, weight_decay=stage.weight_decay, fused=True
    )
    step_count = stage.epochs * math.ceil(sum(sample_count for _, sample_count in sources) / stage.batch_size)
    scheduler = get_linear_schedule_with_warmup(
        optimiser, round(stage.warmup * step_count), round(step_count / stage.schedule_share)
    )
    network.train(stage.dropout)
    precision = select_reduced_precision(device) if stage.mixed_precision else "float32"
    with speed_up_frozen_layers(network, precision):
        for _ in range(stage.epochs):
            for batch in _sample_batches(sources, stage, rng):
                with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
                    loss = _compute_loss(network, stage, batch)
                loss.backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
                scheduler.step()
                optimiser.zero_grad()
                update_progress(len(batch))


def _compute_loss(network: BeliefNetwork, stage: Stage, batch: Sequence[FeaturizedExample]) -> Tensor:
    if network.spec.text and network.spec.text.finds_claims:
        frames, _ = encode_tokens(network, batch, stage.trained_layers)
        scores = compute_claim_scores(frames, batch)
        ratings = scores.new_tensor([item.rating for item in batch])
        errors = smooth_l1_loss(scores, ratings.nan_to_num(), reduction="none", beta=stage.huber_delta)
        return (errors * ratings.isfinite()).mean() + compute_tagging_loss(frames, batch)
    if stage.fits == "text":
        scores = network.fusion.apply_head("text", embed_items(network, "text", batch))[:, 0].float()
    else:
        scores = _compute_scores(network, batch)[:, 0].float()
    ratings = scores.new_tensor([item.rating for item in batch])
    if stage.loss == "mse":
        return mse_loss(scores, ratings)
    return smooth_l1_loss(scores, ratings, beta=stage.huber_delta)


def _compute_scores(network: BeliefNetwork, items: Sequence[FeaturizedExample]) -> Tensor:
    scores: Tensor = network.fusion(
        torch.cat([embed_items(network, branch, items) for branch in network.spec.branches], dim=1)
    )
    return scores


def _build_parameter_groups(network: BeliefNetwork, stage: Stage) -> list[dict[str, object]]:
    frozen_branches = [branch for branch, spec in network.spec.branches.items() if spec.tuning == "frozen"]
    frozen_head_prefixes = tuple(
        f"fusion.heads.{head}." for head in ([*frozen_branches, "joint"] if frozen_branches else [])
    )
    trainable_parameters = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    return [
        {
            "params": [
                weight for name, weight in trainable_parameters.items() if not name.startswith(frozen_head_prefixes)
            ]
        },
        {
            "params": [
                weight for name, weight in trainable_parameters.items() if name.startswith(frozen_head_prefixes)
            ],
            "lr": stage.frozen_head_rate or stage.learning_rate,
        },
    ]


def _sample_batches(sources: Sequence[SampleSource], stage: Stage, rng: random.Random) -> list[list[FeaturizedExample]]:
    items = [item for source, sample_count in sources for item in rng.sample(source, sample_count)]
    rng.shuffle(items)
    batches, batch_size, bucket_size = [], stage.batch_size, stage.batch_size * stage.sorted_batches
    for start in range(0, len(items), bucket_size):
        bucket = sorted(items[start : start + bucket_size], key=_get_sequence_length)
        batches += [bucket[offset : offset + batch_size] for offset in range(0, len(bucket), batch_size)]
    rng.shuffle(batches)
    return batches


def _get_sequence_length(item: FeaturizedExample) -> int:
    return sum(map(len, next(iter(item.features.values()))))
