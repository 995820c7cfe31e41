"""Gives each recognized word to a sound, so that the audio, not Whisper's word times, delimits utterances."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.sounds import Sound
from avowal.formats.transcripts.cues import Word
from avowal.formats.transcripts.words import has_final_punctuation, has_speech, join_words
from avowal.tasks.asr.postprocess import RecognizedWord, get_anchor_time

# Sounds that are nearer than this are one phrase.
MAX_PHRASE_GAP_SAMPLES = round(0.4 * SAMPLE_RATE)
# Word times can be wrong by this much, so a pause or a change of speaker moves as far to meet a sentence's end.
PAUSE_TOLERANCE_SECONDS, SPEAKER_TOLERANCE_SECONDS = 0.3, 1.0
# Conversation has about three words a second. A sound with fewer than this, after its first second, has lost some.
MIN_WORDS_PER_SECOND = 1.5
# Sound without words is taken for part of the adjoining word, or for a filler, if it is shorter than this.
MAX_FILLER_SAMPLES = round(1.2 * SAMPLE_RATE)
MAX_SAMPLES_PER_DIGIT = SAMPLE_RATE


@dataclass
class AlignedSound:
    sound: Sound
    words: list[RecognizedWord] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class SpeakerWord(Word):
    speaker: str | None
    is_english: bool


def align_words(words: Sequence[RecognizedWord], sounds: Sequence[Sound]) -> list[AlignedSound]:
    """Each word goes to the nearest sound."""
    aligned = list(map(AlignedSound, sounds))
    boundaries = [(before.end + after.start) / 2 / SAMPLE_RATE for before, after in pairwise(sounds)]
    index = 0
    for word in words:
        index = max(index, bisect(boundaries, get_anchor_time(word)))
        aligned[index].words.append(word)
    for item in aligned:
        # Such as "..." alone.
        if not has_speech(join_words(item.words)):
            item.words = []
    for before, after in pairwise([item for item in aligned if item.words]):
        _move_boundary_to_sentence_end(before, after)
    return aligned


def merge_spoken_numbers(aligned: Sequence[AlignedSound]) -> list[AlignedSound]:
    """`60297` is one word but may be said as five sounds, so a number takes the wordless sounds beside it."""
    merged: list[AlignedSound] = []
    for item in aligned:
        if not item.words and merged and _can_hold_number(merged[-1], item, merged[-1].words[-1:]):
            merged[-1].sound = merged[-1].sound._replace(end=item.sound.end)
            continue
        while merged and not merged[-1].words and _can_hold_number(merged[-1], item, item.words[:1]):
            item.sound = item.sound._replace(start=merged.pop().sound.start)
        merged.append(item)
    return merged


def find_skipped_runs(aligned: Sequence[AlignedSound]) -> list[list[AlignedSound]]:
    """The runs of sounds that Whisper has probably skipped."""

    def is_sparse(item: AlignedSound) -> bool:
        return not item.words or _count_spoken_words(item.words) < MIN_WORDS_PER_SECOND * (
            item.sound.length / SAMPLE_RATE - 1
        )

    return [
        run
        for phrase in split_phrases(aligned)
        for is_run_sparse, run in _group_runs(phrase, is_sparse)
        if is_run_sparse and (not _is_filler(run) or (len(run) == len(phrase) and run[0].sound.is_certain))
    ]


def fit_words_to_sounds(aligned: Sequence[AlignedSound]) -> tuple[list[SpeakerWord], list[Sound]]:
    """The words, retimed to cover their sounds exactly, and the sounds that have none."""
    words: list[SpeakerWord] = []
    wordless: list[Sound] = []
    for phrase in split_phrases(aligned):
        runs = _group_runs(phrase, lambda item: not item.words)
        for index, (is_wordless, run) in enumerate(runs):
            if is_wordless:
                wordless += [item.sound for item in run if len(runs) == 1 or not _is_filler(run)]
                continue
            sounds = [item.sound for item in run]
            if index == 1 and _is_filler(runs[0][1]):
                sounds[0] = sounds[0]._replace(start=phrase[0].sound.start)
            if index + 1 < len(runs) and _is_filler(filler := runs[index + 1][1]):
                sounds[-1] = sounds[-1]._replace(end=filler[-1].sound.end)
            for item, sound in zip(run, sounds, strict=True):
                words += _retime_words(item.words, sound)
    return words, wordless


def split_phrases(aligned: Sequence[AlignedSound]) -> list[list[AlignedSound]]:
    phrases: list[list[AlignedSound]] = []
    for item in aligned:
        previous = phrases[-1][-1].sound if phrases else None
        if (
            not previous
            or item.sound.start - previous.end > MAX_PHRASE_GAP_SAMPLES
            or item.sound.speaker != previous.speaker
        ):
            phrases.append([])
        phrases[-1].append(item)
    return phrases


def _count_spoken_words(words: Sequence[RecognizedWord]) -> int:
    return sum(max(1, sum(map(str.isdigit, word.text))) for word in words)


def _can_hold_number(before: AlignedSound, after: AlignedSound, edge_words: Sequence[RecognizedWord]) -> bool:
    max_length = MAX_SAMPLES_PER_DIGIT * _count_spoken_words(before.words + after.words)
    is_near = after.sound.start - before.sound.end < MAX_SAMPLES_PER_DIGIT
    return _count_spoken_words(edge_words) > 1 and is_near and after.sound.end - before.sound.start < max_length


def _group_runs(
    phrase: Sequence[AlignedSound], predicate: Callable[[AlignedSound], bool]
) -> list[tuple[bool, list[AlignedSound]]]:
    return [(value, list(run)) for value, run in groupby(phrase, predicate)]


def _is_filler(run: Sequence[AlignedSound]) -> bool:
    return sum(item.sound.length for item in run) < MAX_FILLER_SAMPLES


def _retime_words(words: Sequence[RecognizedWord], sound: Sound) -> Iterator[SpeakerWord]:
    start, end = sound.span
    boundaries = sorted(min(max(start, (before.end + after.start) / 2), end) for before, after in pairwise(words))
    for word, span in zip(words, pairwise([start, *boundaries, end]), strict=True):
        yield SpeakerWord(word.text, *span, sound.speaker, word.is_english)


def _move_boundary_to_sentence_end(before: AlignedSound, after: AlignedSound) -> None:
    if not before.words or has_final_punctuation(before.words[-1].text):
        return
    end, start = before.sound.span[1], after.sound.span[0]
    is_contiguous = after.sound.start - before.sound.end <= MAX_PHRASE_GAP_SAMPLES / 2
    is_speaker_change = before.sound.speaker != after.sound.speaker
    tolerance = SPEAKER_TOLERANCE_SECONDS if is_contiguous and is_speaker_change else PAUSE_TOLERANCE_SECONDS
    words, count = before.words + after.words, len(before.words)
    errors = {
        index: end - get_anchor_time(words[index]) if index < count else get_anchor_time(words[index - 1]) - start
        for index in range(1, len(words))
        if has_final_punctuation(words[index - 1].text)
    }
    # One word before a pause can begin the next sentence, but a sentence's last word is seldom late.
    errors = {
        index: error for index, error in errors.items() if error <= tolerance and (index < count or is_contiguous)
    }
    if errors:
        index = min(errors, key=errors.__getitem__)
        before.words, after.words = words[:index], words[index:]
