from concurrent.futures import ThreadPoolExecutor

import pytest

from avowal.runtime.artifact_cache import get_or_build_artifact


def test_artifact_is_built_once_and_rebuilt_if_corrupt(tmp_path):
    builds = []

    def build_graph(directory):
        builds.append(directory)
        (directory / "graph").write_text("valid")

    with ThreadPoolExecutor(4) as pool:
        [directory] = set(pool.map(lambda _: get_or_build_artifact(tmp_path, "model", build_graph), range(4)))
    assert len(builds) == 1
    (directory / "graph").write_text("damaged")
    assert (get_or_build_artifact(tmp_path, "model", build_graph) / "graph").read_text() == "valid"


def test_interrupted_build_leaves_no_files_in_the_artifact(tmp_path):
    def interrupt_build(directory):
        (directory / "incomplete").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        get_or_build_artifact(tmp_path, "model", interrupt_build)
    directory = get_or_build_artifact(tmp_path, "model", lambda directory: (directory / "graph").touch())
    assert sorted(path.name for path in directory.iterdir()) == ["checksums.json", "graph"]
