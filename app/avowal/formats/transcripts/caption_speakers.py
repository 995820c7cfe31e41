"""Moves speaker labels out of caption text: `Anna:`, `[SPEAKER_00]:`, `(speaker 0)`, `>>` and dialogue dashes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise, starmap

from avowal.formats.transcripts.caption_markup import Line
from avowal.formats.transcripts.words import ends_sentence, has_final_punctuation, has_speech, join_words

MAX_LABEL_WORDS = 10
# Files such as Zoom's label at least this share of their cues.
FULLY_LABELLED_SHARE = 0.8

_TURN_MARKER = re.compile(r">{2,3}|[-\u2010\u2013\u2014](?![\d-])")
_TURN_TOKEN = "[SPEAKER_TURN]"
_COLON_LABEL = re.compile(r"\[([^\[\]]{1,80})\] ?:|([^:]{1,80}?) ?:(?= |$|[A-Z])")
_BRACKETED_LABEL = re.compile(r"\[([^\[\]]{1,80})\]|\(((?i:speaker)[^()]{1,20})\)")
_PARENTHESIS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_ROLE = re.compile(
    r"(?:(?:unknown|unidentified|male|female) )?(?:speaker|spk|s|p|agent|caller|customer|client|operator|host|guest"
    r"|interviewer|interviewee|participant|respondent|moderator|narrator)[ _#-]{0,2}(?:\d+|[a-z?])?",
    re.IGNORECASE,
)
_CLAUSE_WORDS = set(
    "i me you we he she it they this that these those there here what why how is are was were am be been do does did "
    "have has had not no think thought doubt know believe say says said mean told tell ask asked guess sure like if "
    "but so because one thing things".split()
)
_DETERMINERS = set("a an the my our your his her their another and to for in on at by".split())
_DISCOURSE_WORDS = set(
    "look listen note well so now yes no okay ok right see remember honestly frankly seriously basically actually "
    "anyway again also first second third finally next then but and question answer problem reason fact example "
    "update warning reminder tip step number point option translation result correction sorry "
    "please important sure correct true "
    "today tomorrow yesterday monday tuesday wednesday thursday friday saturday sunday".split()
)
_NAME_PARTICLES = set("de la le du da di del van von der den bin al el of from and".split())
_SOUND_WORDS = re.compile(
    r"music|noise|laugh|applause|silence|audio|inaudible|unintelligible|crosstalk|cough|sigh|pause|beep|ing\b",
    re.IGNORECASE,
)


class _Form(Enum):
    """How much a prefix looks like a name, apart from the rest of the file."""

    EXPLICIT = auto()
    CAPITALIZED = auto()
    AMBIGUOUS = auto()


@dataclass(frozen=True)
class _Label:
    name: str
    form: _Form
    length: int
    # The first character of the text after it.
    next_character: str = ""

    @property
    def precedes_capital(self) -> bool:
        return self.next_character.isupper()

    @property
    def precedes_lowercase(self) -> bool:
        return self.next_character.islower()


def assign_speakers(cues: list[list[Line]]) -> list[list[Line]]:
    """Takes and returns each cue's lines. A label applies to the rest of its cue, or until the next label."""
    cues = [list(_split_at_turns(lines)) for lines in _move_name_lines(cues)]
    labels = [[None if line.speaker else _parse_label(line) for line in lines] for lines in cues]
    names, is_labelled_on_change = _select_names(cues, labels)
    speaker: str | None = None
    is_turn_pending = False
    for lines, cue_labels in zip(cues, labels, strict=True):
        speaker = speaker if is_labelled_on_change else None
        for line, label in zip(lines, cue_labels, strict=True):
            if label and label.name in names:
                _remove_prefix(line, label.length)
                # whisper.cpp writes `(speaker ?)` where it cannot tell.
                speaker = None if label.name.endswith("?") else label.name
            elif line.speaker or line.starts_turn:
                speaker = line.speaker
            line.speaker = speaker
            line.starts_turn |= is_turn_pending
            if is_turn_pending := bool(line.tokens) and line.tokens[-1].text == _TURN_TOKEN:
                line.tokens.pop()
    return [[line for line in lines if line.tokens] for lines in cues]


