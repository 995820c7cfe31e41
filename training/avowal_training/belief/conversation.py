"""Generates annotated conversation from `text/conversation.toml`, the synthetic frames and real clauses."""

import random
import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import replace

from avowal.results import SpeechAct
from avowal_training.belief.contrasts import ContrastGenerator
from avowal_training.belief.examples import Example
from avowal_training.belief.markup import MarkedText, add_noise, join_texts, remove_markup
from avowal_training.belief.rewording import reword_proposition
from avowal_training.belief.synthetic import TEXT_DIRECTORY, Clause, FramedClause, SentenceGenerator

# Below an emphatic claim, so that neither is cut off at the end of the scale.
PLAIN_RATING = 2.75
_SLOT = re.compile(r"\$([a-z]+)\d?")
_UNCLEAR_ACT = re.compile(r"\b(I|we) (will|am going)|sorry|promise|forget|remember|let me|in mind|could you|can you")
_AUXILIARY = re.compile(r"(.+?) (is|are|was|were|will|can) (.+)")


class ConversationGenerator(SentenceGenerator):
    def __init__(self, seed: int, real_clauses: Sequence[str] = (), real_questions: Sequence[str] = ()) -> None:
        super().__init__(seed)
        self._text = tomllib.loads((TEXT_DIRECTORY / "conversation.toml").read_text(encoding="utf-8"))
        self._real_clauses, self._real_questions = real_clauses, real_questions

    def build_example(self, framed_clauses: Sequence[FramedClause], proposition: str, rating: float) -> Example:
        """Annotates the pairs of `SentenceGenerator` and `ContrastGenerator`."""
        parts = list(map(mark_framed_clause, framed_clauses))
        marked = add_noise(join_texts(parts, self.sample_phrase("links")), self._random)
        ratings = [framed.rating for framed, part in zip(framed_clauses, parts, strict=True) if part.ratings]
        matches = [index for index, value in enumerate(ratings) if abs(value) == abs(rating)]
        if rating and len(matches) == 1:
            return marked.build_example(self._vary_proposition(proposition), rating / ratings[matches[0]], matches[0])
        example = marked.build_example(self._vary_proposition(proposition), 0)
        assert example.annotation
        is_unrelated = not rating and all(framed.rating for framed in framed_clauses)
        return replace(
            example, rating=rating, annotation=replace(example.annotation, agreement=0 if is_unrelated else None)
        )

    def generate_claims(self) -> Example:
        """One to three framed clauses."""
        parts = [self._sample_claim() for _ in range(self._random.choices([1, 2, 3], [55, 40, 5])[0])]
        if self.sample_bernoulli(0.06):
            parts.insert(self._random.choice([0, len(parts)]), self._sample_claimless())
        link = self._random.choice([", but ", ", and ", ". ", ". ", " but ", " and ", ", so ", ", ", ", although "])
        return add_noise(join_texts(parts, link), self._random).build_example()

    def generate_act(self) -> Example:
        """A promise, a hedge, or something that claims nothing. Some have an unrelated proposition."""
        samplers: list[Callable[[], MarkedText]] = [
            self._sample_undertaking,
            self._sample_hedged,
            self._sample_claimless,
        ]
        marked = add_noise(self._random.choices(samplers, [34, 26, 40])[0](), self._random)
        if self.sample_bernoulli(0.1):
            return marked.build_example(self._vary_proposition(self._random.choice(self.clauses).build_statement()), 0)
        if self.sample_bernoulli(0.08) and not marked.ratings:
            return marked.build_example(self._vary_proposition(self._random.choice(self._sample_event()[1])), 0)
        return marked.build_example()

    def generate_wish(self) -> Example:
        """A caller's "I would like to" is a request, not a hedged promise."""
        text = self._fill_slots(self._sample_text("wish").replace("%", self._sample_text("errand")))
        return add_noise(MarkedText(text, (), "request"), self._random).build_example()

    def generate_short_statement(self) -> Example:
        """In Switchboard, "you own a truck" is mostly a question. Only the voice or a question mark can make it one."""
        subject, habit = self._expand("(you|you|you|you|you|I|we|they)"), self._fill_slots(self._sample_text("habit"))
        if (draw := self._random.random()) < 0.1:
            return add_noise(MarkedText(f"do you {habit}?", (), "question"), self._random).build_example()
        if draw < 0.16:
            return MarkedText(f"You {habit}?", (), "question").build_example()
        predicate = habit if draw < 0.8 else self._fill_slots(self._sample_text("predicate"))
        text = f"[{subject} {predicate}]{self._random.choice(['', '.'])}"
        return MarkedText(text, (PLAIN_RATING,), "statement").build_example()

    def generate_answer(self) -> Example:
        """A yes or no question with its reply, which rates it."""
        clause, draw = self._random.choice(self.clauses), self._random.random()
        question, statement = clause.build_question()[:-1], clause.build_statement()
        if draw < 0.2:
            action = self._fill_slots(self._sample_text("action"))
            question, statement = f"{self._expand('(will|can|could) you')} {action}", f"you will {action}"
        elif draw < 0.4 and self._real_questions:
            question, statement = self._random.choice(self._real_questions), ""
        if self.sample_bernoulli(0.1):
            reply = self._fill_slots(self._sample_text("social"))
            return add_noise(MarkedText(f"{question}? {reply}"), self._random, False).build_example()
        answer, rating = self._sample_group("answers")
        text = f"[{question}]? {{{remove_markup(answer)}}}"
        marked = add_noise(MarkedText(text, (rating,), "answer"), self._random, False)
        if self.sample_bernoulli(0.25):
            other = self._random.choice(
                [self._sample_event()[1][0], self._random.choice(self.clauses).build_statement()]
            )
            return marked.build_example(self._vary_proposition(other), float(other == statement))
        if statement and self.sample_bernoulli(0.5):
            is_negated = draw >= 0.2 and self.sample_bernoulli(0.3)
            return marked.build_example(
                self._vary_proposition(clause.build_statement("not") if is_negated else statement),
                -1 if is_negated else 1,
            )
        return marked.build_example()

    def generate_event_pair(self) -> Example:
        """The proposition rewords an event, or differs from it in one slot or in who does what."""
        templates, wordings, values = self._sample_event()
        spoken_index = self._random.choice([i for i, template in enumerate(templates) if template[0] != ">"])
        index, agreement = self._random.randrange(len(templates)), 1.0
        proposition, slots = wordings[index], [match[0] for match in _SLOT.finditer(templates[index])]
        if slots and self.sample_bernoulli(0.45):
            slot, agreement = self._random.choice(slots), 0
            first = next((name for name in values if name.endswith("1")), "")
            if first and any(name[-1].isdigit() for name in slots) and self.sample_bernoulli(0.6):
                changed = {first: values[f"{first[:-1]}2"], f"{first[:-1]}2": values[first]}
            else:
                changed = {slot: self._sample_slot(slot, list(values.values()))}
            proposition = self._fill_slots(templates[index].lstrip(">"), values | changed)
        elif (match := _AUXILIARY.fullmatch(proposition)) and self.sample_bernoulli(0.15):
            proposition, agreement = f"{match[1]} {match[2]} not {match[3]}", -1
        elif self.sample_bernoulli(0.12) and (other_event := self._sample_event())[0] != templates:
            proposition, agreement = self._random.choice(other_event[1]), 0
        clause = wordings[spoken_index]
        parts = [
            self._frame_text(clause)
            if self.sample_bernoulli(0.3)
            else MarkedText(
                f"[{clause}]", (PLAIN_RATING,), "promise" if re.match(r"I'll|we will", clause) else "statement"
            )
        ]
        position = 0
        if self.sample_bernoulli(0.12):
            parts.insert(other_position := self._random.randrange(2), other := self._sample_claim())
            position = len(other.ratings) * (not other_position)
        marked = add_noise(join_texts(parts, self.sample_phrase("links")), self._random)
        return marked.build_example(self._vary_proposition(proposition), agreement, position)

    def generate_role_pair(self) -> Example:
        """Who did what to whom, in the active or the passive, with the roles kept, exchanged or replaced."""
        events = self._text["events"]
        candidates = [*self._text["slots"]["person"], *(f"the {noun}" for noun in events["participants"].split())]
        agent, patient, other = self._random.sample(candidates, 3)
        verb, other_verb = self._random.sample(events["verbs"].split(), 2)

        def build_clause(agent: str, verb: str, patient: str) -> str:
            return f"{patient} was {verb} by {agent}" if self.sample_bernoulli(0.3) else f"{agent} {verb} {patient}"

        options = [
            (build_clause(agent, verb, patient), 1, 36),
            (f"{patient} was {verb}", 1, 12),
            (build_clause(patient, verb, agent), 0, 30),
            (f"{agent} was {verb}", 0, 7),
            (
                build_clause(*self._random.choice([(other, verb, patient), (agent, verb, other)])),
                0,
                10,
            ),
            (build_clause(agent, other_verb, patient), 0, 5),
        ]
        proposition, agreement, _ = self._random.choices(options, [weight for *_, weight in options])[0]
        clause = build_clause(agent, verb, patient) + self._fill_slots(
            self._random.choice(["", "", " $day", " in $city"])
        )
        marked = MarkedText(f"[{clause}]", (PLAIN_RATING,), "statement")
        return add_noise(marked, self._random).build_example(self._vary_proposition(proposition), agreement)

    def _vary_proposition(self, proposition: str) -> str:
        """People use their own words, and also type it as a question."""
        if self.sample_bernoulli(0.3):
            proposition = reword_proposition(proposition, self._random)
        if (match := _AUXILIARY.fullmatch(proposition)) and "not" not in proposition and self.sample_bernoulli(0.12):
            return f"{match[2]} {match[1]} {match[3]}?"
        return proposition + self._random.choice(["", "", "."])

    def _sample_claim(self) -> MarkedText:
        draw = self._random.random()
        if draw < 0.08:
            return self._sample_undertaking()
        if draw < 0.62 and self._real_clauses:
            clause = self._random.choice(self._real_clauses)
            return MarkedText(f"[{clause}]", (PLAIN_RATING,), "statement") if draw < 0.22 else self._frame_text(clause)
        return mark_framed_clause(self.frame_clause(self._random.choice(self.clauses)))

    def _frame_text(self, clause: str) -> MarkedText:
        return mark_framed_clause(self.frame_clause(Clause(clause, "", "")))

    def _sample_undertaking(self) -> MarkedText:
        if self.sample_bernoulli(0.25):
            modal, rating = self._sample_group("modals")
            return MarkedText(
                f"[{self._fill_slots(self._sample_text('outcome')).replace('~', modal)}]", (rating,), "statement"
            )
        text, rating = self._sample_group("undertakings")
        text = self._fill_slots(text.replace("%", self._sample_text("action")))
        return MarkedText(
            text if "[" in text else f"[{text}]", (rating,), "promise" if rating > 1 or "ll " in text else None
        )

    def _sample_hedged(self) -> MarkedText:
        draw = self._random.random()
        if draw < 0.25:
            text, rating = self._sample_group("answers")
            return MarkedText(f"[{text}]", (rating,), "answer") if "{" in text else MarkedText(text, (), "answer")
        clause = self._fill_slots(self._sample_text("fact"))
        if draw < 0.35:
            return MarkedText(f"[{clause}]", (PLAIN_RATING,), "statement")
        if draw < 0.55:
            clause = self._expand("(it's|it is|that's|it was|the answer is) ") + " " + clause
        elif draw < 0.8:
            clause = self._random.choice(self.clauses).build_statement()
        frame, rating = self._sample_group("hedges")
        return MarkedText(frame.replace("_", f"[{clause}]"), (rating,), "statement")

    def _sample_claimless(self) -> MarkedText:
        acts: dict[str, SpeechAct] = {
            "request": "request",
            "apology": "apology",
            "social": "social",
            "question": "question",
            "no_claim": "answer",
        }
        name = self._random.choices([*acts, "letters"], [30, 17, 27, 13, 6, 7])[0]
        if name == "letters":
            words = (
                "".join(self._random.choices("asdfghjklqwertyuiopzxcvbnm", k=self._random.randint(3, 6)))
                for _ in range(self._random.randint(1, 3))
            )
            return MarkedText(" ".join(words), (), "social")
        return MarkedText(
            self._fill_slots(self._sample_text(name).replace("%", self._sample_text("action"))), (), acts[name]
        )

    def _sample_event(self) -> tuple[list[str], list[str], dict[str, str]]:
        """Its templates, its wordings and the values of its slots."""
        templates: list[str] = self._random.choice(self._text["events"]["wordings"])
        values: dict[str, str] = {}
        return templates, [self._fill_slots(template.lstrip(">"), values) for template in templates], values

    def _sample_slot(self, slot: str, taken_values: Sequence[str]) -> str:
        return str(self._random.choice([v for v in self._text["slots"][slot.strip("$12")] if v not in taken_values]))

    def _fill_slots(self, template: str, values: dict[str, str] | None = None) -> str:
        """Adds to `values` each slot that it lacks."""
        known = {} if values is None else values
        return _SLOT.sub(
            lambda match: known.setdefault(match[0], self._sample_slot(match[0], list(known.values()))), template
        )

    def _sample_text(self, name: str) -> str:
        return self._expand(self._random.choice(self._text["phrases"][name]))

    def _sample_group(self, name: str) -> tuple[str, float]:
        group = self._random.choice(self._text[name])
        return self._expand(self._random.choice(group["frames"])), group["rating"]

    def _expand(self, template: str) -> str:
        """Choices may be nested. The file's delimiters of claims and markers become those of the markup."""
        text = template.replace("[[", "\0").replace("]]", "\1")
        while match := re.search(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]", text):
            is_omitted = match[2] is not None and self.sample_bernoulli(0.5)
            choice = "" if is_omitted else self._random.choice((match[1] or match[2]).split("|"))
            text = text[: match.start()] + choice + text[match.end() :]
        return re.sub(r" (?=[,?'\]}])", "", " ".join(text.translate(str.maketrans("\0\1<>", "[]{}")).split()))


