"""The report that compares the reproduced belief experiments with the published results."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from avowal_training.belief.experiments import EXPERIMENTS
from avowal_training.belief.heads import SIGNIFICANCE_LEVEL
from avowal_training.reports.markdown import format_p_value, format_table, write_figure, write_page
from avowal_training.statistics import RESAMPLE_COUNT, bootstrap_metric, compute_mae, compute_pearson

PUBLISHED_TABLE1 = {"duration": "1.01 / 16.44 / 4.61 / 4.04 / 2.73", "words": "5 / 47 / 16.49 / 15 / 7.48"}
PUBLISHED_TABLE2 = ["MFCC, mean r 0.158"] * 5 + ["F0, 0.124"] * 2 + ["MFCC, 0.120"] * 3 + ["voiceProb, 0.112"]
MULTIMODAL_EXPERIMENTS = ["whisper-opensmile", "bert-whisper", "bert-opensmile", "bert-whisper-opensmile"]
# Each entry: the label, the candidate experiments, the baseline experiments and the published finding.
COMPARISONS = [
    ("Late against early, BERT + Whisper", ["bert-whisper-late"], ["bert-whisper-early"], "p 0.11 and 0.17"),
    (
        "All late against all early",
        [f"{name}-late" for name in MULTIMODAL_EXPERIMENTS],
        [f"{name}-early" for name in MULTIMODAL_EXPERIMENTS],
        "significant",
    ),
    ("Whisper against openSMILE, late with BERT", ["bert-whisper-late"], ["bert-opensmile-late"], "for MAE only"),
]


def write_report(results_directory: Path, pages_directory: Path) -> None:
    """`results_directory` contains one protocol's runs."""
    runs = {name: pd.read_csv(path) for name in EXPERIMENTS if (path := results_directory / f"{name}.csv").exists()}
    if runs:
        blocks = [*_render_corpus(results_directory / "corpus", pages_directory), *_render_experiments(runs)]
        write_page(pages_directory / "belief-paper.md", "The belief paper's experiments", blocks)


def compute_paired_p_values(candidate_runs: Sequence[pd.DataFrame], baseline_runs: Sequence[pd.DataFrame]) -> list[str]:
    """For MAE and Pearson's r: the fraction of resamples on which the candidates' mean is not better."""
    p_values = []
    for metric, sign in ((compute_mae, -1), (compute_pearson, 1)):
        candidate_values, baseline_values = (
            np.mean([bootstrap_metric(metric, run.gold, run.prediction) for run in runs], axis=0)
            for runs in (candidate_runs, baseline_runs)
        )
        p_values.append(format_p_value(float((sign * (candidate_values - baseline_values) <= 0).mean())))
    return p_values


def _render_corpus(corpus_directory: Path, pages_directory: Path) -> Iterator[str]:
    if not (corpus_directory / "clips.csv").exists():
        return
    clips, features = pd.read_csv(corpus_directory / "clips.csv"), pd.read_csv(corpus_directory / "correlations.csv")
    yield "## Table 1 and Figure 1: the corpus"
    statistics = clips[list(PUBLISHED_TABLE1)].agg(["min", "max", "mean", "median", "std"])
    yield format_table(
        ["", "Min / max / mean / median / deviation", "Published"],
        (
            [name, " / ".join(f"{value:.2f}" for value in statistics[name]), published]
            for name, published in PUBLISHED_TABLE1.items()
        ),
    )
    figure = Figure(figsize=(6, 3))
    axes = figure.subplots()
    axes.hist(clips.rating, bins=28, edgecolor="white")
    axes.set(xlabel="Listeners' mean rating", ylabel="Clips")
    yield write_figure(figure, pages_directory / "belief-ratings.png", f"The {len(clips)} ratings in 28 bins")

    yield "## Table 2: IS09 features that correlate with the rating"
    yield (
        f"{(features.p < SIGNIFICANCE_LEVEL).sum()} of {len(features)} reach p < {SIGNIFICANCE_LEVEL} (published: 25). "
        f"Chance alone would give about {len(features) * SIGNIFICANCE_LEVEL:.0f}."
    )
    top_features = zip(features.feature, features.r, features.p, PUBLISHED_TABLE2, strict=False)
    yield format_table(
        ["Rank", "Feature", "r", "p", "Published at that rank"],
        (
            [rank, f"`{name}`", f"{r:.3f}", f"{p:.4f}", published]
            for rank, (name, r, p, published) in enumerate(top_features, start=1)
        ),
    )


def _render_experiments(runs: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    header = ["Run", "MAE", "Published", "Pearson r", "Published"]
    yield "## Table 3: a random forest on openSMILE features"
    yield "Here and below, each figure is the mean ± the standard deviation over the paper's five folds."
    yield format_table(header, (_format_row(name, run) for name, run in runs.items() if name.startswith("table3")))

    yield "## Table 4: modalities and fusion"
    yield (
        f"Each p is from a one-sided paired bootstrap over the clips ({RESAMPLE_COUNT:,} resamples): how often the "
        "row is no better than BERT alone."
    )
    bert_run = runs.get("table4-bert")
    yield format_table(
        [*header, "p, MAE", "p, r"],
        (
            [
                *_format_row(name, run),
                *(["", ""] if bert_run is None or run is bert_run else compute_paired_p_values([run], [bert_run])),
            ]
            for name, run in runs.items()
            if name.startswith("table4")
        ),
    )
    yield format_table(
        ["Is the first better?", "p, MAE", "p, r", "Published"],
        (
            [
                question,
                *compute_paired_p_values(*([runs[f"table4-{name}"] for name in group] for group in groups)),
                published,
            ]
            for question, *groups, published in COMPARISONS
            if all(f"table4-{name}" in runs for group in groups for name in group)
        ),
    )

    yield "## Side experiments"
    side_names = [name for name in EXPERIMENTS if name.startswith("side")]
    if rows := [_format_row(name, runs[name]) for name in side_names if name in runs]:
        yield format_table(["Run", "MAE", "Pearson r"], ([name, error, r] for name, error, _, r, _ in rows))
    if missing_names := [f"`{name}`" for name in side_names if name not in runs]:
        yield f"Not run: {', '.join(missing_names)}."


def _format_row(name: str, run: pd.DataFrame) -> list[str]:
    cells = [f"`{name.split('-', 1)[1]}`"]
    published = EXPERIMENTS[name].published
    for index, metric in enumerate((compute_mae, compute_pearson)):
        fold_values = [metric(fold_rows.gold, fold_rows.prediction) for _, fold_rows in run.groupby("fold")]
        cells.append(f"{np.mean(fold_values):.2f} ± {np.std(fold_values):.2f}")
        cells.append("{:.2f} ± {:.2f}".format(*published[2 * index :]) if published else "")
    return cells
