"""Cuts recognized audio into utterances: at pauses, changes of speaker and sentence ends."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np

from avowal.audio.clip import SAMPLE_RATE, Clip, Floats
from avowal.audio.sounds import Sound
from avowal.errors import InputError
from avowal.formats.transcripts.cues import Cue
from avowal.formats.transcripts.words import has_final_punctuation, join_words
from avowal.pipeline.alignment import SpeakerWord, fit_words_to_sounds
from avowal.pipeline.recognition import RecognizedWindow, plan_windows, recognize_windows
from avowal.pipeline.recording import PADDING_SECONDS, SENTENCE_FRAGMENT, Recording, UtteranceInput
from avowal.pipeline.segmentation import MAX_PAUSE_SECONDS, has_open_clause, split_sentences
from avowal.pipeline.stages import StageRunner
from avowal.tasks.asr.postprocess import NOT_ENGLISH

# A sound includes the breath and the echo around its words, so a pause is measured shorter than it is.
PAUSE_SECONDS = MAX_PAUSE_SECONDS - 0.15
# Speech without punctuation that lasts longer is split at its pauses.
MAX_UNPUNCTUATED_WORDS = 60
MIN_TURN_SECONDS, MIN_TURN_PAUSE_SECONDS = 1.0, 0.5
NO_WORDS = InputError("no_words", "No words were recognized in this sound. It may be noise, music or unclear speech.")


@dataclass
class _Stream:
    """The end of one channel's last window, which the next may continue."""

    words: list[SpeakerWord] = field(default_factory=list)
    offset: int = 0
    samples: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    # The last utterance, if it left a clause open.
    open_sentence: list[SpeakerWord] | None = None


async def recognize_utterances(recording: Recording, stages: StageRunner) -> AsyncGenerator[UtteranceInput]:
    """In order of their start."""
    windows = plan_windows(recording)
    later_starts = iter([window.offset / SAMPLE_RATE for window in windows[1:]])
    streams = {(window.channel, window.is_speech): _Stream() for window in windows}
    pending: list[UtteranceInput] = []
    async with aclosing(recognize_windows(recording, windows, stages)) as results:
        async for result in results:
            pending += _cut_window(recording, result, streams[result.window.channel, result.window.is_speech])
            held_starts = [stream.words[0].start - PADDING_SECONDS for stream in streams.values() if stream.words]
            horizon = min([next(later_starts, np.inf), *held_starts])
            pending.sort(key=lambda utterance: utterance.cue.start, reverse=True)
            while pending and pending[-1].cue.start < horizon:
                if (utterance := pending.pop()).audio is NO_WORDS:
                    recording.unrecognized_seconds += utterance.cue.end - utterance.cue.start
                yield utterance


def _cut_window(recording: Recording, result: RecognizedWindow, stream: _Stream) -> Iterator[UtteranceInput]:
    window, (words, wordless) = result.window, fit_words_to_sounds(result.sounds)
    samples, offset = result.samples, window.offset
    if stream.words:
        samples, offset = np.concatenate([stream.samples[: offset - stream.offset], samples]), stream.offset
    sentences, stream.words = _split_utterances(stream.words + words), []
    spans = _pad_spans([(sentence[0].start, sentence[-1].end) for sentence in sentences])
    if sentences and window.next_start - sentences[-1][-1].end < PAUSE_SECONDS:
        stream.words, stream.offset = sentences.pop(), max(offset, round(spans[-1][0] * SAMPLE_RATE))
        stream.samples = samples[stream.offset - offset :].copy()
    for sentence, span in zip(sentences, spans, strict=False):
        first, last = (min(max(0, round(seconds * SAMPLE_RATE) - offset), len(samples)) for seconds in span)
        cue = Cue(
            (offset + first) / SAMPLE_RATE, (offset + last) / SAMPLE_RATE, join_words(sentence), sentence[0].speaker
        )
        is_continuation = stream.open_sentence and stream.open_sentence[0].speaker == cue.speaker
        stream.open_sentence = sentence if has_open_clause(cue.text) else None
        warnings = recording.reader.warnings + (NOT_ENGLISH,) * (not sentence[0].is_english)
        warnings += (SENTENCE_FRAGMENT,) * bool(is_continuation or stream.open_sentence)
        if not recording.activity.is_crosstalk(window.channel, cue.start, cue.end):
            yield UtteranceInput(cue, window.channel, "recognised", Clip(samples[first:last].copy(), warnings))
    for start, end in _merge_sounds(wordless):
        yield UtteranceInput(Cue(start, end, ""), window.channel, "recognised", NO_WORDS)


def _split_utterances(words: Sequence[SpeakerWord]) -> list[list[SpeakerWord]]:
    utterances = []
    for sentence in split_sentences(words, max_pause_seconds=PAUSE_SECONDS):
        for turn in _split_turns(sentence):
            is_punctuated = has_final_punctuation(turn[-1].text) and len(turn) <= MAX_UNPUNCTUATED_WORDS
            utterances += [turn] if is_punctuated else split_sentences(turn, is_punctuated=False)
    return utterances


def _split_turns(sentence: Sequence[SpeakerWord]) -> list[list[SpeakerWord]]:
    """Inside a sentence, a short part with another speaker's label is more likely an error than a new turn."""
    turns: list[list[SpeakerWord]] = []
    for _, group in groupby(sentence, lambda word: word.speaker):
        turns.append(list(group))
        if len(turns) > 1:
            shorter, longer = sorted(turns[-2:], key=lambda turn: turn[-1].end - turn[0].start)
            is_brief = shorter[-1].end - shorter[0].start < MIN_TURN_SECONDS
            is_adjacent = turns[-1][0].start - turns[-2][-1].end < MIN_TURN_PAUSE_SECONDS
            if (is_brief and is_adjacent) or shorter[0].speaker == longer[0].speaker:
                turns[-2:] = [[replace(word, speaker=longer[0].speaker) for word in turns[-2] + turns[-1]]]
    return turns


def _pad_spans(spans: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """For the soft sounds of words, but only to the middle of a pause."""
    bounds = [0, *((before[1] + after[0]) / 2 for before, after in pairwise(spans)), np.inf]
    return [
        (max(earliest, start - PADDING_SECONDS), min(latest, end + PADDING_SECONDS))
        for (start, end), (earliest, latest) in zip(spans, pairwise(bounds), strict=False)
    ]


def _merge_sounds(sounds: Sequence[Sound]) -> list[tuple[float, float]]:
    spans: list[tuple[float, float]] = []
    for start, end in (sound.span for sound in sounds):
        spans.append((spans.pop()[0] if spans and start - spans[-1][1] < PAUSE_SECONDS else start, end))
    return spans
