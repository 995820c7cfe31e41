"""The cache directory and runtime options of a training run. An interrupted run resumes from that cache."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Never

import pandas as pd
from tqdm import tqdm

from avowal.files import write_atomically
from avowal.formats.writers.tables import escape_formula
from avowal.settings import RuntimeOptions


@dataclass(frozen=True)
class Workspace:
    runs_directory: Path
    runtime: RuntimeOptions = field(default_factory=RuntimeOptions)


def create_progress_bar(label: str, total: int, unit: str) -> tqdm[Never]:
    return tqdm(desc=label, total=total, unit=f" {unit}", mininterval=2, smoothing=0.02, disable=not total)


def write_results(path: Path, frame: pd.DataFrame) -> None:
    escaped_frame = frame.map(lambda cell: escape_formula(cell) if isinstance(cell, str) else cell)
    write_atomically(path, escaped_frame.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode())
