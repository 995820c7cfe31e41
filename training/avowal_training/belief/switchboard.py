"""Real conversation from the Switchboard Dialog Act Corpus, with its speech acts and parsed claims."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import pandas as pd

from avowal.errors import SetupError
from avowal.files import write_atomically
from avowal.results import SpeechAct
from avowal.tasks.belief.preprocess import BeliefRequest, clean_text
from avowal_training.belief import parsing
from avowal_training.belief.conversation import PLAIN_RATING
from avowal_training.belief.corpora import negate_propositions
from avowal_training.belief.examples import Example
from avowal_training.belief.markup import MarkedText, add_noise, parse_markup, remove_markup
from avowal_training.belief.rewording import reword_proposition
from avowal_training.cache_keys import compute_digest

# Increment it when a code change would alter the parses.
ALGORITHM_VERSION = 1
TAGS_BY_ACT: dict[SpeechAct, str] = {
    "statement": "sd sv",
    "question": "qy qw qy^d qo qw^d",
    "answer": "ny nn aa no",
    "promise": "oo_co_cc",
    "request": "ad",
    "apology": "fa",
    "social": "b bk ba % ft fp fc",
}
# Every fifth conversation is scored, and never trained on.
HELD_OUT_MODULUS = 5
MAX_WORD_COUNT = 24
PARSED_SAMPLE_SIZE = 9000
# Below the corpus's own shares for the common acts, since few examples teach them.
COUNT_BY_ACT = {
    "statement": 3600,
    "question": 900,
    "answer": 900,
    "promise": 80,
    "request": 300,
    "apology": 50,
    "social": 2600,
}
_MAY_EMBED = re.compile(
    r"\b(?:think|thought|know (?!\W)|believe|feel|guess|sure|realize|say|said|seems?|doubt|suppose|imagine|hope|wonder)"
)
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
# Negation, a question or a conditional, under which a clause's truth is least predictable.
_CANCELS_ENTAILMENT = re.compile(r"n't|\b(?:not|never|if|would|do you|did you|doubt)\b", re.IGNORECASE)


@dataclass(frozen=True)
class SwitchboardCorpus:
    # Of every speech act. Those that have a rating are plain.
    utterances: list[MarkedText]
    # Clauses that are embedded or hedged, for a teacher to rate.
    unrated: list[MarkedText]
    plain_clauses: list[str]
    yes_no_questions: list[str]


def read_utterances(data_directory: Path, is_held_out: bool) -> pd.DataFrame:
    """The columns text, act and speech_act."""
    if not (path := data_directory / "switchboard-acts" / "utterances.csv.gz").is_file():
        raise SetupError("corpus_missing", f"{path} is missing. See docs/models.md for its source and its columns.")
    rows = pd.read_csv(path, keep_default_na=False)
    acts = {tag: act for act, tags in TAGS_BY_ACT.items() for tag in tags.split()}
    rows = rows.assign(speech_act=rows.act.map(acts), text=rows.text.map(remove_markup).map(clean_text))
    is_kept = rows.speech_act.notna() & rows.text.str.contains(r"\w")
    return rows[is_kept & ((rows.conversation % HELD_OUT_MODULUS == 0) == is_held_out)]


def load_switchboard(data_directory: Path, runs_directory: Path) -> SwitchboardCorpus:
    rows = read_utterances(data_directory, is_held_out=False).sample(frac=1, random_state=0)
    rows = rows[rows.text.str.count(" ") < MAX_WORD_COUNT]
    has_clause = rows.speech_act.isin(["statement", "promise"]) | (rows.act == "qy")
    may_embed = has_clause & rows.text.str.contains(_MAY_EMBED)
    is_parsed = may_embed | (has_clause & (has_clause.cumsum() <= PARSED_SAMPLE_SIZE)) | (rows.speech_act == "promise")
    parses = _load_parses(rows.text[is_parsed].tolist(), runs_directory)
    by_act: dict[str, list[MarkedText]] = defaultdict(list)
    unrated, plain_clauses, questions = [], [], []
    for index, (text, tag, act) in enumerate(zip(rows.text, rows.act, rows.speech_act, strict=True)):
        parse = parses.get(text, parsing.ParsedText(""))
        if act in ("statement", "promise") or parse.is_embedded:
            marked = MarkedText(parse.text, (PLAIN_RATING if parse.is_plain else None,), act)
            unrated += [marked] * ("{" in parse.text)
            by_act[act] += [marked] * bool(
                parse.text and (index < PARSED_SAMPLE_SIZE * 2 or act == "promise") and not parse.is_embedded
            )
            clause = _get_claim(marked) if parse.is_plain else ""
            plain_clauses += [clause] * (3 <= len(clause.split()) <= 9 and "," not in clause)
        # A long closing or fragment often makes a claim, which its tag does not tell.
        elif len(text.split()) <= (6 if act in ("social", "answer") else 14) and not _MAY_EMBED.search(text):
            by_act[act].append(MarkedText(text, (), act))
            questions += [text[:-1]] * bool(
                tag == "qy" and re.fullmatch(r"(Do|Did|Is|Are|Have|Was|Does|Can) [\w' ]+\?", text)
            )
    utterances = [marked for act, count in COUNT_BY_ACT.items() for marked in by_act[act][:count]]
    unrated.sort(key=lambda marked: not _CANCELS_ENTAILMENT.search(marked.text.partition("[")[0]))
    return SwitchboardCorpus(utterances, unrated, plain_clauses, questions)


def build_examples(texts: Sequence[MarkedText], seed: int) -> list[Example]:
    rng = random.Random(seed)
    return [add_noise(marked, rng, is_written=False).build_example() for marked in texts]


def build_pairs(texts: Sequence[MarkedText], seed: int) -> list[Example]:
    """Each rated claim with a proposition: itself, its negation, another claim, or itself with another name."""
    rng, examples = random.Random(seed), []
    rated = [marked for marked in texts if marked.ratings and marked.ratings[0] is not None]
    names = [name for marked in rated for name in _NAME.findall(_get_claim(marked))]
    for marked in rated:
        proposition, other = (_remove_disfluencies(_get_claim(item)) for item in (marked, rng.choice(rated)))
        draw, agreement = rng.random(), 1.0
        if (match := _NAME.search(proposition)) and draw < 0.6 and (name := rng.choice(names)) not in marked.text:
            proposition, agreement = proposition.replace(match[0], name), 0
        elif draw < 0.3 and (negated := negate_propositions([Example("", 0, proposition)])):
            proposition, agreement = negated[0].proposition or "", -1
        elif draw > 0.8 and other != proposition:
            proposition, agreement = other, 0
        if 3 <= len(proposition.split()) <= 14:
            proposition = reword_proposition(proposition, rng) if rng.random() < 0.75 else proposition
            examples.append(add_noise(marked, rng, is_written=False).build_example(proposition, agreement))
    return examples


def build_teacher_request(marked: MarkedText) -> BeliefRequest:
    """With its claim as the proposition, so that the rating is of that claim."""
    return BeliefRequest(None, remove_markup(marked.text), _remove_disfluencies(_get_claim(marked)))


def _get_claim(marked: MarkedText) -> str:
    plain, [(start, end)], _ = parse_markup(marked.text)
    return plain[start:end]


def _remove_disfluencies(text: str) -> str:
    text = re.sub(r",? ?\b(?:uh|um|you know|I mean)\b,?", "", text)
    return re.sub(r"\b([\w' ]{1,20}), \1\b", r"\1", text).strip(" ,")


def _load_parses(texts: list[str], runs_directory: Path) -> dict[str, parsing.ParsedText]:
    path = runs_directory / "belief" / f"parses-{compute_digest(texts, parsing.PARSER, ALGORITHM_VERSION)}.json"
    if not path.exists():
        write_atomically(path, json.dumps(list(map(astuple, parsing.mark_claims(texts)))).encode())
    return {
        text: parsing.ParsedText(*fields) for text, fields in zip(texts, json.loads(path.read_bytes()), strict=True)
    }
