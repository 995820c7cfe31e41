"""`avowal-train sincerity` and `reproduce sincerity`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from avowal.options import SheetOption, add_setting_options
from avowal.settings import RuntimeOptions
from avowal_training.commands.shared import (
    DEFAULT_DATA_DIRECTORY,
    DEFAULT_RESULTS_DIRECTORY,
    DEFAULT_RUNS_DIRECTORY,
    DataOption,
    OutOption,
    ResultsOption,
    RunsOption,
    get_default_bundle_directory,
    print_serve_command,
)

GridOption = Annotated[Literal["fast", "paper"], typer.Option(help="paper is the full grid, and takes hours.")]
ColumnOption = Annotated[str, typer.Option(help="That column's name.", rich_help_panel="Columns")]
ThresholdOption = Annotated[
    float | None,
    typer.Option(help="Treat labels as ratings; this value or more is sincere.", rich_help_panel="Columns"),
]


@add_setting_options(RuntimeOptions, "threads", "cache_dir", "base_models")
def train_sincerity(
    runtime: RuntimeOptions,
    manifest: Annotated[
        list[Path] | None, typer.Option(help="Your own table of audio, label and speaker. Repeatable.")
    ] = None,
    fusion: Annotated[
        list[str] | None, typer.Option(help="A candidate fusion, such as paper. Repeatable.", show_default="all")
    ] = None,
    opensmile: Annotated[bool, typer.Option(help="Allow members that need non-commercial openSMILE.")] = True,
    grid: GridOption = "fast",
    out: OutOption = None,
    audio_column: ColumnOption = "audio",
    label_column: ColumnOption = "label",
    speaker_column: ColumnOption = "speaker",
    gender_column: ColumnOption = "gender",
    threshold: ThresholdOption = None,
    sheet: SheetOption = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    results: ResultsOption = DEFAULT_RESULTS_DIRECTORY,
    runs: RunsOption = DEFAULT_RUNS_DIRECTORY,
) -> None:
    """Select, evaluate and export the best fusion for your data. With only --out, train the shipped recipe."""
    if not manifest and (fusion or not out):
        raise typer.BadParameter("name your table, or give only --out for the shipped recipe", param_hint="--manifest")
    from avowal_training.manifests import get_corpus_name
    from avowal_training.sincerity import train as training
    from avowal_training.sincerity.corpus import ColumnOptions
    from avowal_training.sincerity.grids import FUSIONS, GRIDS, needs_opensmile
    from avowal_training.workspace import Workspace

    workspace = Workspace(runs, runtime)
    if not manifest:
        from avowal_training.sincerity.shipped import train_shipped_model

        assert out
        print_serve_command("sincerity", train_shipped_model(data, out, results, workspace).directory)
        return
    allowed_fusions = [name for name, member_types in FUSIONS.items() if opensmile or not needs_opensmile(member_types)]
    if not set(fusion or allowed_fusions) <= set(allowed_fusions):
        raise typer.BadParameter(f"choose from: {', '.join(allowed_fusions)}", param_hint="--fusion")
    out = out or get_default_bundle_directory("sincerity", get_corpus_name(manifest[0]))
    columns = ColumnOptions(audio_column, label_column, speaker_column, gender_column, None, threshold, sheet)
    training.train_model(manifest, columns, fusion or allowed_fusions, GRIDS[grid], out, results, workspace)
    print_serve_command("sincerity", out)


@add_setting_options(RuntimeOptions, "threads", "cache_dir", "base_models")
def reproduce_sincerity(
    runtime: RuntimeOptions,
    manifest: Annotated[Path, typer.Option(help="A table of audio, label, speaker, gender and partition.")],
    features: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="A CSV or ARFF for Table II. Repeatable.")
    ] = None,
    table: Annotated[
        list[int] | None, typer.Option(min=1, max=6, help="Run just this table. Repeatable.", show_default="all")
    ] = None,
    grid: GridOption = "fast",
    out: OutOption = None,
    export: Annotated[bool, typer.Option(help="Export Table VI's fusion as a bundle.")] = True,
    audio_column: ColumnOption = "audio",
    label_column: ColumnOption = "label",
    speaker_column: ColumnOption = "speaker",
    gender_column: ColumnOption = "gender",
    partition_column: ColumnOption = "partition",
    threshold: ThresholdOption = None,
    sheet: SheetOption = None,
    results: ResultsOption = DEFAULT_RESULTS_DIRECTORY,
    runs: RunsOption = DEFAULT_RUNS_DIRECTORY,
) -> None:
    """Run the sincerity paper's experiments on a labelled corpus, generate its tables and export its fusion."""
    feature_matches = [re.fullmatch(r"(\w[\w.-]*)=(.+)", text) for text in features or []]
    if not all(feature_matches):
        raise typer.BadParameter("write NAME=FILE, with letters, digits or - in NAME", param_hint="--features")
    from avowal_training.manifests import get_corpus_name
    from avowal_training.reports import sincerity_paper
    from avowal_training.sincerity import reproduce as paper
    from avowal_training.sincerity.corpus import ColumnOptions
    from avowal_training.sincerity.grids import GRIDS
    from avowal_training.workspace import Workspace

    corpus = get_corpus_name(manifest)
    bundle = paper.run_experiments(
        manifest,
        ColumnOptions(audio_column, label_column, speaker_column, gender_column, partition_column, threshold, sheet),
        {match[1]: Path(match[2]) for match in feature_matches if match},
        table or range(1, 7),
        GRIDS[grid],
        (out or get_default_bundle_directory("sincerity", f"{corpus}-table6")) if export else None,
        results,
        Workspace(runs, runtime),
    )
    sincerity_paper.write_report(results / "sincerity" / corpus, results / "pages")
    typer.echo(f"The tables are in {results / 'pages' / f'sincerity-{corpus}.md'}")
    if bundle:
        print_serve_command("sincerity", bundle.directory)
