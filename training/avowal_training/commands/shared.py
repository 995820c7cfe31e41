"""The options that several training commands take."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from avowal.settings import SHIPPED_NAMES

DEFAULT_DATA_DIRECTORY, DEFAULT_RESULTS_DIRECTORY, DEFAULT_RUNS_DIRECTORY = Path("data"), Path("results"), Path("runs")

DataOption = Annotated[Path, typer.Option(envvar="AVOWAL_DATA", help="The directory of public corpora.")]
ResultsOption = Annotated[Path, typer.Option(help="The output directory for predictions.")]
RunsOption = Annotated[Path, typer.Option(help="The cache directory from which an interrupted run resumes.")]
OutOption = Annotated[
    Path | None,
    typer.Option(help="The bundle directory; its name is the model name.", show_default="models/TASK/CORPUS"),
]


def get_default_bundle_directory(task: str, corpus: str) -> Path:
    """Never a shipped bundle's directory: overwriting one requires an explicit --out."""
    return Path("models") / task / (f"my-{corpus}" if corpus.lower() in SHIPPED_NAMES else corpus)


def print_serve_command(task: str, bundle_directory: Path) -> None:
    # A name without a path separator would resolve to a shipped bundle.
    bundle_path = str(bundle_directory) if len(bundle_directory.parts) > 1 else f"./{bundle_directory}"
    typer.echo(f"Exported. Serve it with: avowal serve --{task}-model {shlex.quote(bundle_path)}")
