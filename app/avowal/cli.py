"""The `avowal` command. Heavy imports wait until a command runs, so that --help is instant."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from avowal.errors import escape_surrogates
from avowal.options import SheetOption, add_setting_options, create_command_group, run_commands
from avowal.settings import Device, ServerSettings, Settings

MODEL_SETTINGS = ("belief_model", "sincerity_model", "speech_model", "cache_dir", "base_models")
TRANSCRIPT_SUFFIXES = (".srt", ".vtt", ".sbv", ".textgrid", ".eaf", ".json")

commands = create_command_group("Scores how committed and how sincere a speaker sounds.")


@commands.command("serve")
@add_setting_options(ServerSettings)
def start_service(settings: ServerSettings) -> None:
    """Serve /belief, /sincerity, /analyze and the web page."""
    from avowal.api.server import run_service

    run_service(settings)


@commands.command("score")
@add_setting_options(Settings, *MODEL_SETTINGS, "device", "threads")
def score_input(
    settings: Settings,
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="INPUT", exists=True, help="A manifest, a directory of clips, one recording or a transcript."
        ),
    ] = None,
    *,
    outputs: Annotated[
        list[Path],
        typer.Option(
            "--output",
            "-o",
            help=".csv, .jsonl or .parquet; for a recording also .TextGrid, .html or .rttm. Repeatable.",
        ),
    ],
    transcript: Annotated[
        Path | None, typer.Option(help="A recording's SRT, WebVTT, TextGrid, ELAN, JSON or table file.")
    ] = None,
    speakers: Annotated[
        str | None, typer.Option(metavar="N|RTTM", help="A recording's number of speakers, or an RTTM file.")
    ] = None,
    proposition: Annotated[
        str | None, typer.Option(help="Rate each utterance of a recording against this statement.")
    ] = None,
    segmentation: Annotated[
        Literal["sentences", "cues"], typer.Option(help="Rejoin captions into sentences, or keep their cues.")
    ] = "sentences",
    sheet: SheetOption = None,
    channel: Annotated[int | None, typer.Option(min=0, help="Score this channel alone, counting from 0.")] = None,
    only: Annotated[Literal["belief", "sincerity"] | None, typer.Option(help="Skip the other task.")] = None,
    audio_column: Annotated[str, typer.Option(help="The manifest's column of files.")] = "audio",
    transcript_column: Annotated[
        str | None, typer.Option(help="The manifest's column of text.", show_default="transcript")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="Score a corpus on the Dask cluster at this address.")] = None,
) -> None:
    """Score many clips, or every utterance of a recording, with no server."""
    from avowal.audio.sources import read_speakers
    from avowal.bulk.directory import read_directory
    from avowal.bulk.jobs import read_manifest
    from avowal.bulk.outputs import check_outputs
    from avowal.bulk.score import RECORDING_SUFFIXES, score_corpus, score_recording
    from avowal.formats.tables.manifest import MANIFEST_SUFFIXES
    from avowal.pipeline.recording import RecordingOptions
    from avowal.runtime.process import configure_allocator_and_blas

    if source and source.is_file() and source.suffix.lower() in TRANSCRIPT_SUFFIXES and not transcript:
        source, transcript = None, source
    if not source and (not transcript or only == "sincerity"):
        raise typer.BadParameter("give audio or, for belief alone, a transcript", param_hint="INPUT")
    is_corpus = source and (source.is_dir() or source.suffix.lower() in MANIFEST_SUFFIXES)
    if ((transcript or speakers or proposition) and is_corpus) or (scheduler and not is_corpus):
        raise typer.BadParameter(
            "options that are for one recording: --transcript, --speakers, --proposition. For a corpus: --scheduler"
        )
    belief = () if only == "sincerity" else settings.belief_model[:1]
    sincerity = () if only == "belief" or not source else settings.sincerity_model[:1]
    settings = settings.model_copy(update={"belief_model": belief, "sincerity_model": sincerity})
    configure_allocator_and_blas(settings.threads)
    if not (source and is_corpus):
        check_outputs(outputs, RECORDING_SUFFIXES, [Path(path) for path in (source, transcript, speakers) if path])
        options = RecordingOptions(
            channel, segmentation, sheet=sheet, speakers=read_speakers(speakers), proposition=proposition
        )
        summary = score_recording(source, transcript, options, outputs, settings)
    elif source.is_dir():
        summary = score_corpus(read_directory(source, channel), source, outputs, settings, scheduler)
    else:
        corpus = read_manifest(source, audio_column, transcript_column, channel, sheet)
        summary = score_corpus(corpus, source, outputs, settings, scheduler)
    if summary.speaker_summary:
        typer.echo(summary.speaker_summary)
    if summary.written_paths:
        error_count = sum(bool(scores.error) for scores in summary.results)
        paths = escape_surrogates(", ".join(map(str, summary.written_paths)))
        seconds = summary.unrecognized_seconds
        unrecognized = "" if seconds is None else f"; {seconds:.1f} s of sound left unrecognized"
        typer.echo(f"Wrote {len(summary.results)} rows, {error_count} with an error, to {paths}{unrecognized}")
    for failure in summary.failures:
        typer.echo(f"error: {escape_surrogates(failure)}", err=True)
    if summary.failures:
        raise typer.Exit(1)


@commands.command("compile")
@add_setting_options(Settings, *MODEL_SETTINGS)
def compile_models(settings: Settings) -> None:
    """Build the CPU model cache now, so that `serve` starts at once and offline."""
    from avowal.scheduling.registry import ModelRegistry

    with closing(ModelRegistry.load(settings.model_copy(update={"device": Device.CPU}))) as registry:
        registry.load_lazy_models()
    typer.echo(f"The models are compiled in {settings.cache_dir}")


def main() -> None:
    run_commands(commands)
