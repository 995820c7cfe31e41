"""Groups a transcript's cues, or recognized words, into utterances."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from avowal.formats.transcripts.cues import Cue, Transcript, Word
from avowal.formats.transcripts.words import (
    ends_sentence,
    expects_continuation,
    get_words,
    has_final_punctuation,
    has_speech,
    is_sentence_opener,
    join_words,
)
from avowal.results import Segmentation

MAX_PAUSE_SECONDS = 1.2
MAX_UTTERANCE_SECONDS = 30
# Without punctuation, a short pause is a sign of a sentence end.
UNPUNCTUATED_PAUSE_SECONDS = 0.5
UNPUNCTUATED_MAX_SECONDS = 15
# Text with longer sentences on average counts as unpunctuated.
MAX_WORDS_PER_SENTENCE = 100
# Fewer words than this are never split for their duration: the cue's times are wrong, or it is mostly silence.
MIN_WORDS_TO_SPLIT = 30
# Words that govern the belief in whatever follows them.
_OPEN_CLAUSE = re.compile(
    r"(?:\b(?:(?:think|believe|doubt|suppose|guess|say|said)(?: that)?|(?:know|sure) that|if|whether)|n['\u2019]t)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TextUtterance:
    cue: Cue
    # Word times are tight or estimated, so such an utterance's audio needs padding.
    has_word_boundaries: bool = False
    # A pause or another speaker separates it from the rest of its sentence.
    is_fragment: bool = False


@dataclass(frozen=True, slots=True)
class _CueWord(Word):
    cue_index: int
    # It is the first of several words in its cue.
    starts_phrase_cue: bool


def segment_transcript(transcript: Transcript, segmentation: Segmentation) -> list[TextUtterance]:
    """In order of start time. Cues without speech are left out."""
    cues = [cue for cue in transcript.cues if has_speech(cue.text) or _is_punctuation(cue.text)]
    if transcript.unit == "annotation" or (segmentation == "cues" and transcript.unit == "caption"):
        return [TextUtterance(cue) for cue in cues if has_speech(cue.text)]
    utterances = [TextUtterance(cue) for cue in cues if cue.end < cue.start]
    cues = [cue for cue in cues if cue.end >= cue.start]
    text = " ".join(cue.text for cue in cues).split()
    is_punctuated = is_punctuated_text(cues)
    is_cased = any(word[0].isupper() and word[1:2].islower() for word in text) or not text or text[0][0].isupper()
    midpoints = sorted((cue.start + cue.end) / 2 for cue in cues)
    streams = defaultdict(list)
    for cue in cues:
        streams[cue.speaker, cue.channel].append(cue)
    for stream in streams.values():
        sentences = [
            (_build_utterance(sentence, turn), turn[0].starts_turn and sentence[0].start == turn[0].start)
            for turn in _split_turns(stream, midpoints)
            for sentence in split_sentences(list(_iterate_words(turn)), is_punctuated, is_cased)
        ]
        utterances += _mark_fragments(sentences)
    return sorted(utterances, key=lambda utterance: (utterance.cue.start, utterance.cue.end))


def split_sentences[W: Word](
    words: Sequence[W], is_punctuated: bool = True, is_cased: bool = True, max_pause_seconds: float = MAX_PAUSE_SECONDS
) -> list[list[W]]:
    """Splits one speaker's words at sentence ends and long pauses, and wherever a sentence is too long."""
    sentences: list[list[W]] = []
    max_seconds = MAX_UTTERANCE_SECONDS if is_punctuated else UNPUNCTUATED_MAX_SECONDS
    boundaries = [
        index
        for index, (word, following) in enumerate(pairwise(words), start=1)
        if following.start - word.end >= max_pause_seconds
        or ends_sentence(word.text, following.text, is_cased)
        or (not is_punctuated and _ends_unpunctuated_sentence(word, following))
    ]
    for start, end in pairwise([0, *boundaries, len(words)]):
        if has_speech(join_words(sentence := list(words[start:end]))):
            sentences += _split_by_duration(sentence, max_seconds)
        elif sentences and sentence[0].start - sentences[-1][-1].end < MAX_PAUSE_SECONDS:
            # A trailing annotation, such as [laughs].
            sentences[-1] += sentence
    return sentences


