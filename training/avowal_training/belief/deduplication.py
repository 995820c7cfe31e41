"""Finds near-duplicates of test sentences, so that they can be excluded from the training text."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from avowal.tasks.belief.preprocess import clean_text
from avowal_training.belief.examples import Example

# Thresholds from 0 to 100, for `fuzz.ratio` and for `fuzz.partial_ratio`.
MIN_SIMILARITY = 80
MIN_PARTIAL_SIMILARITY = 88
# In characters. Shorter strings match a substring of a longer sentence by chance.
MIN_PARTIAL_MATCH_LENGTH = 16
_NORMALIZATION_RULES = {
    r"\b(uh|um|you know,|i mean,)(?!\w)": "",
    r"\bcan't|\bcannot": "can not",
    r" ?n't": " not",
    r"'(s|re|d|ll|ve|m)\b": "",
    r"\b(is|are|am|would|will|have|that)\b": "",
    r"\bgonna\b": "going to",
    r"[\W_]+": " ",
    r"\b(\w+)( \1\b)+": r"\1",
}


def find_near_duplicates(
    examples: Sequence[Example], test_examples: Sequence[Example], thread_count: int = 1
) -> NDArray[np.bool_]:
    """A mask of shape (examples, test_examples): whether the texts match, ignoring fillers and contractions."""
    query_texts, candidate_texts = _normalize_texts(examples), _normalize_texts(test_examples)
    is_full_match, is_partial_match = (
        process.cdist(
            query_texts, candidate_texts, scorer=scorer, score_cutoff=cutoff, dtype=np.uint8, workers=thread_count
        )
        > 0
        for scorer, cutoff in ((fuzz.ratio, MIN_SIMILARITY), (fuzz.partial_ratio, MIN_PARTIAL_SIMILARITY))
    )
    has_min_length = (
        np.minimum.outer(list(map(len, query_texts)), list(map(len, candidate_texts))) >= MIN_PARTIAL_MATCH_LENGTH
    )
    return np.asarray(is_full_match | is_partial_match & has_min_length)


def find_best_matches(queries: Sequence[Example], candidates: Sequence[Example]) -> list[Example]:
    """Returns the most similar candidate for each query."""
    query_texts, candidate_texts = _normalize_texts(queries), _normalize_texts(candidates)
    similarity = process.cdist(query_texts, candidate_texts, scorer=fuzz.ratio) / 2
    similarity += process.cdist(query_texts, candidate_texts, scorer=fuzz.partial_ratio)
    return [candidates[index] for index in similarity.argmax(axis=1)]


def _normalize_texts(examples: Sequence[Example]) -> list[str]:
    sentences = [clean_text(example.transcript).lower() for example in examples]
    for pattern, replacement in _NORMALIZATION_RULES.items():
        sentences = [re.sub(pattern, replacement, sentence) for sentence in sentences]
    return [sentence.strip() for sentence in sentences]
