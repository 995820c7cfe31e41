"""Scores how committed and how sincere a speaker sounds."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from avowal.client import AsyncClient, Client
    from avowal.errors import AvowalError, InputError
    from avowal.local import Avowal
    from avowal.pipeline.summary import summarize_speakers
    from avowal.results import BeliefResult, SincerityResult, SpeakerSummary, Utterance

    __version__: str

__all__ = [
    "AsyncClient",
    "Avowal",
    "AvowalError",
    "BeliefResult",
    "Client",
    "InputError",
    "SincerityResult",
    "SpeakerSummary",
    "Utterance",
    "summarize_speakers",
]
_MODULE_BY_EXPORT = {
    "AsyncClient": "client",
    "Avowal": "local",
    "Client": "client",
    "AvowalError": "errors",
    "InputError": "errors",
    "summarize_speakers": "pipeline.summary",
}

# These libraries report usage by default, and read the variables when they are imported. Subprocesses inherit them.
for _variable in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
    os.environ[_variable] = os.environ.get(_variable) or "1"


def __getattr__(name: str) -> object:
    """Imports on first use, so that the client and the command's help never load the models' runtimes."""
    if name == "__version__":
        return import_module("importlib.metadata").version("avowal")
    if name not in __all__:
        raise AttributeError(f"module 'avowal' has no attribute {name!r}")
    return getattr(import_module(f"avowal.{_MODULE_BY_EXPORT.get(name, 'results')}"), name)
