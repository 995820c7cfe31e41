"""Rewords a proposition as a user might, so that other words alone do not predict a mismatch."""

import random
import re
from functools import cache

from avowal_training.belief.synthetic import read_rows

SPEAKER_NAMES = ("the speaker", "the speaker", "the caller", "the customer", "he", "she")
_THIRD_PERSON = {"I am": "is", "I'm": "is", "I have": "has", "I've": "has", "I don't": "doesn't", "I'll": "will"}
_FIRST_PERSON = re.compile(rf"\b(?:{'|'.join(_THIRD_PERSON)}|I(?= ))(?![\w'])")


def reword_proposition(proposition: str, rng: random.Random) -> str:
    synonyms, pattern = _load_synonyms()
    text = pattern.sub(lambda match: rng.choice(synonyms[match[0]]) if rng.random() < 0.8 else match[0], proposition)
    if _FIRST_PERSON.search(text) and rng.random() < 0.6:
        name = rng.choice(SPEAKER_NAMES)
        text = _FIRST_PERSON.sub(lambda match: f"{name} {_THIRD_PERSON.get(match[0], '')}".strip(), text)
        text = re.sub(r"\bmy\b", rng.choice(["their", "the", "a"]), text)
    return text


@cache
def _load_synonyms() -> tuple[dict[str, list[str]], re.Pattern[str]]:
    """A word's first row holds its commonest sense."""
    synonyms: dict[str, list[str]] = {}
    for row in read_rows("synonyms.txt"):
        for word in row[:2]:
            synonyms.setdefault(word, [other for other in row if other != word])
    return synonyms, re.compile(rf"(?<![\w'])(?:{'|'.join(sorted(synonyms, key=len, reverse=True))})(?![\w'])")
