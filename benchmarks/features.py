"""Times each feature through each interface, on small and large inputs."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import typer

from avowal import Avowal, Client
from avowal_training.commands.shared import DEFAULT_DATA_DIRECTORY, DataOption
from benchmarks import inputs
from benchmarks.commands import measure_command
from benchmarks.pages import collect_table, write_page
from benchmarks.servers import AVOWAL_EXECUTABLE, run_server

CLIP_CASES = [(1, "wav"), (30, "wav"), (120, "wav"), (30, "mp3"), (30, "webm")]
FORMAT_LABELS = {"wav": "16 kHz WAV", "flac": "16 kHz FLAC", "mp3": "48 kHz stereo MP3", "webm": "48 kHz stereo WebM"}
Apis = dict[str, Client | Avowal]


def main(data: DataOption = DEFAULT_DATA_DIRECTORY) -> None:
    speech_clips = inputs.load_clips(data)
    with (
        run_server(AVOWAL_EXECUTABLE, "serve") as server,
        Client(server.url) as client,
        Avowal() as local,
        TemporaryDirectory() as directory,
    ):
        apis: Apis = {"HTTP": client, "Python": local}
        blocks = [
            "Inputs are CB-Prosody's clips, alone or joined with short pauses. There is one caller.",
            "## Clips",
            "Milliseconds: the median of five calls, or of three for recognition.",
            collect_table(
                ["Clip", "Interface", "Belief", "Sincerity", "Belief with recognition"],
                _measure_clips(speech_clips, apis),
            ),
            "## Recordings",
            "Both scores for every utterance, from one run. Commands include their start-up.",
            collect_table(
                ["Recording", "Transcript", "Interface", "Seconds", "Times real time", "Peak MB"],
                _measure_recordings(speech_clips, apis, Path(directory)),
            ),
            "## Commands",
            "See also the time to train [belief](training-belief.md) and [sincerity](training-sincerity.md).",
            collect_table(["Command", "Seconds", "Peak MB"], _measure_commands(speech_clips, Path(directory))),
        ]
    write_page("features", "Speed of each feature", blocks)


def _measure_clips(speech_clips: list[inputs.SpeechClip], apis: Apis) -> Iterator[list[str]]:
    for seconds, audio_format in CLIP_CASES:
        audio, transcript = inputs.build_long_clip(speech_clips, seconds, audio_format)
        for name, api in apis.items():
            calls: list[tuple[Callable[[], object], int]] = [
                (partial(api.belief, audio, transcript), 5),
                (partial(api.sincerity, audio), 5),
            ]
            # The transcript of a 120 s clip exceeds the text encoder's token limit.
            calls += [(partial(api.belief, audio), 3)] * (seconds < 120)
            times = [
                f"{1000 * median(repeat(call, number=1, repeat=repeat_count)):.0f}" for call, repeat_count in calls
            ]
            yield [f"{seconds} s, {FORMAT_LABELS[audio_format]}", name, *[*times, ""][:3]]


def _measure_recordings(speech_clips: list[inputs.SpeechClip], apis: Apis, directory: Path) -> Iterator[list[str]]:
    audio_path, subtitle_path = directory / "recording", directory / "cues.srt"
    # The interfaces share one engine, so the command alone shows how a long recording scales.
    for minutes, audio_format, compared_apis in ((10, "mp3", apis), (100, "flac", {})):
        for path, content in zip(
            (audio_path, subtitle_path), inputs.build_recording(speech_clips, 60 * minutes, audio_format), strict=True
        ):
            path.write_bytes(content)
        for transcript in (subtitle_path, None):
            options = ["--transcript", subtitle_path] if transcript else []
            runs = {
                "Command": measure_command(
                    AVOWAL_EXECUTABLE, "score", audio_path, "-o", directory / "out.csv", *options
                )
            }
            for name, api in compared_apis.items():
                start_time = time.perf_counter()
                assert sum(bool(utterance.belief) for utterance in api.analyze(audio_path, transcript)) > minutes
                runs[name] = time.perf_counter() - start_time, ""
            for name, (seconds, memory) in runs.items():
                labels = f"{minutes} min, {FORMAT_LABELS[audio_format]}", "SRT" if transcript else "None", name
                yield [*labels, f"{seconds:.1f}", f"{60 * minutes / seconds:.1f}", memory]


def _measure_commands(speech_clips: list[inputs.SpeechClip], directory: Path) -> Iterator[list[str]]:
    commands: dict[str, list[object]] = {
        "`avowal --help`": [AVOWAL_EXECUTABLE, "--help"],
        "`avowal-train --help`": [f"{AVOWAL_EXECUTABLE}-train", "--help"],
    }
    for row_count in (200, 2000):
        manifest = inputs.write_manifest(directory / f"{row_count}.csv", speech_clips, row_count)
        commands[f"`avowal score`, {row_count} rows, both tasks"] = [
            AVOWAL_EXECUTABLE,
            "score",
            manifest,
            "-o",
            directory / "out.csv",
        ]
    for name, command in commands.items():
        seconds, memory = measure_command(*command)
        yield [name, f"{seconds:.1f}", memory]


if __name__ == "__main__":
    typer.run(main)
