"""The evaluation report of the shipped belief model."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from avowal_training.belief.recipes import ABLATION_SEED, ABLATIONS
from avowal_training.belief.scoring import compute_metrics
from avowal_training.reports import belief_conversation
from avowal_training.reports.markdown import format_table, write_page
from avowal_training.statistics import compute_uar
from avowal_training.voice.corpora import INTONATION

PLAIN_THRESHOLD = 1.5
RUN_DESCRIPTIONS = {
    "default": "Audio and transcript, the paper's folds",
    "default-text": "Transcript alone, the paper's folds",
    "default-grouped": "Audio and transcript, folds grouped by conversation",
    "default-recognised": "Audio alone, with the text recognised by `whisper-base`, the paper's folds",
    "default-proposition": "Also given CommitmentBank's proposition, the paper's folds",
    "large": "`large`: audio and transcript, the paper's folds",
    "large-text": "`large`: transcript alone",
    "large-recognised": "`large`: audio alone, with the text recognised",
    "large-proposition": "`large`: also given CommitmentBank's proposition",
}


def write_report(results_directory: Path, pages_directory: Path) -> None:
    if (results_directory / "default.csv").exists():
        blocks = [
            *_render_accuracy(results_directory),
            *_render_intonation(results_directory),
            *belief_conversation.render_checks(results_directory / "checks"),
            *_render_behaviour(results_directory),
            *_render_augmentations(results_directory),
            *_render_ablations(results_directory),
        ]
        write_page(pages_directory / "belief-model.md", "The shipped belief model", blocks)


def _render_accuracy(results_directory: Path) -> Iterator[str]:
    paths = {name: results_directory / f"{name}.csv" for name in RUN_DESCRIPTIONS}
    runs = {name: pd.read_csv(path) for name, path in paths.items() if path.exists()}
    scores = {name: compute_metrics(run) for name, run in runs.items()}
    yield "## Accuracy on CB-Prosody"
    yield (
        f"From `avowal-train belief`: "
        f"five-fold cross-validation, pooled over all {len(runs['default'])} clips. "
        "Coverage is that of the 90% interval on each fold, with the interval set on the other four. "
        f"Always answering the median has an MAE of {scores['default']['constant_mae']:.2f}; "
        "the paper's best is 0.62, with r 0.83."
    )
    yield format_table(
        ["Input and folds", "MAE", "Pearson r", "Interval coverage"],
        (
            [
                RUN_DESCRIPTIONS[name],
                f"{metrics['mae']:.3f}",
                f"{metrics['pearson']:.3f}",
                f"{metrics['interval_coverage']:.1%}",
            ]
            for name, metrics in scores.items()
        ),
    )


def _render_intonation(results_directory: Path) -> Iterator[str]:
    if not (path := results_directory / "checks" / "default-voice.csv").exists():
        return
    rows = pd.read_csv(path)
    yield "## Intonation"
    yield (
        "From `avowal-train belief`: the served encoder and text head, with a voice head and a fusion that never heard "
        f"the speaker or, in `{INTONATION}`, the sentence. The last column leaves the whole corpus out of the head's "
        "training, so its only disbelief is resynthesized. The telephone condition is 300 to 3400 Hz and µ-law, with "
        "white noise 15 dB below the speech and 1.5 s of trailing noise."
    )
    conditions = {
        "Clean": ("clean", "belief"),
        "Telephone": ("telephone", "belief"),
        "Clean, unseen corpus": ("clean", "unseen_corpus_belief"),
    }
    columns = [
        _measure_intonation(rows[rows.variant == variant].assign(belief=rows[column]))
        for variant, column in conditions.values()
    ]
    yield format_table(["Measure", *conditions], ([name, *(part[name] for part in columns)] for name in columns[0]))
    yield (
        f"Plain statements are those whose words score {PLAIN_THRESHOLD} or more. The calls' intents are "
        "model-labelled from their words, and some of their statements do end in a rise. The rows for "
        "`trustworthy-en`, `cb-prosody` and the calls' questions pair the audio with one plain sentence."
    )


def _measure_intonation(rows: pd.DataFrame) -> dict[str, str]:
    means = rows[rows.corpus == INTONATION].groupby("intent").belief.mean()
    pairs = rows[rows.intent.isin(["assertion", "incredulous"])]
    uar = compute_uar(pairs.intent == "assertion", pairs.belief >= PLAIN_THRESHOLD)
    measures = {f"Mean belief, {intent}": f"{mean:.2f}" for intent, mean in means.items()}
    measures["Assertion minus disbelief"] = f"{means['assertion'] - means['incredulous']:.2f}"
    measures[f"Those two told apart at {PLAIN_THRESHOLD}: UAR"] = f"{uar:.3f}"
    for (intent, corpus), part in rows[rows.text >= PLAIN_THRESHOLD].groupby(["intent", "corpus"]):
        if name := {"statement": "Plain statements", "yes_no_question": "Yes or no questions"}.get(str(intent)):
            share = (part.belief < PLAIN_THRESHOLD).mean()
            measures[f"{name} pulled below {PLAIN_THRESHOLD}, `{corpus}`"] = f"{share:.1%}"
    return measures


def _render_behaviour(results_directory: Path) -> Iterator[str]:
    if not (path := results_directory / "checks" / "default-behaviour.csv").exists():
        return
    cases = pd.read_csv(path)
    yield "## Ordinary sentences and propositions"
    yield (
        "From `benchmarks/behaviour.py`: the served model on a model-written, model-labelled suite, with each "
        "sentence spoken by Piper voices. The suite shares no topic, and no wording around the rated clause, "
        "with the synthetic training text, but both have the same author and much vocabulary in common. "
        "The last column is how far the voice moved the score, on average."
    )
    groups = [*cases.groupby(["part", "category"], sort=False)]
    groups += [((part, "**all**"), group) for part, group in cases.groupby("part", sort=False)]
    yield format_table(
        ["Part", "Kind", "Cases", "In the expected range", "Mean score", "Moved by audio"],
        (
            [
                *names,
                group.case.nunique(),
                f"{group.in_range.mean():.0%}",
                f"{group.belief.mean():.1f}",
                f"{(group.belief - group.text).abs().mean():.2f}",
            ]
            for names, group in groups
        ),
    )


def _render_augmentations(results_directory: Path) -> Iterator[str]:
    scores = pd.read_csv(results_directory / "checks" / "default-microphones.csv", index_col="audio_file")
    absolute_changes = scores.drop(columns="original").sub(scores.original, axis=0).abs()
    yield "## Other microphones"
    yield (
        "From `avowal-train belief`: how far the served score of every third CB-Prosody clip moves through "
        "8 kHz µ-law, 24 kbit/s MP3, white noise 20 dB below the speech, and an 8% change of speed."
    )
    yield format_table(
        ["Alteration", "Mean", "Worst"],
        ([name, f"{changes.mean():.3f}", f"{changes.max():.3f}"] for name, changes in absolute_changes.items()),
    )


def _render_ablations(results_directory: Path) -> Iterator[str]:
    paths = {name: path for name in ABLATIONS if (path := results_directory / "ablations" / f"{name}.csv").exists()}
    if not paths:
        return
    yield "## What mattered"
    yield (
        f"From `avowal-train reproduce ablations`, on other folds than the paper's (seed {ABLATION_SEED}). "
        "They divide the same clips as the paper's folds do. Each row is one run, and differences under about "
        "0.02 may be noise. They score the text alone."
    )
    scores = {name: compute_metrics(pd.read_csv(path)) for name, path in paths.items()}
    yield format_table(
        ["Recipe", "MAE", "Pearson r"],
        ([f"`{name}`", f"{metrics['mae']:.3f}", f"{metrics['pearson']:.3f}"] for name, metrics in scores.items()),
    )
