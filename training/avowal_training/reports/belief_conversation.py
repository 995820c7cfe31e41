"""The part of the belief report on claims, speech acts, propositions and hedges."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

from avowal.tasks.belief.channels import SPEECH_ACTS
from avowal_training.belief.checks import MAX_UTTERANCES_PER_ACT
from avowal_training.belief.text_corpora import MIN_SUITE_WORD_COUNT
from avowal_training.reports.markdown import format_table
from avowal_training.statistics import compute_pearson

PART_DESCRIPTIONS = {
    "claims": "Several clauses: every claim found, with its score in range",
    "acts": "The speech act",
    "no_statement": "Questions, requests, apologies and social talk that get `no_statement`",
    "near_miss": "Another amount, date, name, place or direction, or a no: not above 0.5",
    "paraphrase": "A true paraphrase, or a yes: above 1",
}


def render_checks(directory: Path) -> Iterator[str]:
    if not (directory / "default-spans.csv").exists():
        return
    spans, acts, cases = (pd.read_csv(directory / f"default-{name}.csv") for name in ("spans", "acts", "conversation"))
    yield "## Claims"
    yield (
        "Out of fold on the clips, the words of `statement` overlap CommitmentBank's proposition with a mean F1 of "
        f"{spans.proposition_f1.mean():.3f}. A proposition rewrites pronouns and drops fillers; against the span of "
        f"the transcript that it was aligned to by rule, for {spans.span_f1.count()} clips, the F1 is "
        f"{spans.span_f1.mean():.3f}."
    )
    weights, statements = acts["count"] * acts.weight, acts[acts.gold == "statement"]
    scores = f1_score(acts.gold, acts.prediction, labels=SPEECH_ACTS, average=None, sample_weight=weights)
    missed_share = statements["count"][statements.no_statement].sum() / statements["count"].sum()
    yield "## Speech acts"
    yield (
        f"On Switchboard's held-out conversations, with up to {MAX_UTTERANCES_PER_ACT} utterances of each act, "
        "weighted back to the corpus's proportions and read without their context, the macro F1 is "
        f"{scores.mean():.3f}. Of the statements, {missed_share:.1%} get `no_statement`."
    )
    counts = acts.groupby("gold")["count"].sum()
    yield format_table(
        ["Act", "Utterances", "F1"],
        ([f"`{act}`", counts[act], f"{score:.2f}"] for act, score in zip(SPEECH_ACTS, scores, strict=True)),
    )
    hedges = cases[cases.part == "hedges"]
    correlation = compute_pearson(hedges.expected, hedges.belief)
    yield "## Conversation"
    yield (
        "The served model on the text of a model-written, model-labelled suite, whose topics the training text "
        f"avoids. Its formulas of under {MIN_SUITE_WORD_COUNT} words, such as greetings, do occur in training. On "
        f"its {len(hedges)} graded hedges, r with the suite's ratings is {correlation:.2f}; those are not people's "
        "ratings."
    )
    parts = {
        description: cases[cases.part == part].is_right.astype(bool) for part, description in PART_DESCRIPTIONS.items()
    }
    yield format_table(
        ["Test", "Cases", "Right"], ([name, len(part), f"{part.mean():.0%}"] for name, part in parts.items())
    )
