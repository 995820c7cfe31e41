import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from avowal.errors import SetupError
from avowal_training.cli import commands
from avowal_training.fetch import CORPUS_URL_PATHS, fetch_corpora

CHECKSUMS = {"commitmentbank/items.csv": hashlib.sha256(b"valid").hexdigest()}


@pytest.fixture
def mirror_url(tmp_path):
    (tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def publish_file(tmp_path, content):
    directory = tmp_path / "served" / CORPUS_URL_PATHS["commitmentbank"]
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "items.csv").write_bytes(content)


def test_fetch_saves_only_files_with_valid_checksums(mirror_url, tmp_path):
    data_directory = tmp_path / "data"
    with pytest.raises(SetupError, match="404"):
        fetch_corpora(data_directory, mirror_url, CHECKSUMS)
    publish_file(tmp_path, b"tampered")
    with pytest.raises(SetupError, match="checksum"):
        fetch_corpora(data_directory, mirror_url, CHECKSUMS)
    assert not data_directory.exists()
    publish_file(tmp_path, b"valid")
    assert (
        fetch_corpora(data_directory, mirror_url, CHECKSUMS),
        fetch_corpora(data_directory, mirror_url, CHECKSUMS),
    ) == (1, 0)


def test_fetch_does_not_overwrite_modified_file(mirror_url, tmp_path):
    publish_file(tmp_path, b"valid")
    (tmp_path / "commitmentbank").mkdir()
    (tmp_path / "commitmentbank" / "items.csv").write_text("modified")
    with pytest.raises(SetupError, match="Move or delete it"):
        fetch_corpora(tmp_path, mirror_url, CHECKSUMS)
    assert (tmp_path / "commitmentbank" / "items.csv").read_text() == "modified"


@pytest.mark.slow
def test_pinned_checksums_match_corpora(corpora, mirror_url, tmp_path):
    for name, url_path in CORPUS_URL_PATHS.items():
        (tmp_path / "served" / url_path).parent.mkdir(parents=True)
        (tmp_path / "served" / url_path).symlink_to(corpora.resolve() / name)
    result = CliRunner().invoke(commands, ["fetch", "--data", str(tmp_path / "data"), "--mirror", mirror_url])
    assert "Downloaded 341 files" in result.output
    assert "research only" in result.output
