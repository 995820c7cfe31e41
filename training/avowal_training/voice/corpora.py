"""One table of the utterances in every speech corpus."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.audio.decode import decode
from avowal.errors import SetupError
from avowal_training.belief.corpora import load_cb_prosody

INTONATION, READ_SPEECH, CONVERSATION, CALLS = "intonation-en", "trustworthy-en", "cb-prosody", "harper-valley"
SARCASM_CORPORA = ("sarcasm-en", "irony-fr")
CORPUS_NAMES = (INTONATION, READ_SPEECH, *SARCASM_CORPORA, CONVERSATION, CALLS)
FOLD_COUNT = 5
MAX_FILE_SECONDS = 3600
CALL_MARGIN_SECONDS, MIN_CALL_SECONDS, MIN_STATEMENT_WORDS = 0.15, 0.3, 3
# The calls' transcripts have no punctuation.
YES_NO_QUESTION = r"\b(?:is there|is that|can you|could you|do you|did you|will that|was there|anything else)\b"
OPEN_QUESTION = r"\b(?:what|which|how|when|where|repeat)"


def load_utterances(data_directory: Path) -> pd.DataFrame:
    """Columns: corpus, audio, path, speaker and fold; where a corpus has them, transcript, intent, label and more.

    An `intent` is `statement`, `question`, `yes_no_question`, `fragment`, or one of those of `INTONATION`.
    """
    frames = {name: _read_table(data_directory / name / "manifest.csv") for name in CORPUS_NAMES[:4]}
    frames[READ_SPEECH]["intent"] = "statement"
    frames[CONVERSATION] = pd.DataFrame(
        {"audio": clip.name, "path": clip.audio, "speaker": clip.group, "transcript": clip.transcript}
        | {"intent": "question" if "?" in clip.transcript else "statement"}
        for clip in load_cb_prosody(data_directory)
    )
    frames[CALLS] = _select_call_utterances(_read_table(data_directory / CALLS / "segments.csv"))
    parts = (frame.assign(corpus=name, fold=_assign_folds(frame.speaker)) for name, frame in frames.items())
    return pd.concat(parts, ignore_index=True)


def read_samples(utterance: Any) -> Floats:
    """`utterance` is a row of the table."""
    if utterance.corpus != CALLS:
        return _decode_file(utterance.path, None)
    start, end = max(0, utterance.start - CALL_MARGIN_SECONDS), utterance.end + CALL_MARGIN_SECONDS
    return _decode_file(utterance.path, int(utterance.channel))[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]


@lru_cache(8)
def _decode_file(path: Path, channel: int | None) -> Floats:
    return decode(path.read_bytes(), MAX_FILE_SECONDS, channel).samples


def _read_table(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise SetupError("corpus_missing", f"{path} is missing. docs/models.md says where the corpus comes from.")
    table = pd.read_csv(path, dtype={"speaker": str})
    return table.assign(path=[path.parent / name for name in table.audio])


def _select_call_utterances(segments: pd.DataFrame) -> pd.DataFrame:
    text = segments.transcript.fillna("").str.replace(r"\[.*?\]|<.*?>", "", regex=True).str.strip()
    is_fragment = text.str.count(r"\S+") < MIN_STATEMENT_WORDS
    intents = np.select(
        [text.str.contains(YES_NO_QUESTION), text.str.contains(OPEN_QUESTION), is_fragment],
        ["yes_no_question", "question", "fragment"],
        "statement",
    )
    names = segments.audio + "@" + segments.start.astype(str)
    is_kept = (text != "") & (segments.end - segments.start >= MIN_CALL_SECONDS)
    return segments.assign(audio=names, transcript=text, intent=intents)[is_kept]


def _assign_folds(speakers: pd.Series) -> pd.Series:
    """From the largest speaker down, each joins the smallest fold."""
    sizes, fold_by_speaker = np.zeros(FOLD_COUNT), {}
    for speaker, count in speakers.value_counts().sort_index().sort_values(ascending=False, kind="stable").items():
        fold_by_speaker[speaker] = int(sizes.argmin())
        sizes[fold_by_speaker[speaker]] += count
    return speakers.map(fold_by_speaker)