def _move_name_lines(cues: list[list[Line]]) -> list[list[Line]]:
    """Teams' text export has the name on a line of its own, above each cue's text."""
    first_lines = [lines[0].text for lines in cues if len(lines) > 1 and not lines[0].speaker]
    if len(first_lines) < len(cues) or len(set(first_lines)) == len(cues):
        return cues
    if any(name.endswith(":") or _classify_prefix(name) in (None, _Form.AMBIGUOUS) for name in set(first_lines)):
        return cues
    return [[Line(line.tokens, name) for line in lines[1:]] for name, lines in zip(first_lines, cues, strict=True)]


def _split_at_turns(lines: list[Line]) -> Iterator[Line]:
    """Splits before each turn marker and each capitalized label inside a line, and removes the markers."""
    is_dialogue = bool(lines) and bool(_TURN_MARKER.match(lines[0].tokens[0].text))
    for line_index, line in enumerate(lines):
        starts = [0]
        for index, (previous, token) in enumerate(pairwise(line.tokens), start=1):
            is_label = token.text.endswith(":") and token.text.isupper() and previous.text[-2:].islower()
            is_marker = is_label or (is_dialogue and token.text == "-")
            if token.text.startswith(">>") or (is_marker and has_final_punctuation(previous.text)):
                starts.append(index)
        for start, end in pairwise([*starts, len(line.tokens)]):
            part = Line(line.tokens[start:end], line.speaker)
            if marker := _TURN_MARKER.match(part.tokens[0].text):
                _remove_prefix(part, marker.end())
                # A dash before a lowercase word, with no second speaker in the cue, continues a sentence.
                is_continued = part.text[:1].islower() and not (is_dialogue and (line_index or start))
                part.starts_turn = marker[0].startswith(">") or not is_continued
            yield part


def _remove_prefix(line: Line, length: int) -> None:
    count = 0
    while count < len(line.tokens) and length >= len(line.tokens[count].text):
        length -= len(line.tokens[count].text) + 1
        count += 1
    del line.tokens[:count]
    if length > 0:
        line.tokens[0] = line.tokens[0]._replace(text=line.tokens[0].text[length:])


def _parse_label(line: Line) -> _Label | None:
    head = join_words(line.tokens[: MAX_LABEL_WORDS + 1])
    bracketed = _BRACKETED_LABEL.match(head)
    if bracketed and head[bracketed.end() :].lstrip()[:1] != ":":
        name = bracketed[1] or bracketed[2]
        if _ROLE.fullmatch(name):
            return _Label(name, _Form.EXPLICIT, bracketed.end())
        # Without a colon, brackets more often describe a sound, in lowercase or in capitals.
        is_name = name.istitle() and not _SOUND_WORDS.search(name) and has_speech(head)
        return _Label(name, _Form.CAPITALIZED, bracketed.end()) if is_name else None
    if not (match := _COLON_LABEL.match(head)):
        return None
    name = (match[1] or match[2]).strip()
    form = _Form.EXPLICIT if match[1] else _classify_prefix(name)
    if form is _Form.CAPITALIZED and (line.starts_turn or (name.isupper() and not head.isupper())):
        form = _Form.EXPLICIT
    return _Label(name, form, match.end(), head[match.end() :].lstrip()[:1]) if form and name else None


