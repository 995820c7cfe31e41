"""The one belief network: training fits it, the GPU runs it, and the CPU runs its export."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from avowal.bundles import hub
from avowal.bundles.bundle import Bundle
from avowal.errors import SetupError
from avowal.runtime.base import Segment
from avowal.runtime.encoders import Encoder, TextEncoder, WaveformEncoder, WhisperEncoder
from avowal.runtime.tensors import copy_to_device, pad_sequences, unpad_sequences
from avowal.tasks.belief.adapters import add_adapters, merge_adapters
from avowal.tasks.belief.channels import AGREEMENT, CHANNEL_COUNT, CLAIM_NEGATION, MISMATCH, SALIENCE
from avowal.tasks.belief.fusion import Fusion
from avowal.tasks.belief.pooling import pool_frames
from avowal.tasks.belief.preprocess import Features
from avowal.tasks.belief.spec import (
    IS09_FUNCTIONAL_COUNT,
    AudioSpec,
    BeliefConfig,
    Branch,
    BranchSpec,
    NetworkSpec,
    SmileSpec,
    TextSpec,
)

TAGGER_WIDTH = 256
EXCLUDED_LOGIT = 30
# Otherwise four factors of 0.95 would take a fifth off the score of a proposition that repeats its claim.
RELATION_SHARPNESS = 2


class SelectedFunctionals(Encoder):
    """A clip's openSMILE functionals are its one frame."""

    def __init__(self, selected: Sequence[int]) -> None:
        super().__init__()
        self.width = len(selected)
        self.register_buffer("selected", torch.tensor(selected), persistent=False)

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        return inputs[..., self.get_buffer("selected")]

    def create_example(self) -> Tensor:
        return torch.zeros(1, IS09_FUNCTIONAL_COUNT)


