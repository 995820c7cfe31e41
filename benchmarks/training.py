"""Times one task's training on a user's manifest, small and large. On two cores it can take over an hour."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import typer

from avowal_training.commands.shared import DEFAULT_DATA_DIRECTORY, DataOption
from benchmarks import inputs
from benchmarks.commands import measure_command
from benchmarks.pages import collect_table, write_page
from benchmarks.servers import AVOWAL_EXECUTABLE

OPTIONS_BY_TASK = {"sincerity": ["--no-opensmile"], "belief": []}


def main(task: Literal["belief", "sincerity"], data: DataOption = DEFAULT_DATA_DIRECTORY) -> None:
    arguments = [task, *OPTIONS_BY_TASK[task]]
    blocks = [
        f"`avowal-train {' '.join(arguments)}` runs once for each size, with no finished work to resume. The time "
        "includes its cross-validation and its export. The rows are CB-Prosody's clips, repeated as needed in files "
        "that all differ, with made-up speakers.",
        collect_table(
            ["Rows", "Minutes", "Seconds a row", "Peak MB"], _measure_training(arguments, inputs.load_clips(data))
        ),
    ]
    write_page(f"training {task}", f"Speed of training {task}", blocks)


def _measure_training(arguments: list[str], speech_clips: list[inputs.SpeechClip]) -> Iterator[list[str]]:
    for row_count in (200, 2000):
        with TemporaryDirectory() as directory:
            manifest = inputs.write_manifest(Path(directory, "in.csv"), speech_clips, row_count)
            directory_options = [f"--{option}={directory}/{option}" for option in ("runs", "results", "out")]
            seconds, memory = measure_command(
                f"{AVOWAL_EXECUTABLE}-train", *arguments, "--manifest", manifest, *directory_options
            )
        yield [str(row_count), f"{seconds / 60:.1f}", f"{seconds / row_count:.2f}", memory]


if __name__ == "__main__":
    typer.run(main)
