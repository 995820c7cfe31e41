"""Converts a directory of clips into rows to score."""

import logging
import os
import unicodedata
from collections import defaultdict, deque
from pathlib import Path

from avowal.audio.segments import Segment
from avowal.audio.sources import read_transcript_bytes
from avowal.bulk.jobs import Corpus, Job
from avowal.errors import InputError
from avowal.formats.transcripts.reader import read_clip_transcript
from avowal.results import Notice

MEDIA_SUFFIXES = frozenset(
    ".3g2 .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .bwf .caf .eac3 .flac .flv .gsm .m2ts .m4a .m4b .m4v "
    ".mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mpga .mts .oga .ogg .ogv .opus .rf64 .sph .ts .voc .w64 .wav .wave "
    ".weba .webm .wma .wmv .wv".split()
)
# In order of preference.
SIDECAR_SUFFIXES = (".txt", ".lab", ".vtt", ".srt")
LISTED_PATH_COUNT = 5

log = logging.getLogger(__name__)


def read_directory(root: Path, channel: int | None) -> Corpus:
    """A text or caption file with a clip's name is its transcript. Logs all that is skipped."""
    files, skipped = _list_files(root)
    sidecars = defaultdict(list)
    for path in files:
        if path.suffix.lower() in SIDECAR_SUFFIXES:
            sidecars[_fold_case(path)].append(path)
    sidecar_by_clip = {path: _find_sidecar(path, sidecars) for path in files if path.suffix.lower() in MEDIA_SUFFIXES}
    used = {*sidecar_by_clip, *sidecar_by_clip.values()}
    skipped["files that are neither audio nor a clip's transcript"] = [path for path in files if path not in used]
    for reason, paths in skipped.items():
        if paths:
            names = ", ".join(str(path.relative_to(root)) for path in paths[:LISTED_PATH_COUNT])
            log.warning("Skipped %d %s: %s%s", len(paths), reason, names, ", ..." * (len(paths) > LISTED_PATH_COUNT))
    if not sidecar_by_clip:
        raise InputError("folder_empty", f"{root} holds no audio or video files.")
    rows = [[path.relative_to(root).as_posix()] for path in sidecar_by_clip]
    jobs = [_build_job(path, sidecar, channel) for path, sidecar in sidecar_by_clip.items()]
    return Corpus(["audio"], rows, jobs, [""] * len(rows))


def _list_files(root: Path) -> tuple[list[Path], dict[str, list[Path]]]:
    """The sorted files, and the skipped paths by reason. Links are followed, but no directory is read twice."""
    files: list[Path] = []
    skipped: dict[str, list[Path]] = defaultdict(list)
    visited: set[Path] = set()
    queue = deque([root])
    while queue:
        if (directory := queue.popleft()).resolve() in visited:
            skipped["links to directories that were already read"].append(directory)
            continue
        visited.add(directory.resolve())
        try:
            children = sorted(directory.iterdir())
        except OSError:
            skipped["unreadable directories"].append(directory)
            continue
        for path in children:
            if path.name.startswith(".") or path.name in ("__MACOSX", "$RECYCLE.BIN", "@eaDir"):
                skipped["hidden files or directories"].append(path)
            elif not path.is_dir():
                files.append(path)
            elif path.is_symlink():
                # Last, so that a directory is listed under its real name if it has one here.
                queue.append(path)
            else:
                queue.appendleft(path)
    return sorted(files), skipped


def _fold_case(path: Path) -> tuple[Path, str]:
    return path.parent, unicodedata.normalize("NFC", path.name).casefold()


def _find_sidecar(clip: Path, sidecars: dict[tuple[Path, str], list[Path]]) -> Path | None:
    """`a.txt` or `a.wav.txt`, in any case. A name in the clip's own case wins."""
    for stem in (clip.stem, clip.name):
        for suffix in SIDECAR_SUFFIXES:
            if matches := sidecars.get(_fold_case(clip.with_name(stem + suffix))):
                return next((path for path in matches if path.stem == stem), matches[0])
    return None


def _build_job(clip: Path, sidecar: Path | None, channel: int | None) -> Job | Notice:
    try:
        if missing := [path for path in (clip, sidecar) if path and not os.path.isfile(path)]:  # noqa: PTH113
            raise InputError("file_missing", f"{missing[0]} is a broken link, or not a regular file.")
        text = read_clip_transcript(read_transcript_bytes(sidecar)) if sidecar else ""
    except InputError as error:
        return Notice(code=error.code, detail=error.detail)
    # Checkpoint keys depend on the newlines.
    text = text.replace("\r\n", "\n").strip()
    return Job(clip.resolve(), text or None, None, Segment(channel=channel))
