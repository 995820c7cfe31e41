"""Synthetic pairs whose rating is the product of three signs: the frame's, the negations' and an antonym's.

Most frames are affirmative, so in unbalanced pairs a model learns the shortcut "an antonym means false".
Here each sign is positive or negative with equal probability.
"""

import random
from collections.abc import Sequence

from avowal_training.belief.examples import Example
from avowal_training.belief.synthetic import Clause, FramedClause, SentenceGenerator, read_rows

# Paraphrases of a clause, and paraphrases of its antonym.
AntonymGroups = list[list[Clause]]
# For each tense: the (auxiliary, prefix) pairs that express it.
_TENSES = [[("is", "")], [("is", "")], [("was", "")], [("will", "be "), ("is", "going to be ")]]
_PLURAL_SUBJECTS = {
    "they",
    "we",
    "profits",
    "things",
    "the kids",
    "the voters",
    "the pupils",
    "the partners",
    "the experts",
}
# Below this absolute rating a clause is near neutral, and its sign is not a useful training signal.
MIN_COMMITMENT = 1.5


class ContrastGenerator:
    def __init__(self, seed: int, generator_type: type[SentenceGenerator] = SentenceGenerator) -> None:
        self._random = random.Random(seed)
        self._generator = generator_type(seed + 1)
        self._antonym_rows, self._paraphrase_rows = read_rows("opposites.txt"), read_rows("wordings.txt")

    def generate_pair(self) -> Example:
        """The proposition is usually an antonym or a negation of the spoken clause."""
        if self._random.random() < 0.3:
            clause = self._random.choice(self._generator.clauses)
            groups = [[clause, clause, Clause(clause.reworded, "", "")], [Clause(clause.opposite, "", "")]]
        else:
            groups = self._build_antonym_groups(*self._random.choice(self._antonym_rows))
        return self._generate_related_pair(groups, antonym_probability=0.6)

    def generate_paraphrase_pair(self) -> Example:
        """Includes synonyms and unrelated words; otherwise the model treats any lexical change as an antonym."""
        predicate_type, subjects, *groups = row = self._random.choice(self._paraphrase_rows)
        if self._random.random() < 0.65:
            return self._generate_related_pair(self._build_antonym_groups(*row), antonym_probability=0.45)
        *_, first_group, second_group = self._random.choice(
            [candidate for candidate in self._paraphrase_rows if candidate[0] == predicate_type and candidate != row]
        )
        spoken_clauses, unrelated_clauses = self._build_antonym_groups(
            predicate_type, subjects, self._random.choice(groups), self._random.choice([first_group, second_group])
        )
        proposition = self._build_proposition(self._random.choice(unrelated_clauses), self._random.random() < 0.2)
        return self._generator.build_example([self._sample_balanced_clause(spoken_clauses)], proposition, 0.0)

    def generate_predicate_pair(self) -> Example:
        """Without a frame, so that it teaches a synonym or an antonym in half the tokens."""
        groups = self._build_antonym_groups(*self._random.choice(self._antonym_rows + self._paraphrase_rows))
        self._random.shuffle(groups)
        clause = self._random.choice(groups[0])
        synonyms = [other for other in groups[0] if other != clause]
        is_antonym = self._random.random() < (0.4 if synonyms else 0.7)
        proposition = self._random.choice(groups[1] if is_antonym else synonyms or [clause]).build_statement()
        framed_clause = FramedClause(clause.build_statement(), 3, clause, False, "_")
        return self._generator.build_example([framed_clause], proposition, -3 if is_antonym else 3)

    def _generate_related_pair(self, groups: AntonymGroups, antonym_probability: float) -> Example:
        self._random.shuffle(groups)
        framed_clause = self._sample_balanced_clause(groups[0])
        is_antonym = self._random.random() < antonym_probability
        target_clause = self._random.choice(groups[is_antonym])
        is_negated = bool(target_clause.auxiliary) and self._random.random() < (0.25 if is_antonym else 0.55)
        proposition = self._build_proposition(target_clause, is_negated)
        framed_clauses = [framed_clause]
        if self._random.random() < 0.15:
            distractor = self._generator.frame_clause(self._random.choice(self._generator.clauses))
            framed_clauses.insert(self._random.randrange(2), distractor)
        return self._generator.build_example(
            framed_clauses, proposition, framed_clause.affirmative_rating * (-1 if is_antonym != is_negated else 1)
        )

    def _build_proposition(self, clause: Clause, is_negated: bool) -> str:
        return clause.build_statement(self._random.choice(["n't", "not"]) if is_negated and clause.auxiliary else "")

    def _sample_balanced_clause(self, paraphrases: Sequence[Clause]) -> FramedClause:
        sign, must_commit = self._random.choice([-1, 1]), self._random.random() < 0.85
        while True:
            framed_clause = self._generator.frame_clause(self._random.choice(paraphrases))
            if sign * framed_clause.affirmative_rating >= (MIN_COMMITMENT if must_commit else 0):
                return framed_clause

    def _build_antonym_groups(self, predicate_type: str, subjects: str, *groups: str) -> AntonymGroups:
        if predicate_type == "as":
            return [[Clause(text, "", "") for text in group.split(",")] for group in groups]
        subject = self._random.choice(subjects.split(","))
        if predicate_type == "be":
            tense = self._random.choice(_TENSES)
            return [
                [
                    Clause(subject, auxiliary, prefix + state)
                    for state in group.split(",")
                    for auxiliary, prefix in tense
                ]
                for group in groups
            ]
        verbs = [[verb.split("/") for verb in group.split(",")] for group in groups]
        if self._random.random() < 0.65:
            return [[Clause(subject, "did", verb, past) for verb, past in group] for group in verbs]
        future = [("will", ""), ("are" if subject in _PLURAL_SUBJECTS else "is", "going to ")]
        return [
            [Clause(subject, auxiliary, prefix + verb) for verb, _ in group for auxiliary, prefix in future]
            for group in verbs
        ]
