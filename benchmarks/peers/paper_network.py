"""The belief paper's network as published, from stock transformers parts."""

import torch
from torch import Tensor, nn
from transformers import BertModel, WhisperModel

MAX_TOKENS = 256


class PaperNetwork(nn.Module):
    """Its heads are untrained, which does not change their cost."""

    def __init__(self, bert: str, whisper: str) -> None:
        super().__init__()
        self.bert = BertModel.from_pretrained(bert)
        self.whisper = WhisperModel.from_pretrained(whisper).encoder
        widths = self.bert.config.hidden_size, self.whisper.config.d_model
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)) for width in widths
        )
        self.eval()

    @torch.inference_mode()
    def forward(self, tokens: Tensor, attention_mask: Tensor, mel: Tensor) -> Tensor:
        encoded = self.bert(tokens, attention_mask), self.whisper(mel)
        scores = [head(output.last_hidden_state.amax(dim=1)) for head, output in zip(self.heads, encoded, strict=True)]
        return torch.cat(scores, dim=1).mean(dim=1)
