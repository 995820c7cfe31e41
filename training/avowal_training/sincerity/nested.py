"""Nested, speaker-independent cross-validation: model selection never uses the outer test fold."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from avowal.tasks.sincerity.members import Scores
from avowal.tasks.sincerity.postprocess import get_label
from avowal_training.sincerity.grids import MemberType
from avowal_training.sincerity.search import GridSearch
from avowal_training.sincerity.selection import (
    Ensemble,
    Member,
    average_over_corpora,
    compute_auc,
    fit_ensemble,
    select_hyperparameters,
)

# A more expensive fusion is selected only if its ROC AUC is higher by more than this.
AUC_TIE_TOLERANCE = 0.005


class Selection(NamedTuple):
    best_fusion: str
    ensembles: dict[str, Ensemble]
    auc_by_fusion: dict[str, float]

    def explain(self) -> str:
        if len(self.auc_by_fusion) == 1:
            return f"The fusion {self.best_fusion} was the only candidate."
        ranking = sorted(self.auc_by_fusion, key=self.auc_by_fusion.__getitem__, reverse=True)
        reason = "it has" if ranking[0] == self.best_fusion else f"it is the cheapest within {AUC_TIE_TOLERANCE} of"
        areas = ", ".join(f"{name} {self.auc_by_fusion[name]:.3f}" for name in ranking)
        return f"The fusion {self.best_fusion} won: {reason} the best ROC AUC on held-out speakers ({areas})."


class NestedValidation:
    def __init__(
        self, search: GridSearch, folds: NDArray[np.int64], fusions: Mapping[str, Sequence[MemberType]]
    ) -> None:
        """`fusions` are the candidates, cheapest first."""
        self._search = search
        self._folds = folds
        self._fusions = fusions
        self._member_types = list(
            dict.fromkeys(member_type for member_types in fusions.values() for member_type in member_types)
        )
        excluded_fold_sets = [subset for size in (1, 2) for subset in combinations(np.unique(folds), size)]
        search.run(self._member_types, [~np.isin(folds, subset) for subset in excluded_fold_sets])

    def select_fusion(self, outer_folds: Sequence[int] = ()) -> Selection:
        """By cross-validation without `outer_folds`."""
        inner_mask = ~np.isin(self._folds, outer_folds)
        clips = self._search.clips[inner_mask]
        scores = {
            member_type: self._get_out_of_fold_scores(member_type, outer_folds)[:, inner_mask]
            for member_type in self._member_types
        }
        members = {
            member_type: Member(member_type, *select_hyperparameters(type_scores, clips, compute_auc))
            for member_type, type_scores in scores.items()
        }
        ensembles = {
            name: fit_ensemble([members[member_type] for member_type in member_types], scores, clips)
            for name, member_types in self._fusions.items()
        }
        auc_by_fusion = {
            name: average_over_corpora(compute_auc, clips, ensemble.predict_probability(scores))
            for name, ensemble in ensembles.items()
        }
        min_auc = max(auc_by_fusion.values()) - AUC_TIE_TOLERANCE
        return Selection(next(name for name, auc in auc_by_fusion.items() if auc >= min_auc), ensembles, auc_by_fusion)

    def predict_outer_folds(self) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
        """Returns the predictions of the fusion selected in each outer fold, and those of every candidate."""
        selected_rows, rows_by_fusion = [], {name: list[pd.DataFrame]() for name in self._fusions}
        for fold in np.unique(self._folds):
            best_fusion, ensembles, _ = self.select_fusion([fold])
            test_mask = self._folds == fold
            scores = {
                member_type: self._search.load_scores(member_type, ~test_mask)[:, test_mask]
                for member_type in self._member_types
            }
            for name, ensemble in ensembles.items():
                probability = ensemble.predict_probability(scores)
                is_confident = ensemble.mark_confident(probability)
                clips = self._search.clips[test_mask].assign(partition="test")
                rows_by_fusion[name].append(
                    build_result_rows(clips, probability).assign(fold=fold, confident=is_confident, fusion=name)
                )
            selected_rows.append(rows_by_fusion[best_fusion][-1])
        predictions_by_fusion = {name: pd.concat(parts).sort_index() for name, parts in rows_by_fusion.items()}
        return pd.concat(selected_rows).sort_index(), predictions_by_fusion

    def _get_out_of_fold_scores(self, member_type: MemberType, outer_folds: Sequence[int]) -> Scores:
        scores = np.zeros((len(self._search.list_hyperparameters(member_type)), len(self._folds)))
        for fold in np.setdiff1d(self._folds, outer_folds):
            fold_mask = self._folds == fold
            train_mask = ~np.isin(self._folds, [fold, *outer_folds])
            scores[:, fold_mask] = self._search.load_scores(member_type, train_mask)[:, fold_mask]
        return scores


def build_result_rows(clips: pd.DataFrame, probability: Scores) -> pd.DataFrame:
    return clips[["audio", "speaker", "partition"]].assign(
        gold=[get_label(sincere) for sincere in clips.sincere],
        prediction=[get_label(value) for value in probability],
        probability=probability,
    )
