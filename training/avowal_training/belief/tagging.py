"""The targets and the loss of the outputs for claims, speech acts and propositions."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss
from torch.nn.utils.rnn import pad_sequence

from avowal.tasks.belief import channels
from avowal.tasks.belief.channels import (
    AGREEMENT,
    CLAIM_NEGATION,
    MARKER,
    MISMATCH,
    OPPOSITION,
    PROPOSITION_NEGATION,
    SALIENCE,
    SCORE,
)
from avowal_training.belief.examples import Annotation, FeaturizedExample, Span

# The targets' columns are those of `channels`, but these two hold class indices.
TAG, ACT = channels.TAGS.start, channels.ACTS.start
LOSS_WEIGHTS = {
    SCORE: 0.6,
    SALIENCE: 0.3,
    MARKER: 1.0,
    CLAIM_NEGATION: 0.3,
    TAG: 1.2,
    ACT: 0.6,
    MISMATCH: 1.2,
    OPPOSITION: 1.2,
    PROPOSITION_NEGATION: 0.5,
}
_NEGATOR = re.compile(r"\b(?:not|no|never|nobody|nothing|none|nowhere|cannot)\b|n't", re.IGNORECASE)


def build_targets(
    transcript: str, proposition: str | None, token_starts: Sequence[int], annotation: Annotation | None
) -> Tensor:
    """A row for each token, with NaN where the target is unknown."""
    targets = np.full((len(token_starts), channels.CHANNEL_COUNT), np.nan, np.float32)
    agreement = (annotation.agreement if annotation else None) if proposition else 1
    targets[0, AGREEMENT] = np.nan if agreement is None else agreement
    if not annotation:
        return torch.from_numpy(targets)
    starts = np.array(token_starts)

    def find_tokens(span: Span) -> list[int]:
        return np.flatnonzero((starts >= span[0]) & (starts < span[1])).tolist()

    if annotation.is_complete:
        targets[starts >= 0, MARKER], targets[starts >= 0, TAG] = 0, channels.OUTSIDE
    else:
        # From the marker to the token after the claim.
        known = find_tokens((annotation.markers[0][0], annotation.claims[0][1] + 1))
        targets[known, MARKER], targets[known, TAG] = 0, channels.OUTSIDE
    for span in annotation.markers:
        targets[find_tokens(span), MARKER] = 1
    negations = [_is_negated(transcript, span, annotation.markers) for span in annotation.claims]
    for index, (span, rating) in enumerate(zip(annotation.claims, annotation.claim_ratings, strict=True)):
        tokens = find_tokens(span)
        targets[tokens, TAG], targets[tokens[:1], TAG] = channels.INSIDE, channels.BEGIN
        targets[tokens, SCORE] = np.nan if rating is None else rating
        targets[tokens, SALIENCE] = 1 if index == annotation.main_index else np.nan
        targets[tokens, CLAIM_NEGATION] = negations[index]
    if proposition:
        targets[0, PROPOSITION_NEGATION] = is_negated = _is_negated(proposition, (0, len(proposition)), ())
        if annotation.agreement is not None:
            targets[0, MISMATCH] = not annotation.agreement
        if annotation.agreement and annotation.main_index is not None:
            targets[0, OPPOSITION] = (annotation.agreement < 0) ^ is_negated ^ negations[annotation.main_index]
    if annotation.speech_act:
        targets[0, ACT] = channels.SPEECH_ACTS.index(annotation.speech_act)
    return torch.from_numpy(targets)


def _is_negated(text: str, span: Span, markers: Sequence[Span]) -> bool:
    """A marker's negation, as in "it can't be open", is already in the claim's score."""
    starts = [match.start() for match in _NEGATOR.finditer(text, *span)]
    return any(not any(start <= position < end for start, end in markers) for position in starts)


def compute_claim_scores(frames: Tensor, batch: Sequence[FeaturizedExample]) -> Tensor:
    """With the annotated agreement, or the claim's score would learn to make up for a wrong one."""
    annotated = torch.stack([item.targets[0, AGREEMENT] for item in batch if item.targets is not None]).to(frames)
    # A user's clip has no annotation, so its rating alone teaches the agreement.
    is_predicted = annotated.isnan() & annotated.new_tensor([item.is_clip for item in batch]).bool()
    agreements = torch.where(is_predicted, frames[:, 0, AGREEMENT], annotated.nan_to_num())
    return (frames[..., SALIENCE].softmax(dim=1) * frames[..., SCORE]).sum(dim=1) * agreements


def compute_tagging_loss(frames: Tensor, batch: Sequence[FeaturizedExample]) -> Tensor:
    rows = [item.targets for item in batch if item.targets is not None]
    targets = pad_sequence(rows, batch_first=True, padding_value=np.nan).to(frames.device)
    is_known, targets = ~targets.isnan(), targets.nan_to_num()
    main_weight = (frames[..., SALIENCE].softmax(dim=1) * targets[..., SALIENCE]).sum(dim=1, keepdim=True)
    binary_losses = binary_cross_entropy_with_logits(frames, targets, reduction="none")
    losses = {column: binary_losses[..., column] for column in LOSS_WEIGHTS} | {
        SCORE: smooth_l1_loss(frames[..., SCORE], targets[..., SCORE], reduction="none", beta=0.5),
        SALIENCE: -(main_weight + 1e-6).log(),
        TAG: cross_entropy(frames[..., channels.TAGS].mT, targets[..., TAG].long(), reduction="none"),
        ACT: cross_entropy(frames[..., channels.ACTS].mT, targets[..., ACT].long(), reduction="none"),
    }
    total = frames.new_zeros(())
    for column, loss in losses.items():
        # Each example counts alike, whatever its length.
        example_losses = (loss * is_known[..., column]).sum(dim=1) / is_known[..., column].sum(dim=1).clamp(min=1)
        total = total + LOSS_WEIGHTS[column] * example_losses.mean()
    return total
