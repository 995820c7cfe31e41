"""The `avowal-train` command. Heavy modules are imported lazily, so that --help is fast."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from avowal.options import add_setting_options, create_command_group, run_commands
from avowal.settings import RuntimeOptions
from avowal_training.commands import belief, sincerity
from avowal_training.commands.shared import DEFAULT_DATA_DIRECTORY, DEFAULT_RESULTS_DIRECTORY, DataOption, ResultsOption

commands = create_command_group("Trains the models that `avowal serve` loads, and reproduces the papers' experiments.")
reproduce_commands = create_command_group("Run a paper's experiments.")

commands.command("belief")(belief.train_belief)
commands.command("sincerity")(sincerity.train_sincerity)
commands.add_typer(reproduce_commands, name="reproduce")
reproduce_commands.command("belief")(belief.reproduce_belief)
reproduce_commands.command("ablations")(belief.reproduce_ablations)
reproduce_commands.command("sincerity")(sincerity.reproduce_sincerity)


@commands.command("speakers")
@add_setting_options(RuntimeOptions, "threads", "cache_dir", "base_models")
def train_speakers(
    runtime: RuntimeOptions,
    out: Annotated[Path, typer.Option(help="The bundle directory. The service loads models/speaker/default.")],
    data: DataOption = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Fit the projection that tells a recording's speakers apart."""
    from avowal_training.speakers import train_speaker_model

    typer.echo(f"Exported to {train_speaker_model(data, out, runtime).directory}")


@commands.command()
def fetch(
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    mirror: Annotated[
        str | None, typer.Option(help="A server with the same URL layout as raw.githubusercontent.com.")
    ] = None,
) -> None:
    """Download the belief corpora from their pinned sources, and print their terms."""
    from avowal_training import fetch as downloads
    from avowal_training.sources import get_data_source

    for name in downloads.CORPUS_URL_PATHS:
        typer.echo(f"{name}\n  Terms: {get_data_source(name).terms}\n  Credit: {get_data_source(name).credit}")
    downloaded_count = downloads.fetch_corpora(
        data, mirror or downloads.DEFAULT_MIRROR_URL, downloads.load_pinned_checksums()
    )
    typer.echo(f"Downloaded {downloaded_count} files. Everything in {data} matches its checksum.")


@commands.command()
def report(
    results: ResultsOption = DEFAULT_RESULTS_DIRECTORY,
    out: Annotated[Path, typer.Option(help="The output directory for the pages.")] = Path("docs/results"),
) -> None:
    """Generate the tables and figures from the result files."""
    from avowal_training.reports import belief_model, belief_paper, sincerity_model, sincerity_paper

    if not results.is_dir():
        raise typer.BadParameter(f"directory {results} does not exist", param_hint="--results")
    belief_model.write_report(results / "belief", out)
    belief_paper.write_report(results / "belief", out)
    sincerity_model.write_report(results / "sincerity", out)
    for corpus_directory in sorted((results / "sincerity").glob("*")):
        sincerity_paper.write_report(corpus_directory, out)
    typer.echo(f"The pages are in {out}")


def main() -> None:
    if not find_spec("rapidfuzz") or not find_spec("sklearn"):
        sys.exit("error: training needs the train extra. In a clone: pip install '.[train]'")
    run_commands(commands)
