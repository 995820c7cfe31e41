"""Base models with random weights of the real shapes, for a machine that reaches no hub."""

from dataclasses import replace
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from avowal.bundles import hub
from avowal.bundles.bundle import Bundle

WORD_COUNT = 1000
_WHISPER_BASE = transformers.WhisperConfig(
    d_model=512,
    encoder_layers=6,
    decoder_layers=6,
    encoder_attention_heads=8,
    decoder_attention_heads=8,
    encoder_ffn_dim=2048,
    decoder_ffn_dim=2048,
)
_WHISPER_TOKEN_IDS = {
    "<|endoftext|>": 50_257,
    "<|startoftranscript|>": 50_258,
    "<|en|>": 50_259,
    "<|transcribe|>": 50_359,
    "<|nocaptions|>": 50_362,
    "<|notimestamps|>": 50_363,
}


def write_base_models(directory: Path) -> None:
    """In the layout of `--base-models`. BERT's words are w1, w2 and so on."""
    torch.manual_seed(0)
    bert, whisper = directory / "bert-base-uncased", directory / "whisper-base"
    transformers.BertModel(transformers.BertConfig()).save_pretrained(bert)
    tokenizer = Tokenizer(models.WordLevel({f"w{index}": index for index in range(WORD_COUNT)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(bert / hub.TOKENIZER_FILE))

    transformers.WhisperModel(_WHISPER_BASE).save_pretrained(whisper)
    words = {f"\u0120w{index}": index for index in range(_WHISPER_TOKEN_IDS["<|endoftext|>"])}
    tokenizer = Tokenizer(models.WordLevel(words | _WHISPER_TOKEN_IDS, "\u0120w0"))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(whisper / hub.TOKENIZER_FILE))
    (whisper / "generation_config.json").write_text(f'{{"lang_to_id": {{"<|en|>": {_WHISPER_TOKEN_IDS["<|en|>"]}}}}}')
    for name in ("preprocessor_config.json", "tokenizer_config.json"):
        (whisper / name).write_text("{}")


def repin_bundle(bundle: Bundle, directory: Path) -> Bundle:
    """The bundle's own weights, on the base models in `directory`."""
    pins = {
        role: hub.pin_model(model.name, list(model.checksums), directory)
        for role, model in bundle.manifest.base_models.items()
    }
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"base_models": pins}))
