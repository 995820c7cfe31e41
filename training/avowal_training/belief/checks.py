"""Measures a served model's claims, speech acts, propositions and hedges. The results hold no corpus text."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from avowal.results import NO_STATEMENT, BeliefResult
from avowal.tasks.belief.predictor import BeliefPredictor
from avowal.tasks.belief.preprocess import BeliefRequest, clean_text
from avowal_training.belief.examples import Example
from avowal_training.belief.held_out import apply_gain
from avowal_training.belief.suite import CLAIM_PATTERN, load_conversation_suite
from avowal_training.belief.switchboard import read_utterances
from avowal_training.voice.corpora import CALLS, INTONATION

RANGE_BY_SIGN = {"+": (1, 3), "-": (-3, -0.5), "?": (-1, 1.3)}
MIN_CLAIM_OVERLAP = 0.8
RANGE_BY_PROPOSITION_KIND = {"near_miss": (-3, 0.5), "paraphrase": (1, 3)}
# The common acts are sampled, and their counts weighted back to the corpus's.
MAX_UTTERANCES_PER_ACT = 700
PLAIN_STATEMENT = "The office opens at nine."


def compute_overlap(actual: str, expected: str) -> float:
    """The F1 of two texts' words."""
    first, second = (Counter(re.findall(r"\w+", text.lower())) for text in (actual, expected))
    return 2 * (first & second).total() / max(1, first.total() + second.total())


def score_spans(clips: Sequence[Example], matches: Sequence[Example], held_out: pd.DataFrame) -> pd.DataFrame:
    """Each clip's out-of-fold statement against CommitmentBank's proposition, and the words that it rewrites."""
    rows = []
    for clip, match, statement in zip(clips, matches, held_out.statement, strict=True):
        span = clip.annotation and clean_text(clip.transcript)[slice(*clip.annotation.claims[0])]
        rows.append(
            (clip.name, compute_overlap(statement, match.proposition or ""), span and compute_overlap(statement, span))
        )
    return pd.DataFrame(rows, columns=["audio_file", "proposition_f1", "span_f1"])


def score_conversation_suite(predictor: BeliefPredictor) -> pd.DataFrame:
    suite, rows = load_conversation_suite(), list[tuple[str, bool | None, float, float | None]]()
    for text in suite["claims"]:
        result, expected = _predict(predictor, CLAIM_PATTERN.sub(r"\2", text)), CLAIM_PATTERN.findall(text)
        claims = result.claims or []
        is_right = len(claims) == len(expected) and all(
            compute_overlap(claim.text, clause) >= MIN_CLAIM_OVERLAP and _is_within(claim.belief, RANGE_BY_SIGN[sign])
            for claim, (sign, clause) in zip(claims, expected, strict=False)
        )
        rows.append(("claims", is_right, result.belief, None))
    for act, texts in suite["acts"].items():
        results = [_predict(predictor, text) for text in texts]
        rows += [("acts", result.speech_act == act, result.belief, None) for result in results]
        if act in ("question", "request", "apology", "social"):
            rows += [("no_statement", result.label == NO_STATEMENT, result.belief, None) for result in results]
    for kind, pairs in suite["propositions"].items():
        scores = [_predict(predictor, *pair).belief for pair in pairs]
        rows += [(kind, _is_within(score, RANGE_BY_PROPOSITION_KIND[kind]), score, None) for score in scores]
    rows += [("hedges", None, _predict(predictor, text).belief, rating) for text, rating in suite["hedges"].items()]
    return pd.DataFrame(rows, columns=["part", "is_right", "belief", "expected"]).rename_axis("case").reset_index()


def score_speech_acts(predictor: BeliefPredictor, data_directory: Path) -> pd.DataFrame:
    """The confusion counts on Switchboard's held-out conversations."""
    rows = read_utterances(data_directory, is_held_out=True).sample(frac=1, random_state=0)
    sample = rows.groupby("speech_act").head(MAX_UTTERANCES_PER_ACT)
    results = [_predict(predictor, text) for text in tqdm(sample.text, "speech acts", mininterval=2)]
    frame = pd.DataFrame(
        {
            "gold": sample.speech_act,
            "prediction": [result.speech_act for result in results],
            "no_statement": [result.label == NO_STATEMENT for result in results],
        }
    )
    counts = frame.value_counts().sort_index().reset_index()
    return counts.assign(weight=counts.gold.map(rows.speech_act.value_counts() / sample.speech_act.value_counts()))


def score_intonation(predictor: BeliefPredictor, voice_rows: pd.DataFrame) -> pd.DataFrame:
    """The served text head with each held-out gain. Only the intonation corpus and the calls keep their own words."""
    is_scored = voice_rows.variant.isin(["clean", "telephone"]) & ~voice_rows.intent.isin(["question", "fragment"])
    rows = voice_rows[is_scored & voice_rows.intent.notna()]
    uses_transcript = rows.corpus.isin([INTONATION, CALLS]) & (rows.intent != "yes_no_question")
    texts = rows.transcript.where(uses_transcript, PLAIN_STATEMENT)
    inputs = {text: predictor.processors.preprocess(BeliefRequest(None, text)) for text in texts.unique()}
    outputs = dict(zip(inputs, predictor.model(list(inputs.values())), strict=True))
    columns = {"text": pd.Series(1.0, rows.index), "belief": rows.gain, "unseen_corpus_belief": rows.unseen_corpus_gain}
    scores = {
        name: [apply_gain(inputs[text], outputs[text], gain).belief for text, gain in zip(texts, gains, strict=True)]
        for name, gains in columns.items()
    }
    return rows[["corpus", "audio", "speaker", "intent", "variant"]].assign(**scores)


def _predict(predictor: BeliefPredictor, transcript: str, proposition: str | None = None) -> BeliefResult:
    return predictor.predict([BeliefRequest(None, transcript, proposition)])[0]


def _is_within(score: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= score <= bounds[1]
