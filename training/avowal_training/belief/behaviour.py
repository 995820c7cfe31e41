"""Reads the behavioural suite, and scores a served model on it."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from avowal.audio.clip import Clip
from avowal.tasks.belief.predictor import BeliefPredictor
from avowal.tasks.belief.preprocess import BeliefRequest
from avowal_training.belief.synthetic import TEXT_DIRECTORY


@dataclass(frozen=True)
class BehaviourCase:
    part: str
    category: str
    # Square brackets delimit the rated clause.
    marked_transcript: str
    proposition: str | None
    min_belief: float
    max_belief: float

    @property
    def transcript(self) -> str:
        return self.marked_transcript.replace("[", "").replace("]", "")


def load_suite() -> list[BehaviourCase]:
    parts = tomllib.loads((TEXT_DIRECTORY / "behaviour.toml").read_text(encoding="utf-8"))
    return [
        BehaviourCase(part, category, *((case, None) if part == "sentences" else case), *group["range"])
        for part, categories in parts.items()
        for category, group in categories.items()
        for case in group["cases"]
    ]


def score_suite(predictor: BeliefPredictor, synthesize_speech: Callable[[str], Clip]) -> pd.DataFrame:
    rows = []
    for case_index, case in enumerate(load_suite()):
        [result] = predictor.predict(
            [BeliefRequest(synthesize_speech(case.transcript), case.transcript, case.proposition)]
        )
        rows.append(
            {
                "case": case_index,
                "part": case.part,
                "category": case.category,
                "belief": result.belief,
                "text": result.modalities["text"],
                "in_range": case.min_belief <= result.belief <= case.max_belief,
            }
        )
    return pd.DataFrame(rows)
