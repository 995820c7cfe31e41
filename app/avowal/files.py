"""Checksums, atomic writes and the directories that ship with the package."""

import hashlib
import os
import stat
import uuid
from contextlib import suppress
from pathlib import Path


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a kill, sees the old file or the new one. An existing file keeps its symlink, owner and mode."""
    if path.exists() and not path.is_file():
        # A pipe or a device must not be replaced.
        path.write_bytes(content)
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    existing = target.stat() if target.exists() else None
    # Not derived from the target's name, which may already have the maximum length.
    temporary = target.with_name(f".avowal-{uuid.uuid4().hex}")
    try:
        temporary.touch(0o600 if existing else 0o666, exist_ok=False)
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if existing:
            _copy_permissions(existing, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(source: os.stat_result, destination: Path) -> None:
    mode = stat.S_IMODE(source.st_mode)
    if hasattr(os, "chown"):
        for owner, group in ((-1, source.st_gid), (source.st_uid, -1)):
            with suppress(OSError):
                os.chown(destination, owner, group)
    # The group's permissions must not pass to another group.
    with suppress(PermissionError):
        destination.chmod(mode if destination.stat().st_gid == source.st_gid else mode & ~stat.S_IRWXG)


def get_resource_directory(name: str) -> Path:
    """A directory inside the package or, in a checkout, at its root."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parents[1] / name
