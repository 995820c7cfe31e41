"""Annotated text, in which [ ] delimit a claim and { } a marker."""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from avowal.results import SpeechAct
from avowal.tasks.belief.claims import find_marked_claim
from avowal_training.belief.examples import Annotation, Example, Span

FILLERS = ("uh", "um", "you know", "like", "I mean")
OPENERS = ("well", "so", "uh", "um", "and", "but", "oh", "okay", "you know", "yeah", "I mean", "all right", "no", "now")
# What a recognizer confuses without changing the commitment.
_CONFUSIONS = {"the": "a", "a": "the", "that": "the", "in": "and", "and": "in", "is": "as", "it": "that", "to": "the"}
_DELIMITER = re.compile(r"[\[\]{}]")


@dataclass(frozen=True)
class MarkedText:
    text: str
    # One for each claim.
    ratings: tuple[float | None, ...] = ()
    speech_act: SpeechAct | None = None

    @property
    def has_inner_marker(self) -> bool:
        return bool(re.search(r"\[[^\]]*\{", self.text))

    @property
    def main_index(self) -> int | None:
        """The last claim, unless it is plain and an earlier one has a marker."""
        plain, claims, markers = parse_markup(self.text)
        if not claims or not markers:
            return len(claims) - 1 if claims else None
        return find_marked_claim(plain, markers[-1], claims)

    def build_example(self, proposition: str | None = None, agreement: float = 1, index: int | None = None) -> Example:
        """`agreement` is the proposition's with the claim at `index`, or with the main one."""
        plain, claims, markers = parse_markup(self.text)
        index = self.main_index if index is None else index
        rating = 0 if index is None or not agreement else self.ratings[index]
        annotation = Annotation(self.speech_act, claims, self.ratings, markers, index if agreement else None)
        if proposition:
            annotation = replace(annotation, agreement=agreement if claims else 0)
        return Example(plain, math.nan if rating is None else rating * agreement, proposition, annotation=annotation)


def parse_markup(text: str) -> tuple[str, tuple[Span, ...], tuple[Span, ...]]:
    """The plain text, its claims and its markers."""
    positions: dict[str, list[int]] = {delimiter: [] for delimiter in "[]{}"}
    for count, match in enumerate(_DELIMITER.finditer(text)):
        positions[match[0]].append(match.start() - count)
    claims, markers = (tuple(zip(positions[first], positions[last], strict=True)) for first, last in ("[]", "{}"))
    return remove_markup(text), claims, markers


def remove_markup(text: str) -> str:
    return _DELIMITER.sub("", text)


def join_texts(parts: Sequence[MarkedText], link: str) -> MarkedText:
    """Its speech act is known only if the parts that are not social have the same one."""
    text = parts[0].text
    for part in parts[1:]:
        text = f"{text} {part.text}" if text.endswith("?") else text.rstrip(".,!") + link + part.text
    acts: set[SpeechAct | None] = {part.speech_act for part in parts if part.speech_act != "social"} or {
        parts[0].speech_act
    }
    return MarkedText(text, tuple(r for part in parts for r in part.ratings), acts.pop() if len(acts) == 1 else None)


def add_noise(marked: MarkedText, rng: random.Random, is_written: bool = True) -> MarkedText:
    """As people speak and recognizers write. Text that `is_written` gains disfluencies too."""
    words = marked.text.split()
    index = rng.randrange(len(words))
    if is_written and len(words) > 3 and (draw := rng.random()) < 0.16:
        is_plain_word = words[index] == remove_markup(words[index])
        words.insert(index, f"{words[index].strip(',.?') if draw < 0.05 and is_plain_word else rng.choice(FILLERS)},")
    elif rng.random() < 0.25:
        words[index] = _CONFUSIONS.get(words[index], words[index])
    if is_written and marked.speech_act != "answer" and rng.random() < 0.2:
        words.insert(0, f"{rng.choice(OPENERS[:8] if marked.speech_act == 'social' else OPENERS)},")
    text = " ".join(words)
    if not text.endswith(("?", ".", "!")):
        text = text.rstrip(",") + rng.choice([".", ".", ".", ".", ".", ".", "!", ",", ""])
    if rng.random() < 0.25 and (unpunctuated := " ".join(re.sub(r"[,.?!;](?!\d)", "", text).split())):
        text = unpunctuated
    return replace(marked, text=text)
