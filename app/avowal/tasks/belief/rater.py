"""A second, larger model's rating of the statement that the first one found."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from avowal.tasks.belief.channels import AGREEMENT
from avowal.tasks.belief.claims import find_claims, select_main_claim
from avowal.tasks.belief.postprocess import BeliefOutput
from avowal.tasks.belief.preprocess import BeliefInput, BeliefRequest

# The subdirectory of a bundle that holds its rater's bundle.
RATER_DIRECTORY = "rater"
MIN_AGREEMENT = 0.5
# The rater's tokenizer is not the one that checked the length, and it needs at most a token for each byte.
MAX_INPUT_BYTES = 500


def add_ratings(
    inputs: Sequence[BeliefInput],
    outputs: Sequence[BeliefOutput],
    rate_requests: Callable[[Sequence[BeliefRequest]], Sequence[float]],
    weight: float,
) -> list[BeliefOutput]:
    requests = list(map(_build_request, inputs, outputs))
    ratings = iter(rate_requests([request for request in requests if request]))
    return [
        replace(output, rating=next(ratings), rating_weight=weight) if request else output
        for request, output in zip(requests, outputs, strict=True)
    ]


def _build_request(item: BeliefInput, output: BeliefOutput) -> BeliefRequest | None:
    """Only for a claim that follows its marker. An entailment model misreads short answers, modals and near misses."""
    assert output.frames is not None
    text = item.context + item.transcript
    claims = find_claims(text, item.token_starts, output.frames)
    claim = (
        max(claims, key=lambda claim: claim.weight, default=None)
        if item.proposition
        else select_main_claim(text, claims)
    )
    if not (claim and claim.marker) or claim.marker[0] >= claim.span[0]:
        return None
    statement = item.proposition or text[slice(*claim.span)]
    if len(f"{text}{statement}".encode()) > MAX_INPUT_BYTES:
        text = text[claim.marker[0] : claim.span[1]]
    is_rated = (
        abs(output.frames[0, AGREEMENT]) >= MIN_AGREEMENT and len(f"{text}{statement}".encode()) <= MAX_INPUT_BYTES
    )
    return BeliefRequest(None, text, statement) if is_rated else None
