"""Fits the shipped sincerity model's linear heads to voice vectors."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from avowal.audio.clip import Floats
from avowal.tasks.sincerity.aggregation import Arrays
from avowal_training.statistics import Vector
from avowal_training.voice.linear import Columns, LinearHead, Standardizer, fit_logistic
from avowal_training.voice.vectors import Mask, VoiceData

MEMBER_PENALTY, PITCH_PENALTY, ORDINARY_PENALTY = 5000, 100, 0.04
# How much more a difference between speakers is penalized than an error within one.
SPEAKER_PENALTY = 5
# Repeating the two pitch columns penalizes them less than Whisper's thousand.
PITCH_REPEATS = 60
# The share of an utterance's weight that its random channels have.
MEMBER_CHANNEL_SHARE, ORDINARY_CHANNEL_SHARE = 0.3, 0.6
# Speech is not ordinary below the first logit, and fully so from the second. Unfamiliar speech is near 0.
ORDINARY_LOGITS = (-2.5, -1.5)
# The share of the training data's ordinary speech that stays `not_sincere` after the shift.
ORDINARY_ERROR_RATE = 0.02
DELIVERY_PITCH_WEIGHT = 1.5


def is_ordinary(rows: pd.DataFrame) -> pd.Series:
    return rows.label.isna() & ~rows.intent.isin(["incredulous", "tentative"])


def fit_heads(data: VoiceData, is_allowed: Mask) -> Arrays:
    """As `compute_voice_scores` reads them."""
    is_used = is_allowed & data.rows.variant.isin(["clean", "channel"])
    is_used &= data.rows.label.notna() | is_ordinary(data.rows)
    rows, vectors, columns = data.rows[is_used], data.vectors[is_used], data.columns
    is_labelled, is_clean = rows.label.notna().to_numpy(), (rows.variant == "clean").to_numpy()
    labelled = rows[is_labelled], vectors[is_labelled]
    layers = columns.functionals.reshape(2, data.front_end.spec.layers, -1).swapaxes(0, 1)
    members = [
        _fit_within_speakers(*labelled, np.append(layer, columns.pitch.repeat(PITCH_REPEATS)), MEMBER_PENALTY)
        for layer in layers
    ]
    mean_member = LinearHead.combine(members, [1 / len(members)] * len(members))
    pitch = _fit_within_speakers(*labelled, columns.pitch, PITCH_PENALTY, speaker_penalty=0)
    deviations = [_subtract_speaker_means(labelled[0], head(labelled[1])).std() for head in (mean_member, pitch)]
    delivery = LinearHead.combine([mean_member, pitch], np.divide((1, DELIVERY_PITCH_WEIGHT), deviations).tolist())
    row_weights = _weigh_variants(rows, ORDINARY_CHANNEL_SHARE)
    row_weights[is_labelled] *= _balance_corpora(labelled[0])
    ordinary = fit_logistic(vectors, columns.functionals, ~is_labelled, row_weights, ORDINARY_PENALTY)
    low, high = ORDINARY_LOGITS
    heads = [*members, LinearHead.combine([ordinary], [1 / (high - low)], bias=-low / (high - low)), delivery]
    shift = max(0, -np.quantile(mean_member(vectors[is_clean & ~is_labelled]), ORDINARY_ERROR_RATE))
    return {
        "weights": np.column_stack([head.weights for head in heads]),
        "bias": np.array([head.bias for head in heads], np.float32),
        "ordinary_shift": np.array(shift, np.float32),
    }


def _fit_within_speakers(
    rows: pd.DataFrame, vectors: Floats, columns: Columns, penalty: float, speaker_penalty: float = SPEAKER_PENALTY
) -> LinearHead:
    """Ridge regression on each speaker's own variation, so neither a voice nor a corpus can predict the label."""
    standardize = Standardizer(vectors, columns)
    within = _subtract_speaker_means(rows, standardized := standardize(vectors))
    weights = _weigh_variants(rows, MEMBER_CHANNEL_SHARE) * np.sqrt(_balance_corpora(rows))
    between = standardized - within - np.average(standardized, axis=0, weights=weights)
    targets = np.where(rows.label == "sincere", 1, -1)
    model = Ridge(penalty, fit_intercept=False).fit(
        np.vstack([within, between]), np.append(targets, 0 * targets), np.append(weights, speaker_penalty * weights)
    )
    is_clean = (rows.variant == "clean").to_numpy()
    mean_score = np.average(standardized[is_clean] @ model.coef_, weights=weights[is_clean])
    return standardize.build_head(model.coef_, -mean_score)


def _subtract_speaker_means(rows: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    groups = rows.groupby(["corpus", "speaker", "variant"]).ngroup().to_numpy()
    return np.asarray(values - pd.DataFrame(values).groupby(groups).transform("mean").to_numpy().reshape(values.shape))


def _balance_corpora(rows: pd.DataFrame) -> Vector:
    sizes = rows.groupby("corpus").utterance.transform("nunique").to_numpy()
    return np.asarray(sizes.max() / sizes)


def _weigh_variants(rows: pd.DataFrame, channel_share: float) -> Vector:
    """Each utterance's variants sum to 1."""
    counts = rows.groupby(["utterance", "variant"]).variant.transform("size").to_numpy()
    return np.asarray(np.where(rows.variant == "clean", 1 - channel_share, channel_share) / counts)
