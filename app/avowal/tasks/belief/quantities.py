"""Compares the numbers, weekdays and months of a proposition with a transcript's. No encoder does it reliably."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen".split()
)
_ORDINALS = (
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth".split()
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_VALUES = (
    {word: value for words in (_UNITS, _ORDINALS) for value, word in enumerate(words)}
    | {word: 20 + 10 * index for index, word in enumerate(_TENS)}
    | {"thirtieth": 30, "oh": 0}
)
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "grand": 10**3,
    "k": 10**3,
    "million": 10**6,
    "billion": 10**9,
}
_DIGITS = r"\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,9})?|\d{1,15}(?:\.\d{1,9})?"
_TOKEN = re.compile(rf"({_DIGITS})(?:st|nd|rd|th)?|[^\W\d]+|[^\w\s:-]", re.IGNORECASE)
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = (
    r"january|february|april|june|july|august|september|october|november|december"
    # These two are also verbs.
    r"|(?:(?<=\bin )|(?<=\bof )|(?<=\bby )|(?<=\buntil )|(?<=\bnext )|(?<=\blast ))(?:march|may)|(?:march|may)(?= \d)"
)
_CALENDAR_PATTERNS = [
    re.compile(rf"\b(?:{pattern})", re.IGNORECASE) for pattern in (_WEEKDAY, _MONTH, r"(?:yesterday|today|tomorrow)\b")
]


class _Number(NamedTuple):
    start: int
    end: int
    value: float


def has_other_quantity(transcript: str, proposition: str) -> bool:
    """Whether the proposition has a number, a weekday or a month where the transcript has only different ones."""
    for pattern in _CALENDAR_PATTERNS:
        spoken, proposed = (set(pattern.findall(text.lower())) for text in (transcript, proposition))
        if spoken and proposed - spoken:
            return True
    spoken_readings = [_read_group(group) for group in _find_number_groups(transcript)]
    spoken_values = {value for readings in spoken_readings for value in readings}
    spoken_values |= {number.value for number in _find_numbers(transcript)}
    return bool(spoken_values) and any(
        spoken_values.isdisjoint(_read_group(group)) and not spoken_values.issuperset(number.value for number in group)
        for group in _find_number_groups(proposition)
    )


def respell_numbers(transcript: str, proposition: str) -> str:
    """The proposition with each number written as the transcript writes it, so that `$50` matches "fifty"."""
    spellings = {number.value: transcript[number.start : number.end] for number in _find_numbers(transcript)}
    for number in reversed(list(_find_numbers(proposition))):
        if number.value in spellings:
            proposition = proposition[: number.start] + spellings[number.value] + proposition[number.end :]
    return proposition


def _find_number_groups(text: str) -> list[list[_Number]]:
    """Adjacent numbers, as in "nineteen fifty", "nine thirty" and "9:30"."""
    groups: list[list[_Number]] = []
    for number in _find_numbers(text):
        if not groups or text[groups[-1][-1].end : number.start].strip(" :-") not in ("", "point"):
            groups.append([])
        groups[-1].append(number)
    return groups


def _read_group(group: list[_Number]) -> set[float]:
    """Its digits joined, also as a price with cents. The minutes of a full hour are left out."""
    parts = [f"{number.value:.0f}" for number in group[:15]]
    if len(group) == 1 or not any(number.value for number in group[1:]):
        return {group[0].value}
    return {float("".join(parts)), float(f"{parts[0]}.{''.join(parts[1:])}")}


def _find_numbers(text: str) -> Iterator[_Number]:
    current: _Number | None = None
    # The value below the last thousand, and the size that a further word must be under.
    partial, limit = 0.0, 0.0
    for match in _TOKEN.finditer(text):
        word = match[0].lower()
        value = float(match[1].replace(",", "")) if match[1] else _VALUES.get(word)
        if word in _SCALES and (current or word not in ("k", "grand")):
            scale, rest = _SCALES[word], current.value - partial if current else 0
            scaled = (partial or 1) * scale if current else scale
            current = _Number(current.start if current else match.start(), match.end(), rest + scaled)
            partial, limit = scaled if scale < 1000 else 0, scale
        elif current and value and not match[1] and value < limit:
            current, partial, limit = (
                _Number(current.start, match.end(), current.value + value),
                partial + value,
                10 * (value >= 20),
            )
        elif not (current and word == "and" and limit >= 100):
            if current:
                yield current
            is_number = value is not None and not _is_other_word(text, match, follows_number=bool(current))
            current = _Number(*match.span(), value or 0) if is_number else None
            partial, limit = value or 0, 10 * (word in _TENS)
    if current:
        yield current


def _is_other_word(text: str, match: re.Match[str], follows_number: bool) -> bool:
    """Such as "a new one", "just a second" and "oh"."""
    word, before = match[0].lower(), text[max(0, match.start() - 12) : match.start()].lower()
    if word == "one":
        return bool(re.search(r"\b(?:the|a|an|this|that|which|no|any|new|other|another|last|next) (?:\w+ )?$", before))
    if word in ("first", "second"):
        return not before.endswith("the ")
    return word == "oh" and not follows_number