class ClaimEncoder(TextEncoder):
    """Its frames are the values in `channels`."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        # Convolutions of width 1 are linear layers that the int8 export leaves in float32.
        self.tagger = nn.Sequential(
            nn.Conv1d(self.width, TAGGER_WIDTH, 1), nn.GELU(), nn.Conv1d(TAGGER_WIDTH, AGREEMENT, 1)
        )
        self.width = CHANNEL_COUNT

    def apply_output(self, hidden: Tensor, inputs: Tensor) -> Tensor:
        outputs, is_token = self.tagger(hidden.mT).mT, inputs[..., 2:] > 0
        is_proposition = is_token & (inputs[..., 1:2] > 0)
        salience = outputs[..., SALIENCE, None].masked_fill(is_proposition | ~is_token, -EXCLUDED_LOGIT)
        claim_negation = (salience.softmax(dim=1) * outputs[..., CLAIM_NEGATION, None]).sum(dim=1, keepdim=True)
        # One token is enough evidence for each. Without a proposition, none of them holds.
        relations = outputs[..., MISMATCH:].masked_fill(~is_proposition, -EXCLUDED_LOGIT).amax(dim=1, keepdim=True)
        mismatch, opposition, negation = (RELATION_SHARPNESS * relations).sigmoid().split(1, dim=2)
        has_proposition = is_proposition.to(outputs.dtype).amax(dim=1, keepdim=True)
        claim_sign = 1 - 2 * has_proposition * (RELATION_SHARPNESS * claim_negation).sigmoid()
        # A network learns these factors much sooner than their product.
        agreement = (1 - mismatch) * (1 - 2 * opposition) * (1 - 2 * negation) * claim_sign
        shared = torch.cat([relations, agreement], dim=2).expand(-1, outputs.shape[1], -1)
        return torch.cat([outputs[..., :SALIENCE], salience, outputs[..., SALIENCE + 1 : MISMATCH], shared], dim=2)


def load_encoder(spec: BranchSpec, directory: Path | None) -> Encoder:
    if isinstance(spec, SmileSpec):
        return SelectedFunctionals(spec.selected)
    assert directory
    if isinstance(spec, AudioSpec):
        return (WhisperEncoder if spec.reads == "mel" else WaveformEncoder)(directory, spec.layers)
    return (ClaimEncoder if isinstance(spec, TextSpec) and spec.finds_claims else TextEncoder)(directory)


class BeliefNetwork(nn.Module):
    def __init__(self, spec: NetworkSpec, base_directories: Mapping[str, Path]) -> None:
        super().__init__()
        self.spec = spec
        self.encoders = nn.ModuleDict({b: load_encoder(s, base_directories.get(b)) for b, s in spec.branches.items()})
        for branch, pretrained in spec.pretrained.items():
            self.get_encoder(branch).requires_grad_(pretrained.tuning == "full")
            if pretrained.tuning == "adapters":
                blocks = self.get_encoder(branch).blocks
                if isinstance(pretrained, TextSpec) and pretrained.tuned_layers:
                    blocks = nn.ModuleList(list(blocks.children())[-pretrained.tuned_layers :])
                add_adapters(blocks, pretrained.adapter_rank)
        widths = {b: 1 if s.pooling == "salience" else self.get_encoder(b).width for b, s in spec.branches.items()}
        self.fusion = Fusion(spec, widths)
        if isinstance(encoder := self.encoders["text"] if spec.text else None, ClaimEncoder):
            encoder.tagger.requires_grad_()

    def get_encoder(self, branch: Branch) -> Encoder:
        encoder = self.encoders[branch]
        assert isinstance(encoder, Encoder)
        return encoder

    def embed(self, branch: Branch, clips: Sequence[Sequence[Segment]]) -> Tensor:
        """A float32 vector for each clip, from one padded batch of all their segments."""
        encoder, device = self.get_encoder(branch), self.fusion.centre.device
        segments = [segment for clip in clips for segment in clip]
        lengths = list(map(len, segments))
        has_padding = min(lengths) < max(lengths)
        inputs = pad_sequences(copy_to_device(segments, device), lengths)
        frames = encoder(inputs, copy_to_device([np.array(lengths)], device) if has_padding else None)
        valid_frames = unpad_sequences(frames, list(map(encoder.count_frames, lengths))).float()
        frame_counts = [sum(encoder.count_frames(len(segment)) for segment in clip) for clip in clips]
        mask = pad_sequences(torch.ones_like(valid_frames[:, :1]), frame_counts)
        pooled: Tensor = pool_frames(
            self.spec.branches[branch].pooling, pad_sequences(valid_frames, frame_counts), mask
        )
        return pooled

    def forward(self, batch: Sequence[Features]) -> Tensor:
        pooled = [self.embed(branch, [item[branch] for item in batch]) for branch in self.spec.branches]
        scores: Tensor = self.fusion(torch.cat(pooled, dim=1))
        return scores

    def get_trained_weights(self) -> dict[str, Tensor]:
        """All that differs from the base models: what a bundle stores."""
        return {name: value.to("cpu", copy=True) for name, value in self._get_trained_state().items()}

    def load_trained_weights(self, weights: Mapping[str, Tensor]) -> None:
        expected = {name: value.shape for name, value in self._get_trained_state().items()}
        if {name: value.shape for name, value in weights.items()} != expected:
            raise SetupError("bundle_invalid", "The weights do not fit the network. Export the bundle again.")
        self.load_state_dict(weights, strict=False)

    def _get_trained_state(self) -> dict[str, Tensor]:
        frozen = {name for name, parameter in self.named_parameters() if not parameter.requires_grad}
        return {name: value for name, value in self.state_dict().items() if name not in frozen}


def load_trained_network(bundle: Bundle, base_models: Path | None) -> BeliefNetwork:
    """Rebuilds a bundle's network on its base models, with the adapters merged."""
    directories = hub.fetch_models(bundle.manifest.base_models, base_models)
    network = BeliefNetwork(bundle.parse_config(BeliefConfig).network, directories)
    network.load_trained_weights(safetensors.torch.load_file(bundle.get_path("weights")))
    merge_adapters(network)
    return network.eval()
