"""Reads a user's rated clips."""

import logging
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from avowal.errors import InputError
from avowal.formats.tables.manifest import Manifest, get_proposition
from avowal.formats.tables.rows import Row
from avowal.formats.transcripts.manifest_cell import read_transcript_cell
from avowal.results import MAX_BELIEF, MIN_BELIEF
from avowal.tasks.belief.preprocess import Featurizer, clean_text
from avowal.tasks.belief.spec import NetworkSpec
from avowal_training.belief.examples import Example
from avowal_training.manifests import ClipLoader

MIN_CLIP_COUNT = 10

log = logging.getLogger(__name__)


def open_manifest(path: Path, sheet: str | None = None) -> Manifest:
    return Manifest(path, "audio", ["transcript", "rating"], ["proposition", "group"], sheet)


def has_propositions(manifest: Manifest) -> bool:
    return any(map(get_proposition, manifest.table.rows))


def read_examples(manifest: Manifest, spec: NetworkSpec, featurizer: Featurizer) -> list[Example]:
    """Validates every row as the service does, and averages the ratings of otherwise identical rows."""
    table, get_clip = manifest.table, ClipLoader(spec.conditioning).load_manifest(manifest)
    is_grouped = any(row.get_text("group") for row in table.rows)
    group_by_audio: dict[Path, str] = {}
    ratings_by_example: dict[tuple[Path, str | None], tuple[Example, int, list[float]]] = {}

    def add_row(row: Row) -> None:
        rating = row.require_number("rating")
        if not MIN_BELIEF <= rating <= MAX_BELIEF:
            raise InputError("rating_out_of_range", f"rating is {row.get_text('rating')}, outside -3 to 3")
        transcript = read_transcript_cell(row.require_text("transcript"), manifest.paths)
        featurizer(None, transcript, proposition := get_proposition(row))
        clip = get_clip(row)
        original = clip.original or clip
        group = row.require_text("group").casefold() if is_grouped else original.name
        example = Example(transcript, rating, proposition, clip.path, clip.name, group)
        first_example, first_line, ratings = ratings_by_example.setdefault(
            (original.path, proposition), (example, row.line, [])
        )
        if (
            first_example.audio != clip.path
            or clean_text(first_example.transcript).casefold() != clean_text(transcript).casefold()
        ):
            raise clip.make_repeated_error(
                f"line {first_line}" + ", with another transcript" * (first_example.audio == clip.path)
            )
        if group_by_audio.setdefault(original.path, group) != group:
            raise InputError("group_differs", f"the audio of {clip.name} is in another group on an earlier line")
        ratings.append(rating)

    table.parse_rows(add_row)
    examples = [replace(example, rating=fmean(ratings)) for example, _, ratings in ratings_by_example.values()]
    if len(examples) < len(table.rows):
        log.info("Averaged %d ratings into %d examples.", len(table.rows), len(examples))
    if len(examples) < MIN_CLIP_COUNT:
        raise table.make_error([f"it has {len(examples)} clips, and cross-validation needs at least {MIN_CLIP_COUNT}"])
    if len({example.group for example in examples}) < 2:
        raise table.make_error(["every row is in one group, so none can be held out; add groups or drop the column"])
    return examples
