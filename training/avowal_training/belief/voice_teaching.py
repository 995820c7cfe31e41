"""Teaches a voice head from a user's rated clips, if that predicts held-out groups better."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.model_selection import GroupKFold

from avowal.audio.clip import Floats
from avowal.results import MAX_BELIEF
from avowal.runtime.onnx import OnnxRuntime
from avowal.settings import RuntimeOptions
from avowal_training.belief.examples import Example
from avowal_training.belief.trainer import Indices
from avowal_training.manifests import read_clip
from avowal_training.statistics import Vector, compute_mae
from avowal_training.voice.doubt import DoubtModel
from avowal_training.voice.linear import LinearHead, Standardizer

PENALTIES = (0.01, 0.1, 1)
INNER_FOLD_COUNT = 4
# A taught head must have this much less error than the present one, after the text is recalibrated for that.
MIN_IMPROVEMENT = 0.1
# A rating says little about the voice where the words give less than this.
MIN_TEXT_SCORE = 1


@dataclass(frozen=True)
class VoiceTeacher:
    initial: DoubtModel
    vectors: Floats
    ratings: Vector
    # The initial model's scores of the words alone, and 0 where the voice has no bearing on the statement.
    text_scores: Vector
    groups: Sequence[str]

    def teach(self, indices: Indices) -> tuple[DoubtModel, str]:
        """The better model, and why. It reads only the clips at `indices`."""
        indices = indices[np.abs(self.text_scores[indices]) >= MIN_TEXT_SCORE]
        if (group_count := len(set(groups := np.array(self.groups)[indices]))) < 2:
            return self.initial, "The voice head is unchanged: too few groups have a statement that it bears on."
        initial_scores = self._predict(self.initial, np.arange(len(self.ratings)))
        predictions = np.zeros((1 + len(PENALTIES), len(indices)))
        for train, test in GroupKFold(min(INNER_FOLD_COUNT, group_count)).split(indices, groups=groups):
            inputs = np.column_stack([initial_scores, np.ones(len(initial_scores))])
            line = np.linalg.lstsq(inputs[indices[train]], self.ratings[indices[train]])[0]
            taught = (self._predict(self._fit(indices[train], penalty), indices[test]) for penalty in PENALTIES)
            predictions[:, test] = [inputs[indices[test]] @ line, *taught]
        initial_error, *errors = compute_mae(self.ratings[indices], predictions)
        comparison = f"on held-out groups a taught one has an MAE of {min(errors):.2f}, against {initial_error:.2f}."
        if min(errors) >= (1 - MIN_IMPROVEMENT) * initial_error:
            return self.initial, f"The voice head is unchanged: {comparison}"
        return self._fit(indices, PENALTIES[np.argmin(errors)]), f"The voice head was taught: {comparison}"

    def _predict(self, model: DoubtModel, indices: Indices) -> Vector:
        return self.text_scores[indices] * model.compute_gains(self.vectors[indices])

    def _fit(self, indices: Indices, penalty: float) -> DoubtModel:
        """Logistic regression for a correction to the logit. The sigmoid stands in for the fusion's ramp."""
        vectors, text_scores, fusion = self.vectors[indices], self.text_scores[indices], self.initial.fusion
        gains = self.ratings[indices] / text_scores
        # Raters who take a doubting voice for a denial extend the scale.
        min_gain = float(np.clip(np.quantile(gains, 0.2), -1, fusion.min_gain))
        targets, weights = ((1 - gains) / (1 - min_gain)).clip(0, 1), (text_scores / MAX_BELIEF) ** 2 / len(indices)
        standardize = Standardizer(vectors, np.arange(vectors.shape[1]))
        features = np.column_stack([standardize(vectors), np.full(len(vectors), 10, np.float32)])
        offsets = self.initial.head(vectors) - np.mean(fusion.logits)

        def compute_loss(parameters: Vector) -> tuple[float, Vector]:
            logits = offsets + features @ parameters.astype(np.float32)
            loss = weights @ (np.logaddexp(0, logits) - targets * logits) + penalty * parameters @ parameters / 2
            return loss, (weights * (expit(logits) - targets)).astype(np.float32) @ features + penalty * parameters

        start = np.zeros(features.shape[1])
        parameters = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x
        correction = standardize.build_head(parameters[:-1], features[0, -1] * parameters[-1])
        return replace(
            self.initial,
            head=LinearHead.combine([self.initial.head, correction], (1, 1)),
            fusion=fusion.model_copy(update={"min_gain": round(min_gain, 2)}),
        )


def encode_clips(model: DoubtModel, clips: Sequence[Example], options: RuntimeOptions) -> Floats:
    with closing(OnnxRuntime(options, allow_int8=True)) as runtime, ThreadPoolExecutor(options.threads) as pool:
        encoder = model.front_end.load_encoder(runtime, options.base_models)

        def encode_clip(example: Example) -> Floats:
            assert example.audio
            clip = read_clip(example.audio, model.front_end.spec.conditioning)
            return next(encoder([encoder.preprocess(clip)])).values

        return np.stack(list(pool.map(encode_clip, clips)))
