"""The result columns of every table. The page's CSV download reads them from here too."""

from dataclasses import dataclass
from typing import Any

from avowal.results import NO_STATEMENT, Scores

Cell = str | float | bool | None


@dataclass(frozen=True)
class Column:
    name: str
    type: type
    # Dotted paths into a result's JSON, tried in order.
    paths: tuple[str, ...]
    # For an object, or for each of a list of objects: its text, with the object's fields in braces.
    template: str = ""
    # Its cell is empty for an utterance that has no statement.
    needs_statement: bool = False

    def get_cell(self, result: dict[str, Any]) -> Cell:
        if self.needs_statement and _follow_path(result, "belief.label") == NO_STATEMENT:
            return None
        values = (_follow_path(result, path) for path in self.paths)
        value = next((value for value in values if value is not None), None)
        if self.template and value is not None:
            return " ".join(map(self.template.format_map, value if isinstance(value, list) else [value])) or None
        return value


UTTERANCE_COLUMNS = [
    Column(name, kind, (name,))
    for name, kind in {"start": float, "end": float, "channel": int, "speaker": str, "transcript": str}.items()
]
SCORE_COLUMNS = [
    Column("belief", float, ("belief.belief",), needs_statement=True),
    Column("belief_label", str, ("belief.label",)),
    Column("belief_low", float, ("belief.interval.0",), needs_statement=True),
    Column("belief_high", float, ("belief.interval.1",), needs_statement=True),
    Column("belief_text", float, ("belief.modalities.text",), needs_statement=True),
    Column("belief_audio", float, ("belief.modalities.audio",), needs_statement=True),
    Column("scored_transcript", str, ("belief.transcript",)),
    Column("transcript_source", str, ("belief.transcript_source",)),
    Column("belief_model", str, ("belief.model",), "{name}@{version}"),
    Column("sincerity_label", str, ("sincerity.label",)),
    Column("sincerity_probability", float, ("sincerity.probability",)),
    Column("sincerity_confident", bool, ("sincerity.confident",)),
    Column("sincerity_model", str, ("sincerity.model",), "{name}@{version}"),
    Column("duration", float, ("belief.duration", "sincerity.duration")),
    # Belief's warnings include all of sincerity's, which are about the audio.
    Column("warnings", str, ("belief.warnings", "sincerity.warnings"), "{code}"),
    Column("error", str, ("error",), "{code}: {detail}"),
    # Last, so that a program that reads columns by position keeps working.
    Column("statement", str, ("belief.statement",)),
    Column("speech_act", str, ("belief.speech_act",)),
    Column("sincerity_relative", float, ("sincerity.relative",)),
]


def get_cells(scores: Scores, columns: list[Column]) -> list[Cell]:
    result = scores.model_dump()
    return [column.get_cell(result) for column in columns]


def _follow_path(value: Any, path: str) -> Any:
    for key in path.split("."):
        if value is not None:
            value = value[int(key)] if key.isdecimal() else value.get(key)
    return value
