"""Splits a cue's text into words, assigns their times, and finds sentence ends."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from avowal.formats.transcripts.cues import Cue, Word

# An upper estimate of the duration of slow speech, for words whose end time is not in the file.
BASE_SECONDS, SECONDS_PER_CHARACTER = 0.2, 0.07
# A span that exceeds that estimate by more than this includes a pause.
DURATION_TOLERANCE_SECONDS = 0.4
# The pause after a sentence, in characters of speech.
SENTENCE_PAUSE_WEIGHT = 4

_TOKEN = re.compile(r"\[[^\[\]]{1,80}\]\S*|\S+")
_ANNOTATION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|<[^<>]*>|\{[^{}]*\}|\*[^*]*\*")
_PERSONAL_PRONOUN = re.compile(r"\b(?:i|you|we|he|she|they|it)\b", re.IGNORECASE)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_INITIALISM = re.compile(r"(?:[^\W\d_]\.){1,6}")
CLOSING_MARKS = "\"')]\u2019\u201d\u00bb"
_OPENING_MARKS = "\"'([\u2018\u201c\u00ab"
_SILENCE_LABELS = {"sil", "sp", "spn", "xxx"}
_TITLES = set("mr. mrs. ms. dr. prof. rev. sen. gov. capt. lt. sgt. mt. vs. e.g. i.e. cf. approx.".split())
_ABBREVIATIONS = set(
    "st. jr. sr. inc. ltd. co. corp. etc. dept. ave. rd. ph.d. jan. feb. aug. sept. oct. nov. dec.".split()
)
_SENTENCE_OPENERS = set(
    "i we you he she it they there that this the and but so well yes no maybe what how why do is "
    "thanks thank okay please".split()
)
# Words after which a clause is incomplete, including those that embed one.
_CONTINUATION_WORDS = set(
    "a an the my your our their to of in at for with from and but or if that whether because as than not i we they "
    "he she is are was were be will would can could should might have has had don't doesn't didn't can't won't "
    "think believe doubt know suppose guess say said sure thought feel hope expect imagine promise like certain "
    "possible likely unlikely when how what why who where maybe perhaps probably".split()
)


class Token(NamedTuple):
    """A word with whichever of its times the file gives."""

    text: str
    start: float | None = None
    end: float | None = None


def tokenize(text: str) -> list[str]:
    """Splits at whitespace, but keeps an annotation such as `[door opens]` in one token."""
    return _TOKEN.findall(text)


def has_speech(text: str) -> bool:
    """False for text that only describes a sound, such as `[noise]` or `(laughs)`."""
    spoken = _ANNOTATION.sub(lambda match: match[0] if _PERSONAL_PRONOUN.search(match[0]) else "", text)
    return any(map(str.isalnum, spoken)) and spoken.strip() not in _SILENCE_LABELS


def expects_continuation(word: str) -> bool:
    return word.endswith(",") or word.lower().replace("\u2019", "'").rstrip(".\u2026") in _CONTINUATION_WORDS


def is_sentence_opener(word: str) -> bool:
    return _NOT_ALPHANUMERIC.split(word, maxsplit=1)[0].lower() in _SENTENCE_OPENERS


def has_final_punctuation(text: str) -> bool:
    return text.rstrip(CLOSING_MARKS).endswith((".", "?", "!", "\u2026"))


def ends_sentence(word: str, next_word: str, is_cased: bool = True) -> bool:
    """`is_cased` says whether the text capitalizes the start of a sentence."""
    if not has_final_punctuation(word):
        return False
    core, following = word.rstrip(CLOSING_MARKS).lstrip(_OPENING_MARKS).lower(), next_word.lstrip(_OPENING_MARKS)
    is_next_lowercase = is_cased and following[:1].islower()
    if core in _TITLES or (core == "no." and following[:1].isdigit()):
        return False
    is_ellipsis = core.endswith(("..", "\u2026"))
    if is_ellipsis or core in _ABBREVIATIONS or (core != "i." and _INITIALISM.fullmatch(core)):
        return (
            is_sentence_opener(following) and not is_next_lowercase and not (is_ellipsis and expects_continuation(core))
        )
    # Live captions put a full stop at each pause, and a quotation can end inside a sentence.
    return not (is_next_lowercase and (expects_continuation(core) or word[-1] in CLOSING_MARKS))


def get_words(cue: Cue) -> Sequence[Word]:
    return cue.words or interpolate_words(list(map(Token, tokenize(cue.text))), cue.start, cue.end)


def interpolate_words(tokens: Sequence[Token], start: float, end: float) -> list[Word]:
    """Fills in missing times in proportion to word length, between the known ones or `start` and `end`."""
    anchors = {0: start}
    for index, token in enumerate(tokens):
        if token.start is not None:
            anchors[index] = token.start
        if token.end is not None:
            anchors[index + 1] = token.end
    has_word_times = any(token.start is not None for token in tokens)
    anchors[len(tokens)] = end
    words: list[Word] = []
    for (first, run_start), (last, run_end) in pairwise(anchors.items()):
        run = tokens[first:last]
        if run[-1].end is not None:
            run_end = run[-1].end
        elif has_word_times:
            estimate = BASE_SECONDS + SECONDS_PER_CHARACTER * sum(len(token.text) + 1 for token in run)
            if run_end - run_start > estimate + DURATION_TOLERANCE_SECONDS:
                run_end = run_start + estimate
        words += _distribute_tokens(run, run_start, max(run_start, run_end))
    return words


def _distribute_tokens(tokens: Sequence[Token], start: float, end: float) -> Iterator[Word]:
    weights = (len(token.text) + 1 + SENTENCE_PAUSE_WEIGHT * has_final_punctuation(token.text) for token in tokens)
    offsets = list(accumulate(weights, initial=0))
    times = [start + (end - start) * offset / offsets[-1] for offset in offsets]
    return (Word(token.text, *span) for token, span in zip(tokens, pairwise(times), strict=True))


def align_tokens(text: str, timed_tokens: Sequence[Token]) -> list[tuple[Token, int]] | None:
    """Each word of `text` with its times and the index of its first timed token; None if their letters differ.

    Recognizers' word lists may omit punctuation or split a word, and users correct only the text.
    """

    def get_letters(word: str) -> str:
        return _NOT_ALPHANUMERIC.sub("", word).lower()

    words = tokenize(text)
    word_letters, token_letters = list(map(get_letters, words)), [get_letters(token.text) for token in timed_tokens]
    if not any(word_letters) or "".join(word_letters) != "".join(token_letters):
        return None
    token_index_by_letter = [index for index, letters in enumerate(token_letters) for _ in letters]
    aligned, offset = [], 0
    for word, letters in zip(words, word_letters, strict=True):
        if letters:
            first, last = token_index_by_letter[offset], token_index_by_letter[offset + len(letters) - 1]
            aligned.append((Token(word, timed_tokens[first].start, timed_tokens[last].end), first))
        else:
            aligned.append((Token(word), token_index_by_letter[max(0, offset - 1)]))
        offset += len(letters)
    return aligned


def join_words(words: Sequence[Word] | Sequence[Token]) -> str:
    return " ".join(word.text for word in words)
