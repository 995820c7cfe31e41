"""Reads the claims and the speech act of a transcript from its tokens' outputs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from avowal.audio.clip import Floats
from avowal.results import SpeechAct
from avowal.tasks.belief import channels

Span = tuple[int, int]
# A statement or a promise always claims something, even if no token is tagged.
CLAIMING_ACTS = ("statement", "promise")
# Among other claims, a shorter one is a false start.
MIN_CLAIM_WORDS = 2
MIN_CONCESSION_SCORE = 2.25
_CONTRAST = re.compile(r"\bbut\b", re.IGNORECASE)
_WORD = re.compile(r"[$\u00a3\u20ac]?\w+(?:[-'.,:]\w+)*%?")
_CLAUSE_BOUNDARY = re.compile(r"[.;!?]|\b(?:and|but|so|though|although)\b", re.IGNORECASE)


@dataclass(frozen=True)
class FoundClaim:
    span: Span
    marker: Span | None
    score: float
    # Its share of the utterance's score.
    weight: float


@dataclass(frozen=True)
class _Word:
    span: Span
    tag: int
    is_marker: bool
    score: float
    weight: float


def read_speech_act(frames: Floats) -> SpeechAct:
    return channels.SPEECH_ACTS[int(frames[0, channels.ACTS].argmax())]


def find_claims(text: str, token_starts: Sequence[int], frames: Floats) -> list[FoundClaim]:
    """`token_starts` has each token's offset in `text`, or -1 for one that is not part of it."""
    words = list(_merge_tokens(text, token_starts, frames[: len(token_starts)]))
    groups: list[list[_Word]] = []
    for previous, word in zip([None, *words], words, strict=False):
        if word.tag != channels.OUTSIDE:
            is_start = word.tag == channels.BEGIN and len(groups[-1] if groups else []) >= MIN_CLAIM_WORDS
            if is_start or not previous or previous.tag == channels.OUTSIDE:
                groups.append([])
            groups[-1].append(word)
    groups = [group for group in groups if len(group) >= MIN_CLAIM_WORDS] or groups
    if not groups and words and read_speech_act(frames) in CLAIMING_ACTS:
        groups = [words]
    spans = [(group[0].span[0], group[-1].span[1]) for group in groups]
    marker_by_index: dict[int, Span] = {}
    for is_marker, run in groupby(words, lambda word: word.is_marker):
        if is_marker and spans:
            marker_words = list(run)
            marker = marker_words[0].span[0], marker_words[-1].span[1]
            marker_by_index.setdefault(find_marked_claim(text, marker, spans), marker)
    return [
        FoundClaim(
            span,
            marker_by_index.get(index),
            float(np.mean([word.score for word in group])),
            sum(word.weight for word in group),
        )
        for index, (span, group) in enumerate(zip(spans, groups, strict=True))
    ]


def select_main_claim(text: str, claims: Sequence[FoundClaim]) -> FoundClaim | None:
    """The most salient one, unless it is a firm concession before "but" and a claim with a marker."""
    main = max(claims, key=lambda claim: claim.weight, default=None)
    if not main or main.score < MIN_CONCESSION_SCORE:
        return main
    contrasts = (claim for claim in claims if claim.marker and _CONTRAST.search(text, main.span[1], claim.span[0]))
    return next(contrasts, main)


def find_marked_claim(text: str, marker: Span, claims: Sequence[Span]) -> int:
    """The index of the nearest claim in the marker's own clause. Of two as near, the later one."""

    def rank_claim(index: int) -> tuple[bool, float]:
        start, end = claims[index]
        gap = text[min(marker[1], end) : max(marker[0], start)]
        is_inside = start <= marker[0] < end
        return bool(_CLAUSE_BOUNDARY.search(gap)), len(gap.split()) - 1.5 * (start >= marker[0]) - 2 * is_inside

    return min(range(len(claims)), key=rank_claim)


def _merge_tokens(text: str, token_starts: Sequence[int], frames: Floats) -> Iterator[_Word]:
    """A word has the tags of its first token, so that no span ends inside one."""
    weights = np.exp(frames[:, channels.SALIENCE] - frames[:, channels.SALIENCE].max())
    weights /= weights.sum()
    indices = np.flatnonzero(np.array(token_starts) >= 0)
    starts = np.array(token_starts)[indices]
    for match in _WORD.finditer(text):
        if len(tokens := indices[slice(*np.searchsorted(starts, match.span()))]):
            first = frames[tokens[0]]
            tag, score = int(first[channels.TAGS].argmax()), float(frames[tokens, channels.SCORE].mean())
            yield _Word(match.span(), tag, bool(first[channels.MARKER] > 0), score, float(weights[tokens].sum()))
