"""Generates everyday sentences, which the rated corpora lack, from the clauses and frames in `text/`."""

import random
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from avowal_training.belief.examples import Example

TEXT_DIRECTORY = files("avowal_training.belief") / "text"
_NEGATIVE_CONTRACTIONS = {"will": "won't", "can": "can't", "am": "am not"}
# The form that replaces an auxiliary after a modal.
_INFINITIVE = dict.fromkeys(["am", "is", "are"], "be") | dict.fromkeys(["was", "were"], "have been")
_INFINITIVE |= dict.fromkeys(["has", "have", "did"], "have") | {"can": "be able to", "should": "have to"}


@dataclass(frozen=True)
class Clause:
    subject: str
    auxiliary: str
    rest: str
    inflected: str = ""
    reworded: str = ""
    opposite: str = ""
    unrelated: str = ""

    def build_statement(self, negation: str = "", adverb: str = "") -> str:
        """`negation` is "", "not", "n't" or "never"."""
        auxiliary = self.auxiliary
        if negation == "n't":
            words = [adverb, _NEGATIVE_CONTRACTIONS.get(auxiliary, auxiliary + "n't"), self.rest]
        elif self.inflected and negation != "not":
            words = [adverb, negation, self.inflected]
        elif negation:
            words = [adverb, auxiliary, negation, self.rest]
        else:
            words = [auxiliary, adverb, self.rest]
        return " ".join(word for word in [self.subject, *words] if word)

    def build_with_modal(self, modal: str) -> str:
        rest = self.inflected if self.auxiliary == "did" else self.rest
        return " ".join(word for word in (self.subject, modal, _INFINITIVE.get(self.auxiliary), rest) if word)

    def build_question(self) -> str:
        return f"{self.auxiliary} {self.subject} {self.rest}?"


@dataclass(frozen=True)
class FramedClause:
    """A clause in a frame. `rating` is the commitment to the clause as spoken, negation included."""

    text: str
    rating: float
    clause: Clause
    is_negated: bool
    # The expanded frame.
    frame: str

    @property
    def affirmative_rating(self) -> float:
        """The commitment to the clause without its negation."""
        return -self.rating if self.is_negated else self.rating


def read_rows(name: str) -> list[list[str]]:
    lines = (TEXT_DIRECTORY / name).read_text(encoding="utf-8").splitlines()
    return [line.split("|") for line in lines if not line.startswith("#")]


class SentenceGenerator:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._grammar = tomllib.loads((TEXT_DIRECTORY / "frames.toml").read_text(encoding="utf-8"))
        self.frames = [frame for frame_group in self._grammar["kinds"] for frame in frame_group["frames"]]
        self.clauses = [Clause(*fields) for fields in read_rows("clauses.txt")]

    def generate_sentence(self, plain_statements: Sequence[str]) -> Example:
        """`plain_statements` are corpus sentences, mixed in so that the synthetic style does not predict the rating."""
        clause = self._random.choice(self.clauses)
        if plain_statements and self.sample_bernoulli(0.3):
            clause = Clause(self._random.choice(plain_statements), "", "")
        framed_clause = self.frame_clause(clause)
        return Example(self.add_disfluencies(framed_clause.text), framed_clause.rating)

    def generate_pair(self) -> Example:
        """One or two framed clauses, and a proposition about one of them or about an unrelated clause."""
        *clauses, unrelated_clause = self._random.sample(self.clauses, self._random.choice([2, 2, 3, 3]))
        framed_clauses = [self.frame_clause(clause) for clause in clauses]
        target = self._random.choice(framed_clauses)
        clause, affirmative_rating = target.clause, target.affirmative_rating
        candidates = [
            (clause.build_statement(), affirmative_rating, 30),
            (clause.build_statement(self._sample_negation(clause)), -affirmative_rating, 24),
            (clause.reworded, affirmative_rating, 14),
            (clause.opposite, -affirmative_rating, 14),
            (clause.unrelated, 0.0, 9),
            (unrelated_clause.build_statement(self._random.choice(["", "", "n't"])), 0.0, 9),
        ]
        proposition, rating, _ = self._random.choices(candidates, [weight for *_, weight in candidates])[0]
        return self.build_example(framed_clauses, proposition, rating)

    def build_example(self, framed_clauses: Sequence[FramedClause], proposition: str, rating: float) -> Example:
        text = (
            self.sample_phrase("links").join(framed_clause.text for framed_clause in framed_clauses).replace("?.", "?")
        )
        return Example(self.add_disfluencies(text), rating, proposition + self._random.choice(["", "", "."]))

    def add_disfluencies(self, text: str) -> str:
        """Randomly adds fillers and repetitions to `text`, and perturbs its punctuation."""
        words = text.split()
        if self.sample_bernoulli(0.2):
            words.insert(self._random.randrange(len(words)), self.sample_phrase("fillers") + ",")
        if self.sample_bernoulli(0.1):
            index = self._random.randrange(len(words))
            words.insert(index, words[index].rstrip(",.?") + ",")
        if self.sample_bernoulli(0.3):
            words.insert(0, self.sample_phrase("openers") + ",")
        text = " ".join(words)
        if not text.endswith(("?", ".")):
            text += f", {self.sample_phrase('closers')}" if self.sample_bernoulli(0.06) else ""
            text += self._random.choice(".......!,")
        return re.sub(r"[,.?!;]", "", text) if self.sample_bernoulli(0.3) else text

    def expand_frame(self, frame: str) -> str:
        """Samples one expansion of the optional parts, alternatives and placeholders in `frame`."""
        frame = re.sub(r"\[(.*?)\]", lambda match: match[1].join("()") if self.sample_bernoulli(0.5) else "", frame)
        frame = re.sub(r"\((.*?)\)", lambda match: self._random.choice(match[1].split("|")), frame)
        return " ".join(re.sub("@", lambda _: self.sample_phrase("somebody"), frame).split())

    def frame_clause(self, clause: Clause) -> FramedClause:
        frame_groups = self._grammar["kinds"]
        frame_group = self._random.choices(frame_groups, [frame_group["weight"] for frame_group in frame_groups])[0]
        frame = self.expand_frame(self._random.choice(frame_group["frames"]))
        if not clause.auxiliary and "_" not in frame:
            return self.frame_clause(clause)
        is_negatable = bool(clause.auxiliary) and frame[0] not in "?~"
        is_negated = is_negatable and self.sample_bernoulli(0.45 if frame == "_" else 0.22)
        negation = self._sample_negation(clause) if is_negated else ""
        if frame == "?":
            text = clause.build_question()
        elif frame.startswith("~"):
            text = clause.build_with_modal(frame[1:])
        elif frame.startswith("^"):
            text = clause.build_statement(negation, adverb=frame[1:])
        else:
            text = frame.replace("_", clause.build_statement(negation))
        return FramedClause(text, frame_group["rating"], clause, is_negated, frame)

    def _sample_negation(self, clause: Clause) -> str:
        return self._random.choice(["n't", "n't", "not", "never" if clause.auxiliary == "did" else "not"])

    def sample_phrase(self, name: str) -> str:
        return str(self._random.choice(self._grammar[name]))

    def sample_bernoulli(self, probability: float) -> bool:
        return self._random.random() < probability
