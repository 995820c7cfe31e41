"""Reads the public belief corpora from a data directory."""

import csv
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from avowal.errors import SetupError
from avowal.tasks.belief.preprocess import clean_text
from avowal_training.belief.contrasts import ContrastGenerator
from avowal_training.belief.deduplication import find_best_matches
from avowal_training.belief.examples import Example
from avowal_training.belief.parsing import align_proposition
from avowal_training.belief.synthetic import SentenceGenerator

SYNTHETIC_EXAMPLE_COUNT = 15_000
READER_WEIGHT = 0.3
_ONE_CLAUSE = re.compile(r"[\w' ,-]{10,110}\.")
_HEDGED = re.compile(
    r"\b(that|if|whether|may|might|could|would|perhaps|maybe|probably|likely|possibl\w+|seem\w*|appear\w*"
    r"|think\w*|thought|believ\w+|know\w*|knew|say\w*|said|sure)\b",
    re.IGNORECASE,
)
_SIMPLE_CLAUSE = re.compile(
    r"(?P<subject>\w+( \w+){0,2}?) (?P<auxiliary>am|is|are|was|were|will|would|can|could|should|had(?= been))"
    r"(?P<negation> not|n't)? (?P<rest>.+)"
)
# If the clause contains one of these words, inserting "not" does not produce its logical negation.
_QUANTIFIED = re.compile(r"\b(no\w*|never|some\w*|every\w*|all|many|most|and|or|only)\b|n't", re.IGNORECASE)


def load_cb_prosody(data_directory: Path) -> list[Example]:
    rows = pd.read_json(_require_file(data_directory, "cb-prosody/annotations.jsonl"), lines=True, precise_float=True)
    return [
        Example(
            row["cb_target"],
            row["cb_val"],
            audio=_require_file(data_directory, f"cb-prosody/audio/{row['audio_file']}"),
            name=row["audio_file"],
            group=str(row["number"]),
        )
        for row in rows.to_dict("records")
    ]


def load_commitment_bank(data_directory: Path) -> list[Example]:
    """With propositions, and the embedding verb as the name. It has CB-Prosody's sentences: see `deduplication`."""
    rows = pd.read_csv(_require_file(data_directory, "commitmentbank/CommitmentBank-items.csv"))
    return [
        Example(
            row["Target"],
            row["Mean"],
            row["Prompt"],
            name=row["Verb"],
            annotation=align_proposition(clean_text(row["Target"]), row["Prompt"], row["Verb"], row["Mean"]),
        )
        for row in rows.to_dict("records")
    ]


def add_propositions(clips: Sequence[Example], data_directory: Path) -> list[Example]:
    """The clips' text with CommitmentBank's proposition, and a rating between the listeners' and the readers'."""
    examples = []
    for clip, row in zip(clips, find_best_matches(clips, load_commitment_bank(data_directory)), strict=True):
        rating = clip.rating + READER_WEIGHT * (row.rating - clip.rating)
        annotation = align_proposition(clean_text(clip.transcript), row.proposition or "", row.name, rating)
        examples.append(Example(clip.transcript, rating, row.proposition, annotation=annotation))
    return examples


def negate_propositions(examples: Sequence[Example]) -> list[Example]:
    """Toggles the proposition's negation and inverts the rating. Omits examples that the rule cannot negate."""
    negated_examples = []
    for example in examples:
        match = _SIMPLE_CLAUSE.fullmatch(example.proposition or "")
        if match and not _QUANTIFIED.search(f"{match['subject']} {match['rest']}"):
            words = [match["subject"], match["auxiliary"], *["not"] * (not match["negation"]), match["rest"]]
            annotation = example.annotation and replace(example.annotation, agreement=-1)
            negated_examples.append(
                replace(example, proposition=" ".join(words), rating=-example.rating, annotation=annotation)
            )
    return negated_examples


def load_plain_statements(data_directory: Path) -> list[str]:
    """Real sentences that embed no clause and carry no hedge, without their full stop."""
    complements = sorted({row["complement"].strip() for row in _read_veridicality_rows(data_directory)})
    return [text[:-1] for text in complements if _ONE_CLAUSE.fullmatch(text) and not _HEDGED.search(text)]


def load_text_corpus(name: str, data_directory: Path) -> list[Example]:
    """`name` is a key of `Stage.sentences`."""
    if name.startswith("synthetic"):
        return generate_synthetic_corpus(name, load_plain_statements(data_directory))
    if name == "commitmentbank":
        return [replace(example, proposition=None) for example in load_commitment_bank(data_directory)]
    if name == "commitmentbank-reversed":
        return negate_propositions(load_commitment_bank(data_directory))
    if name == "cb-prosody-propositions":
        return add_propositions(load_cb_prosody(data_directory), data_directory)
    assert name == "commitmentbank-propositions"
    return load_commitment_bank(data_directory)


def generate_synthetic_corpus(name: str, plain_statements: Sequence[str]) -> list[Example]:
    if name == "synthetic-contrasts":
        contrast_generator = ContrastGenerator(seed=2)
        return [contrast_generator.generate_pair() for _ in range(SYNTHETIC_EXAMPLE_COUNT)]
    if name == "synthetic-wordings":
        contrast_generator = ContrastGenerator(seed=4)
        return [contrast_generator.generate_paraphrase_pair() for _ in range(SYNTHETIC_EXAMPLE_COUNT)]
    if name == "synthetic-propositions":
        sentence_generator = SentenceGenerator(seed=1)
        return [sentence_generator.generate_pair() for _ in range(SYNTHETIC_EXAMPLE_COUNT)]
    sentence_generator = SentenceGenerator(seed=0)
    return [sentence_generator.generate_sentence(plain_statements) for _ in range(SYNTHETIC_EXAMPLE_COUNT)]


def _read_veridicality_rows(data_directory: Path) -> list[dict[Hashable, str]]:
    path = _require_file(data_directory, "verb-veridicality/verb_veridicality_evaluation.tsv")
    rows = pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, dtype=str).dropna(subset=["turker_neg_ratings"])
    return rows.replace({"-lrb-": "(", "-rrb-": ")"}, regex=True).to_dict("records")


def _require_file(data_directory: Path, name: str) -> Path:
    if not (data_directory / name).is_file():
        raise SetupError(
            "corpus_missing",
            f"{data_directory / name} is missing. Run `avowal-train fetch --data {data_directory}`, "
            "or pass another directory as --data.",
        )
    return data_directory / name
