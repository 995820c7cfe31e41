"""Low-rank adapters (LoRA): the few trained weights that a bundle adds to a base model."""

import torch
from torch import Tensor, nn

LORA_SCALING = 2.0


class LoraLinear(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.base(inputs) + self.up(self.down(inputs) * LORA_SCALING)
        return outputs


def add_adapters(module: nn.Module, rank: int) -> None:
    for name, child in list(module.named_modules()):
        if isinstance(child, nn.Linear):
            module.set_submodule(name, LoraLinear(child, rank))


@torch.no_grad()
def merge_adapters(module: nn.Module) -> None:
    """Folds each adapter into its base layer, so that serving pays nothing for it."""
    for name, child in list(module.named_modules()):
        if isinstance(child, LoraLinear):
            child.base.weight += LORA_SCALING * child.up.weight @ child.down.weight
            module.set_submodule(name, child.base)
