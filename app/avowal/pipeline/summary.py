"""Who committed to what in a recording."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import get_args

from avowal.results import NO_STATEMENT, BeliefResult, SpeakerSummary, SpeechAct, Utterance

# Between "I'm pretty sure" and a plain statement.
MIN_FIRM_BELIEF = 2.25
MIN_PLAIN_BELIEF = 1.75
MAX_DOUBTED_BELIEF = -0.5
# Nearer to 0, an utterance says little or nothing about a proposition.
MIN_MATCH_BELIEF = 1


def summarize_speakers(utterances: Iterable[Utterance], has_proposition: bool = False) -> list[SpeakerSummary]:
    """In the order in which they first speak. Sound without words belongs to no one."""
    turns: dict[str | None, dict[int, Utterance]] = defaultdict(dict)
    for index, utterance in enumerate(utterances):
        if utterance.transcript:
            turns[utterance.speaker][index] = utterance
    return [_summarize_speaker(speaker, by_index, has_proposition) for speaker, by_index in turns.items()]


def _summarize_speaker(speaker: str | None, utterances: dict[int, Utterance], has_proposition: bool) -> SpeakerSummary:
    results = {index: utterance.belief for index, utterance in utterances.items() if utterance.belief}
    scores = {index: result.belief for index, result in results.items() if result.label != NO_STATEMENT}
    kinds = {index: _classify_commitments(result, has_proposition) for index, result in results.items()}
    acts = [result.speech_act for result in results.values()]

    def find_indices(kind: str) -> list[int]:
        return [index for index, found in kinds.items() if kind in found]

    return SpeakerSummary(
        speaker=speaker,
        seconds=_compute_talk_seconds(list(utterances.values())),
        utterances=len(utterances),
        speech_act={act: acts.count(act) for act in get_args(SpeechAct)},
        mean_belief=round(fmean(scores.values()), 3) if scores else None,
        promises=find_indices("promise"),
        firm_claims=find_indices("firm"),
        hedges=find_indices("hedge"),
        doubts=find_indices("doubt"),
        matches=[index for index, score in scores.items() if has_proposition and abs(score) >= MIN_MATCH_BELIEF],
    )


def _classify_commitments(result: BeliefResult, has_proposition: bool) -> set[str]:
    """An utterance with several claims can have several kinds."""
    # A plain statement's score is lower when it is short or misrecognized, but nothing in it hedges.
    scores = [
        MIN_FIRM_BELIEF if not claim.marker and claim.belief >= MIN_PLAIN_BELIEF else claim.belief
        for claim in result.claims or []
    ]
    if not scores and not has_proposition and result.label != NO_STATEMENT:
        # A short answer, whose plain "no" is as firm as its "yes"; or a model that finds no claims.
        is_firm_denial = result.speech_act == "answer" and result.belief <= -MIN_FIRM_BELIEF
        scores = [-result.belief if is_firm_denial else result.belief]
    firm_kind = "promise" if result.speech_act == "promise" else "firm"
    return {
        firm_kind if score >= MIN_FIRM_BELIEF else "doubt" if score <= MAX_DOUBTED_BELIEF else "hedge"
        for score in scores
    }


def _compute_talk_seconds(utterances: Sequence[Utterance]) -> float | None:
    """Captions may overlap."""
    spans = sorted((u.start, u.end) for u in utterances if u.start is not None and u.end is not None)
    seconds = covered_until = 0.0
    for start, end in spans:
        seconds += max(0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return round(seconds, 3) if spans else None
