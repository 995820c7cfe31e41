"""Trains the belief model's voice head, and its fusion with the text."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from avowal.audio.clip import Floats
from avowal.bundles.bundle import Bundle
from avowal.results import MAX_BELIEF
from avowal.tasks.belief.spec import VOICE_HEAD_ROLE, VoiceFusion, VoiceHeadSpec
from avowal.tasks.voice.spec import VOICE_ROLE
from avowal_training.bundles import Tensors
from avowal_training.statistics import Vector
from avowal_training.voice.corpora import CALLS, INTONATION
from avowal_training.voice.front_end import FrontEnd
from avowal_training.voice.linear import LinearHead, fit_logistic
from avowal_training.voice.vectors import Mask, VoiceData

PENALTY, NATURAL_WEIGHT = 0.1, 2
# The calls are few, and have the uptalk that is hardest to tell from disbelief.
CALL_WEIGHT = 8
# The share of each corpus's plain statements whose score the voice may halve.
MAX_HALVED_SHARE = 0.035
SENTENCE_FOLD_COUNT = 3
# The corpus has intents and no ratings. A rise can also be a mere question, so its target is still `uncertain`.
DISBELIEF_RATING = -0.4
# Any steeper, and rounding or a codec would move a score across the whole scale.
MIN_RAMP_LOGITS = 2


@dataclass(frozen=True)
class DoubtModel:
    front_end: FrontEnd
    head: LinearHead
    fusion: VoiceFusion

    @classmethod
    def load(cls, bundle: Bundle, spec: VoiceHeadSpec) -> Self:
        arrays = bundle.load_arrays(VOICE_HEAD_ROLE)
        front_end = FrontEnd(spec.encoder, bundle.manifest.base_models["audio"], bundle.get_path(VOICE_ROLE))
        return cls(front_end, LinearHead(arrays["weights"], float(arrays["bias"])), spec.fusion)

    @property
    def spec(self) -> VoiceHeadSpec:
        return VoiceHeadSpec(encoder=self.front_end.spec, fusion=self.fusion)

    def build_tensors(self) -> dict[str, Tensors]:
        head = {"weights": self.head.weights, "bias": np.array(self.head.bias, np.float32)}
        return {VOICE_ROLE: self.front_end.load_arrays(), VOICE_HEAD_ROLE: head}

    def compute_gains(self, vectors: Floats) -> Vector:
        return self.fusion.compute_gain(self.head(vectors))


def train_doubt_model(data: VoiceData) -> tuple[DoubtModel, pd.DataFrame]:
    """Also returns the rows with their held-out `gain`, and their `unseen_corpus_gain`."""
    rows = data.rows.assign(logit=_predict_unseen_speakers(data), gain=1.0, unseen_corpus_gain=1.0)
    for fold in rows.fold.unique():
        is_test = rows.fold == fold
        rows.loc[is_test, "gain"] = fit_fusion(rows[~is_test]).compute_gain(rows.logit[is_test])
    fusion = fit_fusion(rows)
    for corpus in rows.corpus[_is_plain(rows)].unique():
        is_test = rows.corpus == corpus
        head = _fit_head(data, ~is_test.to_numpy())
        rows.loc[is_test, "unseen_corpus_gain"] = fusion.compute_gain(head(data.vectors[is_test]))
    return DoubtModel(data.front_end, _fit_head(data, np.ones(len(rows), bool)), fusion), rows


def fit_fusion(rows: pd.DataFrame) -> VoiceFusion:
    """The least absolute error from held-out logits on natural speech. Each intent of each corpus counts equally."""
    rows = rows[rows.variant.isin(["clean", "channel"]) & (_is_plain(rows) | (rows.intent == "incredulous"))]
    targets = np.where(rows.intent == "incredulous", DISBELIEF_RATING / MAX_BELIEF, 1)
    weights, logits = 1 / rows.groupby(["corpus", "intent"]).logit.transform("size").to_numpy(), rows.logit.to_numpy()
    candidates = (
        VoiceFusion(logits=(start, start + width), min_gain=round(min_gain, 2))
        for start, width, min_gain in product(
            np.arange(-3, 4, 0.25).tolist(), range(MIN_RAMP_LOGITS, 6), np.arange(-0.3, 0.6, 0.05).tolist()
        )
    )
    statements = rows[(rows.intent == "statement") & (rows.variant == "clean")]
    neutral_logit = statements.groupby("corpus").logit.quantile(1 - MAX_HALVED_SHARE).max()

    def rank_fusion(fusion: VoiceFusion) -> tuple[bool, float]:
        error = float(weights @ np.abs(fusion.compute_gain(logits) - targets))
        return bool(fusion.compute_gain(neutral_logit) < 0.5), error

    return min(candidates, key=rank_fusion)


def _is_plain(rows: pd.DataFrame) -> pd.Series:
    return rows.intent.isin(["statement", "assertion"])


def _predict_unseen_speakers(data: VoiceData) -> Vector:
    """In the intonation corpus, the sentence is unseen too."""
    rows, logits = data.rows, np.zeros(len(data.rows))
    sentence_folds = pd.factorize(rows.transcript.where(rows.corpus == INTONATION), sort=True)[0]
    sentence_folds[sentence_folds >= 0] %= SENTENCE_FOLD_COUNT
    for fold, sentence_fold in product(rows.fold.unique(), range(SENTENCE_FOLD_COUNT)):
        in_fold = (rows.fold == fold).to_numpy()
        is_test = in_fold & (sentence_folds.clip(min=0) == sentence_fold)
        logits[is_test] = _fit_head(data, ~in_fold & (sentence_folds != sentence_fold))(data.vectors[is_test])
    return logits


def _fit_head(data: VoiceData, is_allowed: Mask) -> LinearHead:
    """Every corpus gives both labels, through its resynthesized contours."""
    rows = data.rows
    is_resynthesized = rows.variant.isin(["rise", "fall"])
    is_doubting = np.where(is_resynthesized, rows.variant == "rise", rows.intent == "incredulous")
    is_used = is_allowed & (rows.variant != "telephone") & (is_resynthesized | is_doubting | _is_plain(rows))
    weights = np.select([is_resynthesized, rows.corpus == CALLS], [1, CALL_WEIGHT], NATURAL_WEIGHT)
    layer_means, _ = np.split(data.columns.functionals, 2)
    columns = np.append(data.columns.endings, layer_means)
    return fit_logistic(data.vectors[is_used], columns, is_doubting[is_used], weights[is_used], PENALTY)
