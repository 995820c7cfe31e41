"""Assembles the text corpora that a recipe names, and has a teacher rate the real sentences among them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import batched, compress
from pathlib import Path

from tqdm import tqdm

from avowal.files import write_atomically
from avowal.tasks.belief.preprocess import BeliefRequest
from avowal_training.belief import switchboard
from avowal_training.belief.conversation import generate_conversation
from avowal_training.belief.corpora import add_propositions, load_cb_prosody, load_text_corpus
from avowal_training.belief.deduplication import find_near_duplicates
from avowal_training.belief.examples import Example
from avowal_training.belief.markup import MarkedText
from avowal_training.belief.rater import create_rater_trainer, rate_requests
from avowal_training.belief.recipe import Recipe
from avowal_training.belief.suite import list_suite_transcripts
from avowal_training.belief.trainer import Trainer
from avowal_training.cache_keys import compute_digest
from avowal_training.workspace import Workspace

GENERATED_EXAMPLE_COUNT = 8000
TEACHER_SENTENCE_COUNT, TEACHER_BLOCK_SIZE = 2200, 550
# Shorter sentences of the suites are formulas, such as "Please hold", that any conversation has.
MIN_SUITE_WORD_COUNT = 5


def create_trainer(recipe: Recipe, data_directory: Path, workspace: Workspace) -> Trainer:
    """For CB-Prosody's clips."""
    clips, corpora = load_cb_prosody(data_directory), _TextCorpora(data_directory, workspace)
    if recipe.network.finds_claims:
        pairs = zip(clips, add_propositions(clips, data_directory), strict=True)
        clips = [replace(clip, annotation=row.annotation) for clip, row in pairs]
    return Trainer(recipe, clips, workspace, {name: corpora.load(name) for name in recipe.corpora})


class _TextCorpora:
    def __init__(self, data_directory: Path, workspace: Workspace) -> None:
        self._data_directory, self._workspace = data_directory, workspace

    def load(self, name: str) -> list[Example]:
        """`name` is a key of `Stage.sentences`."""
        source, _, kind = name.partition("-")
        if source == "conversation":
            real = self._switchboard
            examples = generate_conversation(kind, GENERATED_EXAMPLE_COUNT, real.plain_clauses, real.yes_no_questions)
        elif source == "switchboard":
            texts = self._rated_texts if kind.startswith("rated") else self._switchboard.utterances
            examples = (switchboard.build_pairs if kind.endswith("pairs") else switchboard.build_examples)(texts, 0)
        else:
            return load_text_corpus(name, self._data_directory)
        suite = [Example(text, 0) for text in list_suite_transcripts() if len(text.split()) >= MIN_SUITE_WORD_COUNT]
        return list(
            compress(examples, ~find_near_duplicates(examples, suite, self._workspace.runtime.threads).any(axis=1))
        )

    @cached_property
    def _switchboard(self) -> switchboard.SwitchboardCorpus:
        return switchboard.load_switchboard(self._data_directory, self._workspace.runs_directory)

    @cached_property
    def _rated_texts(self) -> list[MarkedText]:
        # The teacher takes a hedge inside a claim for part of what is claimed.
        texts = [marked for marked in self._switchboard.unrated[:TEACHER_SENTENCE_COUNT] if not marked.has_inner_marker]
        ratings = self._rate_sentences(list(map(switchboard.build_teacher_request, texts)))
        return [replace(marked, ratings=(rating,)) for marked, rating in zip(texts, ratings, strict=True)]

    def _rate_sentences(self, requests: Sequence[BeliefRequest]) -> list[float]:
        """By the rater before its training on the clips, so that no fold's ratings reach the student."""
        teacher = create_rater_trainer(self._data_directory, self._workspace)
        key = compute_digest(
            teacher.compute_pretraining_key(len(teacher.recipe.pretraining)),
            [(request.transcript, request.proposition) for request in requests],
        )
        path = self._workspace.runs_directory / "belief" / f"ratings-{key}.json"
        if not path.exists():
            network = teacher.load_pretrained_network()
            blocks = tqdm(list(batched(requests, TEACHER_BLOCK_SIZE, strict=False)), "teacher", unit=" blocks")
            ratings = [round(rating, 2) for block in blocks for rating in rate_requests(teacher, network, block)]
            write_atomically(path, json.dumps(ratings).encode())
        return list(json.loads(path.read_bytes()))
