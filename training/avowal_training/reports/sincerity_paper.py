"""The sincerity paper's tables, for one corpus."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from avowal_training.reports.markdown import format_table, sanitize_markdown, write_page
from avowal_training.sincerity.corpus import PARTITIONS
from avowal_training.sincerity.export import PROXY_CORPORA
from avowal_training.statistics import compute_interval, compute_uar

CLASSIFIERS = ("svm", "lr", "rf")
TITLES = {2: "Table II: ready-made features", 3: "Table III: all speakers", 4: "Table IV: men", 5: "Table V: women"}


def write_report(results_directory: Path, pages_directory: Path) -> None:
    """`results_directory` contains one corpus's runs."""
    if (results_directory / "corpus" / "counts.csv").exists():
        title = f"The sincerity paper's experiments on {sanitize_markdown(results_directory.name)}"
        write_page(pages_directory / f"sincerity-{results_directory.name}.md", title, _render_blocks(results_directory))


def format_uar_with_interval(rows: pd.DataFrame) -> str:
    gold, predicted = rows.gold == "sincere", rows.prediction == "sincere"
    low, high = compute_interval(compute_uar, gold, predicted)
    return f"{100 * compute_uar(gold, predicted):.1f} ({100 * low:.0f} to {100 * high:.0f})"


def _render_blocks(results_directory: Path) -> Iterator[str]:
    if results_directory.name in PROXY_CORPORA:
        yield (
            f"**These are results on a stand-in**: {PROXY_CORPORA[results_directory.name]}, labelled for sarcasm or "
            "irony. They neither confirm nor refute the paper's figures on the Sincere Apology Corpus."
        )
    yield (
        "Figures are unweighted average recall (UAR) in percent; chance is 50. Settings are chosen on validation, "
        "which flatters that column. Brackets hold a 95% bootstrap interval over the test clips, which leaves out "
        "the variation between speakers. `funcs` is functionals, `boaw` a bag of audio words and `fv` a Fisher "
        "vector. `whisper2`, the frames after Whisper's second layer, is not in the paper."
    )
    yield "## Table I: clips"
    counts = pd.read_csv(results_directory / "corpus" / "counts.csv")
    speakers = {"All": counts, "Men": counts[counts.gender == "M"], "Women": counts[counts.gender == "F"]}
    partition_counts = (
        (speaker_group, name, group_counts[group_counts.partition == name])
        for speaker_group, group_counts in speakers.items()
        for name in PARTITIONS
    )
    yield format_table(
        ["Speakers", "Partition", "Not sincere", "Sincere", "Total"],
        (
            [speaker_group, name, rows.clips[~rows.sincere].sum(), rows.clips[rows.sincere].sum(), rows.clips.sum()]
            for speaker_group, name, rows in partition_counts
        ),
    )
    for table_number, title in TITLES.items():
        if features := sorted(
            path.stem[len("table3-") : -len("-svm")]
            for path in results_directory.glob(f"table{table_number}-*-svm.csv")
        ):
            yield f"## {title}"
            yield format_table(
                ["Features", *(f"{name.upper()} {part}" for name in CLASSIFIERS for part in ("validation", "test"))],
                (
                    [
                        sanitize_markdown(name),
                        *(
                            cell
                            for classifier in CLASSIFIERS
                            for cell in _format_cells(results_directory, f"table{table_number}-{name}-{classifier}")
                        ),
                    ]
                    for name in features
                ),
            )
    if (results_directory / "table6-label.csv").exists():
        yield "## Table VI: fusion of the best five"
        runs = {name: f"table3-{name}" for name in pd.read_csv(results_directory / "corpus" / "fused.csv").member}
        runs |= {"**Label fusion**": "table6-label", "**Confidence fusion**": "table6-confidence"}
        yield format_table(
            ["Model", "Validation", "Test"],
            ([name, *_format_cells(results_directory, run_name)] for name, run_name in runs.items()),
        )


def _format_cells(results_directory: Path, run_name: str) -> list[str]:
    rows = pd.read_csv(results_directory / f"{run_name}.csv")
    validation = rows[rows.partition == "validation"]
    validation_uar = compute_uar(validation.gold == "sincere", validation.prediction == "sincere")
    return [f"{100 * validation_uar:.1f}", format_uar_with_interval(rows[rows.partition == "test"])]
