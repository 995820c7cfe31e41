"""Components that are fitted without gradient descent: feature selection, ridge heads and forest heads."""

import json
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from safetensors import safe_open
from scipy.stats import pearsonr
from sklearn.linear_model import RidgeCV
from torch import Tensor, nn
from xgboost import XGBRegressor

from avowal.tasks.belief.fusion import FOREST_DEPTH, FOREST_TREES, ForestHead

SIGNIFICANCE_LEVEL = 0.05
# Brings a difference of logits to about the range of the ratings.
NLI_SCALE = 0.4
# One round with these settings is XGBoost's random forest, which the paper uses.
RANDOM_FOREST_PARAMETERS = {
    "n_estimators": 1,
    "learning_rate": 1,
    "subsample": 0.8,
    "colsample_bynode": 0.8,
    "reg_lambda": 1e-5,
}


def compute_correlations(features: ArrayLike, ratings: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Pearson's r with the rating, and its p-value, for each column. A constant column gets 0 and 1."""
    columns = np.asarray(features, dtype=np.float64)
    has_variance = np.ptp(columns, axis=0) > 0
    coefficients, p_values = np.zeros(len(has_variance)), np.ones(len(has_variance))
    coefficients[has_variance], p_values[has_variance] = pearsonr(
        columns[:, has_variance], np.asarray(ratings)[:, None]
    )
    return coefficients, p_values


def select_significant_features(features: ArrayLike, ratings: ArrayLike) -> tuple[int, ...]:
    _, p_values = compute_correlations(features, ratings)
    return tuple(map(int, np.flatnonzero(p_values < SIGNIFICANCE_LEVEL))) or (int(p_values.argmin()),)


@torch.no_grad()
def fit_head(head: nn.Module, vectors: Tensor, ratings: Tensor, seed: int) -> None:
    inputs, targets = vectors.cpu().numpy(), ratings.cpu().numpy()
    if isinstance(head, nn.Linear):
        ridge = RidgeCV(np.logspace(0, 6, 25)).fit(inputs.astype(np.float64), targets)
        head.weight.copy_(torch.tensor(ridge.coef_))
        head.bias.fill_(float(ridge.intercept_))
    elif isinstance(head, ForestHead):
        forest = XGBRegressor(
            **RANDOM_FOREST_PARAMETERS,
            num_parallel_tree=FOREST_TREES,
            max_depth=FOREST_DEPTH,
            random_state=seed,
            n_jobs=1,
        )
        _copy_forest(forest.fit(inputs, targets), head)


@torch.no_grad()
def copy_nli_classifier(head: nn.Module, base_directory: Path) -> None:
    """Starts an `nli` head from the classifier of a RoBERTa model that was trained on entailment."""
    label_ids = {
        name.lower(): index
        for name, index in json.loads((base_directory / "config.json").read_bytes())["label2id"].items()
    }
    with safe_open(base_directory / "model.safetensors", "pt") as file:
        for name in ("weight", "bias"):
            logits = file.get_tensor(f"classifier.out_proj.{name}")
            head.get_parameter(f"0.{name}").copy_(file.get_tensor(f"classifier.dense.{name}"))
            head.get_parameter(f"2.{name}").copy_(
                NLI_SCALE * (logits[label_ids["entailment"]] - logits[label_ids["contradiction"]])
            )


def _copy_forest(forest: XGBRegressor, head: ForestHead) -> None:
    trees = json.loads(forest.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    offset = float(forest.intercept_[0]) / FOREST_TREES
    for tree_index, tree in enumerate(trees):
        source_nodes = [0]
        for node in range(len(head.value)):
            source_node = source_nodes[node]
            # XGBoost stores a leaf's value, or an internal node's threshold, in `split_conditions`.
            split_condition = tree["split_conditions"][source_node]
            if tree["left_children"][source_node] < 0:
                head.value[node, tree_index] = split_condition + offset
                # A leaf above the maximum depth is replicated, so that the tree is complete.
                source_nodes += [source_node, source_node]
            else:
                head.feature[node, tree_index] = tree["split_indices"][source_node]
                head.threshold[node, tree_index] = split_condition
                source_nodes += [tree["left_children"][source_node], tree["right_children"][source_node]]
