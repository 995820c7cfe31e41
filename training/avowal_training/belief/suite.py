"""Reads the suite for claims, speech acts, propositions and hedges."""

import re
import tomllib
from typing import Any

from avowal_training.belief.behaviour import load_suite
from avowal_training.belief.synthetic import TEXT_DIRECTORY

CLAIM_PATTERN = re.compile(r"\[([-+?])(.*?)\]")


def load_conversation_suite() -> dict[str, Any]:
    return tomllib.loads((TEXT_DIRECTORY / "conversation_suite.toml").read_text(encoding="utf-8"))


def list_suite_transcripts() -> list[str]:
    """Those of both suites."""
    suite = load_conversation_suite()
    return [
        *(case.transcript for case in load_suite()),
        *(CLAIM_PATTERN.sub(r"\2", text) for text in suite["claims"]),
        *(text for texts in suite["acts"].values() for text in texts),
        *(text for pairs in suite["propositions"].values() for text, _ in pairs),
        *suite["hedges"],
    ]
