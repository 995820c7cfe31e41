"""Finds by rule the differences between a proposition and a transcript that the encoder can miss."""

import re
from itertools import pairwise

from avowal.tasks.belief.quantities import has_other_quantity

STEM_LENGTH = 5
MAX_MISMATCH_LOGIT, MAX_VAGUE_MISMATCH_LOGIT = -3, -7
# The encoder matches a proposition such as "a refund was promised" to far too much.
_VAGUE = re.compile(r"^(?:(?:was|is) )?an? |\b(?:promis|offer)", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
_FUNCTION_WORDS = frozenset("a an the is are was were be been will has have had to of in on at and not s t".split())
_ENDPOINT = re.compile(r"\b(from|to|into) (?:(?:the|a|an|my|your|his|her|our|their) )?(\w+)")


def is_near_miss(transcript: str, proposition: str) -> bool:
    checks = has_other_quantity, _has_other_name, _has_reversed_direction
    return any(check(transcript, proposition) for check in checks)


def is_unrelated(transcript: str, proposition: str, mismatch_logit: float, opposition_logit: float) -> bool:
    """With no word in common, only a clear match is believed. An opposite nearly always shares its subject."""
    spoken, proposed = (
        {word[:STEM_LENGTH] for word in _find_words(text) - _FUNCTION_WORDS} for text in (transcript, proposition)
    )
    limit = MAX_VAGUE_MISMATCH_LOGIT if _VAGUE.search(proposition) else MAX_MISMATCH_LOGIT
    return spoken.isdisjoint(proposed) and (opposition_logit > 0 or mismatch_logit > limit)


def _find_words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _has_other_name(transcript: str, proposition: str) -> bool:
    """Each has a name that the other lacks, after the same word."""

    def find_preceding_words(text: str, other_words: set[str]) -> set[str]:
        return {
            previous[0].lower()
            for previous, word in pairwise(_WORD.finditer(text))
            if text[previous.end() : word.start()] == " "
            and len(word[0]) > 2
            and word[0].istitle()
            and word[0].lower() not in other_words
        }

    spoken = find_preceding_words(transcript, _find_words(proposition))
    return not spoken.isdisjoint(find_preceding_words(proposition, _find_words(transcript)))


def _has_reversed_direction(transcript: str, proposition: str) -> bool:
    """The proposition has as a source what the transcript has only as a destination, or the reverse."""
    spoken, proposed = (
        {(preposition == "from", word) for preposition, word in _ENDPOINT.findall(text.lower())}
        for text in (transcript, proposition)
    )
    has_source = any(is_source for is_source, _ in spoken)
    return has_source and any((not is_source, word) in spoken for is_source, word in proposed - spoken)