def mark_framed_clause(framed: FramedClause) -> MarkedText:
    frame, text = framed.frame, framed.text
    act: SpeechAct | None = None if _UNCLEAR_ACT.search(text) else "question" if text.endswith("?") else "statement"
    if frame == "?":
        return MarkedText(text, (), act)
    if frame[0] in "^~":
        return MarkedText("[" + text.replace(f" {frame[1:]}", f" {{{frame[1:]}}}", 1) + "]", (framed.rating,), act)
    prefix, suffix = frame.split("_")
    clause = text[len(prefix) : len(text) - len(suffix)]
    if prefix and " but " not in suffix and not suffix.startswith(" is "):
        prefix = re.sub(r"^(.+?)(,| that| if| whether| whether or not)? $", r"{\1}\2 ", prefix)
    else:
        suffix = re.sub(r"^(, but |, | is )(.+?)(\?)?$", r"\1{\2}\3", suffix)
    return MarkedText(f"{prefix}[{clause}]{suffix}", (PLAIN_RATING if frame == "_" else framed.rating,), act)


def generate_conversation(
    name: str, count: int, real_clauses: Sequence[str] = (), real_questions: Sequence[str] = ()
) -> list[Example]:
    """`name` follows `conversation-` in a key of `Stage.sentences`."""
    seed = random.Random(name).randrange(10**6)
    generator, contrasts = (
        ConversationGenerator(seed, real_clauses, real_questions),
        ContrastGenerator(seed, ConversationGenerator),
    )
    generate = {
        "claims": generator.generate_claims,
        "acts": generator.generate_act,
        "wishes": generator.generate_wish,
        "statements": generator.generate_short_statement,
        "predicates": contrasts.generate_predicate_pair,
        "answers": generator.generate_answer,
        "events": generator.generate_event_pair,
        "roles": generator.generate_role_pair,
        "pairs": generator.generate_pair,
        "contrasts": contrasts.generate_pair,
        "wordings": contrasts.generate_paraphrase_pair,
    }[name]
    return [generate() for _ in range(count)]