def has_open_clause(text: str) -> bool:
    return bool(_OPEN_CLAUSE.search(text[-40:]))


def is_punctuated_text(cues: Iterable[Cue]) -> bool:
    words = [word for cue in cues for word in cue.text.split()]
    return MAX_WORDS_PER_SENTENCE * sum(map(has_final_punctuation, words)) >= len(words)


def _ends_unpunctuated_sentence(word: Word, following: Word) -> bool:
    is_opener = _starts_phrase_cue(following) and following.text[0].isupper() and is_sentence_opener(following.text)
    has_pause = following.start - word.end >= UNPUNCTUATED_PAUSE_SECONDS
    return (is_opener or has_pause) and not expects_continuation(word.text)


def _starts_phrase_cue(word: Word) -> bool:
    return isinstance(word, _CueWord) and word.starts_phrase_cue


def _split_by_duration[W: Word](words: list[W], max_seconds: float) -> list[list[W]]:
    if words[-1].end - words[0].start <= max_seconds or len(words) < MIN_WORDS_TO_SPLIT:
        return [words]

    def rank_boundary(index: int) -> tuple[bool, float, bool, int]:
        word, following = words[index - 1], words[index]
        is_complete = not expects_continuation(word.text.rstrip(","))
        pause = round(max(0, following.start - word.end), 1)
        return (
            is_complete,
            pause,
            _starts_phrase_cue(following) or word.text.endswith(","),
            -abs(2 * index - len(words)),
        )

    # The middle half bounds the depth of the recursion.
    boundary = max(range(len(words) // 4, 3 * len(words) // 4), key=rank_boundary)
    return _split_by_duration(words[:boundary], max_seconds) + _split_by_duration(words[boundary:], max_seconds)


def _is_punctuation(text: str) -> bool:
    """whisper.cpp can write a cue for each token."""
    return text in (".", ",", "?", "!")


def _split_turns(stream: list[Cue], midpoints: list[float]) -> Iterator[list[Cue]]:
    """A turn ends at a marked change of speaker, or where another cue lies in a gap. Overlapping speech does not."""
    turn: list[Cue] = []
    for cue in stream:
        if turn:
            is_interrupted = bisect_left(midpoints, cue.start) > bisect_right(midpoints, turn[-1].end)
            if cue.starts_turn or is_interrupted:
                yield turn
                turn = []
        turn.append(cue)
    yield turn


def _iterate_words(turn: list[Cue]) -> Iterator[_CueWord]:
    previous: _CueWord | None = None
    for index, (cue, following) in enumerate(zip(turn, [*turn[1:], None], strict=True)):
        # A caption can stay on screen while the next one is spoken.
        if following and cue.start < following.start < cue.end and not has_final_punctuation(cue.text):
            cue = replace(cue, end=following.start)
        for word_index, word in enumerate(get_words(cue)):
            is_clitic = word.text in ("'t", "'s", "'m", "'d", "'re", "'ve", "'ll", "n't") or _is_punctuation(word.text)
            if previous and is_clitic and previous.cue_index != index and len(previous.text) < 100:
                previous = replace(previous, text=previous.text + word.text, end=max(previous.end, word.end))
                continue
            if previous:
                yield previous
            previous = _CueWord(word.text, word.start, word.end, index, not word_index and " " in cue.text)
    if previous:
        yield previous


def _build_utterance(words: list[_CueWord], turn: list[Cue]) -> TextUtterance:
    first, last = turn[words[0].cue_index], turn[words[-1].cue_index]
    start, end = words[0].start, max(word.end for word in words)
    has_cue_boundaries = start == first.start and abs(end - last.end) < 1e-6 and not (first.words or last.words)
    cue = Cue(start, end, join_words(words), first.speaker, first.channel)
    return TextUtterance(cue, has_word_boundaries=not has_cue_boundaries)


def _mark_fragments(sentences: Iterable[tuple[TextUtterance, bool]]) -> list[TextUtterance]:
    """Takes one speaker's utterances, each with whether it starts a new speaker's turn."""
    marked: list[TextUtterance] = []
    for utterance, starts_turn in sentences:
        if marked and not starts_turn and has_open_clause(marked[-1].cue.text):
            marked[-1], utterance = replace(marked[-1], is_fragment=True), replace(utterance, is_fragment=True)
        marked.append(utterance)
    return marked