def _classify_prefix(prefix: str) -> _Form | None:
    """None if the text before a colon is speech."""
    if _ROLE.fullmatch(prefix):
        return _Form.EXPLICIT
    words = _PARENTHESIS.sub("", prefix).replace("\u2019", "'").split()
    stems = [word.lower().strip('",.').removesuffix("n't").split("'")[0] for word in words]
    if not words or any(mark in prefix for mark in "?!") or (len(words) == 1 and prefix.isdigit() and len(prefix) < 5):
        return None
    if any(starmap(ends_sentence, pairwise(words))):
        return None
    if all(stem in _DISCOURSE_WORDS or stem.isdigit() or stem == "one" for stem in stems) and stems[0].isalpha():
        return None
    is_capitalized = all(
        not word.islower() or word in _NAME_PARTICLES or not word.replace("'", "").isalpha() for word in words
    )
    clause_word_count = sum(stem in _CLAUSE_WORDS for stem in stems)
    # "Guest One" and "Li He" are names, but not "I DOUBT THIS" or "I promise".
    if clause_word_count > is_capitalized or (len(words) > 1 and stems[0] == "i"):
        return None
    if is_capitalized and words[-1] not in _NAME_PARTICLES:
        return _Form.CAPITALIZED
    return None if stems[0] in _DETERMINERS else _Form.AMBIGUOUS


def _count_plausible_labels(
    cues: list[list[Line]], labels: list[list[_Label | None]], is_fully_labelled: bool
) -> Counter[tuple[str, _Form]]:
    """Leaves out the prefixes whose context shows that the colon is inside a sentence."""
    entries = [
        (index, line, label)
        for lines, cue_labels in zip(cues, labels, strict=True)
        for index, (line, label) in enumerate(zip(lines, cue_labels, strict=True))
    ]
    is_cased = any(label.precedes_capital if label else line.text[:1].isupper() for _, line, label in entries)
    is_punctuated = any(has_final_punctuation(line.text) for _, line, _ in entries)
    counts: Counter[tuple[str, _Form]] = Counter()
    previous_text = "."
    for index, line, label in entries:
        if label:
            is_mid_sentence = bool(index) and is_punctuated and not has_final_punctuation(previous_text)
            # "Bottom line: it is late" is cased like a sentence, even where nothing else in the file is.
            is_sentence_case = label.form is _Form.AMBIGUOUS and label.name[0].isupper() and label.name[1:].islower()
            needs_capital = (is_cased and not is_fully_labelled) or (is_sentence_case and not is_cased)
            is_speech = is_mid_sentence or (needs_capital and label.precedes_lowercase)
            if label.form is _Form.EXPLICIT or not is_speech:
                counts[label.name, label.form] += 1
        previous_text = line.text if has_speech(line.text) else previous_text
    return counts


def _select_names(cues: list[list[Line]], labels: list[list[_Label | None]]) -> tuple[set[str], bool]:
    """The prefixes that are names, given the whole file; and whether a name appears only when the speaker changes."""
    spoken = [
        (lines, cue_labels)
        for lines, cue_labels in zip(cues, labels, strict=True)
        if any(has_speech(line.text) for line in lines)
    ]
    leading = [cue_labels[0] for _, cue_labels in spoken]
    is_fully_labelled = sum(map(bool, leading)) >= FULLY_LABELLED_SHARE * len(leading)
    counts = _count_plausible_labels(cues, labels, is_fully_labelled)
    names = {name for name, form in counts if form is _Form.EXPLICIT}
    capitalized = {name: count for (name, form), count in counts.items() if form is _Form.CAPITALIZED}
    is_first_cue_labelled = bool(leading and leading[0] and leading[0].name in capitalized)
    recurring_count = sum(count > 1 for count in capitalized.values())
    is_frequent = sum(capitalized.values()) >= max(2, len(leading) / 5)
    if names or is_first_cue_labelled or recurring_count > 1 or is_frequent:
        names |= capitalized.keys()
    has_names = bool(names)
    for (name, form), count in counts.items():
        if form is _Form.AMBIGUOUS:
            is_plausible = has_names or count > 1 or (name.islower() and len(leading) > 1)
            is_username = name.islower() and count > 1 and (has_names or bool(leading and leading[0]))
            if (is_fully_labelled and is_plausible) or is_username:
                names.add(name)
    leading_names = [label.name if label and label.name in names else None for label in leading]
    repeats_names = any(first and first == second for first, second in pairwise(leading_names))
    is_mostly_named = 2 * sum(map(bool, leading_names)) > len(leading_names)
    return names, bool(names) and not (repeats_names and is_mostly_named)
