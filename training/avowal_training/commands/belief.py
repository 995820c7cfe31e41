"""`avowal-train belief`, `reproduce belief` and `reproduce ablations`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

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

if TYPE_CHECKING:
    from avowal_training.belief.experiments import Experiment
    from avowal_training.belief.recipe import Recipe
    from avowal_training.workspace import Workspace

ProtocolOption = Annotated[
    Literal["fast", "paper"], typer.Option(help="paper is as published, and takes many hours per experiment on a CPU.")
]
EpochsOption = Annotated[int | None, typer.Option(min=1, help="Overrides the recipe's epoch count.")]


@add_setting_options(RuntimeOptions, "device", "threads", "base_models")
def train_belief(
    runtime: RuntimeOptions,
    manifest: Annotated[
        Path | None, typer.Option(help="Your own table: audio, transcript, rating; optionally proposition and group.")
    ] = None,
    sheet: SheetOption = None,
    shipped_recipe: Annotated[
        Literal["default", "large"], typer.Option("--recipe", help="The shipped bundle to train.")
    ] = "default",
    start_from: Annotated[
        str | None, typer.Option(help="With --manifest: the bundle to fine-tune.", show_default="default")
    ] = None,
    experiment: Annotated[
        str | None, typer.Option(help="Train this experiment's network from its base models, such as table4-bert.")
    ] = None,
    protocol: ProtocolOption = "fast",
    epochs: EpochsOption = None,
    layers: Annotated[
        int | None,
        typer.Option(min=1, help="With --manifest: the text head's last layers that learn.", show_default="2"),
    ] = None,
    out: OutOption = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    results: ResultsOption = DEFAULT_RESULTS_DIRECTORY,
    runs: RunsOption = DEFAULT_RUNS_DIRECTORY,
) -> None:
    """Train, cross-validate and export a belief model: the shipped recipe, an experiment, or on your data."""
    if (start_from or layers) and (experiment or not manifest):
        raise typer.BadParameter(
            "it requires --manifest and cannot be combined with --experiment",
            param_hint="--start-from" if start_from else "--layers",
        )
    if shipped_recipe != "default" and (experiment or manifest):
        raise typer.BadParameter("it cannot be combined with --manifest or --experiment", param_hint="--recipe")
    if not experiment and (protocol == "paper" or (epochs and not manifest)):
        raise typer.BadParameter("--protocol requires --experiment, and --epochs requires --experiment or --manifest")
    from avowal.bundles.bundle import Bundle
    from avowal_training.belief.experiments import build_recipe
    from avowal_training.belief.reproduce import export_experiment
    from avowal_training.belief.retrain import build_fine_tuning_recipe, train_on_manifest
    from avowal_training.belief.shipped import train_shipped_model
    from avowal_training.manifests import get_corpus_name

    workspace = _create_workspace(runs, runtime)
    recipe = build_recipe(_get_experiment(experiment), protocol) if experiment else None
    if manifest:
        out = out or get_default_bundle_directory("belief", get_corpus_name(manifest))
        initial_bundle = None
        if not recipe:
            initial_bundle = Bundle.open("belief", start_from or "default")
            recipe = build_fine_tuning_recipe(initial_bundle, layers)
        train_on_manifest(manifest, _override_epochs(recipe, epochs), initial_bundle, out, results, workspace, sheet)
    elif recipe:
        out = out or Path(f"models/belief/{experiment}")
        export_experiment(_override_epochs(recipe, epochs), data, out, workspace)
    else:
        out = out or Path("models/belief") / shipped_recipe
        train_shipped_model(shipped_recipe == "large", data, out, results, workspace)
    print_serve_command("belief", out)


@add_setting_options(RuntimeOptions, "device", "threads", "base_models")
def reproduce_belief(
    runtime: RuntimeOptions,
    only: Annotated[list[str] | None, typer.Option(help="Run just this experiment. Repeatable.")] = None,
    protocol: ProtocolOption = "fast",
    text_model: Annotated[str | None, typer.Option(help="A hub model that replaces BERT.")] = None,
    audio_model: Annotated[str | None, typer.Option(help="A Whisper, wav2vec2 or HuBERT model.")] = None,
    pooling: Annotated[Literal["mean", "max"] | None, typer.Option(help="Overrides max pooling.")] = None,
    loss: Annotated[Literal["mse", "huber"] | None, typer.Option(help="Overrides the mse loss.")] = None,
    epochs: EpochsOption = None,
    limit: Annotated[int | None, typer.Option(min=15, help="Use only the first N clips, for a smoke test.")] = None,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    results: ResultsOption = DEFAULT_RESULTS_DIRECTORY,
    runs: RunsOption = DEFAULT_RUNS_DIRECTORY,
) -> None:
    """Run the belief paper's experiments on CB-Prosody."""
    from avowal_training.belief import reproduce as paper
    from avowal_training.belief.experiments import EXPERIMENTS, build_recipe

    recipes = {}
    for name in only or EXPERIMENTS:
        base_experiment = _get_experiment(name)
        modified_experiment = replace(
            base_experiment,
            text=base_experiment.text and (text_model or base_experiment.text),
            audio=base_experiment.audio and (audio_model or base_experiment.audio),
            pooling=pooling or base_experiment.pooling,
            loss=loss or base_experiment.loss,
        )
        recipes[name] = _override_epochs(build_recipe(modified_experiment, protocol), epochs)
    # Overrides get a separate directory, so that they never overwrite the standard results.
    trial_overrides = (epochs and f"epochs{epochs}", limit and f"first{limit}")
    overrides = (protocol == "paper" and "paper", text_model, audio_model, pooling, loss, *trial_overrides)
    results /= "_".join(str(override).rsplit("/", 1)[-1] for override in overrides if override)
    paper.run_experiments(recipes, data, results, _create_workspace(runs, runtime), limit)
    typer.echo(f"Generate the tables with: avowal-train report --results {results} --out {results / 'pages'}")


@add_setting_options(RuntimeOptions, "device", "threads", "base_models")
def reproduce_ablations(
    runtime: RuntimeOptions,
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    results: ResultsOption = DEFAULT_RESULTS_DIRECTORY,
    runs: RunsOption = DEFAULT_RUNS_DIRECTORY,
) -> None:
    """Measure the contribution of each component of the shipped belief recipe."""
    from avowal_training.belief.shipped import run_ablations

    run_ablations(data, results, _create_workspace(runs, runtime))


def _get_experiment(name: str) -> Experiment:
    from avowal_training.belief.experiments import EXPERIMENTS

    if name not in EXPERIMENTS:
        raise typer.BadParameter(f"there is no experiment {name}. Choose from: {', '.join(EXPERIMENTS)}")
    return EXPERIMENTS[name]


def _override_epochs(recipe: Recipe, epochs: int | None) -> Recipe:
    if not (epochs and recipe.training):
        return recipe
    return recipe.model_copy(update={"training": recipe.training.model_copy(update={"epochs": epochs})})


def _create_workspace(runs_directory: Path, runtime: RuntimeOptions) -> Workspace:
    import torch

    from avowal.runtime.process import configure_allocator_and_blas
    from avowal_training.workspace import Workspace

    configure_allocator_and_blas(runtime.threads)
    torch.set_num_threads(runtime.threads)
    return Workspace(runs_directory, runtime)
