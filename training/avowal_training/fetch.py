"""`avowal-train fetch`: downloads the belief corpora from the commits that the results were made with."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from importlib.resources import files
from pathlib import Path
from urllib.request import urlopen

from avowal.errors import SetupError
from avowal.files import compute_sha256, write_atomically
from avowal_training.workspace import create_progress_bar

DEFAULT_MIRROR_URL = "https://raw.githubusercontent.com"
CORPUS_URL_PATHS = {
    "cb-prosody": "cogstates/multimodal-belief/dd1681d00af6f5a65f84ea0c478d27ff84a39cf1/data/cb",
    "commitmentbank": "mcdm/CommitmentBank/14ea91f56e3575b011d28fca5c37a1f5e92769b7",
    "verb-veridicality": "alexisjihyeross/verb_veridicality/981c35b0402083e0562e221d8078aa4ea88e327f",
}


def load_pinned_checksums() -> dict[str, str]:
    lines = (files("avowal_training") / "corpora.sha256").read_text(encoding="ascii").splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def fetch_corpora(data_directory: Path, mirror_url: str, checksums: Mapping[str, str]) -> int:
    """Returns the number of files downloaded. Files that match `checksums` are skipped; none is overwritten."""
    for name, checksum in checksums.items():
        if (data_directory / name).exists() and compute_sha256(data_directory / name) != checksum:
            raise SetupError(
                "corpus_differs",
                f"{data_directory / name} does not match its pinned checksum. Move or delete it and fetch again.",
            )
    missing_names = [name for name in checksums if not (data_directory / name).exists()]

    def download_file(name: str) -> None:
        corpus, relative_path = name.split("/", 1)
        url = f"{mirror_url.rstrip('/')}/{CORPUS_URL_PATHS[corpus]}/{relative_path}"
        try:
            with urlopen(url, timeout=60) as response:
                content = response.read()
        except (OSError, HTTPException, ValueError) as error:
            raise SetupError(
                "download_failed", f"Could not download {url}: {error}. Run it again to resume."
            ) from error
        if hashlib.sha256(content).hexdigest() != checksums[name]:
            raise SetupError("corpus_differs", f"{url} does not match its pinned checksum, so it was not saved.")
        write_atomically(data_directory / name, content)

    with create_progress_bar("download", len(missing_names), "files") as progress, ThreadPoolExecutor(4) as pool:
        for _ in pool.map(download_file, missing_names):
            progress.update()
    return len(missing_names)
