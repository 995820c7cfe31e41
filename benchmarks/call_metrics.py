"""Compares the utterances found in calls with the calls' references."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import jiwer
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

from avowal.formats.transcripts.cues import Cue
from avowal.pipeline.segmentation import MAX_PAUSE_SECONDS
from benchmarks.call_corpora import Call

# Reference turns are padded, so a shorter part of another speaker's turn need not hold a word.
MIN_SECOND_SPEAKER_SECONDS = 0.3
NEGATIONS = frozenset("no not never nothing nobody none neither nor cannot".split())
# The normalizer writes numbers in digits, except these.
_NUMBER = re.compile(r".*\d.*|ones?")
_normalize_text = EnglishTextNormalizer({"ok": "okay", "alright": "all right"})


@dataclass(frozen=True)
class CallMetrics:
    mean_coverage: float
    worst_coverage: float
    word_error_rate: float
    negation_count: int
    missed_negation_count: int
    added_negation_count: int
    speaker_accuracy: float
    utterance_count: int
    # Those that span two speakers or a long pause.
    spanning_count: int


def compute_call_metrics(calls: Sequence[Call], utterances_by_call: Sequence[Sequence[Cue]]) -> CallMetrics:
    coverages, spanning_count, diarization = [], 0, DiarizationErrorRate(skip_overlap=True)
    for call, utterances in zip(calls, utterances_by_call, strict=True):
        reference, hypothesis = _build_annotation(call.turns), _build_annotation(utterances)
        speech = reference.get_timeline().support()
        coverages.append(speech.crop(hypothesis.get_timeline().support()).duration() / speech.duration())
        diarization(reference, hypothesis, uem=Timeline([Segment(0, call.duration)]))
        exclusive = reference.extrude(reference.get_overlap())
        spanning_count += sum(_is_spanning(Segment(cue.start, cue.end), speech, exclusive) for cue in utterances)
    words = jiwer.process_words(
        [normalize_words(call.text) for call in calls],
        [normalize_words(" ".join(cue.text for cue in utterances)) for utterances in utterances_by_call],
    )
    return CallMetrics(
        sum(coverages) / len(coverages),
        min(coverages),
        words.wer,
        *count_negations(words),
        diarization.accumulated_["correct"] / diarization.accumulated_["total"],
        sum(map(len, utterances_by_call)),
        spanning_count,
    )


def normalize_words(text: str) -> str:
    """Whisper's normalization, which drops fillers and tags. Numbers are dropped too: their spellings differ."""
    return " ".join(word for word in _normalize_text(text).split() if not _NUMBER.fullmatch(word))


def count_negations(words: jiwer.WordOutput) -> tuple[int, int, int]:
    """Those in the references; those of them that are not aligned with a negation; and those that were added."""
    total_count = missed_count = added_count = 0
    for reference, hypothesis, chunks in zip(words.references, words.hypotheses, words.alignments, strict=True):
        for chunk in chunks:
            expected = sum(word in NEGATIONS for word in reference[chunk.ref_start_idx : chunk.ref_end_idx])
            actual = sum(word in NEGATIONS for word in hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx])
            total_count += expected
            missed_count += max(0, expected - actual)
            added_count += max(0, actual - expected)
    return total_count, missed_count, added_count


def _build_annotation(cues: Iterable[Cue]) -> Annotation:
    annotation = Annotation()
    for index, cue in enumerate(cues):
        annotation[Segment(cue.start, cue.end), index] = cue.speaker or ""
    return annotation.support()


def _is_spanning(utterance: Segment, speech: Timeline, exclusive: Annotation) -> bool:
    speaker_count = sum(seconds >= MIN_SECOND_SPEAKER_SECONDS for _, seconds in exclusive.crop(utterance).chart())
    return speaker_count > 1 or any(gap.duration >= MAX_PAUSE_SECONDS for gap in speech.crop(utterance).gaps())
