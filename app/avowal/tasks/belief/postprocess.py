"""Builds a belief result from the network's scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from avowal.audio.clip import Floats
from avowal.results import MAX_BELIEF, MIN_BELIEF, NO_STATEMENT, BeliefLabel, BeliefResult, Claim, ModelInfo
from avowal.tasks.belief.channels import MISMATCH, OPPOSITION
from avowal.tasks.belief.claims import find_claims, read_speech_act, select_main_claim
from avowal.tasks.belief.near_misses import is_near_miss, is_unrelated
from avowal.tasks.belief.preprocess import BeliefInput
from avowal.tasks.belief.spec import VoiceFusion
from avowal.tasks.belief.voice_head import VoiceOutput, is_voice_relevant

MAX_OTHER_WEIGHT = 0.2


@dataclass(frozen=True)
class BeliefOutput:
    # In the order of `NetworkSpec.outputs`. A head whose branch is absent gives no real score.
    scores: Floats
    # Each token's `channels`, if the model finds claims.
    frames: Floats | None = None
    # A rater's score of the statement, and its share of the text's score.
    rating: float = 0
    rating_weight: float = 0
    voice: VoiceOutput | None = None


@dataclass(frozen=True)
class BeliefPostprocessor:
    output_names: list[str]
    residuals: tuple[float, float]
    info: ModelInfo
    # They replace `residuals` for `text` alone, for `recognised` text and with a `proposition`.
    residuals_by_input: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    voice_fusion: VoiceFusion | None = None

    def __call__(self, item: BeliefInput, output: BeliefOutput) -> BeliefResult:
        fusion, voice = self.voice_fusion, output.voice
        return self.build_result(item, output, float(fusion.compute_gain(voice.doubt_logit)) if fusion and voice else 1)

    def build_result(self, item: BeliefInput, output: BeliefOutput, gain: float) -> BeliefResult:
        """`gain` is the voice's factor for the text's score."""
        scores = dict(zip(self.output_names, map(_clip_score, output.scores.tolist()), strict=True))
        belief, statement = scores["belief" if item.duration else "text"], item.proposition
        claims, speech_act = None, None
        if output.voice and self.voice_fusion:
            scores["audio"] = _clip_score(gain * MAX_BELIEF)
        if output.frames is not None:
            belief, scores["text"], statement, claims = _rate_statement(item, output, belief, scores["text"], gain)
            speech_act = read_speech_act(output.frames)
        has_score = claims is None or statement is not None
        input_kind = "proposition" if item.proposition and item.source == "given" else item.source
        residuals = self.residuals_by_input.get(input_kind if item.duration else "text", self.residuals)
        low, high = (_clip_score(belief + residual * has_score) for residual in residuals)
        input_modalities = [*item.features, *["audio"] * bool(output.voice)]
        return BeliefResult(
            belief=belief,
            label=_get_label(belief) if has_score else NO_STATEMENT,
            statement=statement,
            speech_act=speech_act,
            claims=claims,
            interval=(min(low, belief), max(high, belief)),
            modalities={name: score for name, score in scores.items() if name in input_modalities},
            transcript=item.transcript,
            transcript_source=item.source,
            duration=round(item.duration, 3),
            warnings=list(item.warnings),
            model=self.info,
        )


def _rate_statement(
    item: BeliefInput, output: BeliefOutput, belief: float, text_score: float, gain: float
) -> tuple[float, float, str | None, list[Claim]]:
    """The fused score and the text's, what they rate, and the transcript's claims."""
    assert output.frames is not None
    text, offset = item.context + item.transcript, len(item.context)
    found = find_claims(text, item.token_starts, output.frames)
    main = None if item.proposition else select_main_claim(text, found)
    audio_effect = belief - text_score
    if main and sum(claim.weight for claim in found) - main.weight > MAX_OTHER_WEIGHT:
        # The score would be a blend of several claims.
        text_score = main.score
    text_score = _clip_score(text_score + output.rating_weight * (output.rating - text_score))
    rated_claim = main or max(found, key=lambda claim: claim.weight, default=None)
    if not is_voice_relevant(text, rated_claim, read_speech_act(output.frames)):
        gain = 1
    belief = _clip_score(text_score * gain + audio_effect)
    if item.proposition and is_unrelated(text, item.proposition, *output.frames[0, [MISMATCH, OPPOSITION]]):
        belief = text_score = 0.0
    elif item.proposition and is_near_miss(text, item.proposition):
        belief, text_score = min(belief, 0.0), min(text_score, 0.0)
    claims = []
    for claim in found:
        score, (start, end) = belief if claim is main else _clip_score(claim.score), claim.span
        marker = text[slice(*claim.marker)] if claim.marker else None
        if start >= offset:
            claims.append(
                Claim(
                    text=text[start:end],
                    start=start - offset,
                    end=end - offset,
                    marker=marker,
                    belief=score,
                    label=_get_label(score),
                )
            )
    statement = item.proposition or (text[slice(*main.span)] if main else None)
    return (belief, text_score, statement, claims) if statement else (0.0, 0.0, None, claims)


def _get_label(score: float) -> BeliefLabel:
    label: BeliefLabel = get_args(BeliefLabel)[round(score) - int(MIN_BELIEF)]
    return label


def _clip_score(score: float) -> float:
    """Never a negative zero."""
    return round(min(max(score, MIN_BELIEF), MAX_BELIEF), 3) + 0.0
