"""Cache keys for the artifacts in `runs/`. They cover every input that determines a result, defaults included.

A value that equals its entry in `key_baselines.json` is omitted from a key, so that stored runs still resume. The
baselines are frozen: a changed default, constant or algorithm version then differs from its entry, and changes the key.
Add an entry only for a new field or constant, with the value that reproduces the earlier behaviour.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def serialize_for_key(model: BaseModel) -> str:
    return model.model_dump_json(exclude=_find_baseline_fields(model))


def list_changed_constants(group: str, **constants: object) -> list[tuple[str, object]]:
    """The constants that differ from their baselines, as further parts of a digest."""
    baselines = _load_baselines()[group]
    return [(name, value) for name, value in constants.items() if name not in baselines or baselines[name] != value]


def _find_baseline_fields(model: BaseModel) -> dict[Any, Any]:
    """The fields that equal their baselines, in the format of pydantic's `exclude` argument."""
    baselines, values = _load_baselines().get(type(model).__name__, {}), model.model_dump(mode="json")
    excluded: dict[Any, Any] = {}
    for name, value in model:
        if name in baselines and baselines[name] == values.get(name, value):
            excluded[name] = True
        elif isinstance(value, BaseModel):
            excluded[name] = _find_baseline_fields(value)
        elif isinstance(value, tuple) and all(isinstance(item, BaseModel) for item in value):
            excluded[name] = dict(enumerate(map(_find_baseline_fields, value)))
    return excluded


@cache
def _load_baselines() -> dict[str, dict[str, Any]]:
    baselines: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("key_baselines.json").read_bytes())
    return baselines
