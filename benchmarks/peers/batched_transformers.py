"""Each task with stock transformers models: batched, padded to 30 s, with log-mels computed on the device."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from avowal.audio.clip import SAMPLE_RATE, Clip
from benchmarks.peers.paper_network import MAX_TOKENS, PaperNetwork

Example = tuple[Clip, str]
LAYER_COUNT_BY_TASK = {"sincerity": 3, "speaker": 1}
# The mean token limit of the benchmark's clips.
GENERATED_TOKEN_COUNT = 90


def create_peer(task: str, base_models: Path, device: str, dtype: torch.dtype) -> Callable[[Sequence[Example]], object]:
    bert, whisper = str(base_models / "bert-base-uncased"), str(base_models / "whisper-base")
    extractor = transformers.WhisperFeatureExtractor()

    def compute_mel(batch: Sequence[Example]) -> Any:
        samples = [clip.samples for clip, _ in batch]
        features = extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", device=device).input_features
        return features.to(device, dtype)

    if task == "belief":
        network, tokenizer = (
            PaperNetwork(bert, whisper).to(device, dtype),
            Tokenizer.from_file(f"{bert}/tokenizer.json"),
        )
        tokenizer.enable_padding(length=MAX_TOKENS)

        def score_belief(batch: Sequence[Example]) -> object:
            encodings = tokenizer.encode_batch([transcript for _, transcript in batch])
            tokens = torch.tensor([encoding.ids for encoding in encodings], device=device)
            return network(tokens, tokens > 0, compute_mel(batch)).tolist()

        return score_belief

    model: Any = transformers.WhisperModel.from_pretrained(whisper)
    model, decoding_lock = model.to(device, dtype), threading.Lock()
    model.encoder.layers = model.encoder.layers[: LAYER_COUNT_BY_TASK.get(task)]

    @torch.inference_mode()
    def score(batch: Sequence[Example]) -> object:
        frames = model.encoder(compute_mel(batch)).last_hidden_state
        if task in LAYER_COUNT_BY_TASK:
            return frames.mean(dim=1).cpu()
        tokens, cache = torch.zeros(len(batch), 4, dtype=torch.int64, device=device), None
        # Concurrent decoding loops only contend for the interpreter.
        with decoding_lock:
            for _ in range(GENERATED_TOKEN_COUNT):
                output = model.decoder(tokens, encoder_hidden_states=frames, past_key_values=cache, use_cache=True)
                logits = output.last_hidden_state[:, -1:] @ model.decoder.embed_tokens.weight.T
                tokens, cache = logits.argmax(dim=2), output.past_key_values
        return tokens.tolist()

    return score
