"""Finds the claim and the marker of a real sentence with a dependency parser, for training labels."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from avowal.errors import SetupError
from avowal_training.belief.examples import Annotation

PARSER = "en_core_web_md"
ATTITUDES = frozenset(
    "admit agree argue assume believe bet certain claim consider convince decide doubt expect feel figure find "
    "forget glad guess hear hope imagine know learn mean notice pretend prove read realize recognize remember say "
    "see seem suggest suppose sure surprised suspect tell think understand wonder afraid".split()
)
HEDGES = frozenset(
    "maybe probably perhaps possibly might may apparently supposedly hopefully definitely obviously must".split()
)
_FILLER = r"uh|um|oh|well|you know|i mean"
_OPENING = re.compile(
    rf"(?:\W|(?:{_FILLER}|and|but|so|yeah|because|okay|anyway)\b|(?:like|now|no|yes|see),)*", re.IGNORECASE
)
_CLOSING = re.compile(rf"(?:\W|\b(?:{_FILLER}|and|but|though)\b)*$", re.IGNORECASE)
_COMPLEMENTIZER = re.compile(
    rf"(?:[\s,]|(?:{_FILLER}|to me|me|like|as if|if|whether|"
    r"that(?! ?'| (?:is|was|would|will|might|could|should|has|makes)\b))\b)*",
    re.IGNORECASE,
)
_WORD = re.compile(r"\w+")
MIN_ALIGNMENT_SCORE = 0.35
_IRREGULAR_VERBS = {
    "think": "thought",
    "know": "knew",
    "say": "said",
    "feel": "felt",
    "tell": "told",
    "see": "saw",
    "find": "found",
    "forget": "forgot",
    "understand": "understood",
    "take": "took",
    "swear": "swore",
}
_MARKER_OPENING = re.compile(
    r"\b(?:(?:if|do|did|does|would|can|could)(?:n't)? )?"
    r"(?:i|you|he|she|we|they|it|people|nobody)\b(?:'\w+)?(?: [\w']+){0,3} $",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ParsedText:
    # In the format of `markup`, with one claim. Empty if the parse is not trusted.
    text: str
    # It has a subject and a finite verb, and nothing that weakens it.
    is_plain: bool = False
    is_embedded: bool = False


def mark_claims(texts: Iterable[str]) -> Iterator[ParsedText]:
    try:
        import spacy

        parser = spacy.load(PARSER, disable=["ner"])
    except (ImportError, OSError) as error:
        raise SetupError(
            "parser_missing", f"Training needs a parser. Run: python -m spacy download {PARSER}"
        ) from error
    return map(_mark_document, parser.pipe(texts))


def align_proposition(transcript: str, proposition: str, verb: str, rating: float) -> Annotation | None:
    """The clause after `verb` that a CommitmentBank proposition was made from, by rewriting its pronouns."""
    expected, best = _WORD.findall(proposition.lower()), None
    forms = rf"{verb[: max(3, len(verb) - 1)]}\w*|{_IRREGULAR_VERBS.get(verb, verb)}"
    for match in re.finditer(rf"(?<!you )\b(?:{forms})\b|\b(?:{forms})\b(?!,)", transcript, re.IGNORECASE):
        start = _match_end(_COMPLEMENTIZER, transcript, match.end())
        words = list(_WORD.finditer(transcript, start))
        blocks = SequenceMatcher(
            None, [word[0].lower() for word in words], expected, autojunk=False
        ).get_matching_blocks()[:-1]
        if blocks:
            last_index = min(len(words), blocks[-1].a + len(expected) - blocks[-1].b) - 1
            score = 2 * sum(block.size for block in blocks) / (last_index + 1 + len(expected))
            if not best or score > best[0]:
                best = (
                    score,
                    (start, words[last_index].end()),
                    (_find_marker_start(transcript, match.start()), match.end()),
                )
    if not best or best[0] < MIN_ALIGNMENT_SCORE:
        return None
    return Annotation(None, (best[1],), (rating,), (best[2],), 0, agreement=1, is_complete=False)


def _find_marker_start(transcript: str, verb_start: int) -> int:
    match = _MARKER_OPENING.search(transcript, max(0, verb_start - 32), verb_start)
    return match.start() if match else verb_start


def _match_end(pattern: re.Pattern[str], text: str, position: int = 0) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _mark_document(document: Any) -> ParsedText:
    text = document.text
    start, closing = _match_end(_OPENING, text), _CLOSING.search(text)
    if (end := closing.start() if closing else len(text)) <= start:
        return ParsedText("")
    tokens = [token for token in document if start <= token.idx < end]
    attitudes = [token for token in tokens if token.lemma_.lower() in ATTITUDES and not _is_filler(token)]
    if verb := next((token for token in attitudes if _has_complement(token)), None):
        subjects = [
            t
            for t in tokens
            if verb.i - 6 <= t.i < verb.i and t.dep_ in ("nsubj", "aux", "mark") and t.head in (verb, verb.head)
        ]
        marker_end = verb.idx + len(verb)
        claim_start = _match_end(_COMPLEMENTIZER, text, marker_end)
        # A clause before the marker may be a claim of its own.
        if not subjects or len(text[start : subjects[0].idx].split()) > 3 or claim_start >= end:
            return ParsedText("")
        first = subjects[0].idx
        opening = f"{text[:first]}{{{text[first:marker_end]}}}{text[marker_end:claim_start]}"
        return ParsedText(f"{opening}[{text[claim_start:end]}]{text[end:]}", is_embedded=True)
    if any(token.lemma_ in ("think", "guess", "know", "believe", "suppose", "sure", "wonder") for token in attitudes):
        return ParsedText("")
    claim = text[start:end]
    if hedge := next((token for token in tokens if token.lower_ in HEDGES), None):
        claim = f"{text[start : hedge.idx]}{{{hedge.text}}}{text[hedge.idx + len(hedge) : end]}"
    is_clause = any(token.dep_ in ("nsubj", "nsubjpass", "expl") and token.head.dep_ == "ROOT" for token in tokens)
    is_weakened = hedge or any(token.lower_ in ("if", "could", "seem", "seems", "whether") for token in tokens)
    return ParsedText(f"{text[:start]}[{claim}]{text[end:]}", is_plain=is_clause and not is_weakened)


def _is_filler(token: Any) -> bool:
    phrase = token.doc[max(0, token.i - 1) : token.i + 2].text.lower()
    return bool(phrase.startswith("i mean") or phrase.rstrip(".,") == "you know")


def _has_complement(token: Any) -> bool:
    """A finite clause that is not a wh-question."""
    following = token.doc[token.i + 1 : token.i + 3]
    return not any(word.tag_.startswith("W") and word.lower_ != "that" for word in following) and any(
        child.dep_ == "ccomp"
        and child.i > token.i
        and any(word.dep_ in ("nsubj", "nsubjpass", "expl") for word in child.children)
        for child in token.children
    )
