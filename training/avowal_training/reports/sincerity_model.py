"""The evaluation report of the shipped sincerity models."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from avowal.tasks.sincerity.baseline import SpeakerBaseline
from avowal_training.reports.markdown import format_table, write_figure, write_page
from avowal_training.reports.sincerity_paper import format_uar_with_interval
from avowal_training.statistics import compute_calibration_error, compute_reliability_bins, compute_uar

DEFAULT_RUNS = ("default", "default-telephone", "default-unseen-corpus")
DRAW_COUNT = 50


def write_report(results_directory: Path, pages_directory: Path) -> None:
    if corpus_directories := sorted(path.parent for path in results_directory.glob("*/default.csv")):
        write_page(
            pages_directory / "sincerity-model.md",
            "The shipped sincerity models",
            _render_blocks(corpus_directories, pages_directory),
        )


def _render_blocks(corpus_directories: list[Path], pages_directory: Path) -> Iterator[str]:
    def load_runs(name: str) -> dict[str, pd.DataFrame]:
        return {
            directory.name: pd.read_csv(path)
            for directory in corpus_directories
            if (path := directory / f"{name}.csv").exists()
        }

    def load_runs_of_kind(name: str, is_labelled: bool) -> dict[str, pd.DataFrame]:
        return {corpus: rows for corpus, rows in load_runs(name).items() if (rows.gold.nunique() > 1) == is_labelled}

    yield (
        "From `avowal-train sincerity`: five-fold cross-validation with speakers held out, on stand-ins labelled for "
        "sarcasm and irony. `default` is scored in 8 bits, as served; `paper` chooses its settings inside each fold. "
        "UAR is the unweighted average recall in percent, where chance is 50, with a 95% bootstrap interval over the "
        "clips. The interval leaves out the variation between speakers."
    )
    yield "## Sarcasm and irony"
    yield (
        "The calibration error is the expected gap between probability and outcome, in ten bins. The telephone "
        "condition is [that of belief](belief-model.md#intonation). An unseen corpus is left out of training whole. "
        "Gender is model-labelled in `sarcasm-en`, from the character's name."
    )
    yield format_table(
        ["Run", "Corpus", "UAR", "Men", "Women", "Calibration error", "Marked confident", "Right when confident"],
        (
            _format_bundle_row(name, corpus, rows)
            for name in (*DEFAULT_RUNS, "paper")
            for corpus, rows in load_runs_of_kind(name, True).items()
        ),
    )
    labelled = load_runs_of_kind("default", True)
    yield write_figure(
        _plot_reliability(labelled), pages_directory / "sincerity-reliability.png", "Reliability of default"
    )
    if all("delivery" in rows for rows in labelled.values()):
        yield from _render_ordinary_speech({name: load_runs_of_kind(name, False) for name in DEFAULT_RUNS})
        yield from _render_relative(labelled)


def _render_ordinary_speech(runs: Mapping[str, Mapping[str, pd.DataFrame]]) -> Iterator[str]:
    yield "## Ordinary speech"
    yield "The share that is called `not_sincere`. The telephone condition has about every fourth clip."
    shares: dict[str, list[str]] = defaultdict(list)
    for run in runs.values():
        for corpus, rows in run.items():
            groups = [
                (f"`{corpus}`, {name}", part)
                for column in ("age_group", "gender")
                if "age_group" in rows
                for name, part in rows.groupby(column)
            ]
            for label, part in [(f"`{corpus}`", rows), *groups]:
                shares[label].append(f"{(part.prediction == 'not_sincere').mean():.1%}")
    header = ["Speech", "Unseen speakers", "By telephone", "Unseen corpus"]
    yield format_table(header, ([label, *cells] for label, cells in shares.items()))


def _render_relative(runs: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    yield "## Against the speaker's own baseline"
    yield (
        "`relative`, from each held-out speaker's other clips. The second row of a corpus keeps the sincere clips and "
        f"one sarcastic clip for every nine, in {DRAW_COUNT} draws. Speakers with too few clips are left out."
    )
    table, rng = [], np.random.default_rng(0)
    for corpus, rows in runs.items():
        draws = [_draw_rare_sarcasm(rows, rng) for _ in range(DRAW_COUNT)]
        for share, samples in (("Half", [rows]), ("A tenth", draws)):
            scored = pd.concat(_add_relative(part) for sample in samples for _, part in sample.groupby("speaker"))
            is_sincere, relative = scored.gold == "sincere", scored.relative.astype(float)
            measures = compute_uar(is_sincere, relative > 0), *(relative < -1).groupby(is_sincere).mean()
            table.append([corpus, share, *(f"{100 * value:.1f}" for value in measures)])
    yield format_table(["Corpus", "Sarcastic", "UAR at 0", "Sarcastic below -1, %", "Sincere below -1, %"], table)


def _draw_rare_sarcasm(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    is_sincere = rows.gold == "sincere"
    return rows[is_sincere | (rng.random(len(rows)) < is_sincere.sum() / 9 / (~is_sincere).sum())]


def _add_relative(speaker_rows: pd.DataFrame) -> pd.DataFrame:
    baseline = SpeakerBaseline()
    for delivery in speaker_rows.delivery:
        baseline.add(delivery)
    return speaker_rows.assign(relative=speaker_rows.delivery.map(baseline.compute_relative)).dropna(subset="relative")


def _format_bundle_row(name: str, corpus: str, rows: pd.DataFrame) -> list[str]:
    confident_rows = rows[rows.confident]
    return [
        f"`{name}`",
        corpus,
        format_uar_with_interval(rows),
        *(
            format_uar_with_interval(gender_rows) if len(gender_rows := rows[rows.gender == gender]) else ""
            for gender in "MF"
        ),
        f"{compute_calibration_error(rows.gold == 'sincere', rows.probability):.3f}",
        f"{len(confident_rows)} of {len(rows)}",
        f"{(confident_rows.gold == confident_rows.prediction).mean():.0%}" if len(confident_rows) else "",
    ]


def _plot_reliability(runs: Mapping[str, pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(4.5, 4.5))
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color="grey", linewidth=1)
    for corpus, rows in runs.items():
        bins = compute_reliability_bins(rows.gold == "sincere", rows.probability)
        axes.scatter(bins.probability, bins.gold, s=10 + bins.clips, alpha=0.7, label=corpus)
    axes.set(xlim=(0, 1), ylim=(-0.03, 1.03), xlabel="Probability of sincere", ylabel="Share that is sincere")
    axes.legend(title="Area: clips in the bin")
    return figure
