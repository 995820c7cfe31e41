"""From the encoders' pooled vectors to scores: the heads, and early or late fusion."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from avowal.runtime.encoders import Head
from avowal.tasks.belief.spec import Branch, NetworkSpec

# The defaults of XGBoost's random forest, which the paper uses.
FOREST_TREES, FOREST_DEPTH = 100, 6


class Scaler(nn.Module):
    """Standardizes a branch's pooled vector. The identity until it is fitted."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def fit(self, vectors: Tensor) -> None:
        deviation = vectors.std(dim=0)
        self.mean = vectors.mean(dim=0)
        self.deviation = torch.where(deviation > 1e-6, deviation, 1.0)

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) / self.deviation


class ForestHead(nn.Module):
    """A sum of complete binary trees. Node n leads to 2n + 1 below its threshold, else to 2n + 2."""

    feature: Tensor
    threshold: Tensor
    value: Tensor

    def __init__(self) -> None:
        super().__init__()
        shape = (2 ** (FOREST_DEPTH + 1) - 1, FOREST_TREES)
        self.register_buffer("feature", torch.zeros(shape, dtype=torch.int64))
        self.register_buffer("threshold", torch.zeros(shape))
        self.register_buffer("value", torch.zeros(shape))

    def forward(self, vectors: Tensor) -> Tensor:
        nodes = self.feature.new_zeros(len(vectors), FOREST_TREES)
        for _ in range(FOREST_DEPTH):
            right = vectors.gather(1, self.feature.gather(0, nodes)) >= self.threshold.gather(0, nodes)
            nodes = 2 * nodes + 1 + right.long()
        return self.value.gather(0, nodes).sum(dim=1, keepdim=True)


class Fusion(Head):
    fusion_weights: Tensor
    # The mean training rating, to which each head adds its weighted difference.
    centre: Tensor

    def __init__(self, spec: NetworkSpec, widths: Mapping[Branch, int]) -> None:
        super().__init__()
        self.spec = spec
        self._widths = list(widths.values())
        self.input_width = sum(self._widths)
        self.scalers = nn.ModuleDict({branch: Scaler(width) for branch, width in widths.items()})
        if spec.fusion == "early":
            self.heads = nn.ModuleDict({"joint": _create_head("mlp", sum(widths.values()))})
        else:
            self.heads = nn.ModuleDict({b: _create_head(spec.branches[b].head, width) for b, width in widths.items()})
        fusion_weights = [1 / len(widths) if b.weight is None else b.weight for b in spec.branches.values()]
        self.register_buffer("fusion_weights", torch.tensor(fusion_weights), persistent=False)
        self.register_buffer("centre", torch.zeros(1))

    def get_scaler(self, branch: Branch) -> Scaler:
        scaler = self.scalers[branch]
        assert isinstance(scaler, Scaler)
        return scaler

    def apply_head(self, branch: Branch, pooled: Tensor) -> Tensor:
        score: Tensor = self.heads[branch](self.scalers[branch](pooled))
        return score

    def forward(self, inputs: Tensor) -> Tensor:
        """From the branches' pooled vectors, concatenated, to the columns in `spec.outputs`."""
        pooled = dict(zip(self.spec.branches, inputs.split(self._widths, dim=1), strict=True))
        if self.spec.fusion == "early":
            scaled = torch.cat([self.scalers[branch](vectors) for branch, vectors in pooled.items()], dim=1)
            score: Tensor = self.heads["joint"](scaled)
            return score
        heads = torch.cat([self.apply_head(branch, vectors) for branch, vectors in pooled.items()], dim=1)
        fused = self.centre + ((heads - self.centre) * self.fusion_weights).sum(dim=1, keepdim=True)
        return torch.cat([fused, heads], dim=1)


def _create_head(kind: str, width: int) -> nn.Module:
    if kind == "forest":
        return ForestHead()
    if kind == "none":
        return nn.Identity()
    if kind == "nli":
        return nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))
    if kind == "ridge":
        return nn.Linear(width, 1)
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
