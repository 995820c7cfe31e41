"""Which Whisper weights recognize speech, and the tokens that prompt them."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self
from urllib.parse import quote

from tokenizers import Tokenizer

from avowal.bundles import hub
from avowal.errors import SetupError
from avowal.files import write_atomically
from avowal.runtime.base import WhisperPrompt
from avowal.settings import RuntimeOptions

# Increment it when the same weights would give different words.
ALGORITHM_VERSION = 5
CONFIG_FILES = ("config.json", "generation_config.json", hub.TOKENIZER_FILE)
FILES = (*CONFIG_FILES, "model.safetensors", "preprocessor_config.json", "tokenizer_config.json")
DEFAULT_MODEL = hub.PinnedModel(
    name="openai/whisper-base",
    revision="e37978b90ca9030d5170a5c07aadb050351a65bb",
    checksums={
        "config.json": "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1",
        "generation_config.json": "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4",
        "tokenizer.json": "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566",
        "model.safetensors": "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        "preprocessor_config.json": "9b5cd03a36fbb8a627c64d98a5b5b126ead95a77720723944487311f0110b666",
        "tokenizer_config.json": "2a4c4281cf9f51ac6ccc406fdc711a087afe6530f671fa7b80953edc498275ce",
    },
)


@dataclass(frozen=True)
class RecognizerSpec:
    mel_bands: int
    prompt: WhisperPrompt
    alignment_heads: list[tuple[int, int]]

    @classmethod
    def read(cls, name: str, directory: Path) -> Self:
        config, generation = (json.loads((directory / file).read_bytes()) for file in CONFIG_FILES[:2])
        if config.get("model_type") != "whisper":
            raise SetupError(
                "model_not_found", f"{name} is not a Whisper model. Name one such as openai/whisper-small."
            )
        get_id = load_tokenizer(directory).token_to_id
        # An English-only model takes no language or task token.
        is_multilingual = generation.get("is_multilingual", True)
        names = ["startoftranscript", *["en", "transcribe"] * is_multilingual, "notimestamps"]
        prompt = WhisperPrompt(
            tuple(get_id(f"<|{name}|>") or 0 for name in names),
            get_id("<|endoftext|>") or 0,
            get_id("<|nospeech|>") or get_id("<|nocaptions|>") or 0,
            get_id("<|en|>") if is_multilingual else None,
            tuple(generation.get("lang_to_id", {}).values()),
            generation.get("suppress_tokens") or [],
            generation.get("begin_suppress_tokens") or [],
        )
        # Without a list of them, the heads of the last layer align tokens with frames.
        last_heads = [(config["decoder_layers"] - 1, head) for head in range(config["decoder_attention_heads"])]
        return cls(config["num_mel_bins"], prompt, generation.get("alignment_heads") or last_heads)


def pin_recognizer(name: str, options: RuntimeOptions) -> hub.PinnedModel:
    """The files in `base_models` if they are there. Else the default's fixed revision, or the first one used."""
    if options.base_models and (options.base_models / name.rsplit("/", 1)[-1] / hub.TOKENIZER_FILE).exists():
        return hub.pin_model(name, FILES, options.base_models)
    if name == DEFAULT_MODEL.name:
        return DEFAULT_MODEL
    path = options.cache_dir / f"speech-{quote(name, safe='')}.json"
    try:
        return hub.PinnedModel.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        pinned = hub.pin_model(name, FILES, options.base_models)
    write_atomically(path, pinned.model_dump_json().encode())
    return pinned


@cache
def load_tokenizer(directory: Path) -> Tokenizer:
    return Tokenizer.from_file(str(directory / hub.TOKENIZER_FILE))
